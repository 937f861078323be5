"""Histograms as users give them, turned into checked flat arrays and their binning."""

import functools
import math
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError
from hepinfer.stats.plottable import are_whole, axis_edges, has_lost_variances, is_histogram, own_variances


@dataclass(frozen=True, eq=False)
class Binning:
    """A grid of bins, flattened with the last axis running fastest. Bare arrays have no `edges`."""

    shape: tuple[int, ...]
    edges: tuple[Array, ...] = ()
    labels: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def axes(self) -> tuple[Array, ...]:
        """The edges along each axis; bins of unit width if there are none."""
        return self.edges or tuple(np.arange(count + 1.0) for count in self.shape)

    def volumes(self) -> Array:
        return functools.reduce(np.multiply.outer, map(np.diff, self.axes())).ravel()

    def label(self, axis: int) -> str:
        return (self.labels[axis] if self.labels else "") or ("bin" if len(self.shape) == 1 else f"axis {axis}")

    def part(self, axes: slice) -> "Binning":
        return Binning(self.shape[axes], self.edges[axes], self.labels[axes])

    def name(self, flat: int) -> str:
        """A bin's index, for messages."""
        index = tuple(map(int, np.unravel_index(flat, self.shape)))
        return str(index[0] if len(index) == 1 else index)

    def mismatch(self, other: "Binning") -> str:
        """How `other` differs, or nothing if it fits. A flat list without edges fits any grid of its size."""
        if self.shape != other.shape:
            flat = any(len(each.shape) == 1 and not each.edges for each in (self, other))
            return "" if flat and self.size == other.size else f"{other} bins against {self}"
        for mine, theirs in zip(self.edges, other.edges, strict=False):
            if (differs := np.abs(mine - theirs) > 1e-4 * np.diff(mine).min()).any():
                return f"an edge at {theirs[differs.argmax()]:g} against one at {mine[differs.argmax()]:g}"
        return ""

    def merged(self, other: "Binning") -> "Binning":
        """Of two binnings that fit, the one that says more; `other` if neither does."""
        return max(other, self, key=lambda each: (len(each.shape), len(each.edges), any(each.labels)))

    def __str__(self) -> str:
        return " × ".join(map(str, self.shape))


class Spectrum(NamedTuple):
    """Flat contents without the flow bins. Bare numbers have no `variances`."""

    values: Array
    variances: Array | None
    binning: Binning


def is_location(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def lacks_variances(given: Any) -> bool:
    """Of a weighted histogram without them. A sum of plain histograms has none either, but holds counts."""
    return has_lost_variances(given) and not are_whole(given.values())


def opened(given: Any) -> Any:
    """The histogram at "file.root:name"; anything else as it is."""
    if not is_location(given):
        return given
    from hepinfer.io.rootobjects import read_histogram

    return read_histogram(given)


def spectrum(given: Any, what: str) -> Spectrum:
    """From numbers, a boost, hist, uproot or PyROOT histogram, or "file.root:name". `what` names it in errors."""
    if isinstance(given, Spectrum):
        return given
    if is_location(given):
        given, what = opened(given), f"{what} ({given})"
    histogram = is_histogram(given)
    values = as_floats(given.values() if histogram else given, what)
    if not values.ndim or not values.size:
        raise InputError(f"{what} must have one or more bins")
    if not histogram:
        return Spectrum(values.ravel(), None, Binning(values.shape))
    labels = tuple(str(getattr(axis, "label", "") or "") for axis in given.axes)
    binning = Binning(values.shape, tuple(map(axis_edges, given.axes)), labels)
    variances = own_variances(given)
    return Spectrum(values.ravel(), None if variances is None else as_variances(variances, binning, what), binning)


def as_variances(given: Any, binning: Binning, what: str) -> Array:
    variances = as_floats(given, f"the variances of {what}")
    if misfit := binning.mismatch(Binning(variances.shape or (1,))):
        raise InputError(f"the variances of {what} do not match it: {misfit}")
    refuse_negative(variances.ravel(), binning, f"the variances of {what}")
    return variances.ravel()


def matching(given: Any, binning: Binning, what: str, side: str) -> Spectrum:
    """A spectrum that must have the response's true or measured bins."""
    found = spectrum(given, what)
    if misfit := binning.mismatch(found.binning):
        raise InputError(f"the binning of {what} does not match the response's {side} bins: {misfit}")
    return found


def refuse_negative(values: Array, binning: Binning, what: str) -> None:
    if values.min() < 0:
        raise InputError(
            f"{what} must not be negative, but bin {binning.name(int(values.argmin()))} has {values.min():g}"
        )


def with_edges(binning: Binning, edges: Any, what: str) -> Binning:
    """`edges` is a list of edges, or one such list for each axis."""
    if edges is None:
        return binning
    listed = list(edges) if np.iterable(edges) else []
    axes = tuple(as_floats(axis, what) for axis in ([listed] if listed and np.isscalar(listed[0]) else listed))
    if not axes or any(axis.ndim != 1 or len(axis) < 2 or (np.diff(axis) <= 0).any() for axis in axes):
        raise InputError(f"{what} must be increasing numbers, or one list of them for each axis")
    given = Binning(tuple(len(axis) - 1 for axis in axes), axes)
    if misfit := binning.mismatch(given):
        raise InputError(f"{what} do not match the response: {misfit}")
    return binning.merged(given)
