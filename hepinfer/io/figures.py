"""Saving figures."""

import os
from pathlib import Path
from typing import Any

from hepinfer.errors import InputError, unknown
from hepinfer.io.atomic import atomic_path


def save_figure(figure: Any, path: str | os.PathLike[str]) -> None:
    """Write a matplotlib figure atomically, in the format of the path's suffix."""
    if not hasattr(figure, "savefig"):
        raise InputError(f"save_figure needs a figure, such as a result's .plot() returns, not {type(figure).__name__}")
    suffix, supported = Path(path).suffix.lstrip(".").lower(), figure.canvas.get_supported_filetypes()
    if suffix not in supported:
        raise InputError(f"cannot save {path}: {unknown('image format', suffix, supported)}")
    with atomic_path(path) as temporary:
        figure.savefig(temporary, format=suffix, dpi=130)
