"""Derivatives by central differences, with all the shifted points in one call of the function."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from hepinfer.arrays import Array
from hepinfer.models.parametric.jets import Expansion

STEP = 1e-4  # of the distance over which a function bends: truncation and rounding then both cost about 1e-8


@functools.cache
def _stencil(size: int) -> tuple[Array, Array]:
    """The shifts (none, up, down, then pairs), and the matrix that turns the changes there into second derivatives."""
    axes, pairs = np.eye(size), list(itertools.combinations(range(size), 2))
    both = np.array([axes[i] + axes[j] for i, j in pairs]).reshape(-1, size)
    shifts = np.concatenate([np.zeros((1, size)), axes, -axes, both, -both])
    second = np.zeros((len(shifts), size, size))
    for i in range(size):
        second[[1 + i, 1 + size + i], i, i] = 1
    for row, (i, j) in enumerate(pairs, 1 + 2 * size):
        second[[row, row + len(pairs)], i, j] = 0.5
        second[:, i, j] -= 0.5 * (second[:, i, i] + second[:, j, j])
        second[:, j, i] = second[:, i, j]
    return shifts.T[:, :, None, None], second.reshape(len(shifts), -1)


def _shifted(function: Callable[..., Array], arguments: Sequence[Array], active: Sequence[int], moves: Array) -> Array:
    moved = list(arguments)
    for index, move in zip(active, moves, strict=True):
        moved[index] = moved[index] + move
    values = function(*moved)
    shape = (*moves.shape[1:3], values.shape[-1])
    return values if values.shape == shape else np.broadcast_to(values, shape)


def find_steps(
    function: Callable[..., Array], arguments: Sequence[Array], active: Sequence[int], beside: Array | float = 0.0
) -> Array:
    """Steps of shape (k, T, 1) for a function of unknown scales, which is rounded as if of the size `beside`."""
    size = len(active)
    if not size:
        return np.zeros((0, 1, 1))
    magnitudes = np.abs([arguments[index] for index in active])
    steps, shifts = STEP * np.where(magnitudes > 0, magnitudes, 1.0), _stencil(size)[0][:, : 1 + 2 * size]
    unguessed = (magnitudes == 0) | (magnitudes == 1)  # such a value says nothing of the parameter's scale
    for attempt in range(12):
        values = _shifted(function, arguments, active, shifts * steps[:, None])
        up, down = values[1 : 1 + size] - values[0], values[1 + size :] - values[0]
        height, slope, bend = (np.abs(part).max(axis=-1, keepdims=True) for part in (values[0], up - down, up + down))
        # Grow until the change stands clear of rounding, as long as the function stays nearly straight.
        height = np.maximum(height, beside)
        straight = np.fmax(0.5 * STEP * slope / bend, np.sqrt(1e-11 * height / bend))
        factor = np.clip(np.fmin(np.maximum(2e-3 * height / slope, 1), straight), 1e-4, 1e6)
        unmoved = np.where(unguessed, 1e8 if attempt < 3 else STEP / steps, np.maximum(STEP / steps, 1))
        factor = np.where(slope + bend == 0, unmoved, factor)
        factor = np.where(np.isfinite(slope + bend), factor, np.where(attempt < 2, 0.01, np.minimum(STEP / steps, 1)))
        if ((factor > 0.1) & (factor < 30)).all():
            break
        steps = steps * factor
    return steps


def expand(
    function: Callable[..., Array], arguments: Sequence[Array], active: Sequence[int], steps: Array
) -> Expansion:
    """`function` takes arguments of shape (T, 1) or (S, T, 1), and returns n values along the last axis."""
    size = len(active)
    if not size:
        values = function(*arguments)
        return Expansion.linear(
            values + np.zeros(arguments[0].shape) if arguments and values.ndim < 2 else np.atleast_2d(values)
        )
    centres = np.array([arguments[index] for index in active])
    steps = (centres + steps) - centres
    shifts, second = _stencil(size)
    values = _shifted(function, arguments, active, shifts * steps[:, None])
    changes = values - values[0]
    up, down = changes[1 : 1 + size], changes[1 + size : 1 + 2 * size]
    if not np.isfinite(changes.sum()):  # at the edge of the function's domain, one side must do
        up[:], down[:] = np.where(np.isfinite(up), up, -down), np.where(np.isfinite(down), down, -up)
        changes[1 + 2 * size :] = np.where(np.isfinite(changes), changes, 0.0)[1 + 2 * size :]

    def curvature(weights: Array) -> Array:
        bends = ((changes.transpose(1, 0, 2) @ weights[..., None])[..., 0] @ second).reshape(-1, size, size)
        rounding = 4e-15 * np.abs(values[0] * weights).sum(axis=-1)
        lengths = steps[:, :, 0].T
        return bends * (np.abs(bends) > rounding[:, None, None]) / (lengths[:, :, None] * lengths[:, None])

    return Expansion(values[0], (up - down) / (2 * steps), curvature)
