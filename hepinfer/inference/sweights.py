"""sWeights (Pivk and Le Diberder 2005)."""

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FitError, InputError, UnsupportedError
from hepinfer.fitting.fit import fit
from hepinfer.fitting.result import FitResult
from hepinfer.models.parametric.unbinned import UnbinnedModel

MOST_STEPS = 100


def sweights(model: UnbinnedModel, result: FitResult | None = None) -> dict[str, Array]:
    """For each part of an extended Sum, a weight for each event that projects out that part.

    The shapes are held as in `result` (by default the model's fit), and the yields are fitted again without bounds or
    constraints, so each part's weights sum to its yield in the fitted range. The keys are the Sum's labels, by default
    the yields' names. Events that the model left out get zero, and event weights are included.
    """
    if not isinstance(model, UnbinnedModel) or not model.shape.extended or len(model.shape.parts) < 2:
        raise UnsupportedError("sWeights need an unbinned model of a Sum of two or more shapes with yields")
    if not isinstance(result := result or fit(model), FitResult) or not model.parameters.keys() <= result.values.keys():
        raise InputError("sWeights need the result of fitting this model, or a combination that holds it")
    if not result.valid:
        raise FitError(f"sWeights need a valid fit, but {result.message}")
    values = model.parameters.vector({name: result.values[name] for name in model.parameters})
    densities = model.component_densities(values)
    counts = np.ones(len(model.data)) if model.data.weights is None else model.data.weights
    yields = np.full(len(densities), counts.sum() / len(densities))
    for _ in range(MOST_STEPS):
        ratios = densities / (yields @ densities)
        information = ratios * counts @ ratios.T
        if not np.isfinite(information).all() or np.linalg.cond(information) > 1e13:
            break
        step = np.linalg.solve(information, slope := ratios @ counts - 1)
        if abs(step @ slope) < 1e-19 * counts.sum():
            weights = np.zeros((len(yields), len(model.used)))
            weights[:, model.used] = np.linalg.solve(information, ratios) * counts
            return dict(zip(model.shape.labels, weights, strict=True))  # type: ignore[attr-defined]
        yields = yields + step / max(1.0, -2 * (step @ ratios).min())  # keeps the density positive at every event
    raise FitError("the events do not tell the parts of the shape apart, so there are no sWeights")
