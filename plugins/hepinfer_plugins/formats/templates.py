"""The histograms that a text file refers to."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import FileError
from hepinfer.io.rootfile import find_object, open_root, reading
from hepinfer.io.rootobjects import as_histogram


class Template(NamedTuple):
    """The bins in range, with the last axis varying fastest. Only a TH1 has `edges`."""

    values: Array
    errors: Array
    edges: Array | None
    shape: tuple[int, ...]


def locate(name: str, folders: Sequence[Path]) -> Path:
    """A file that lies under one of `folders`.

    Exporters often write absolute paths, which go stale when the analysis moves: the longest ending that exists counts.
    """
    written = PureWindowsPath(name)
    parts = written.parts[1:] if written.anchor else written.parts
    if written.anchor and os.path.isfile(name):
        return Path(name)
    for skipped in range(len(parts) if written.anchor else 1):
        for folder in folders:
            if os.path.isfile(path := folder.joinpath(*parts[skipped:])):
                return path
    raise FileError(f"cannot find the file {name} from the folder {folders[0]}")


class Templates(ExitStack):
    """Keeps each ROOT file open until the block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[Path, Any] = {}

    def _directory(self, file: Path) -> Any:
        if file not in self._files:
            self._files[file] = self.enter_context(open_root(file))
        return self._files[file]

    def has(self, file: Path, name: str) -> bool:
        directory = self._directory(file)
        with reading(file):
            return name in directory

    def read(self, file: Path, name: str) -> Template:
        place = f"{file}:{name}"
        histogram = as_histogram(find_object(self._directory(file), name), place)
        values = as_floats(np.ravel(histogram.values()), f"the bins of {place}")
        variances = np.ravel(histogram.view().variance)  # some files have NaN here, which matters only if it is used
        edges = histogram.axes[0].edges if histogram.ndim == 1 else None
        return Template(values, np.sqrt(np.abs(variances)), edges, histogram.shape)
