"""Logarithms of tail probabilities, which stay accurate where the probabilities themselves underflow."""

from typing import Any

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.stats.poisson import log_pmf

TINY = 1e-280
TERMS = 40  # of a continued fraction, enough from four sigma on


def _log_gamma_tail(direct: Array, a: Any, x: Any, far_ratio: Any) -> Array:
    """Far out, a tail of the gamma law is a Poisson term times `far_ratio`.

    Besides underflowing, scipy's lower tail is wrong beyond 4.5 sigma for large counts: by 3% at ten million.
    """
    a, x, direct = np.broadcast_arrays(a, x, direct)
    with np.errstate(divide="ignore"):
        logs = np.log(direct, out=np.empty(direct.shape))
    far = (direct < np.where(a > 1e4, 3e-5, TINY)) & (x > 0) & (x < np.inf)
    if far.any():
        logs[far] = log_pmf(a[far], x[far]) + np.log(far_ratio(a[far], x[far]))
    return logs[()]


def _upper_ratio(a: Array, x: Array) -> Array:
    fraction = np.zeros(len(a))
    for k in range(TERMS, 0, -1):
        fraction = k * (a - k) / (x - a + 2 * k + 1 + fraction)
    return a / (x - a + 1 + fraction)


def _lower_ratio(a: Array, x: Array) -> Array:
    fraction = np.zeros(len(a))
    for k in range(TERMS, 0, -1):
        fraction = k * x / (a - x + k + 1 + fraction)
    return 1 + x / (a - x + 1 + fraction)


def log_chi2_tail(x: Any, ndf: Any) -> Array:
    """ln P(χ² ≥ x)."""
    a, half = np.divide(ndf, 2), np.maximum(x, 0) / 2
    return _log_gamma_tail(special.gammaincc(a, half), a, half, _upper_ratio)


def log_at_least(n: Any, mean: Any) -> Array:
    """ln P(N ≥ n) for a Poisson count."""
    some = np.greater(n, 0)
    a = np.where(some, n, 1.0)
    return _log_gamma_tail(np.where(some, special.gammainc(a, mean), 1.0), a, mean, _lower_ratio)


def log_at_most(n: Any, mean: Any) -> Array:
    """ln P(N ≤ n) for a Poisson count."""
    return np.where(np.less(n, 0), -np.inf, log_chi2_tail(2 * np.asarray(mean), 2 * np.maximum(n, 0) + 2))[()]
