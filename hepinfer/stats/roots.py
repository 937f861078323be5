"""Finding many boundaries at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array


def bisect(holds: Callable[[Array], Array], inside: Any, outside: Any, steps: int = 52) -> Array:
    """For each element, the last point on the way from `inside` to `outside` at which `holds` is true."""
    inside, outside = np.broadcast_arrays(np.asarray(inside, dtype=float), outside)
    step = outside - inside
    for _ in range(steps if inside.size else 0):
        step = step / 2
        inside = inside + step * holds(inside + step)
    return inside


def false_position(function: Callable[[Array], Array], a: Array, b: Array) -> Array:
    """For each element, the root of a smooth function that changes sign between `a` and `b`, by the Illinois method."""
    if not a.size:
        return a
    at_a, at_b = function(a), function(b)
    for _ in range(100):
        step = (b - a) * np.divide(at_b, at_b - at_a, out=np.zeros(a.shape), where=at_b != at_a).clip(0, 1)
        trial = b - step
        if (np.abs(step) <= 1e-14 * np.abs(b)).all():
            break
        at_trial = function(trial)
        same = (at_trial > 0) == (at_b > 0)
        a, at_a, b, at_b = np.where(same, a, b), np.where(same, at_a / 2, at_b), trial, at_trial
    return trial
