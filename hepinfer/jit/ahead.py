"""Compiling every kernel before its first use."""

import importlib
import re
from pathlib import Path

from hepinfer.errors import FileError
from hepinfer.jit.cache import PACKAGE, kernel_folder, unsaved
from hepinfer.jit.kernels import FIRST_USES


def compile_all() -> tuple[int, Path]:
    """Returns the number of kernels, and the folder in which they now are."""
    for path in sorted(PACKAGE.rglob("*.py")):
        if re.search(rb"^from hepinfer\.jit import", path.read_bytes(), re.M):
            importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    for use in FIRST_USES:
        use()
        if unsaved:
            raise FileError(f"kernels cannot be stored in {kernel_folder()}: {unsaved[0]}")
    return len(FIRST_USES), kernel_folder()
