"""The bins of a TH1F or TH1D, straight from its bytes.

A model has thousands of templates, and a general reader spends nearly all its time on their styles and axes.
"""

import struct

import numpy as np

from hepinfer.arrays import Array

CONTENT_TYPES = {"TH1F": ">f4", "TH1D": ">f8"}
_VERSIONS = range(5, 9)  # of the class TH1; its members up to fSumw2 are the same in all of these
_HEADER = struct.Struct(">IH")  # each object starts with its length and its class version
_HAS_LENGTH = 0x40000000
_AXIS = struct.Struct(">idd")
_BARS_AND_STATISTICS = 2 * 2 + 8 * 8


def _end(data: bytes, start: int, objects: int = 1) -> int:
    for _ in range(objects):
        length = _HEADER.unpack_from(data, start)[0]
        if not length & _HAS_LENGTH:
            raise ValueError("an object lacks its length")
        start += 4 + (length ^ _HAS_LENGTH)
    return start


def _array(data: bytes, start: int, dtype: str = ">f8") -> tuple[Array, int]:
    array = np.frombuffer(data, dtype, int.from_bytes(data[start : start + 4]), start + 4)
    return array, start + 4 + array.nbytes


def read_th1(data: bytes, classname: str) -> tuple[Array, Array, Array] | None:
    """The contents, variances and edges of the bins in range; None for a version that is not known."""
    base = _HEADER.size
    if _HEADER.unpack_from(data, base)[1] not in _VERSIONS:
        return None
    x_axis = _end(data, base + _HEADER.size, 4) + 4  # past the name, three styles and fNcells
    binning = _end(data, x_axis + _HEADER.size, 2)  # past the axis's name and style
    bins, low, high = _AXIS.unpack_from(data, binning)
    edges, _ = _array(data, binning + _AXIS.size)
    _, after_contours = _array(data, _end(data, x_axis, 3) + _BARS_AND_STATISTICS)
    squares, _ = _array(data, after_contours)
    contents, _ = _array(data, _end(data, base), CONTENT_TYPES[classname])
    if len(contents) != bins + 2 or len(squares) not in (0, bins + 2) or len(edges) not in (0, bins + 1):
        raise ValueError("its arrays differ in length")
    values = contents[1:-1].astype(float)
    variances = squares[1:-1].astype(float) if len(squares) else abs(values)
    return values, variances, edges.astype(float) if len(edges) else low + (high - low) / bins * np.arange(bins + 1)
