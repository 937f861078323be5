"""The bins of a TH1F or TH1D, straight from and to its bytes.

A model has thousands of templates, and general code spends nearly all its time on their styles and axes.
"""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.io.rootwrite import new_root_file

Bins = tuple[Array, Array, Array]  # the contents, variances and edges of the bins in range
CONTENT_TYPES = {"TH1F": ">f4", "TH1D": ">f8"}
_VERSIONS = range(5, 9)  # of the class TH1; its members up to fSumw2 are the same in all of these
_HEADER = struct.Struct(">IH")  # each object starts with its length and its class version
_HAS_LENGTH = 0x40000000
_AXIS = struct.Struct(">idd")
_NAME = 3 * _HEADER.size + 10  # past the headers of TH1D, TH1 and TNamed, and the TObject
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


def _places(data: bytes) -> tuple[int, int, int]:
    """Where the binning, the squared weights and the contents start."""
    x_axis = _end(data, 2 * _HEADER.size, 4) + 4  # past the name, three styles and fNcells
    binning = _end(data, x_axis + _HEADER.size, 2)  # past the axis's name and style
    _, after_contours = _array(data, _end(data, x_axis, 3) + _BARS_AND_STATISTICS)
    return binning, after_contours, _end(data, _HEADER.size)


def _has_buffer(data: bytes, after_squares: int) -> bool:
    """Whether ROOT may hold fills that it has not yet put into the bins."""
    buffer_size = _end(data, after_squares + 1 + data[after_squares])  # past the option and the list of functions
    return any(data[buffer_size : buffer_size + 4])


def read_th1(data: bytes, classname: str) -> tuple[Bins, bool] | None:
    """The bins, and whether the flow bins hold anything.

    None for what needs the general reader: a version that is not known, or a buffer.
    """
    if _HEADER.unpack_from(data, _HEADER.size)[1] not in _VERSIONS:
        return None
    binning, at_squares, at_contents = _places(data)
    bins, low, high = _AXIS.unpack_from(data, binning)
    edges, _ = _array(data, binning + _AXIS.size)
    squares, after_squares = _array(data, at_squares)
    if _has_buffer(data, after_squares):
        return None
    contents, _ = _array(data, at_contents, CONTENT_TYPES[classname])
    if len(contents) != bins + 2 or len(squares) not in (0, bins + 2) or len(edges) not in (0, bins + 1):
        raise ValueError("its arrays differ in length")
    values = contents[1:-1].astype(float)
    variances = squares[1:-1].astype(float) if len(squares) else abs(values)
    edges = edges.astype(float) if len(edges) else low + (high - low) / bins * np.arange(bins + 1)
    return (values, variances, edges), bool(contents[0] or contents[-1])


def _filled(blank: bytes, name: str, values: Array, variances: Array) -> bytes:
    """An empty TH1D without a name, given a name and bins."""
    data, (_, at_squares, at_contents) = bytearray(blank), _places(blank)
    for start, array in ((at_squares, variances), (at_contents, values)):
        np.frombuffer(data, ">f8", len(array), start + 4 + 8)[:] = array  # past the size and the underflow
    text = name.encode()
    text = (bytes([len(text)]) if len(text) < 255 else b"\xff" + len(text).to_bytes(4)) + text
    for start in range(0, 3 * _HEADER.size, _HEADER.size):  # the TH1D, its TH1 and its TNamed grow
        length, version = _HEADER.unpack_from(data, start)
        _HEADER.pack_into(data, start, length + len(text) - 1, version)
    data[_NAME : _NAME + 1] = text
    return bytes(data)


def write_th1s(path: Path, histograms: Mapping[str, Bins]) -> None:
    """A ROOT file of TH1Ds. uproot lays out one for each binning, and the others are copies with their own bins."""
    import uproot
    from uproot.writing import identify

    class Stored(uproot.Model):  # type: ignore[misc]
        classname, fTitle = "TH1D", ""

        def __init__(self, blank: bytes, streamers: Any, bins: Bins) -> None:
            self.blank, self.class_rawstreamers, self.bins = blank, streamers, bins

        def to_writable(self) -> "Stored":
            return self

        def serialize(self, name: str) -> bytes:
            return _filled(self.blank, name, *self.bins[:2])

    blanks: dict[bytes, bytes] = {}
    stored = {}
    for name, bins in histograms.items():
        edges, streamers = bins[2], ()
        if edges.tobytes() not in blanks:
            axis = identify.to_TAxis("xaxis", "", len(edges) - 1, edges[0], edges[-1], edges.astype(">f8"))
            zeros = np.zeros(len(edges) + 1)
            empty = identify.to_TH1x(None, "", zeros, 1.0, 0.0, 0.0, 0.0, 0.0, zeros, axis)
            blanks[edges.tobytes()], streamers = empty.serialize(name=""), empty.class_rawstreamers
        stored[name] = Stored(blanks[edges.tobytes()], streamers, bins)
    with new_root_file(path) as file:
        file.update(stored)
