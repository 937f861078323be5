"""Posteriors in closed form, for arrays of experiments, and the credible intervals of any posterior with one mode."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.solve.crossing import bisect
from hepinfer.stats.sides import tails


class Posterior(NamedTuple):
    quantile: Callable[[Any], Array]
    log_density: Callable[[Array], Array]  # up to a constant
    peaked: Any = True  # if it is flat or U-shaped instead, the central interval stands in for the shortest

    def ends(self, cl: float, side: str) -> tuple[Array, Array]:
        """The credible interval; `side` may also be "shortest"."""
        if side != "shortest":
            missed = tails(cl, side)
            return self.quantile(missed[0]), self.quantile(1 - missed[1])

        def rising(below: Array) -> Array:
            return self.log_density(self.quantile(below)) < self.log_density(self.quantile(below + cl))

        below = bisect(rising, np.zeros(np.shape(self.quantile(0.5))), 1 - cl, steps=44)
        below = np.where(self.peaked, below, (1 - cl) / 2)
        above = np.where(1 - cl - below < 1e-12, 0.0, 1 - cl - below)
        return self.quantile(below), self.quantile(1 - above)


def beta(a: Any, b: Any) -> Posterior:
    return Posterior(
        lambda level: special.betaincinv(a, b, level),
        lambda x: special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x),
        (a > 1) | (b > 1) | (a != b),
    )


def gamma(shape: Any, start: Any) -> Posterior:
    """The excess of a gamma variable over `start`, given that there is one."""
    mass = special.gammaincc(shape, start)

    def quantile(level: Any) -> Array:
        return np.where(level > 0, np.maximum(special.gammainccinv(shape, (1 - level) * mass) - start, 0), 0.0)

    return Posterior(quantile, lambda x: special.xlogy(shape - 1, np.minimum(x, 1e300) + start) - x)


def gaussian(mean: Any, sigma: Any, lower: float) -> Posterior:
    """A Gaussian cut off below `lower`."""
    log_mass = special.log_ndtr((mean - lower) / sigma)

    def quantile(level: Any) -> Array:
        return np.where(level > 0, mean - sigma * special.ndtri_exp(special.log1p(-level) + log_mass), lower)

    return Posterior(quantile, lambda x: -0.5 * ((x - mean) / sigma) ** 2)
