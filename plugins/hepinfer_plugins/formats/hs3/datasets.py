"""The axes and data sets of an HS3 document."""

import math
from typing import Any

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import FileError, UnsupportedError
from hepinfer_plugins.formats.documents import by_name, get, numbers
from hepinfer_plugins.formats.hs3.graph import place


def axes_of(node: dict[str, Any], where: str, bins: int) -> dict[str, Array]:
    """The bin edges by observable, which must make up this many bins."""
    axes = {}
    for name, axis in by_name(node, "axes", where).items():
        here = f"{where}, axis {name!r}"
        if "edges" in axis:
            edges = np.array(numbers(axis, "edges", here), dtype=float)
        else:
            size, ends = int(get(axis, "nbins", float, here)), [get(axis, end, float, here) for end in ("min", "max")]
            edges = (
                np.linspace(ends[0], ends[1], size + 1)
                if 0 < size <= bins and max(map(abs, ends)) < 1e300
                else np.zeros(0)
            )
        if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
            raise FileError(f"{here}: the edges must rise, and make up {bins} bins with the other axes")
        axes[name] = edges
    if not axes or math.prod(len(edges) - 1 for edges in axes.values()) != bins:
        raise FileError(f"{where}: the axes do not make up the {bins} bins of the contents")
    return axes


def events_of(data: dict[str, Any]) -> tuple[dict[str, Array], Array | None]:
    """The columns of unbinned data by observable, and the weights."""
    where = place("data set", data)
    observables, rows = list(by_name(data, "axes", where)), get(data, "entries", list, where)
    entries = as_floats(rows, f"the entries of {where}") if rows else np.zeros((0, len(observables)))
    weights = numbers(data, "weights", where, None)
    if entries.shape != (len(rows), len(observables)) or (weights is not None and len(weights) != len(rows)):
        raise FileError(f"{where}: each entry needs one value for each axis, and one weight if there are any")
    if "entries_uncertainties" in data:
        raise UnsupportedError(f"{where}: entries_uncertainties are not supported; remove them")
    return dict(zip(observables, entries.T, strict=True)), None if weights is None else np.array(weights, dtype=float)


def variances_of(data: dict[str, Any]) -> Array | None:
    """Those of binned data, if they are stated."""
    where = place("data set", data)
    if (uncertainty := get(data, "uncertainty", dict, where, None)) is None:
        return None
    if get(uncertainty, "type", str, where) != "gaussian_uncertainty" or uncertainty.get("correlation"):
        raise UnsupportedError(f"{where}: only an uncorrelated gaussian_uncertainty is supported")
    return np.square(np.array(numbers(uncertainty, "sigma", where), dtype=float))


def counts_of(data: dict[str, Any], axes: dict[str, Array]) -> Array:
    """The counts in a channel's bins. ROOT writes some histograms as weighted entries at the centres of the bins."""
    where = place("data set", data)
    if (kind := get(data, "type", str, where)) == "unbinned":
        columns, weights = events_of(data)
        if missing := [name for name in axes if name not in columns]:
            raise FileError(f"{where} has no axis {missing[0]!r}")
        if any(((columns[name] < edges[0]) | (columns[name] > edges[-1])).any() for name, edges in axes.items()):
            raise FileError(f"{where} has entries outside the bins of its channel")
        return np.histogramdd([columns[name] for name in axes], list(axes.values()), weights=weights)[0].ravel()
    if kind != "binned":
        raise UnsupportedError(f"{where}: the type {kind} is not supported; use binned or unbinned")
    contents = np.array(numbers(data, "contents", where), dtype=float)
    own = axes_of(data, where, len(contents)) if "axes" in data else axes
    if own.keys() != axes.keys() or any(
        len(own[name]) != len(edges) or not np.allclose(own[name], edges) for name, edges in axes.items()
    ):
        raise FileError(f"{where} has other axes than its channel")
    shape = [len(edges) - 1 for edges in own.values()]
    if len(contents) != math.prod(shape):
        raise FileError(f"{where} has {len(contents)} contents for {math.prod(shape)} bins")
    return contents.reshape(shape).transpose([list(own).index(name) for name in axes]).ravel()
