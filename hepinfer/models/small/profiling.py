"""The kernels that fit a measurement of `mu * signal * e + b`, and find the ends of its profile interval.

The best background b and efficiency e each lie between the value that their own measurement prefers and the one that
the main measurement prefers, so nested bracketed searches find them without a starting point. The profile never falls
away from the best fit, so the interval is one piece.

A part is (law, observation, preferred value, lower bound, upper bound). The main part has the bounds of mu.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.jit import Floats2, Floats3, inline_kernel, inner_kernel, lean_kernel
from hepinfer.models.small.penalty import BINOMIAL, GAUSSIAN, KNOWN, LOG_NORMAL, NEARLY_ZERO, POISSON, RATIO, penalty

PIECES = 24  # searched one by one if a law is not convex, because it can then give two minima
ENDLESS = 1e40  # first steps, past which a profile is taken never to reach its level
MOST_STEPS = 3000  # enough to bisect the whole range of floating-point numbers

_penalty = inner_kernel(penalty)


@inline_kernel
def _clip(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


@inline_kernel
def _guarded(trial: float, a: float, b: float, step: int) -> float:
    """Newton's `trial`, or the middle of the bracket if that lies outside or the search is slow."""
    return trial if (a < trial < b or b < trial < a) and (step < 12 or step % 2) else 0.5 * (a + b)


def _line_search(objective: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that minimises `objective(x, problem) -> (value, slope, curvature, ...)` between `near` and `far`."""

    @inner_kernel
    def search(near: float, far: float, pieces: int, problem: Any) -> tuple[float, Any]:
        sign = 1.0 if far > near else -1.0
        best = end = near
        lowest = at_end = objective(near, problem)
        for piece in range(1, pieces + 1 if near != far else 0):
            a, at_a = end, at_end
            end = far if piece == pieces else near + (far - near) * (piece / pieces) ** 2
            at_end = objective(end, problem)
            x, at_x = end, at_end
            if sign * at_a[1] < 0 < sign * at_end[1]:
                x, at_x, b = a, at_a, end
                for step in range(MOST_STEPS):
                    x = _guarded(x - at_x[1] / at_x[2], a, b, step)
                    at_x = objective(x, problem)
                    if at_x[1] == 0 or at_x[1] ** 2 < 1e-16 * at_x[2] or x in (a, b):
                        break
                    a, b = (x, b) if sign * at_x[1] < 0 else (a, x)
            if at_x[0] < lowest[0] or (pieces == 1 and at_x[0] < lowest[0] + 1e-14):
                best, lowest = x, at_x
        return best, lowest

    return search


@inner_kernel
def _over_background(b: float, problem: Any) -> tuple[float, float, float, float, float]:
    """Also the slope and the curvature in the signal, when b follows its minimum."""
    signal, main, background = problem
    mean = signal + b if abs(signal + b) > 1e-15 * abs(b) else 0.0  # a cancellation must not round to below zero
    value, slope, curvature = _penalty(main[0], mean, main[1])
    own_value, own_slope, own_curvature = _penalty(background[0], b, background[1])
    followed = slope, curvature
    if background[3] < b < background[4]:
        on_edge = mean == 0 and main[0][0] == POISSON
        followed = (-own_slope, own_curvature) if on_edge else (slope, 1 / (1 / curvature + 1 / own_curvature))
    return value + own_value, slope + own_slope, curvature + own_curvature, followed[0], followed[1]


_search_background = _line_search(_over_background)


@inline_kernel
def _larger_root(p: float, q: float) -> float:
    """Of x² = p x + q."""
    root = np.sqrt(max(p * p + 4 * q, 0.0))
    return 0.5 * (p + root) if p >= 0 else 2 * q / (root - p)


@inner_kernel
def _over_efficiency(e: float, problem: Any) -> tuple[float, float, float, float, float]:
    """Also the best b, and the slope in the signal."""
    strength, main, background, efficiency = problem
    signal, n = strength * e, main[1]
    (kind, setting, _), y, near, low, high = background
    far = main[2] - signal
    if main[0][0] == POISSON:
        low = min(max(low, -signal), high)
        if kind == POISSON:
            near = far = _larger_root((n + y) / (1 + setting) - signal, y * signal / (1 + setting))
        elif kind == GAUSSIAN and setting > 1e-6 * abs(signal):  # a narrower one would be lost in the subtraction
            near = far = _larger_root(signal + y - setting**2, n * setting**2) - signal
    pieces = PIECES if kind >= LOG_NORMAL else 1
    b, found = _search_background(_clip(near, low, high), _clip(far, low, high), pieces, (signal, main, background))
    value, slope, curvature = _penalty(efficiency[0], e, efficiency[1])
    return found[0] + value, strength * found[3] + slope, strength**2 * found[4] + curvature, b, found[3]


_search_efficiency = _line_search(_over_efficiency)


@inner_kernel
def _profile(mu: float, experiment: Any) -> tuple[float, float, float, float]:
    """-ln L, its slope in mu, and the best b and e."""
    signal, main, background, efficiency = experiment
    strength, (law, _, near, low, high) = mu * signal, efficiency
    far = near if strength == 0 else (main[2] - _clip(background[2], background[3], background[4])) / strength
    if main[0][0] == POISSON and strength < 0:
        high = _clip(-background[4] / strength, low, high)
    pieces = PIECES if max(law[0], background[0][0]) >= LOG_NORMAL else 1
    problem = (strength, main, background, efficiency)
    e, found = _search_efficiency(_clip(near, low, high), _clip(far, low, high), pieces, problem)
    return found[0], signal * e * found[4], found[3], e


@inner_kernel
def _best(experiment: Any) -> tuple[float, float, float, float]:
    """-ln L, mu, b and e. Every term is at its own minimum, unless mu is held or reaches a bound."""
    signal, main, background, efficiency = experiment
    b, e = _clip(background[2], background[3], background[4]), _clip(efficiency[2], efficiency[3], efficiency[4])
    if e == 0 and efficiency[4] > 0:
        e = NEARLY_ZERO
    wanted = (main[2] - b) / (signal * e)
    mu = _clip(wanted if np.isfinite(wanted) else 0.0, main[3], main[4])
    if mu == wanted:
        value = _over_background(b, (mu * signal * e, main, background))[0]
        return value + _penalty(efficiency[0], e, efficiency[1])[0], mu, b, e
    value, _, b, e = _profile(mu, experiment)
    return value, mu, b, e


@inner_kernel
def _crossing(best: float, lowest: float, z: float, reach: float, bound: float, experiment: Any) -> float:
    """Where the root of -2 ln λ, which is nearly straight, reaches `z`; `reach` is a signed guess of the distance."""
    inside, outside, bracketed = best, bound, False
    mu = best + reach
    for step in range(MOST_STEPS if best != bound else 0):
        if not bracketed and (mu - bound) * reach >= 0:
            mu = bound
        value, slope, _, _ = _profile(mu, experiment)
        root = np.sqrt(2 * max(value - lowest, 0.0))
        trial = mu + (z - root) * root / slope
        if abs(root - z) < 1e-6 * z and (inside < trial < outside or outside < trial < inside or trial == mu):
            return trial
        if bracketed and mu in (inside, outside):
            return inside
        if root >= z:
            outside, bracketed = mu, True
        elif mu == bound or abs(mu - best) > ENDLESS * abs(reach):
            return bound
        else:
            inside = mu
        if bracketed:
            mu = _guarded(trial, inside, outside, step)
        else:
            farthest = best + 10 * (mu - best) + reach
            mu = trial if step < 12 and (mu < trial < farthest or farthest < trial < mu) else farthest
    return inside


@inner_kernel
def _part(settings: Array, slot: int, data: Array, column: int) -> Any:
    kind, setting, dof = settings[slot, 0], settings[slot, 1], settings[slot, 2]
    preferred = y = setting if kind == KNOWN else data[column]
    if kind in (POISSON, BINOMIAL, RATIO):
        preferred = y / max(setting - y, NEARLY_ZERO) if kind == RATIO else y / max(setting, 1e-300)
    return (kind, setting, dof), y, preferred, settings[slot, 3], settings[slot, 4]


@lean_kernel
def solve(settings: Floats3, batch: Floats2, z: float, found: Floats2) -> None:
    """Write the best mu, b and e of each data set into `found`, and in any further two columns the interval's ends.

    `settings` are those of all data sets or of each: a row of (law, bounds, signal) for each of the three parts.
    """
    for row in range(len(batch)):
        own, data = settings[min(row, len(settings) - 1)], batch[row]
        main, background = _part(own, 0, data, 0), _part(own, 1, data, 1)
        efficiency = _part(own, 2, data, len(data) - 1)
        experiment = (own[0, 5], main, background, efficiency)
        lowest, mu, b, e = _best(experiment)
        found[row, 0], found[row, 1], found[row, 2] = mu, b, e
        for side in range(found.shape[1] - 3):
            curvature = _over_background(b, (mu * own[0, 5] * e, main, background))[4]
            reach = z / (np.sqrt(curvature if 0 < curvature < np.inf else 1.0) * own[0, 5] * max(e, NEARLY_ZERO))
            reach = (2 * side - 1) * max(reach, 1e-15 * abs(mu))
            found[row, 3 + side] = _crossing(mu, lowest, z, reach, own[0, 3 + side], experiment)
