"""Toys and the observed data as one batch of outcomes, so that a rule sees them all while the fits run in blocks."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.fitting.profile import Profile, Value
from hepinfer.models.model import Batch
from hepinfer.toys.engine import Ensemble, Measure, ToyRun, throw
from hepinfer.toys.outcomes import Outcomes


def _flagging_observed(measure: Measure, unbounded: bool, outcomes: Outcomes) -> Array:
    """The measure's columns, then whether each outcome is the observed data."""
    listed = isinstance(outcomes.data, np.ndarray)
    same = (outcomes.data == outcomes.model.data).all(axis=1) if listed else np.zeros(len(outcomes))
    return np.column_stack([measure(outcomes.unbounded if unbounded else outcomes), same])


def _fits(tested: bool, outcomes: Outcomes) -> Array:
    conditional = outcomes.log_likelihood if tested else np.zeros(len(outcomes))
    return np.column_stack([conditional, outcomes.best_log_likelihood, outcomes.estimate])


class ThrownOutcomes(Outcomes):
    """Each array is filled on first use by throwing the same toys again. The observed data come last."""

    def __init__(self, profile: Profile, ensemble: Ensemble, run: ToyRun, seed: int, lifted: bool = False) -> None:
        """`profile` fits the observed data. With `lifted`, the fits ignore the bounds of the tested parameters."""
        super().__init__(profile, ensemble.tested, observed=ensemble.size)
        self._ensemble, self._run, self._seed, self._lifted = ensemble, run, seed, lifted
        self._arrays: dict[Any, Array] = {}
        self._failed = np.zeros(len(self), bool)

    @property
    def failed(self) -> Array:
        return self._failed

    def __len__(self) -> int:
        return self._ensemble.size + 1

    def _gather(self, key: Any, measure: Callable[[Outcomes], Array]) -> Array:
        if key not in self._arrays:
            flagging = partial(_flagging_observed, measure, self._lifted)
            (toys,), own = self._run.throw(flagging, self._ensemble), flagging(Outcomes(self.profile, self.value))
            self.failed[:-1] |= toys.failed
            # A toy that repeats the data must tie with them, whatever the noise of its fit.
            self._arrays[key] = np.vstack([np.where(toys.measured[:, -1:] > 0, own, toys.measured), own])[:, :-1]
        return self._arrays[key]

    @property
    def _both_fits(self) -> Array:
        return self._gather("fits", partial(_fits, not self._lifted))

    @cached_property
    def data(self) -> Batch:  # type: ignore[override]
        datasets: list[Any] = []

        def collect(outcomes: Outcomes) -> Array:
            datasets.extend(outcomes.data)
            return np.zeros(len(outcomes))

        throw(self.model, collect, self._ensemble, seed=self._seed)
        return self.model.batch(*datasets, self.profile.batch[0])

    @property
    def estimate(self) -> Array:
        return self._both_fits[:, 2] if len(self.profile.indices) == 1 else self._both_fits[:, 2:]

    @property
    def best_log_likelihood(self) -> Array:
        return self._both_fits[:, 1]

    def _profiled_at(self, value: Value) -> Array:
        if np.array_equal(value, self.value) and not self._lifted:
            return self._both_fits[:, 0]
        return self._gather(("at", *np.ravel(value)), partial(Outcomes.log_likelihood_at, value=value))[:, 0]

    def _nominal_at(self, value: Value) -> Array:
        return self._gather(("nominal", *np.ravel(value)), partial(Outcomes.nominal_log_likelihood_at, value=value))[
            :, 0
        ]

    @cached_property
    def unbounded(self) -> Outcomes:
        lifted = ThrownOutcomes(self.profile, self._ensemble, self._run, self._seed, lifted=True)
        lifted._failed = self._failed
        return lifted
