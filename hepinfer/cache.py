"""Where hepinfer keeps what it can make again."""

import os
from pathlib import Path


def cache_folder(name: str, root: str | None = None) -> Path | None:
    """A writable folder under `root` or the user's cache, or None if there can be none."""
    folder = Path(root or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hepinfer", name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
