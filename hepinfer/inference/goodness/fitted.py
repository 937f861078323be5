"""A model's data sets, each beside the model's best fit to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer.inference.goodness.comparison import Comparison, cell_count
from hepinfer.inference.goodness.events import fill_cells
from hepinfer.models.binned.model import BinnedModel
from hepinfer.models.binned.spec import PoissonConstraint
from hepinfer.models.combined import CombinedModel
from hepinfer.models.model import Batch, Minima, Model
from hepinfer.models.small import measured
from hepinfer.models.small.model import SmallModel
from hepinfer.stats import edf


class _Terms(NamedTuple):
    """The Poisson counts of a model, and a column for each other measurement."""

    observed: Array
    expected: Array
    residuals: Array  # of the main measurements, counts or not
    penalties: Array
    gaussian: bool = True  # whether every penalty is the square of a unit Gaussian


def _terms(model: Model, free: set[str], values: Array, batch: Array) -> _Terms:
    """The constraint of a parameter that is not `free` is a constant, and is left out."""
    if isinstance(model, CombinedModel):
        pieces = np.split(batch, np.cumsum([len(part.data) for part in model.parts])[:-1], axis=1)
        own = ([model.parameters.index(name) for name in part.parameters] for part in model.parts)
        terms = [
            _terms(part, free, values[:, at], piece) for part, at, piece in zip(model.parts, own, pieces, strict=True)
        ]
        observed, expected, residuals, penalties, gaussian = zip(*terms, strict=True)
        return _Terms(
            np.hstack(observed), np.hstack(expected), np.hstack(residuals), np.hstack(penalties), all(gaussian)
        )
    if isinstance(model, SmallModel):
        return _small_terms(model, free, values, batch)
    first = model.counts(values[0], batch[0])
    if first is None or not (isinstance(model, BinnedModel) or len(first[0]) == np.size(batch[0])):
        raise UnsupportedError(
            f"this test needs counts or events, which {type(model).__name__} does not give; use 'max-likelihood'"
        )
    if isinstance(model, BinnedModel):
        observed, penalties = batch[:, : model.n_bins], _constraint_penalties(model, free, values, batch)
        expected = np.array([model.counts(point, model.data)[1] for point in (values if free else values[:1])])
    else:
        pairs: Any = [model.counts(point, data) for point, data in zip(values, batch, strict=True)]
        (observed, expected), penalties = np.array(pairs).transpose(1, 0, 2), np.zeros((len(batch), 0))
    expected = np.broadcast_to(np.maximum(expected, 0.0), observed.shape)
    return _Terms(observed, expected, observed - expected, penalties)


def _constraint_penalties(model: BinnedModel, free: set[str], values: Array, batch: Array) -> Array:
    columns = [np.zeros((len(batch), 0))]
    for (name, constraint), observed in zip(model.constraints.items(), batch[:, model.n_bins :].T, strict=True):
        if name in free:
            value = values[:, model.parameters.index(name)]
            if isinstance(constraint, PoissonConstraint):
                columns.append(2 * special.kl_div(observed, constraint.rate * value))
            else:
                sigma = np.where(value >= observed, constraint.sigma, constraint.sigma_below or constraint.sigma)
                columns.append(((value - observed) / sigma) ** 2)
    return np.column_stack(columns)


def _small_terms(model: SmallModel, free: set[str], values: Array, batch: Array) -> _Terms:
    laws = [
        law for law in (model.measurement, model.background, model.efficiency) if isinstance(law, measured.Measurement)
    ]
    means = np.array([model.expected_data(point) for point in (values if free else values[:1])])
    means, counts = np.broadcast_to(means, batch.shape), int(isinstance(laws[0], measured.Poisson))
    columns, gaussian = [batch[:, :0]], True
    for k, (name, law) in enumerate(zip(model.parameters, laws, strict=True)):
        if name in free if k else not counts:
            best, fitted = (law.log_likelihood(law.estimate(y), batch[:, k]) for y in (batch[:, k], means[:, k]))
            columns.append(2 * (best - fitted))
            gaussian &= isinstance(law, measured.Gaussian | measured.LogNormal)
    return _Terms(batch[:, :counts], means[:, :counts], (batch - means)[:, :1], np.column_stack(columns), gaussian)


@dataclass(frozen=True, eq=False)
class Fitted(Comparison):
    """Channels follow one another in the model's order."""

    model: Model
    batch: Batch
    minima: Minima

    @cached_property
    def _free(self) -> set[str]:
        parameters = self.model.parameters
        return {name for name, fixed in zip(parameters, parameters.fixed, strict=True) if not fixed}

    @cached_property
    def _terms(self) -> _Terms:
        if isinstance(self.model, CombinedModel) and not isinstance(self.batch, np.ndarray):
            raise UnsupportedError("this test takes the parts of a combination with events one at a time")
        return _terms(self.model, self._free, self.minima.values, self.batch)

    @property
    def counts(self) -> tuple[Array, Array]:
        return self._terms.observed, self._terms.expected

    @property
    def penalty(self) -> Array | float:
        return self._terms.penalties.sum(axis=1)

    @property
    def residuals(self) -> Array:
        return self._terms.residuals

    @property
    def steps(self) -> edf.Steps:
        observed, expected = self.counts
        if observed.shape[1] < 2:
            return super().steps
        return edf.histogram_steps(observed, expected, observed.sum(axis=1), np.inf)

    @property
    def twice_nll(self) -> Array:
        return self.minima.twice_nll

    @property
    def ndf(self) -> int:
        model, (observed, expected) = self.model, self.counts
        live = (observed[0] > 0) | (expected[0] > 0)
        if not isinstance(model, BinnedModel):
            return int(live.sum()) + self._terms.penalties.shape[1] - len(self._free)
        # Each constraint makes up for its parameter. Of the others, only independent ones use up a bin.
        unconstrained = sorted(model.parameters.index(name) for name in self._free - model.constraints.keys())
        if not unconstrained:
            return int(live.sum())
        slopes = model.yield_jacobian(self.minima.values[0])[:, unconstrained]
        live |= slopes.any(axis=1)
        slopes = slopes / np.sqrt(np.maximum(expected[0], 1.0))[:, None]
        slopes = slopes / np.maximum(np.linalg.norm(slopes, axis=0), 1e-300)
        return int(live.sum() - np.linalg.matrix_rank(slopes, tol=1e-10))

    @property
    def doubt(self) -> str | None:
        if self._free:
            return "parameters were fitted"
        return None if self._terms.gaussian else "the measurements are not Gaussian"


@dataclass(frozen=True, eq=False)
class FittedEvents(Fitted):
    """For a model with `uniforms`. Only shapes are compared, in `cells` of equal probability if a test needs bins."""

    cells: int
    in_bins = False

    @cached_property
    def _events(self) -> list[tuple[Array, Array | None]]:
        pairs = zip(self.minima.values, self.batch, strict=True)
        return [self.model.uniforms(point, data) for point, data in pairs]  # type: ignore[attr-defined]

    @cached_property
    def _terms(self) -> _Terms:
        observed = np.array([fill_cells(uniforms, None, self.cells)[0] for uniforms, _ in self._events])
        expected = np.broadcast_to(observed.mean(axis=1, keepdims=True), observed.shape)
        return _Terms(observed, expected, observed - expected, observed[:, :0])

    @property
    def steps(self) -> edf.Steps:
        """Rows are filled up with events of no weight."""
        shape = len(self._events), max(1, *(len(uniforms) for uniforms, _ in self._events))
        levels, weights = np.ones(shape), np.zeros(shape)
        for row, (uniforms, _) in enumerate(self._events):
            levels[row, : len(uniforms)], weights[row, : len(uniforms)] = np.sort(uniforms), 1.0
        return edf.Steps(edf.cumulative(weights), levels, levels, weights.sum(axis=1), True)

    @property
    def ndf(self) -> int:
        """Less the parameters that change the shape; a fit to single events uses up somewhat fewer."""
        values, (uniforms, _) = self.minima.values[0], self._events[0]
        lower, upper = self.model.parameters.box()
        shifts = [np.zeros(len(uniforms))]
        for index in (self.model.parameters.index(name) for name in self._free - self.model.prior_widths().keys()):
            moved, step = values.copy(), 1e-6 * (abs(values[index]) or 1e-3)
            moved[index] += step if values[index] + step <= upper[index] else -min(step, values[index] - lower[index])
            shift = self.model.uniforms(moved, self.batch[0])[0] - uniforms  # type: ignore[attr-defined]
            shifts.append(shift / np.linalg.norm(shift) if np.abs(shift).max(initial=0) > 1e-13 else 0 * shift)
        return self.cells - 1 - int(np.linalg.matrix_rank(np.array(shifts), tol=1e-4))


def compare_with_fit(model: Model, minima: Minima) -> Fitted:
    """The observed data."""
    batch = model.batch(model.data)
    events = model.uniforms(minima.values[0], model.data) if hasattr(model, "uniforms") else None
    if events is None:
        return Fitted(model, batch, minima)
    if events[1] is not None:
        raise UnsupportedError(
            "toys cannot repeat a fit to weighted events; compare a histogram of them with the prediction"
        )
    return FittedEvents(model, batch, minima, cell_count(len(events[0])))
