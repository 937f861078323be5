"""Where hepinfer keeps what it can make again."""

import contextlib
import os
from pathlib import Path


def cache_folder(name: str, root: str | None = None, *, writable: bool = True) -> Path | None:
    """A folder under `root` or the user's cache; None if it must be `writable` and cannot be."""
    folder = Path(root or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hepinfer", name)
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if not writable or os.access(folder, os.W_OK) else None
