"""The `bins` argument, and boost histograms from filled sums."""

import math
from numbers import Real
from typing import Any

import boost_histogram as bh
import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError

Edges = bytes  # an array of doubles, in a form that hashes quickly

MAX_CELLS = 20_000_000
_FORMS = "(number, low, high), a list of increasing edges or a boost-histogram axis"


def _axis(bins: Any) -> Any:
    if isinstance(bins, bh.axis.Axis) and (not bins.traits.ordered or bins.traits.circular):
        raise InputError("bins cannot be an axis of categories or a circular one")
    if isinstance(bins, bh.axis.Regular) and bins.transform is None:
        bins = (bins.size, bins.edges[0], bins.edges[-1])
    numbers = as_floats(getattr(bins, "edges", bins), "bins")
    if numbers.ndim != 1 or len(numbers) < 2:
        raise InputError(f"bins must be {_FORMS}, not {bins!r}")
    if np.abs(numbers).max() > 1e300:
        raise InputError("the limits of bins must lie within ±1e300")
    increasing = (np.diff(numbers) > 0).all()
    counted = len(numbers) == 3 and numbers[0] >= 1 and numbers[0].is_integer() and numbers[1] < numbers[2]
    if counted and (isinstance(bins, tuple) or not increasing):
        if numbers[0] > MAX_CELLS:
            raise InputError(f"a histogram may have at most {MAX_CELLS} bins")
        return bh.axis.Regular(int(numbers[0]), *numbers[1:])
    if not increasing or (isinstance(bins, tuple) and len(bins) == 3):
        raise InputError(f"bins must be {_FORMS}, not {bins!r}")
    return bh.axis.Variable(numbers)


def make_axes(bins: Any, count: int) -> tuple[Any, ...]:
    """The axes, x first. Several are written one after the other, (4, -2, 2, 3, 0, 1), or as one item each."""
    if count == 1:
        each = [bins]
    elif not isinstance(bins, tuple | list):
        each = []
    elif all(isinstance(item, Real) for item in bins):
        each = [tuple(bins[start : start + 3]) for start in range(0, len(bins), 3)]
    else:
        each = list(bins)
    if len(each) != count:
        raise InputError(f"the expression has {count} axes, so bins must hold {count} binnings, x first, each {_FORMS}")
    axes = tuple(map(_axis, each))
    if math.prod(axis.size for axis in axes) > MAX_CELLS or math.prod(axis.extent for axis in axes) > 3 * MAX_CELLS:
        raise InputError(f"a histogram may have at most {MAX_CELLS} bins, and three times that with its flow bins")
    return axes


def automatic_binning(values: Array, count: int) -> tuple[int, float, float]:
    """About `count` bins with round limits that hold every finite value; one for each number if those are whole."""
    from matplotlib.ticker import MaxNLocator

    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    if high - low < count and abs(low) < 1e15 and (finite == np.rint(finite)).all():
        return int(high - low) + 1, low - 0.5, high + 0.5
    ticks = np.asarray(MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high))
    return len(ticks), ticks[0], 2 * ticks[-1] - ticks[-2]


def edges_of(axis: Any) -> Edges:
    """Equal bins have the edges that ROOT computes, which decide the bin of a value that lies on one."""
    if isinstance(axis, bh.axis.Regular):
        low, high = axis.value(0), axis.value(axis.size)
        return np.append(low + np.arange(axis.size) * ((high - low) / axis.size), high).tobytes()
    return axis.edges.tobytes()


def to_histogram(axes: tuple[Any, ...], sums: Array) -> bh.Histogram:
    """`sums` holds the weights and squared weights of each cell, flow bins included, along its last axis."""
    histogram: Any = bh.Histogram(*axes, storage=bh.storage.Weight())
    view = histogram.view(flow=True)
    view.value, view.variance = sums[..., 0], sums[..., 1]
    return histogram
