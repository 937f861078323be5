"""Feldman & Cousins (1998) in closed form: a Poisson count over a known background, a fraction, a bounded Gaussian.

For the count n, another count k outranks it on one side of a known mean, their swap point. Between two successive swap
points the outranking counts are one run of neighbours of n, whose probability has a single maximum in the mean. So the
ends of the interval are swap points or simple roots, and no grid is needed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.errors import check_level
from hepinfer.solve.crossing import bisect, roots_between

WINDOW = 16  # runs that are first examined on each side of one near the end of the interval
CHUNK = 1024  # experiments that are worked on at once
Limits = tuple[Array, Array, list[tuple[float, float]]]  # lower, upper, and for a single experiment the holes


class _Poisson:
    """A count whose mean is at least the background."""

    def __init__(self, background: Array) -> None:
        self.setting = self.floor = background
        self.top = np.inf

    def swap(self, n: Array, k: Array) -> Array:
        """The mean at which the counts n and k have the same likelihood ratio."""
        low, high = np.minimum(n, k), np.maximum(n, k)
        best_low, best_high = np.maximum(low, self.floor), np.maximum(high, self.floor)
        gain = special.xlog1py(low, (best_high - best_low) / np.maximum(best_low, 1)) - (best_high - best_low)
        return best_high * np.exp(gain / np.maximum(high - low, 1))

    def at_most(self, k: Array, mean: Array) -> Array:
        return special.gammaincc(k + 1, mean)


class _Binomial:
    """A count of successes, whose mean is the probability times the trials."""

    def __init__(self, trials: Array) -> None:
        self.setting = self.top = trials
        self.floor = 0.0

    def swap(self, n: Array, k: Array) -> Array:
        odds = _Poisson(np.zeros(1))
        passed, failed = odds.swap(n, k), odds.swap(self.top - n, self.top - k)
        return self.top * passed / np.maximum(passed + failed, 1e-300)

    def at_most(self, k: Array, mean: Array) -> Array:
        chance = np.minimum(mean / np.maximum(self.top, 1), 1)
        return np.where(k < 0, 0, np.where(k < self.top, special.betainc(self.top - k, k + 1, 1 - chance), 1))


class _Runs:
    """The stretches of the mean on one side of the best fit, near the end of the interval; one row per experiment.

    On each, from `inner` to `outer`, the counts from the neighbour of n up to `k` outrank n.
    """

    def __init__(self, n: Array, law: _Poisson | _Binomial, cl: float, direction: int) -> None:
        self._n, self._law, self._cl, self._direction = n, law, cl, direction
        self._last = 0.0 if direction < 0 else law.top
        best = np.maximum(n, law.floor)
        middle = np.floor(best - n) if direction > 0 else 0 * n
        if best.max() > WINDOW * 2:
            reach = np.minimum(middle + 60 + 20 * np.sqrt(best), np.abs(self._last - n))
            steps = int(np.log2(reach.max() + 1)) - 1
            middle = np.floor(bisect(lambda length: self._place(np.floor(length))[1], 0 * reach, reach, steps))
        for window in WINDOW * 4 ** np.arange(4):  # until the first run is clearly accepted and the last rejected
            lengths = np.maximum(middle - window // 2, 0) + np.arange(2 * window)
            self._inner_accepted, self._outer_accepted = self._place(lengths)
            inside = (lengths[:, 0] == 0) | (self._at_outer[:, 0] < cl - (1 - cl) / 20)
            if (inside & (self._void[:, -1] | (self._at_outer[:, -1] > cl + (1 - cl) / 20))).all():
                break

    def _place(self, lengths: Array) -> tuple[Array, Array]:
        """Move to the runs of these lengths, and say whether n is accepted at their inner and outer ends."""
        n, law, wanted = self._n, self._law, self._n + self._direction * lengths
        self._k, following = np.clip(wanted, 0, law.top), np.clip(wanted + self._direction, 0, law.top)
        inner = np.where(lengths == 0, n, law.swap(n, self._k))
        outer = np.where(self._k == self._last, self._last, law.swap(n, following))
        self._inner, self._outer = np.maximum(inner, law.floor), np.maximum(outer, law.floor)
        self._void = (wanted != self._k) | ((inner <= law.floor) & (self._direction < 0))
        overtaken_at_once = (following <= law.floor) & (self._direction > 0)
        probability = self._probability(...)
        self._at_outer = np.where(overtaken_at_once, 0, probability(self._outer))
        accepted = (probability(self._inner) < self._cl) | overtaken_at_once
        return accepted & ~self._void, (self._at_outer < self._cl) & ~self._void

    def _picked(self, array: Array, at: Any) -> Array:
        return array if at is ... else array[np.nonzero(at)[0], 0]

    def _probability(self, at: Any) -> Callable[[Array], Array]:
        """The probability of the runs `at` these places, as a function of the mean."""
        n, k, law = self._picked(self._n, at), self._k[at], type(self._law)(self._picked(self._law.setting, at))
        first, last = (n + 1, k) if self._direction > 0 else (k, n - 1)
        return lambda mean: np.where(
            last < 0, 0, law.at_most(last, mean) - np.where(first > 0, law.at_most(first - 1, mean), 0)
        )

    def accepted(self) -> tuple[Array, Array]:
        """The ends of the accepted part of each run, from the inside outwards; NaN where there is none."""
        at = self._inner_accepted != self._outer_accepted
        probability, root = self._probability(at), np.full(at.shape, np.nan)
        root[at] = roots_between(lambda mean: probability(mean) - self._cl, self._inner[at], self._outer[at])
        return np.where(self._inner_accepted, self._inner, root), np.where(self._outer_accepted, self._outer, root)

    def highest_at_larger_background(self) -> Array:
        """The tips of the saw teeth of the upper limit: where, as b grows, the outer end of a run is accepted again."""
        n, k = self._n, self._k
        peak = np.exp((special.gammaln(k + 1) - special.gammaln(n + 1)) / np.maximum(k - n, 1))
        at = ~self._outer_accepted & (self._probability(...)(k + 1.0) < self._cl)
        at &= np.cumsum(at, axis=1) <= 4  # later teeth are lower
        n, k, background, probability = (
            self._picked(n, at),
            k[at],
            self._picked(self._law.setting, at),
            self._probability(at),
        )
        root = roots_between(lambda mean: probability(mean) - self._cl, np.maximum(peak, self._outer)[at], k + 1)
        tips = np.zeros(at.shape)
        tips[at] = root - roots_between(lambda b: _Poisson(b).swap(n, k + 1) - root, np.maximum(background, n), k + 1)
        return tips.max(axis=1)


def _holes(start: Array, stop: Array) -> list[tuple[float, float]]:
    kept = ~np.isnan(start)
    return [
        (min(a, b), max(a, b))
        for a, b in zip(stop[kept][:-1].tolist(), start[kept][1:].tolist(), strict=True)
        if a != b
    ]


def _limits(n: Any, setting: Any, kind: type[_Poisson | _Binomial], cl: float, monotone: bool) -> Limits:
    """For the excess of the mean over its floor."""
    check_level(cl)
    pairs = np.asarray(n, dtype=float) + 1j * np.asarray(setting, dtype=float)
    distinct, index = np.unique(pairs, return_inverse=True)
    ends, holes = np.empty((2, len(distinct))), []
    for first in range(0, len(distinct), CHUNK):
        chunk = distinct[first : first + CHUNK, None]
        counts, law = chunk.real, kind(chunk.imag)
        above = _Runs(counts, law, cl, +1)
        falling, rising = ([end - law.floor for end in side.accepted()] for side in (_Runs(counts, law, cl, -1), above))
        lower = np.fmin(np.fmin.reduce(falling[1], axis=1), np.maximum(counts - law.floor, 0)[:, 0])
        upper = np.fmax.reduce(rising[1], axis=1)
        if monotone:
            upper = np.maximum(upper, above.highest_at_larger_background())
        elif not pairs.ndim:
            holes = sorted(_holes(*falling) + _holes(*rising))
        ends[:, first : first + CHUNK] = lower, upper
    return ends[0][index], ends[1][index], holes


def poisson(n: Any, background: Any, cl: float, monotone: bool = True) -> Limits:
    """The limits on the signal.

    With `monotone`, as in the published tables, the upper limit is the largest at this or any larger background.
    """
    return _limits(n, background, _Poisson, cl, monotone)


def binomial(k: Any, n: Any, cl: float) -> Limits:
    """The limits on the probability behind k successes in n trials."""
    (lower, upper, holes), trials = _limits(k, n, _Binomial, cl, False), np.maximum(n, 1)
    holes = [(float(low / trials), float(high / trials)) for low, high in holes]
    return lower / trials, np.where(np.equal(k, n), 1.0, upper / trials), holes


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
