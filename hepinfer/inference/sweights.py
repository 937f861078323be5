"""sWeights (Pivk and Le Diberder 2005), and their own errors (Langenbruch 2022)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FitError, InputError, UnsupportedError
from hepinfer.fitting.fit import fit
from hepinfer.fitting.result import FitResult
from hepinfer.models.parametric.events import WeightNoise
from hepinfer.models.parametric.unbinned import UnbinnedModel

MOST_STEPS = 100
SHIFT = 1e-3  # of a parameter, in its own errors


class SWeights(np.ndarray):
    """An array that can tell a later fit how it fluctuates. Selections from it can too; other results are plain."""

    noise: Callable[[], WeightNoise] | None = None

    def __getitem__(self, rows: Any) -> Any:
        chosen = super().__getitem__(rows)
        if self.noise and isinstance(chosen, SWeights) and chosen.ndim == 1:
            whole, numbers = self.noise, np.arange(len(self))[rows]
            chosen.noise = lambda: whole().of(numbers)
        return chosen

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _projection(model: UnbinnedModel, values: Array) -> tuple[Array, Array]:
    """For each part and each fitted event: the weight, and the part's density over the total one."""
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
            return np.linalg.solve(information, ratios) * counts, ratios
        yields = yields + step / max(1.0, -2 * (step @ ratios).min())  # keeps the density positive at every event
    raise FitError("the events do not tell the parts of the shape apart, so there are no sWeights")


def _for_all_events(model: UnbinnedModel, rows: Array) -> Array:
    filled = np.zeros((*rows.shape[:-1], len(model.used)))
    filled[..., model.used] = rows
    return filled


def _noise(model: UnbinnedModel, values: Array, covariance: Array, part: int) -> WeightNoise:
    """Each event moves the fitted shapes, the yields and the matrix of the projection, and with them every weight."""
    weights, ratios = _projection(model, values)
    own, free, by_shapes = weights[part], np.flatnonzero(covariance.diagonal() > 0), []
    for index in free:
        moved, step = values.copy(), SHIFT * covariance[index, index] ** 0.5
        step = step if values[index] + step < model.parameters.upper[index] else -step
        moved[index] += step
        by_shapes.append((_projection(model, moved)[0][part] - own) / step)
    by_yields = 2 * (ratios * own @ ratios.T) @ weights - own * ratios
    influence = np.vstack([covariance[free] @ model.event_scores(values).T, weights, -own * weights])
    response = np.vstack([*by_shapes, by_yields, ratios])
    spread = influence @ influence.T
    spread[: len(free), : len(free)] = covariance[np.ix_(free, free)]  # constraints and other channels move them too
    own, influence, response = (_for_all_events(model, rows).T for rows in (own, influence, response))
    return WeightNoise(own, influence, response, spread)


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
    weights = [row.view(SWeights) for row in _for_all_events(model, _projection(model, values)[0])]
    if model.data.weights is None:
        own = [list(result.values).index(name) for name in model.parameters]
        covariance = np.nan_to_num(result.covariance[np.ix_(own, own)])
        for part, row in enumerate(weights):
            row.noise = partial(_noise, model, values, covariance, part)
    return dict(zip(model.shape.labels, weights, strict=True))  # type: ignore[attr-defined]
