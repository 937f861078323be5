"""Constraints: auxiliary measurements of single parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import ModelError


@dataclass(frozen=True, slots=True)
class GaussianConstraint:
    """The parameter was measured as `observed` ± `sigma`; `sigma_below`, if given, holds below that value."""

    observed: float = 0.0
    sigma: float = 1.0
    sigma_below: float | None = None


@dataclass(frozen=True, slots=True)
class PoissonConstraint:
    """A count `observed`, not necessarily an integer, whose mean is `rate` × the parameter."""

    observed: float
    rate: float


Constraint = GaussianConstraint | PoissonConstraint


def _row(name: str, constraint: Constraint) -> tuple[float, ...]:
    """Observed value, rate, sigma above and sigma below; a Poisson constraint has zero sigmas."""
    if isinstance(constraint, GaussianConstraint):
        below = constraint.sigma if constraint.sigma_below is None else constraint.sigma_below
        if math.isfinite(constraint.observed) and all(1e-150 < sigma < 1e150 for sigma in (constraint.sigma, below)):
            return constraint.observed, 1.0, constraint.sigma, below
    elif isinstance(constraint, PoissonConstraint) and 0 <= constraint.observed < math.inf > constraint.rate > 0:
        return constraint.observed, constraint.rate, 0.0, 0.0
    raise ModelError(f"the constraint on {name!r} needs finite numbers and a positive width, not {constraint!r}")


class AuxiliaryMeasurements:
    """One entry for each constrained parameter, in the order of the auxiliary data."""

    def __init__(self, constraints: Mapping[str, Constraint], indices: list[int]) -> None:
        """`indices` are those of the constrained parameters."""
        self.indices = np.array(indices, int)
        rows = np.array([_row(*item) for item in constraints.items()], float).reshape(-1, 4)
        self.observed, self.rate, self.above, self.below = rows.T.copy()
        self.is_count = self.above == 0
        widths = 0.5 * (self.above + self.below)[~self.is_count]
        self.twice_normalisation = float(np.log(2 * np.pi * widths**2).sum())

    def expected(self, values: Array) -> Array:
        return self.rate * values[..., self.indices]

    def widths(self) -> Array:
        """How well each measurement alone knows its parameter."""
        counted = np.sqrt(np.maximum(self.observed, 1.0)) / self.rate
        return np.where(self.is_count, counted, 0.5 * (self.above + self.below))

    def chi2(self, values: Array, observed: Array) -> Array:
        """-2 ln L of each measurement, above its own minimum. Rows of values and of measurements broadcast."""
        from scipy.special import kl_div

        means = self.expected(values)
        sigma = np.where(self.is_count, 1.0, np.where(means >= observed, self.above, self.below))
        return np.where(self.is_count, 2 * kl_div(observed, means), ((means - observed) / sigma) ** 2)

    def generate(self, values: Array, rng: np.random.Generator, out: Array) -> None:
        """Fill each row of `out` with new measurements; `values` is one point, or one for each row."""
        means = self.expected(values)
        if not self.is_count.all():
            np.subtract(means, self._offsets(rng, len(out)), out=out)
        if self.is_count.any():
            counted = means[..., self.is_count]
            out[:, self.is_count] = rng.poisson(counted, (len(out), counted.shape[-1]))

    def draw_parameters(self, observed: Array, rng: np.random.Generator, size: int) -> Array:
        """The parameters as these measurements alone would have them, under a flat prior."""
        drawn = observed + self._offsets(rng, size)
        shape = observed[self.is_count] + 1
        drawn[:, self.is_count] = rng.gamma(shape, 1 / self.rate[self.is_count], (size, len(shape)))
        return drawn

    def _offsets(self, rng: np.random.Generator, size: int) -> Array:
        """Parameter minus measurement, for the Gaussian entries."""
        normal = rng.standard_normal((size, len(self.indices)))
        if (self.above == self.below).all():
            return normal * self.above
        is_above = rng.random(normal.shape) * (self.above + self.below) < self.above
        return np.abs(normal) * np.where(is_above, self.above, -self.below)
