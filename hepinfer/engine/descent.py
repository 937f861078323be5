"""Bounded Newton-type descent to the nearest minimum."""

import math

from hepinfer.engine.algebra import assign
from hepinfer.engine.curvature import gauss_newton
from hepinfer.engine.layout import HISTORY, Curvature, Layout, Search, State
from hepinfer.engine.likelihood import differentiate, evaluate
from hepinfer.engine.metric import factorize, find_direction, remember
from hepinfer.jit import inline_kernel, inner_kernel, section

CONVERGED, FAILED, BLOCKED, UNDEFINED = range(4)  # blocked by a yield at zero, or by the corner of a floor
EXACT_AFTER = 30  # iterations; the exact Hessian costs as much as dozens of gradients
FAR = 1.0  # a predicted fall of -ln L above which the metric goes stale within one step
NOISE = 1e-7  # a predicted fall that rounding can hide from the line search
WALL_COUNT = 1e-3  # below this count a bin's own logarithm does not keep its yield positive


@inline_kernel
def _hold_at_bounds(state: State, search: Search) -> bool:
    """Hold the parameters that the gradient presses against a bound. Returns whether the set changed."""
    changed = False
    for p in range(len(search.held)):
        x, slope = state.x[p], state.gradient[p]
        held = (x <= state.lower[p] and not slope < 0.0) or (x >= state.upper[p] and not slope > 0.0)
        changed |= held != search.held[p]
        search.held[p] = held
    return changed


@inline_kernel
def _room(state: State, search: Search, p: int) -> float:
    """The multiple of the step at which a parameter meets its bound."""
    step = search.direction[p]
    if step == 0.0:
        return math.inf
    return ((state.upper[p] if step > 0.0 else state.lower[p]) - state.x[p]) / step


@inner_kernel
def _line_search(
    layout: Layout, state: State, search: Search, value: float, fall: float, length: float
) -> tuple[float, float, bool]:
    """Step along the direction. Returns the new value, the length taken, and whether a yield went negative."""
    start, direction, met_wall = search.previous[0], search.direction, False
    assign(start, state.x)
    assign(search.previous[1], state.gradient)
    for _ in range(40):
        for p in range(len(start)):
            x, slack = start[p] + length * direction[p], 1e-12 * abs(length * direction[p])
            state.x[p] = state.lower[p] if x <= state.lower[p] + slack else x
            if x >= state.upper[p] - slack:
                state.x[p] = state.upper[p]
        search.tally[0] += 1
        trial = evaluate(layout, state)
        if trial <= value - 0.1 * length * fall + 1e-13 * (1.0 + value):
            return trial, length, met_wall
        met_wall |= trial == math.inf
        parabola = fall * length / (trial - value + 2.0 * fall * length)
        length *= min(max(parabola, 0.1), 0.5) if trial < math.inf else 0.25
    assign(state.x[: len(start)], start)
    return evaluate(layout, state), 0.0, met_wall


@inline_kernel
def _has_open_wall(state: State, barrier: float) -> bool:
    """Whether a nearly empty bin has gone negative and has no barrier yet."""
    for b in range(len(state.counts)):
        if state.negative[b] and state.counts[b] < (barrier if barrier > 0.0 else WALL_COUNT):
            return True
    return False


@inline_kernel
def _is_stiff(state: State) -> bool:
    """Whether a barrier has become so steep that Woodbury's formula would lose all its digits."""
    for b in range(len(state.counts)):
        if state.negative[b] and state.counts[b] > 1e6 * state.expected[b] ** 2:
            return True
    return False


@section
def descend(
    layout: Layout, state: State, curvature: Curvature, search: Search, tolerance: float, barrier: float, earlier: float
) -> tuple[float, int]:
    """Minimise from `state.x` until the predicted fall is within `tolerance`. Returns -ln L and a status.

    After the barrier was lowered, the first step uses the curvature of the `earlier` one, which lands it on target.
    """
    search.tally[0] += 1
    value = evaluate(layout, state)
    if value == math.inf:
        return value, UNDEFINED
    differentiate(layout, state)
    stale, hard, walls, fall = True, False, 0, math.inf
    exact, remembered = value > math.inf, len(search.held) * 0  # False and 0, but literals would compile callees twice
    for iteration in range(300 + 3 * layout.n_global):
        hard |= iteration >= EXACT_AFTER
        hard |= barrier > 0.0 and _is_stiff(state)
        if hard and barrier == 0.0 and (layout.has_floors or _has_open_wall(state, barrier)):
            return value, BLOCKED
        changed = _hold_at_bounds(state, search)
        free = 0
        for p in range(layout.n_global):
            free += not search.held[p]
        if not free:
            return value, CONVERGED
        fresh = stale or changed or hard or remembered == HISTORY
        far, linearized = fall > 25.0, False
        while True:
            if fresh and not linearized:
                gauss_newton(layout, state, curvature, far and barrier == 0.0, 0.0 if iteration else earlier)
                linearized = True
            if fresh:
                was_exact, exact = exact, factorize(layout, state, curvature, search, hard)
                search.is_exact[0] = exact
                if stale or changed or exact or was_exact or remembered == HISTORY:
                    remembered = 0
            fall = find_direction(state, search, exact, remembered)
            length, changed = 1.0, False
            for p in range(layout.n_global):
                room = _room(state, search, p)
                if room <= 0.0:
                    search.held[p] = changed = True
                length = min(length, room)
            if not changed:
                break
            fresh = True
        if not fall > -tolerance:
            if hard:
                return value, FAILED
            hard = True
            continue
        if fall < tolerance:
            return value, CONVERGED

        value, taken, met_wall = _line_search(layout, state, search, value, fall, length)
        differentiate(layout, state)
        walls += met_wall
        if walls >= 3 and _has_open_wall(state, barrier):
            return value, BLOCKED
        if taken < 1e-3 * length and fall < NOISE:
            return value, CONVERGED
        if taken == 0.0:
            if hard:
                return value, FAILED
            hard = True
        stale = fall > FAR or taken < 0.3
        remembered = remember(state, search, remembered)
    return value, FAILED
