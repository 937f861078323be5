"""Repeating an experiment: over all its outcomes where they can be listed, and otherwise over toys."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError, unknown
from hepinfer.inference.interval import values_within
from hepinfer.inference.neyman.exact import is_one_number, probabilities
from hepinfer.models.model import Batch, Model
from hepinfer.parallel.tasks import Workers, map_tasks
from hepinfer.solve.crossing import bisect
from hepinfer.toys.engine import Ensemble, check_count, throw
from hepinfer.toys.outcomes import Outcomes

Measure = Callable[[Batch], Array]  # a row of numbers for each data set
CALCULATORS = ("auto", "exact", "toys")
AFFORDABLE = 10_000  # outcomes of several counts that "auto" sums
MOST = 3_000_000
TAIL = 1e-10
CHUNK = 500  # listed outcomes in each task
QUANTILES = special.ndtr(np.linspace(-6.5, 6.5, 261))


def true_points(model: Model, true_values: Any) -> Array:
    """A row of all parameters for each true value of the parameter of interest; the others are at their start."""
    values = values_within(model, true_values, "the true values")
    model.batch(model.data)  # refuses an array of separate experiments
    points = np.tile(model.parameters.start, (len(values), 1))
    points[:, model.parameters.index(model.poi)] = values
    return points


@dataclass(frozen=True)
class Repetition:
    """Gives a measure's rows for the outcomes at a true point, with weights that sum to one."""

    calculator: str
    toys: int
    seed: int
    workers: Workers

    def __post_init__(self) -> None:
        if self.calculator not in CALCULATORS:
            raise InputError(unknown("calculator of a study", self.calculator, CALCULATORS))
        check_count(self.toys)

    def choose(self, model: Model, points: Array, steps: bool) -> str:
        """The calculator. A continuous estimator is exact only for a measure that changes in `steps`."""
        if self.calculator != "toys":
            most = AFFORDABLE if self.calculator == "auto" and not is_one_number(model) else MOST
            if steps and model.distribution(points[0]) is not None:
                return "exact"
            if all(model.enumerate(point, TAIL, most) is not None for point in points):
                return "exact"
        if self.calculator == "exact":
            raise UnsupportedError("the outcomes of this model are continuous or too many to sum; use toys")
        return "toys"

    def rows(self, model: Model, point: Array, measure: Measure, calculator: str) -> tuple[Array, Array]:
        if calculator == "toys":
            ensemble = Ensemble(f"study at {point[model.parameters.index(model.poi)]:.17g}", point, self.toys)
            (toys,) = throw(model, partial(_of_outcomes, measure), ensemble, seed=self.seed, workers=self.workers)
            rows = toys.measured.reshape(len(toys.failed), -1)
            return rows, np.full(len(rows), 1 / len(rows))
        if (law := model.distribution(point)) is not None:
            return _stretches(law, measure)
        batch: Any = model.enumerate(point, TAIL, MOST)
        chunks = [batch[first : first + CHUNK] for first in range(0, len(batch), CHUNK)]
        return np.concatenate(map_tasks(measure, chunks, self.workers)), probabilities(model, point, batch)


def _of_outcomes(measure: Measure, outcomes: Outcomes) -> Array:
    return measure(outcomes.data)


def _stretches(law: Any, measure: Measure) -> tuple[Array, Array]:
    """The stretches of a continuous estimator on which a measure is constant, with their probabilities."""

    def at(levels: Array) -> Array:
        return measure(np.reshape(law.ppf(levels), (-1, 1)))

    levels, rows = QUANTILES, at(QUANTILES)
    while (cells := np.flatnonzero(np.diff(rows, axis=0).any(axis=1) & (np.diff(levels) > 1e-11))).size:
        kept, width = rows[cells], levels[cells + 1] - levels[cells]
        last = bisect(lambda trial, kept=kept: (at(trial) == kept).all(axis=1), levels[cells], levels[cells + 1], 32)  # type: ignore[misc]
        added = np.concatenate([last, last + width / 2**32])  # a cell can hold further changes beyond this one
        levels, order = np.unique(np.concatenate([levels, added]), return_index=True)
        rows = np.vstack([rows, at(added)])[order]
    return rows, np.diff(np.concatenate([[0], (levels[1:] + levels[:-1]) / 2, [1]]))
