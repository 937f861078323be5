"""A local file for uproot that holds no handle between reads, so that what was parsed from it can be kept."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from uproot.source.chunk import Chunk, Source

from hepinfer.errors import FileError


def _state(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class ReopeningSource(Source):  # type: ignore[misc]
    def __init__(self, file_path: str, **_: Any) -> None:
        super().__init__()
        self._file_path, self._first_state = file_path, _state(os.stat(file_path))
        self._num_bytes = self._first_state[0]

    def _read(self, ranges: Sequence[tuple[int, int]]) -> list[Any]:
        with open(self._file_path, "rb") as file:
            if _state(os.fstat(file.fileno())) != self._first_state:
                raise FileError(f"{self._file_path} changed while it was being read")
            chunks = []
            for start, stop in ranges:
                if start < 0 or stop < start:
                    raise FileError(f"{self._file_path} is damaged")
                file.seek(start)
                content = file.read(min(stop, self._num_bytes) - min(start, self._num_bytes))
                chunks.append(Chunk.wrap(self, np.frombuffer(content, np.uint8), int(start)))
            return chunks

    def chunk(self, start: int, stop: int) -> Any:
        return self._read([(start, stop)])[0]

    def chunks(self, ranges: Sequence[tuple[int, int]], notifications: Any) -> list[Any]:
        chunks = self._read(ranges)
        for chunk in chunks:
            notifications.put(chunk)
        return chunks

    @property
    def closed(self) -> bool:
        return False

    def close(self) -> None:
        """There is nothing to release."""
