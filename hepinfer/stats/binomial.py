"""Intervals for the probability behind k successes in n trials (Cousins, Hymes & Tucker 2010).

Every function takes arrays and returns the lower and the upper ends. With no trials they are 0 and 1.
"""

from typing import Any

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.solve.crossing import roots_between
from hepinfer.stats.sides import ONE_SIGMA, tails

Ends = tuple[Array, Array]


def _score(k: Any, n: Any, cl: float, side: str) -> tuple[Array, Array, float]:
    """The counts as arrays, and the Gaussian quantile of the level."""
    return np.asarray(k, dtype=float), np.asarray(n, dtype=float), -special.ndtri(max(tails(cl, side)))


def _around(centre: Array, half_width: Array, side: str) -> Ends:
    return np.where(side == "upper", 0.0, centre - half_width), np.where(side == "lower", 1.0, centre + half_width)


def wald(k: Any, n: Any, cl: float = ONE_SIGMA, side: str = "central") -> Ends:
    """The estimate ± z errors. It has no width at k = 0 or n, and is not clipped to [0, 1]."""
    k, n, z = _score(k, n, cl, side)
    trials = np.where(n > 0, n, 1)
    centre, half_width = np.where(n > 0, (k / trials, z * np.sqrt(k * (n - k) / trials**3)), 0.5)
    return _around(centre, half_width, side)


def wilson(k: Any, n: Any, cl: float = ONE_SIGMA, side: str = "central") -> Ends:
    """The score interval (Wilson 1927)."""
    k, n, z = _score(k, n, cl, side)
    lower, upper = _around(
        (k + z**2 / 2) / (n + z**2), z * np.sqrt(k * (n - k) / np.where(n > 0, n, 1) + z**2 / 4) / (n + z**2), side
    )
    return np.where(k == 0, 0.0, lower), np.where(k == n, 1.0, upper)


def agresti_coull(k: Any, n: Any, cl: float = ONE_SIGMA, side: str = "central") -> Ends:
    """Wald's interval after adding z²/2 successes and as many failures, clipped to [0, 1]."""
    k, n, z = _score(k, n, cl, side)
    lower, upper = wald(k + z**2 / 2, n + z**2, cl, side)
    return np.maximum(lower, 0.0), np.minimum(upper, 1.0)


def clopper_pearson(k: Any, n: Any, cl: float = ONE_SIGMA, side: str = "central") -> Ends:
    """The equal-tailed interval, which never undercovers (Clopper & Pearson 1934)."""
    below, above = tails(cl, side)
    k, failed = np.asarray(k, dtype=float), np.subtract(n, k, dtype=float)
    lower = special.betaincinv(np.where(k > 0, k, 1), failed + 1, below)
    upper = special.betainccinv(k + 1, np.where(failed > 0, failed, 1), above)
    return np.where(k > 0, lower, 0.0), np.where(failed > 0, upper, 1.0)


def mid_p(k: Any, n: Any, cl: float = ONE_SIGMA, side: str = "central") -> Ends:
    """Equal tails that hold half the probability of the observed count (Lancaster 1961)."""
    below, above = tails(cl, side)
    k, n = np.broadcast_arrays(np.asarray(k, dtype=float), n)

    def at_least(count: Array, p: Array) -> Array:
        return np.where(count > n, 0.0, np.where(count > 0, special.betainc(count, n - count + 1, p), 1.0))

    def end(level: float) -> Array:
        """It lies between the ends that count all of the observed count's probability, and none of it."""
        with_all = np.where(k > 0, special.betaincinv(k, n - k + 1, level), 0.0)
        with_none = np.where(k < n, special.betaincinv(k + 1, n - k, level), 1.0)
        return roots_between(lambda p: (at_least(k, p) + at_least(k + 1, p)) / 2 - level, with_all, with_none)

    lower, upper = end(below), end(1 - above)
    return np.where(k > 0, lower, 0.0), np.where((k < n) & (above > 0), upper, 1.0)
