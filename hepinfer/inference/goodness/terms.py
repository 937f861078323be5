"""Each kind of model's likelihood, taken apart into counts and other measurements."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer.likelihood.constraints import PoissonConstraint
from hepinfer.models.binned.model import BinnedModel
from hepinfer.models.combined import CombinedModel
from hepinfer.models.model import Batch, Model
from hepinfer.models.parametric.counted import CountedModel
from hepinfer.models.parametric.unbinned import UnbinnedModel
from hepinfer.models.parametric.xy import XyModel
from hepinfer.models.small import measured
from hepinfer.models.small.model import SmallModel

WEIGHTED = (
    "toys cannot repeat a fit to unequal weights; give gof the histogram, with the fitted prediction as expected=, "
    "its errors= and the number of parameters as fitted="
)


class Terms(NamedTuple):
    """Arrays have a row for each data set."""

    observed: Array  # counts
    expected: Array
    residuals: Array  # of the main measurements, counts or not
    penalty: Array  # the χ² of the other measurements
    others: int  # their number, less the totals that are fixed
    gaussian: bool = True  # whether that χ² follows its law exactly


def constrained(model: Any, free: set[str], values: Array, auxiliary: Array) -> tuple[Array, int]:
    """The χ² of the constraints and their number. That of a parameter which is not `free` is a constant, left out."""
    penalty = np.zeros(len(values))
    for (name, constraint), observed in zip(model.constraints.items(), auxiliary.T, strict=True):
        if name in free:
            value = values[:, model.parameters.index(name)]
            if isinstance(constraint, PoissonConstraint):
                penalty += 2 * special.kl_div(observed, constraint.rate * value)
            else:
                sigma = np.where(value >= observed, constraint.sigma, constraint.sigma_below or constraint.sigma)
                penalty += ((value - observed) / sigma) ** 2
    return penalty, len(free & model.constraints.keys())


def _counted(model: Model, values: Array, batch: Batch, penalty: Array, others: int) -> Terms:
    pairs: Any = [model.counts(point, data) for point, data in zip(values, batch, strict=True)]
    observed, expected = np.array(pairs).transpose(1, 0, 2)
    return Terms(observed, np.maximum(expected, 0.0), observed - expected, penalty, others)


@singledispatch
def terms(model: Model, free: set[str], values: Array, batch: Batch) -> Terms:
    """`values` has the best fit to each data set, in which the parameters `free` were fitted."""
    counts = model.counts(values[0], batch[0])
    if counts is None or len(counts[0]) != np.size(batch[0]):
        raise UnsupportedError(
            f"this test needs counts or events, which {type(model).__name__} does not give; use 'max-likelihood'"
        )
    return _counted(model, values, batch, np.zeros(len(batch)), 0)


@terms.register
def _binned(model: BinnedModel, free: set[str], values: Array, batch: Batch) -> Terms:
    observed = batch[:, : model.n_bins]
    expected = model.expected_batch(values if free else values[:1])
    expected = np.broadcast_to(np.maximum(expected, 0.0), observed.shape)
    return Terms(observed, expected, observed - expected, *constrained(model, free, values, batch[:, model.n_bins :]))


@terms.register
def _histogram(model: CountedModel, free: set[str], values: Array, batch: Batch) -> Terms:
    if model.variances is not None:
        raise UnsupportedError(WEIGHTED)
    penalty, others = constrained(model, free, values, batch[:, len(model.observed) :])
    return _counted(model, values, batch, penalty, others - getattr(model, "fixed_total", False))


@terms.register
def _unbinned(model: UnbinnedModel, free: set[str], values: Array, batch: Batch) -> Terms:
    """In the model's own cells."""
    penalty, others = constrained(model, free, values, np.array([events.auxiliary for events in batch]))
    return _counted(model, values, batch, penalty, others - (not model.shape.extended))


@terms.register
def _points(model: XyModel, free: set[str], values: Array, batch: Batch) -> Terms:
    size = len(model.y)
    penalty, others = constrained(model, free, values, batch[:, size:])
    penalty += [model.replace(data=data).chi2(point) for point, data in zip(values, batch, strict=True)]
    residuals = batch[:, :size] - [model.expected(point) for point in values]
    return Terms(batch[:, :0], batch[:, :0], residuals, penalty, others + size, not model.x_sigma.any())


@terms.register
def _small(model: SmallModel, free: set[str], values: Array, batch: Batch) -> Terms:
    parts = (model.measurement, model.background, model.efficiency)
    laws = [law for law in parts if isinstance(law, measured.Measurement)]
    means = np.array([model.expected_data(point) for point in (values if free else values[:1])])
    means, counts = np.broadcast_to(means, batch.shape), int(isinstance(laws[0], measured.Poisson))
    penalty, others, gaussian = np.zeros(len(batch)), 0, True
    for k, (name, law) in enumerate(zip(model.parameters, laws, strict=True)):
        if name in free if k else not counts:
            best, fitted = (law.log_likelihood(law.estimate(y), batch[:, k]) for y in (batch[:, k], means[:, k]))
            penalty, others = penalty + 2 * (best - fitted), others + 1
            gaussian &= isinstance(law, measured.Gaussian | measured.LogNormal)
    return Terms(batch[:, :counts], means[:, :counts], (batch - means)[:, :1], penalty, others, gaussian)


@terms.register
def _combined(model: CombinedModel, free: set[str], values: Array, batch: Batch) -> Terms:
    if isinstance(batch, np.ndarray):
        pieces = np.split(batch, np.cumsum([len(part.data) for part in model.parts])[:-1], axis=1)
    else:
        pieces = [part.batch(*own) for part, own in zip(model.parts, zip(*batch, strict=True), strict=True)]
    found = [
        terms(part, free - repeated, values[:, [model.parameters.index(name) for name in part.parameters]], piece)
        for part, piece, repeated in zip(model.parts, pieces, model.repeated, strict=True)
    ]
    observed, expected, residuals, penalties, others, gaussian = zip(*found, strict=True)
    columns = np.hstack(observed), np.hstack(expected), np.hstack(residuals)
    return Terms(*columns, np.sum(penalties, axis=0), sum(others), all(gaussian))
