"""A batch of possible data sets under one tested value: what ordering rules and test statistics see."""

from functools import cached_property
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.fitting.profile import Profile, Value
from hepinfer.models.model import Batch, Model


class Outcomes:
    """Each array has an entry for each data set, and is computed on first use.

    `probability` is exact for enumerated outcomes and equal for toys. `observed` is the position of the observed data,
    or None in a batch without them.
    """

    def __init__(
        self, profile: Profile, value: Value, probability: Array | None = None, observed: int | None = None
    ) -> None:
        self.profile = profile
        self.value: Any = value
        self.observed = observed
        self._probability = probability

    def __len__(self) -> int:
        return len(self.profile.batch)

    @property
    def model(self) -> Model:
        return self.profile.model

    @property
    def data(self) -> Batch:
        return self.profile.batch

    @property
    def probability(self) -> Array:
        return np.full(len(self), 1 / len(self)) if self._probability is None else self._probability

    @property
    def estimate(self) -> Array:
        """The best allowed value of the parameter of interest; a column for each if there are several."""
        indices = self.profile.indices
        return self.profile.best.values[:, indices[0] if len(indices) == 1 else indices]

    @property
    def log_likelihood(self) -> Array:
        """ln L at the tested value, with the nuisance parameters profiled."""
        return self.log_likelihood_at(self.value)

    @property
    def best_log_likelihood(self) -> Array:
        """ln L at its maximum within the parameters' bounds."""
        return -0.5 * self.profile.best.twice_nll

    def log_likelihood_at(self, value: Value) -> Array:
        """ln L profiled at another value."""
        return -0.5 * self.profile.at(value).twice_nll

    def nominal_log_likelihood_at(self, value: Value) -> Array:
        """ln L with the nuisance parameters at their starting values."""
        values = self.model.parameters.vector()
        values[self.profile.indices] = value
        return -0.5 * self.model.evaluate_batch(values, self.data)

    @cached_property
    def unbounded(self) -> "Outcomes":
        """The same outcomes with the parameter of interest free to leave its physical range."""
        return Outcomes(self.profile.unbounded, self.value, self._probability, self.observed)
