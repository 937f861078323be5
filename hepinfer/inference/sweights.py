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
    """An array that can tell a later fit how it fluctuates.

    So can its copies, selections from it, and its products with plain numbers. Other results are plain arrays.
    """

    noise: Callable[[], WeightNoise] | None = None

    def __array_finalize__(self, source: Any) -> None:
        self.noise = getattr(source, "noise", None)  # a fit checks that it still describes the values

    def _derived(self, values: Any, change: Callable[..., WeightNoise], argument: Any) -> Any:
        if not (self.noise and np.ndim(values) == 1):
            return values if np.isscalar(values) else np.asarray(values)
        derived = values.view(SWeights)
        derived.noise = partial(_changed, self.noise, change, np.array(argument))
        return derived

    def _selected(self, select: Callable[[Array], Any]) -> Any:
        values = select(np.asarray(self))
        return self._derived(values, WeightNoise.of, select(np.arange(len(self)))) if np.ndim(values) else values

    def __getitem__(self, rows: Any) -> Any:
        return self._selected(lambda array: array[rows])

    def take(self, *arguments: Any, **options: Any) -> Any:
        return self._selected(lambda array: array.take(*arguments, **options))

    def compress(self, *arguments: Any, **options: Any) -> Any:
        return self._selected(lambda array: array.compress(*arguments, **options))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
        plain, targets = (
            [np.asarray(x) if isinstance(x, SWeights) else x for x in own] for own in (operands, out or ())
        )
        others = [x for x in operands if not isinstance(x, SWeights)]
        is_product = ufunc is np.multiply or (ufunc is np.divide and operands[0] is self)
        factors = None
        if is_product and method == "__call__" and len(others) == 1 and not options and np.ndim(others[0]) < 2:
            factors = ufunc(1.0, np.asarray(others[0]))
        values = getattr(ufunc, method)(*plain, **options, **({"out": tuple(targets)} if out else {}))
        if factors is None or not isinstance(values, np.ndarray) or values.shape != self.shape:
            return values
        return self._derived(values, WeightNoise.times, factors)

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, options: Any) -> Any:
        if function is np.copy and not options:
            return self.copy()
        if function is np.where and len(arguments) == 3 and np.ndim(arguments[0]) == 1:
            if arguments[1] is self and not np.any(arguments[2]):
                return self * np.asarray(arguments[0], bool)
            if arguments[2] is self and not np.any(arguments[1]):
                return self * ~np.asarray(arguments[0], bool)
        return super().__array_function__(function, kinds, arguments, options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_noise, (np.asarray(self), self.noise)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return self.__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _changed(noise: Callable[[], WeightNoise], change: Callable[..., WeightNoise], argument: Array) -> WeightNoise:
    return change(noise(), argument)


def _with_noise(values: Array, noise: Callable[[], WeightNoise] | None) -> SWeights:
    weights = values.view(SWeights)
    weights.noise = noise
    return weights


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
