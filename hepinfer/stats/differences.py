"""Derivatives by central differences, for functions that the graph cannot see into."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hepinfer.arrays import Array

STEP = 1e-4  # of the distance over which a function bends: truncation and rounding then both cost about 1e-8
MOST_TRIALS = 12


def differences(
    function: Callable[..., Any], point: Sequence[Any], varied: Sequence[int], order: int, change: float | None = None
) -> dict[tuple[int, ...], Array]:
    """`function(*point)` under the key (), and its derivatives by the `varied` arguments under (i,) and (i, j), i ≤ j.

    Each step is sought that changes the function by `change`: by default, a small share of its largest value.
    """
    centre = function(*point)
    found: dict[tuple[int, ...], Array] = {(): centre}
    if not order:
        return found
    wanted = change or STEP * _size(centre)

    def moved(*shifts: tuple[int, Any]) -> Any:
        values = list(point)
        for index, shift in shifts:
            values[index] = values[index] + shift
        return function(*values) - centre

    steps, bends = {}, {}
    for index in varied:
        steps[index], up, down = _find_step(lambda step, i=index: moved((i, step)), _size(point[index]), wanted)  # type: ignore[misc]
        found[index,], bends[index] = (up - down) / (2 * steps[index]), up + down
    for i, j in itertools.combinations_with_replacement(sorted(varied), 2) if order > 1 else ():
        bend = bends[i]
        if i != j:
            both = moved((i, steps[i]), (j, steps[j])) + moved((i, -steps[i]), (j, -steps[j]))
            bend = 0.5 * (both - bends[i] - bends[j])
        is_rounding = np.abs(bend) <= 4e-15 * np.abs(centre)
        found[i, j] = np.where(is_rounding, 0.0, bend / (steps[i] * steps[j]))
    return found


def _size(values: Any) -> float:
    return abs(values) if isinstance(values, float) else float(np.abs(values).max(initial=0.0))


def _find_step(moved: Callable[[float], Any], magnitude: float, wanted: float) -> tuple[float, Any, Any]:
    """A step, and the changes of the function on either side."""
    step, too_long = STEP * (magnitude or 1.0), np.inf
    for trials_left in reversed(range(MOST_TRIALS)):
        step = (magnitude + step) - magnitude or 4e-16 * magnitude  # as it is after rounding
        up, down = moved(step), moved(-step)
        size = _size(np.maximum(np.abs(up), np.abs(down)))
        if not trials_left or not wanted > 0 or 0.1 * wanted < size < 10 * wanted:
            break
        if not size < wanted:  # also where the function is not defined
            too_long = step
        power = 0.5 if _size(up + down) > 0.5 * size else 1.0  # near a minimum the change goes with the square
        factor = min(max((wanted / size) ** power, 1e-3), 1e3) if 0 < size < np.inf else 1e3 if size == 0 else 0.01
        if size < wanted and (step > 0.1 * too_long or step > 1e8 * (magnitude or 1.0)):
            break
        step = min(step * factor, 0.3 * too_long)
    return step, up, down
