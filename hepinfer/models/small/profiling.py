"""The kernel that profiles the background b and the efficiency e of a measurement of `strength * e + b`.

Each minimum lies between the value that the parameter's own measurement prefers and the one that the main
measurement prefers, so two nested bracketed searches find it without a starting point.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.jit import inner_kernel, lean_kernel
from hepinfer.models.small.penalty import LOG_NORMAL, POISSON, penalty

PIECES = 24  # searched one by one if a law is not convex, because it can then give two minima

_penalty = inner_kernel(penalty)


def _line_search(objective: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that minimises `objective(x, problem) -> (value, slope)` between `near` and `far`."""

    @inner_kernel
    def search(near: float, far: float, pieces: int, problem: Any) -> float:
        if near == far:
            return near
        sign = 1.0 if far > near else -1.0
        lowest, slope = objective(near, problem)
        best = x = near
        for piece in range(1, pieces + 1):
            a, slope_a = x, slope
            x = far if piece == pieces else near + (far - near) * (piece / pieces) ** 2
            value, slope = objective(x, problem)
            b, slope_b = x, slope
            if sign * slope_a < 0 < sign * slope_b:
                for step in range(400):  # the Illinois method, with a bisection now and then
                    trial = b - slope_b * (b - a) / (slope_b - slope_a)
                    if step % 5 == 4 or not min(a, b) <= trial <= max(a, b) or not np.isfinite(slope_b - slope_a):
                        trial = 0.5 * (a + b)
                    value, slope_trial = objective(trial, problem)
                    if (slope_trial < 0) == (slope_b < 0):
                        slope_a *= 0.5
                    else:
                        a, slope_a = b, slope_b
                    b, slope_b = trial, slope_trial
                    if slope_b == 0 or abs(b - a) <= 1e-12 * abs(b):
                        break
            if value < lowest:
                best, lowest = b, value
        return best

    return search


@inner_kernel
def _over_background(b: float, problem: Any) -> tuple[float, float]:
    signal, main, background = problem
    value, slope, _ = _penalty(main[0], signal + b, main[1])
    own_value, own_slope, _ = _penalty(background[0], b, background[1])
    return value + own_value, slope + own_slope


_search_background = _line_search(_over_background)


@inner_kernel
def _best_background(signal: float, main: Any, background: Any) -> float:
    law, _, preferred, low, high = background
    if main[0][0] == POISSON:
        low = min(max(low, -signal), high)
    near, far = min(max(preferred, low), high), min(max(main[2] - signal, low), high)
    return _search_background(near, far, PIECES if law[0] >= LOG_NORMAL else 1, (signal, main, background))


@inner_kernel
def _over_efficiency(e: float, problem: Any) -> tuple[float, float]:
    strength, main, background, efficiency = problem
    b = _best_background(strength * e, main, background)
    value, slope, _ = _penalty(main[0], strength * e + b, main[1])
    background_value, background_slope, _ = _penalty(background[0], b, background[1])
    if strength * e + b == 0 and background[3] < b < background[4]:
        slope = -background_slope  # b follows the edge where the mean is zero
    own_value, own_slope, _ = _penalty(efficiency[0], e, efficiency[1])
    return value + background_value + own_value, strength * slope + own_slope


_search_efficiency = _line_search(_over_efficiency)


@inner_kernel
def _part(k: int, row: int, laws: Array, data: Array, preferred: Array, box: Array) -> Any:
    return (laws[k, 0], laws[k, 1], laws[k, 2]), data[row, k], preferred[row, k], box[0, k], box[1, k]


@lean_kernel
def profile(strengths: Array, laws: Array, data: Array, preferred: Array, box: Array, fitted: Array) -> None:
    """Write b and e into `fitted`. The other arrays hold the main measurement, b and e, in that order."""
    pieces = PIECES if max(laws[1, 0], laws[2, 0]) >= LOG_NORMAL else 1
    for row in range(len(strengths)):
        strength = strengths[row]
        main = _part(0, row, laws, data, preferred, box)
        background = _part(1, row, laws, data, preferred, box)
        efficiency = _part(2, row, laws, data, preferred, box)
        _, _, e, low, high = efficiency
        if strength != 0:
            if main[0][0] == POISSON and strength < 0:
                high = max(min(high, -background[4] / strength), low)
            near, far = min(max(e, low), high), min(max((main[2] - background[2]) / strength, low), high)
            e = _search_efficiency(near, far, pieces, (strength, main, background, efficiency))
        fitted[row, 0], fitted[row, 1] = _best_background(strength * e, main, background), e
