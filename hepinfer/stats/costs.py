"""What a bin with the count n and the expectation nu adds to a fit (Baker and Cousins 1984).

Each function returns the terms and their first and second derivatives by nu. An impossible nu costs infinity.
"""

import numpy as np

from hepinfer.arrays import Array

Terms = tuple[Array, Array, Array]


@np.errstate(all="ignore")
def deviance(n: Array, nu: Array) -> Terms:
    """-2 ln of the Poisson likelihood ratio. A negative sum of weights keeps its term n ln nu."""
    safe = np.where(n == 0, 1.0, nu)
    ratio = n / safe
    terms = 2 * (nu - n + n * np.log(np.where(n == 0, 1.0, np.abs(ratio))))
    return np.where(_possible(n, nu), terms, np.inf), 2 - 2 * ratio, 2 * ratio / safe


@np.errstate(all="ignore")
def pearson(n: Array, nu: Array) -> Terms:
    safe = np.where(n == 0, 1.0, nu)
    ratio = n / safe
    return np.where(_possible(n, nu), (n - nu) * (ratio - 1), np.inf), 1 - ratio**2, 2 * ratio**2 / safe


@np.errstate(all="ignore")
def neyman(n: Array, nu: Array, variances: Array | None = None) -> Terms:
    """The variances are the counts unless given. Bins without one are skipped."""
    variances = n if variances is None else variances
    weight = np.where(variances > 0, 1 / variances, 0.0)
    return weight * (nu - n) ** 2, 2 * weight * (nu - n), 2 * weight + 0 * nu


def saturated(n: Array) -> Array:
    """-2 ln Pois(n | n): what turns the deviance into -2 ln L."""
    from scipy.special import gammaln, xlogy

    size = np.abs(n)
    return 2 * (gammaln(size + 1) - xlogy(size, size) + size)


def _possible(n: Array, nu: Array) -> Array:
    """An empty bin may expect zero, to rounding."""
    return (nu > 0) | ((n == 0) & (nu >= -1e-14 * nu.max(axis=-1, keepdims=True)))
