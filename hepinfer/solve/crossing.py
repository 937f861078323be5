"""Where a curve crosses zero. Every root in the project is found here.

`first_root` needs no range and few evaluations, for curves that cost a fit at each point. `roots_between` solves many
brackets at once. `bisect` takes a condition in place of a curve.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from hepinfer.arrays import Array
from hepinfer.errors import FitError

FARTHEST = 1e18  # times the first step: a curve still below the level there is taken never to reach it
MOST_STEPS = 200
ROUNDING = 1e-14  # the relative width of a bracket that is narrowed no further


def first_root(
    function: Callable[[float], float],
    below: tuple[float, float],
    guess: float,
    bound: float = math.inf,
    tolerance: float = 1e-6,
) -> float | None:
    """The x > below[0] at which `function` rises through zero, or None if it stays below up to `bound`, or for ever.

    `below` is a known point (x, negative value). Secant steps, with bisection whenever they leave the bracket or stall,
    suit curves that are nearly straight. `tolerance` is relative to x.
    """
    low, high = below[0], math.inf
    last, x = below, min(guess, bound)
    widths, gain = [math.inf] * 3, 0.0
    for _ in range(MOST_STEPS):
        value = function(x)
        if value == 0:
            return x
        gain, earlier_gain = value - last[1], gain
        risen = value - below[1]  # a curve that has hardly risen may be far from its scale, not level
        slows = abs(gain) < min(0.5 * abs(earlier_gain) + 1e-5 * risen, -1e-3 * value)
        levels_off = x > 100 * guess and slows and risen > -1e-3 * below[1]
        if value < 0 and (x >= bound or x > FARTHEST * guess or (levels_off and high == math.inf)):
            return None
        low, high = (x, high) if value < 0 else (low, x)
        slope = (value - last[1]) / (x - last[0])
        step = -value / slope if 0 < slope < math.inf else math.nan
        if abs(step) <= tolerance * x and abs(x - last[0]) < 0.1 * x:
            return min(max(x + step, low), high)
        if high - low <= tolerance * x or high < guess / FARTHEST**2:
            return 0.5 * (low + high)
        last, trial = (x, value), x + step
        widths.append(high - low)
        if high == math.inf:
            trial = min(trial if low < trial < 10 * x else 10 * x, bound)
        elif not low < trial < high or widths[-1] > 0.5 * widths[-4]:
            trial = 0.5 * (low + high) if low > 0 else 0.2 * high
        x = trial
    raise FitError("the search for a crossing did not converge")


def roots_between(function: Callable[[Array], Array], a: ArrayLike, b: ArrayLike, resolution: float = 0.0) -> Array:
    """For each element, where `function` changes sign between `a` and `b`, by the Illinois method.

    The function is last evaluated on both sides of each root, within `resolution` of it. It may jump or be infinite.
    Without a change of sign, the answer is the end at which it is nearer to zero.
    """
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if not a.size:
        return a
    at_a, at_b = function(a), function(b)
    one_sign = np.sign(at_a) * np.sign(at_b) >= 0
    end = np.where(np.abs(at_a) < np.abs(at_b), a, b)
    a, b = np.where(one_sign, end, a), np.where(one_sign, end, b)
    for count in range(MOST_STEPS):
        least, width = 0.5 * (resolution + ROUNDING * np.abs(b)), np.abs(b - a)
        unfinished = (width > 2 * least) & (at_b != 0)
        if not unfinished.any():
            break
        with np.errstate(all="ignore"):
            share = np.divide(at_b, at_b - at_a)
            stalled = count > 10 and count % 2  # a smooth curve has converged by then
            share = np.where((share > 0) & (share < 1) & (not stalled), share, 0.5)
        trial = b + np.copysign(np.maximum(share * width, least), a - b) * unfinished
        at_trial = function(trial)
        same = (at_trial > 0) == (at_b > 0)
        a, at_a, b, at_b = np.where(same, a, b), np.where(same, at_a / 2, at_b), trial, at_trial
    return b


def bisect(holds: Callable[[Array], Array], inside: ArrayLike, outside: ArrayLike, steps: int = 52) -> Array:
    """For each element, the last point on the way from `inside` to `outside` at which `holds` is true."""
    inside, outside = np.broadcast_arrays(np.asarray(inside, dtype=float), outside)
    step = outside - inside
    for _ in range(steps if inside.size else 0):
        step = step / 2
        inside = inside + step * holds(inside + step)
    return inside
