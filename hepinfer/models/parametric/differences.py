"""Derivatives by central differences, with all the shifted points in one call of the function."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.models.parametric.jets import Expansion
from hepinfer.models.parametric.kernels.kinds import STEP


@functools.cache
def _stencil(size: int, lean: bool) -> tuple[Array, Array]:
    """The shifts (none, up, down, then pairs), and the matrix that turns the changes there into second derivatives.

    A `lean` one shifts pairs upwards only, which leaves the mixed derivatives an error of the order of `STEP`.
    """
    axes, pairs, signs = np.eye(size), list(itertools.combinations(range(size), 2)), (1,) if lean else (1, -1)
    both = np.array([axes[i] + axes[j] for i, j in pairs]).reshape(-1, size)
    shifts = np.concatenate([np.zeros((1, size)), axes, -axes, *(sign * both for sign in signs)])
    second = np.zeros((len(shifts), size, size))
    for i in range(size):
        second[[1 + i, 1 + size + i], i, i] = 1
    for row, (i, j) in enumerate(pairs, 1 + 2 * size):
        for side in range(len(signs)):
            second[[row + side * len(pairs), 1 + side * size + i, 1 + side * size + j], i, j] = [1, -1, -1]
        second[:, i, j] = second[:, j, i] = second[:, i, j] / len(signs)
    return shifts.T[:, :, None, None], second.reshape(len(shifts), -1)


def _moved(arguments: Sequence[Array], active: Sequence[int], steps: Array, shifts: Array) -> tuple[list[Array], Array]:
    """Also the steps as they are after rounding."""
    centres, moved = np.array([arguments[index] for index in active]), list(arguments)
    steps = (centres + steps) - centres
    for index, values in zip(active, centres[:, None] + shifts * steps[:, None], strict=True):
        moved[index] = values
    return moved, steps


def shifted(arguments: Sequence[Array], active: Sequence[int], steps: Array) -> list[Array]:
    """The arguments with which `expand` calls its function."""
    return _moved(arguments, active, steps, _stencil(len(active), False)[0])[0]


class _Changes(NamedTuple):
    values: Array  # (S, T, n): the function itself, and then its change at each shifted point
    slopes: Array
    factors: Array  # (k, T, 1), by which the steps should grow: infinite if nothing moved, and NaN if undefined
    steps: Array


def _changes(
    function: Callable[..., Array],
    arguments: Sequence[Array],
    active: Sequence[int],
    steps: Array,
    shifts: Array,
    beside: Array | float,
) -> _Changes:
    from hepinfer.models.parametric.kernels.changes import take_changes

    moved, steps = _moved(arguments, active, steps, shifts)
    values = function(*moved)
    shape = (shifts.shape[1], steps.shape[1], values.shape[-1])
    if values.shape != shape or not values.flags.carray:
        values = np.broadcast_to(values, shape).copy()
    found = _Changes(values, np.empty((len(active), *shape[1:])), np.empty(steps.shape), steps)
    take_changes(values, steps, beside + np.zeros(shape[1]), found.slopes, found.factors)
    return found


def _is_settled(factors: Array) -> bool:
    return bool(factors.min() > 0.1 and factors.max() < 30)


def find_steps(
    function: Callable[..., Array], arguments: Sequence[Array], active: Sequence[int], beside: Array | float = 0.0
) -> Array:
    """Steps of shape (k, T, 1) for a function of unknown scales, which is rounded as if of the size `beside`."""
    size = len(active)
    if not size:
        return np.zeros((0, 1, 1))
    magnitudes = np.abs([arguments[index] for index in active])
    steps, shifts = STEP * np.where(magnitudes > 0, magnitudes, 1.0), _stencil(size, True)[0][:, : 1 + 2 * size]
    unguessed = (magnitudes == 0) | (magnitudes == 1)  # such a value says nothing of the parameter's scale
    for attempt in range(12):
        factors = _changes(function, arguments, active, steps, shifts, beside).factors
        if not np.isfinite(factors).all():
            unmoved = np.where(unguessed, 1e8 if attempt < 3 else STEP / steps, np.maximum(STEP / steps, 1))
            undefined = 0.01 if attempt < 2 else np.minimum(STEP / steps, 1)
            factors = np.where(np.isnan(factors), undefined, np.where(factors == np.inf, unmoved, factors))
        if _is_settled(factors):
            break
        steps = steps * factors
    return steps


def _expansion(changes: _Changes, second: Array) -> Expansion:
    values, lengths = changes.values, changes.steps[:, :, 0].T

    def curvature(weights: Array) -> Array:
        sums = (values[1:].transpose(1, 0, 2) @ weights[..., None])[..., 0]
        bends = (sums @ second[1:]).reshape(len(lengths), *[lengths.shape[1]] * 2)
        rounding = 4e-15 * np.abs(values[0] * weights).sum(axis=-1)
        return bends * (np.abs(bends) > rounding[:, None, None]) / (lengths[:, :, None] * lengths[:, None])

    return Expansion(values[0], changes.slopes, curvature)


def expand(
    function: Callable[..., Array], arguments: Sequence[Array], active: Sequence[int], steps: Array
) -> Expansion:
    """`function` takes arguments of shape (T, 1) or (S, T, 1), and returns n values along the last axis."""
    if not active:
        values = function(*arguments)
        return Expansion.linear(
            values + np.zeros(arguments[0].shape) if arguments and values.ndim < 2 else np.atleast_2d(values)
        )
    shifts, second = _stencil(len(active), False)
    return _expansion(_changes(function, arguments, active, steps, shifts, 0.0), second)


class Differences:
    """Expands a user's prediction, first trying the steps that suit it at the starting values.

    It is rounded as if of the size `beside`. Its own curvature enters a fit only through the residuals, so the lean
    stencil is enough.
    """

    @np.errstate(all="ignore")
    def __init__(self, function: Callable[..., Array], starts: Array, beside: float = 0.0) -> None:
        self.beside, self.steps = beside, find_steps(function, list(starts[:, None, None]), range(len(starts)), beside)

    def expand(self, function: Callable[..., Array], arguments: Sequence[Array], active: list[int]) -> Expansion:
        if not active:
            return expand(function, arguments, active, self.steps)
        shifts, second = _stencil(len(active), True)
        changes = _changes(function, arguments, active, self.steps[active], shifts, self.beside)
        if not _is_settled(changes.factors):
            steps = find_steps(function, arguments, active, self.beside)
            changes = _changes(function, arguments, active, steps, shifts, self.beside)
        return _expansion(changes, second)
