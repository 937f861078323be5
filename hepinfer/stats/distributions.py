"""Distributions in physicists' terms, as frozen scipy distributions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.stats.poisson import log_pmf
from hepinfer.stats.scalars import as_number
from hepinfer.stats.tails import log_at_least, log_at_most


def _over_clusters(log_term: Callable[[float, Array], Array]) -> Callable[..., Array]:
    """The logarithm of the average of a term over the Poisson number of clusters."""

    def log_average(n: float, mu: float, lam: float) -> float:
        low, high = sorted((lam, min(n / mu, math.e * lam + n)))  # the largest term lies between these
        clusters = np.arange(max(math.floor(low - 12 * math.sqrt(low) - 30), 0), high + 12 * math.sqrt(high) + 30)
        with np.errstate(all="ignore"):
            return special.logsumexp(log_pmf(clusters, lam) + log_term(n, mu * clusters))

    return np.vectorize(log_average, otypes=[float])


class _CompoundPoisson(stats.rv_discrete):
    def _logpmf(self, n: Array, mu: Array, lam: Array) -> Array:
        return _over_clusters(log_pmf)(n, mu, lam)

    def _logcdf(self, n: Array, mu: Array, lam: Array) -> Array:
        return _over_clusters(log_at_most)(np.floor(n), mu, lam)

    def _logsf(self, n: Array, mu: Array, lam: Array) -> Array:
        return _over_clusters(log_at_least)(np.floor(n) + 1, mu, lam)

    def _pmf(self, n: Array, mu: Array, lam: Array) -> Array:
        return np.exp(self._logpmf(n, mu, lam))

    def _cdf(self, n: Array, mu: Array, lam: Array) -> Array:
        return np.exp(self._logcdf(n, mu, lam))

    def _sf(self, n: Array, mu: Array, lam: Array) -> Array:
        return np.exp(self._logsf(n, mu, lam))

    def _stats(self, mu: Array, lam: Array) -> tuple[Array, ...]:
        """Each cumulant is lam times the raw moment of one cluster."""
        variance = lam * mu * (1 + mu)
        third, fourth = lam * mu * (1 + mu * (3 + mu)), lam * mu * (1 + mu * (7 + mu * (6 + mu)))
        return lam * mu, variance, third / variance**1.5, fourth / variance**2

    def _rvs(self, mu: Array, lam: Array, size: Any = None, random_state: Any = None) -> Array:
        return random_state.poisson(mu * random_state.poisson(lam, size))


def compound_poisson(mu: float, lam: float) -> Any:
    """The sum of K Poisson counts of mean `mu`, where K is Poisson with the mean `lam`."""
    mu, lam = as_number(mu, "mu"), as_number(lam, "lam")
    if min(mu, lam) <= 0:
        raise InputError(f"both means of a compound Poisson distribution must be positive, not {mu:g} and {lam:g}")
    return _CompoundPoisson(name="compound_poisson")(mu, lam)


def log_normal(median: float, sigma: float | None = None, *, factor: float | None = None) -> Any:
    """A positive quantity known to ± `sigma` (a logarithmic width of sigma / median), or within a `factor`."""
    if (sigma is None) == (factor is None):
        raise InputError("a log-normal distribution takes either sigma or factor")
    median = as_number(median, "the median")
    spread = as_number(sigma, "sigma") if factor is None else as_number(factor, "the factor") - 1
    if min(median, spread) <= 0:
        raise InputError("a log-normal distribution needs a positive median, and a positive sigma or a factor above 1")
    return stats.lognorm(spread / median if factor is None else math.log1p(spread), scale=median)
