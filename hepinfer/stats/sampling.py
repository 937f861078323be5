"""Inverse-CDF sampling from a function or a histogram."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError
from hepinfer.stats.integration import gauss_points, panel_edges, refine, subdivide
from hepinfer.stats.scalars import as_count

MOST_SAMPLED = 100_000_000


class InverseCdf:
    """A distribution whose density is a straight line in each cell. `tilts` run from -1 (falling to zero) to 1."""

    def __init__(self, edges: Array, masses: Array, tilts: Array) -> None:
        filled = masses > 0
        self.total = float(masses.sum())
        if not 0 < self.total < np.inf:
            raise InputError("the density must have a positive, finite integral")
        self._lows, self._widths, self._tilts = edges[:-1][filled], np.diff(edges)[filled], tilts[filled]
        self._shares = masses[filled] / self.total
        self._before = self._shares.cumsum() - self._shares

    @classmethod
    def tabulate(cls, density: Callable[[Array], Array], edges: Array) -> "InverseCdf":
        nodes, weights = gauss_points(edges[:-1], edges[1:], 2)
        heights = density(nodes.ravel())
        if not (heights >= 0).all():
            place = nodes.flat[np.argmin(heights >= 0)]
            raise InputError(f"the density is negative or not a number at x = {place:.6g}")
        left, right = (heights.reshape(-1, 2) * weights).T
        tilts = np.divide(3**0.5 * (right - left), left + right, out=np.zeros(len(left)), where=left + right > 0)
        return cls(edges, left + right, np.clip(tilts, -1, 1))

    def cdf(self, x: Any) -> Array:
        cell = np.maximum(np.searchsorted(self._lows, x, side="right") - 1, 0)
        t = np.clip((x - self._lows[cell]) / self._widths[cell], 0, 1)
        return self._before[cell] + self._shares[cell] * t * (1 + self._tilts[cell] * (t - 1))

    def ppf(self, u: Any) -> Array:
        """The values below which the shares `u` of the distribution lie."""
        u = np.asarray(u, dtype=float)
        if not ((u >= 0) & (u <= 1)).all():
            raise InputError("probabilities must lie between 0 and 1")
        cell = np.searchsorted(self._before, u, side="right") - 1
        share, tilt = np.minimum((u - self._before[cell]) / self._shares[cell], 1), self._tilts[cell]
        root = np.sqrt(np.maximum((1 - tilt) ** 2 + 4 * tilt * share, 0))
        return self._lows[cell] + self._widths[cell] * 2 * share / np.maximum(1 - tilt + root, 1e-300)

    def sample(self, size: int, seed: int | np.random.Generator = 0) -> Array:
        if not isinstance(seed, np.random.Generator) and not (isinstance(seed, Integral) and seed >= 0):
            raise InputError(f"the seed must be a generator or a whole number that is not negative, not {seed!r}")
        return self.ppf(np.random.default_rng(seed).random(as_count(size, "the size of a sample", 0, MOST_SAMPLED)))


def inverse_cdf(source: Any, range: Sequence[float] | None = None) -> InverseCdf:
    """The distribution of a density `source(x)` on `range`, whose ends may be infinite, or of a histogram.

    A histogram is an object with axes and values, or the pair (contents, edges); its density is flat in each bin.
    """
    if callable(source) and not hasattr(source, "axes"):
        if range is None:
            raise InputError("sampling from a function needs range=(low, high)")
        return _from_function(source, np.array(check_range(range)))
    contents, _, (edges, *others) = histogram_arrays(source)
    if others:
        raise InputError("sampling needs a histogram with one axis")
    if (contents < 0).any():
        raise InputError(f"bin {np.argmax(contents < 0)} is negative, so the histogram is not a density")
    kept = edges if range is None else np.clip(edges, *check_range(range))
    return InverseCdf(kept, contents * np.diff(kept) / np.diff(edges), np.zeros(len(contents)))


@np.errstate(all="ignore")
def _from_function(function: Callable[..., Any], ends: Array) -> InverseCdf:
    def density(x: Array) -> Array:
        try:
            return np.broadcast_to(np.asarray(function(x), dtype=float), x.shape)
        except (TypeError, ValueError):  # written for single numbers
            return np.vectorize(function, otypes=[float])(x)

    edges = panel_edges(ends, np.zeros(0), 1024)
    if np.isinf(ends).any():
        edges = subdivide(edges, 32)
    lows, masses = refine(density, edges, np.zeros(len(edges) - 1, int))
    outermost = np.abs(masses[[0, -1]])[np.isinf(ends)]
    if not np.isfinite(masses).all() or (outermost > 1e-8 * np.abs(masses).sum()).any():
        raise InputError(f"the density has no finite integral on [{ends[0]:g}, {ends[1]:g}]")
    return InverseCdf.tabulate(density, subdivide(np.append(lows, edges[-1]), 32))


def check_range(given: Any, what: str = "the range") -> tuple[float, float]:
    """A pair (low, high); None stands for an endless side."""
    try:
        low, high = given
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a pair (low, high), not {given!r}") from None
    if not low < high:
        raise InputError(f"{what} must have its low end below its high end, not ({low:g}, {high:g})")
    return low, high


def histogram_arrays(source: Any, edges: Any = None) -> tuple[Array, Array | None, list[Array]]:
    """Contents, variances if they are known, and the edges of each axis.

    `source` is a histogram object, numpy's pair (contents, edges), or contents, by default of unit bins.
    """
    variances = None
    if hasattr(source, "axes") and hasattr(source, "variances"):
        edges = [axis.edges() if callable(axis.edges) else axis.edges for axis in source.axes]
        source, variances = source.values(), source.variances()
        if variances is None:
            raise InputError("the histogram was filled with weights but kept no variances; use a weighted storage")
        variances = as_floats(variances, "the bins' variances")
    elif edges is None and isinstance(source, tuple) and len(source) == 2 and np.ndim(source[0]):
        source, edges = source
    contents = np.atleast_1d(as_floats(source, "the bin contents"))
    if edges is None:
        edges = [np.arange(bins + 1.0) for bins in contents.shape]
    axes = [as_floats(axis, "the bin edges") for axis in (edges if len(edges) and np.ndim(edges[0]) else [edges])]
    if not contents.size or tuple(axis.size - 1 for axis in axes) != contents.shape:
        found = " × ".join(str(axis.size) for axis in axes)
        raise InputError(f"{' × '.join(map(str, contents.shape))} bins need one more edge on each axis, not {found}")
    if any((np.diff(axis) <= 0).any() for axis in axes):
        raise InputError("the bin edges must increase")
    return contents, variances, axes
