"""A batch of possible data sets under one tested value: what ordering rules and test statistics see."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError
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

    @property
    def failed(self) -> Array:
        """Whether one of the outcome's fits so far has failed."""
        return self.profile.failed

    def log_likelihood_at(self, value: Value) -> Array:
        """ln L profiled at another value: one for all outcomes, or an array with one for each."""
        if self._is_common(value):
            return self._profiled_at(value)
        found = np.empty(len(self))
        for own, rows, batch in self._grouped(value):
            profile = Profile(self.model, batch, names=self.profile.names, start=self._start)
            found[rows] = -0.5 * profile.at(own).twice_nll
            self.failed[rows] |= profile.failed
        return found

    def nominal_log_likelihood_at(self, value: Value) -> Array:
        """The same with the nuisance parameters at their starting values."""
        if self._is_common(value):
            return self._nominal_at(value)
        found = np.empty(len(self))
        for own, rows, batch in self._grouped(value):
            found[rows] = self._nominal(own, batch)
        return found

    def _profiled_at(self, value: Value) -> Array:
        return -0.5 * self.profile.at(value).twice_nll

    def _nominal_at(self, value: Value) -> Array:
        return self._nominal(value, self.data)

    def _nominal(self, value: Value, batch: Batch) -> Array:
        values = self.model.parameters.vector()
        values[self.profile.indices] = value
        return -0.5 * self.model.evaluate_batch(values, batch)

    @property
    def _start(self) -> Array:
        """The fit under the tested value to the observed data, or to the first outcome."""
        return self.profile.at(self.value).values[(self.observed or 0) % len(self.profile.batch)]

    def _is_common(self, value: Value) -> bool:
        return np.size(value) == len(self.profile.indices)

    def _grouped(self, value: Value) -> Iterator[tuple[Array, Array, Batch]]:
        """Each distinct value, with the positions and the data of its outcomes."""
        values, width = as_floats(value, "the values of the outcomes"), len(self.profile.indices)
        if values.size != width * len(self) or len(values) != len(self):
            raise InputError(
                f"give one value or one for each of the {len(self)} outcomes, not the shape {values.shape}"
            )
        distinct, group, counts = np.unique(values.reshape(-1, width), axis=0, return_inverse=True, return_counts=True)
        for own, rows in zip(distinct, np.split(np.argsort(group.ravel()), counts.cumsum()[:-1]), strict=True):
            yield own, rows, self.model.select(self.data, rows)

    @cached_property
    def unbounded(self) -> "Outcomes":
        """The same outcomes with the parameter of interest free to leave its physical range."""
        return Outcomes(self.profile.unbounded, self.value, self._probability, self.observed)
