"""Feldman & Cousins (1998) in closed form, for a Poisson count over a known background and for a bounded Gaussian.

For the count n, another count k outranks it on one side of a known mean, their swap point. Between two successive swap
points the outranking counts are one run of neighbours of n, whose probability has a single maximum in the mean. So the
ends of the interval are swap points or simple roots, and no grid is needed.
"""

from typing import Any

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.errors import check_level
from hepinfer.stats.roots import bisect

WINDOW = 24  # runs that are examined on each side of one near the end of the interval


def _swap(n: Array, k: Array, background: Array) -> Array:
    """The mean at which the counts n and k have the same likelihood ratio."""
    low, high = np.minimum(n, k), np.maximum(n, k)
    best_low, best_high = np.maximum(low, background), np.maximum(high, background)
    gain = special.xlog1py(low, (best_high - best_low) / np.maximum(best_low, 1)) - (best_high - best_low)
    return best_high * np.exp(gain / np.maximum(high - low, 1))


def _run(first: Array, last: Array, mean: Array) -> Array:
    """P(first ≤ N ≤ last)."""
    return special.pdtr(last, mean) - np.where(first > 0, special.pdtr(np.maximum(first - 1, 0), mean), 0)


class _Runs:
    """The stretches of the mean on one side of the best fit, near the end of the interval; one row per experiment.

    On each, from `inner` to `outer`, the counts from the neighbour of n up to `k` outrank n.
    """

    def __init__(self, n: Array, background: Array, cl: float, direction: int) -> None:
        self.n, self.background, self.cl, self.direction = n[:, None], background[:, None], cl, direction
        # The first run must be accepted throughout and the last one rejected, so that the end lies between them.
        reach = self.n if direction < 0 else self.background - np.minimum(self.n, self.background)
        reach = reach + (direction > 0) * (60 + 20 * np.sqrt(np.maximum(self.n, self.background)))
        steps = int(np.log2(reach.max() + 1)) + 1
        middle = np.floor(bisect(lambda length: self._place(np.floor(length))[1][..., :1], 0 * reach, reach, steps))
        window = WINDOW
        while True:
            lengths = np.maximum(middle - window, 0) + np.arange(2 * window)
            self.inner_accepted, self.outer_accepted = self._place(lengths)
            inside = (lengths[:, 0] == 0) | (self.probability(self.outer)[:, 0] < cl - (1 - cl) / 20)
            outside = self.void[:, -1] | (self.probability(self.outer)[:, -1] > cl + (1 - cl) / 20)
            if (inside & outside).all() or window > 16 * WINDOW:
                break
            window *= 4

    def _place(self, lengths: Array) -> tuple[Array, Array]:
        """Move to the runs of these lengths, and say whether n is accepted at their inner and outer ends."""
        n, background = self.n, self.background
        self.k = n + self.direction * lengths
        counts = np.maximum(self.k, 0)
        self.inner = np.where(lengths == 0, np.maximum(n, background), _swap(n, counts, background))
        self.outer = np.where(self.k + self.direction < 0, 0, _swap(n, np.abs(counts + self.direction), background))
        self.void = (self.k < 0) | (self.inner <= background) if self.direction < 0 else np.zeros(self.k.shape, bool)
        self.inner, self.outer = np.maximum(self.inner, background), np.maximum(self.outer, background)
        unreached = (self.outer == background) & (self.direction > 0)  # all these counts overtake n at once
        inner, outer = ((self.probability(mean) < self.cl) | unreached for mean in (self.inner, self.outer))
        return inner & ~self.void, outer & ~self.void

    def probability(self, mean: Array, at: Any = ...) -> Array:
        n, k = np.broadcast_to(self.n, self.k.shape)[at], np.maximum(self.k[at], 0)
        return _run(n + 1, k, mean) if self.direction > 0 else np.where(k < n, _run(k, np.maximum(n - 1, 0), mean), 0)

    def accepted(self) -> tuple[Array, Array]:
        """The ends of the accepted part of each run, from the inside outwards; NaN where there is none."""
        start = np.where(self.inner_accepted, self.inner, np.nan)
        stop = np.where(self.outer_accepted, self.outer, np.nan)
        at = self.inner_accepted != self.outer_accepted
        inside, outside = np.fmin(start, stop)[at], np.where(self.inner_accepted, self.outer, self.inner)[at]
        root = np.full(at.shape, np.nan)
        root[at] = bisect(lambda mean: self.probability(mean, at) < self.cl, inside, outside, steps=44)
        return np.where(self.inner_accepted, start, root), np.where(self.outer_accepted, stop, root)

    def highest_at_larger_background(self) -> Array:
        """The tips of the saw teeth of the upper limit: where, as b grows, the outer end of a run is accepted again."""
        n, k = self.n, self.k
        peak = np.exp((special.gammaln(k + 1) - special.gammaln(n + 1)) / np.maximum(k - n, 1))
        at = ~self.outer_accepted & (self.probability(k + 1.0) < self.cl)
        at &= np.cumsum(at, axis=1) <= 4  # later teeth are lower
        n, k, background = (np.broadcast_to(array, at.shape)[at] for array in (n, k, self.background))
        root = bisect(lambda mean: self.probability(mean, at) >= self.cl, np.maximum(peak, self.outer)[at], k + 1, 44)
        tips = np.zeros(at.shape)
        tips[at] = root - bisect(lambda b: _swap(n, k + 1, b) < root, background, k + 1, 44)
        return tips.max(axis=1)


def _holes(start: Array, stop: Array, background: float) -> list[tuple[float, float]]:
    kept = ~np.isnan(start)
    gaps = zip(stop[kept][:-1] - background, start[kept][1:] - background, strict=True)
    return [(float(min(a, b)), float(max(a, b))) for a, b in gaps if a != b]


def poisson(
    n: Any, background: Any, cl: float, monotone: bool = True
) -> tuple[Array, Array, list[tuple[float, float]]]:
    """The limits on the signal, and for a single experiment the holes between them.

    With `monotone`, as in the published tables, the upper limit is the largest at this or any larger background.
    """
    check_level(cl)
    n, background = np.broadcast_arrays(np.asarray(n, dtype=float), np.asarray(background, dtype=float))
    (counts, b), index = np.unique([n.ravel(), background.ravel()], axis=1, return_inverse=True)
    lower, upper, holes = np.empty(len(b)), np.empty(len(b)), []
    for first in range(0, len(b), 1024):
        rows = slice(first, first + 1024)
        below, above = _Runs(counts[rows], b[rows], cl, -1), _Runs(counts[rows], b[rows], cl, +1)
        (below_start, below_stop), (above_start, above_stop) = below.accepted(), above.accepted()
        lower[rows] = np.fmin(np.fmin.reduce(below_stop, axis=1), np.maximum(counts, b)[rows]) - b[rows]
        upper[rows] = np.fmax.reduce(above_stop, axis=1) - b[rows]
        if monotone:
            upper[rows] = np.maximum(upper[rows], above.highest_at_larger_background())
        elif not n.ndim:
            holes = sorted(_holes(below_start[0], below_stop[0], b[0]) + _holes(above_start[0], above_stop[0], b[0]))
    return lower[index].reshape(n.shape), upper[index].reshape(n.shape), holes


def gaussian(x: Any, cl: float) -> tuple[Array, Array]:
    """The limits on the mean, at least zero, of a Gaussian of unit width."""
    x, alpha = np.asarray(x, dtype=float), 1 - check_level(cl)

    def accepted(mean: Array) -> Array:
        ratio = np.where(x >= 0, (x - mean) ** 2, mean**2 - 2 * x * mean)
        with np.errstate(divide="ignore", invalid="ignore"):
            below = np.where(ratio <= mean**2, np.sqrt(ratio), (ratio + mean**2) / (2 * mean))
        return special.ndtr(-below) + special.ndtr(-np.sqrt(ratio)) > alpha

    best, reach = np.maximum(x, 0), 1 - special.ndtri(alpha / 2)
    lower = np.where(x <= -special.ndtri(min(alpha, 0.5)), 0.0, bisect(accepted, best, np.maximum(best - reach, 0)))
    return lower, bisect(accepted, best, best + reach)
