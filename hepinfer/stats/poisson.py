"""The Poisson law and the classical limits on its mean. Every function takes arrays."""

from typing import Any

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.stats.sides import ONE_SIGMA, tails


def log_peak(n: Any) -> Array:
    """ln P(n | mean = n), by Stirling's series where the direct form would lose digits."""
    direct = special.xlogy(n, n) - n - special.gammaln(n + 1)
    if not (is_large := np.greater_equal(n, 1e3)).any():
        return direct
    large = np.maximum(n, 1e3)
    return np.where(is_large, -0.5 * np.log(2 * np.pi * large) - (1 - 1 / 30 / large / large) / (12 * large), direct)


def log_pmf(n: Any, mean: Any) -> Array:
    """ln P(n | mean), also for fractional n; minus infinity for a negative mean."""
    return log_peak(n) - (special.rel_entr(n, mean) - (n - mean))


def garwood(n: Any, cl: float = ONE_SIGMA, side: str = "central") -> tuple[Array, Array]:
    """The lower and upper limits on the mean (Garwood 1936)."""
    below, above = tails(cl, side)
    n = np.asarray(n, dtype=float)
    # Error bars repeat few distinct counts many times, and each inversion is an iteration.
    distinct, index = np.unique(n, return_inverse=True)
    lower = np.where(distinct > 0, special.gammaincinv(np.maximum(distinct, 1e-300), below), 0.0)
    return lower[index], special.gammainccinv(distinct + 1, above)[index]
