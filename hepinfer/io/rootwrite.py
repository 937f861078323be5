"""Writing histograms, graphs, matrices and text to a ROOT file."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import boost_histogram as bh
import numpy as np

from hepinfer.errors import InputError
from hepinfer.io.atomic import atomic_path
from hepinfer.io.rootfile import Location
from hepinfer.io.rootobjects import Graph
from hepinfer.stats.plottable import are_whole


def make_histogram(edges: Any, values: Any, variances: Any = None, title: str = "") -> bh.Histogram:
    """A weighted histogram from in-range arrays. `edges` holds one array per axis, or is the array of a single axis."""
    axes = [bh.axis.Variable(axis) for axis in ([edges] if np.ndim(values) == 1 and np.isscalar(edges[0]) else edges)]
    histogram: Any = bh.Histogram(*axes, storage=bh.storage.Weight())
    histogram.view().value = values
    histogram.view().variance = np.abs(values) if variances is None else variances
    histogram.title = title
    return histogram


def writable_axis(axis: Any, letter: str) -> Any:
    from uproot.writing import identify

    continuous = hasattr(axis, "edges") and not isinstance(axis, bh.axis.IntCategory | bh.axis.StrCategory)
    edges = np.asarray(axis.edges if continuous else np.arange(len(axis) + 1), dtype=float)
    if edges[0] > edges[-1]:
        raise InputError("the edges of a ROOT axis must increase")
    texts = getattr(axis, "bin_labels", ()) if continuous else [str(category) for category in axis]
    labels = []
    for number, text in enumerate(texts, start=1):
        if text:
            labels.append(identify.to_TObjString(text))
            labels[-1]._bases[0]._members["@fUniqueID"] = number
    regular = isinstance(axis, bh.axis.Regular) and axis.transform is None
    title, listed = str(getattr(axis, "label", "") or ""), identify.to_THashList(labels) if labels else None
    stored_edges = np.array([] if regular else edges, dtype=">f8")
    return identify.to_TAxis(f"{letter}axis", title, len(axis), edges[0], edges[-1], stored_edges, fLabels=listed)


def _histogram(histogram: Any) -> Any:
    """A TH1D, TH2D or TH3D whose statistics ROOT computes from its bins."""
    from uproot.writing import identify

    missing_flow = [(int(not axis.traits.underflow), int(not axis.traits.overflow)) for axis in histogram.axes]
    contents, squares = histogram.values(flow=True), histogram.variances(flow=True)
    if squares is None and not (are_whole(contents) and contents.min() >= 0):  # a sum of plain ones has none either
        raise InputError("it was weighted or scaled without storage=Weight(), so its errors are unknown")
    values, variances = (
        np.pad(np.asarray(array, dtype=float), missing_flow).ravel(order="F")
        for array in (contents, contents if squares is None else squares)
    )
    entries = values.sum() ** 2 / variances.sum() if variances.sum() > 0 else abs(values.sum())
    to_root, moments = ((identify.to_TH1x, 4), (identify.to_TH2x, 7), (identify.to_TH3x, 11))[histogram.ndim - 1]
    axes = (writable_axis(axis, letter) for axis, letter in zip(histogram.axes, "xyz", strict=False))
    title = str(getattr(histogram, "title", "") or "")
    return to_root(None, title, values, entries, *[0.0] * moments, variances, *axes)


def writable_graph(graph: Graph) -> Any:
    import uproot

    columns = {"x": np.asarray(graph.x, dtype=float), "y": np.asarray(graph.y, dtype=float)}
    if not len(columns["x"]):
        raise InputError("a graph needs at least one point")
    none = (np.zeros_like(columns["x"]),) * 2
    pairs = (none if pair is None else pair for pair in (graph.x_errors, graph.y_errors))
    errors = [np.asarray(side, dtype=">f8") for pair in pairs for side in pair]
    if len(errors) != 4 or any(array.shape != (len(columns["x"]),) for array in (*columns.values(), *errors)):
        raise InputError("a graph needs x and y of one length, and errors as a pair (below, above) of such arrays")
    has_errors = graph.x_errors is not None or graph.y_errors is not None
    if has_errors:
        columns.update(zip(("x_errors_low", "x_errors_high", "y_errors_low", "y_errors_high"), errors, strict=True))
    stored = uproot.as_TGraph(columns, minY=-1111.0, maxY=-1111.0)  # -1111 leaves the range to ROOT
    points = stored.bases[0] if has_errors else stored
    points.bases[0].members["fTitle"] = graph.title

    def serialize(out: list[bytes], header: bool, name: str, flags: Any) -> None:
        """uproot describes a TGraphAsymmErrors but does not write one: it is a TGraph and four arrays."""
        parts: list[bytes] = []
        points._serialize(parts, True, name, flags)
        parts.extend(b"\x01" + side.tobytes() for side in errors)
        out.extend([uproot.serialization.numbytes_version(sum(map(len, parts)), 3), *parts])

    if has_errors:
        stored._serialize, stored._deeply_writable = serialize, True
    return stored


def _writable(value: Any) -> Any:
    if isinstance(value, np.ndarray) and 1 <= value.ndim <= 3 and value.size and value.dtype.kind in "biuf":
        edges = [np.arange(size + 1.0) for size in value.shape]
        return _histogram(make_histogram(edges, value, np.zeros(value.shape)))
    if isinstance(value, bh.Histogram) and 1 <= value.ndim <= 3:
        return _histogram(value)
    if isinstance(value, Graph):
        return writable_graph(value)
    if isinstance(value, str):
        return value
    raise InputError("ROOT files take boost histograms and numeric numpy arrays of up to 3 axes, graphs and text")


def _check_name(name: Any, objects: Mapping[str, Any]) -> None:
    if not isinstance(name, str) or ";" in name or not all(parts := name.removeprefix("/").split("/")):
        raise InputError('a name must be text such as "SR/data", without a semicolon or an empty part')
    if any("/".join(parts[:depth]) in objects for depth in range(1, len(parts))):
        raise InputError("another object has the name of its directory")


@contextmanager
def new_root_file(path: Location) -> Iterator[Any]:
    """uproot's top directory of a file that replaces `path` if the block succeeds."""
    import uproot

    with atomic_path(path) as temporary, temporary.open("w+b") as stream, uproot.recreate(stream) as file:
        yield file


def write_root(path: Location, objects: Mapping[str, Any]) -> None:
    """Write a new file atomically. Names may hold directories: {"SR/data": histogram}.

    A boost histogram becomes a TH1D, TH2D or TH3D with its errors and flow bins; a Graph a TGraph or
    TGraphAsymmErrors; text a TObjString; and an array a histogram whose bin (i + 1, j + 1) holds element [i, j].
    """
    if not (isinstance(path, str | os.PathLike) and isinstance(objects, Mapping)):
        raise InputError('write_root takes a path and then the objects by name, as in {"h": histogram}')
    writable = {}
    for name, value in objects.items():
        try:
            _check_name(name, objects)
            writable[name] = _writable(value)
        except InputError as error:
            raise InputError(f"cannot write {name!r}: {error}") from None
    with new_root_file(os.path.expanduser(path)) as file:
        file.update(writable)
