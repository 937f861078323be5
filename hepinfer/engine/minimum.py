"""From the nearest minimum to the lowest one: yields at zero, kinks, and second minima."""

import math

from hepinfer.arrays import Array
from hepinfer.engine.algebra import assign, clear
from hepinfer.engine.descent import AT_WALL, CONVERGED, FAILED, UNDEFINED, WALL_COUNT, descend
from hepinfer.engine.layout import LINEAR, SMOOTH, Curvature, Layout, Search, State
from hepinfer.engine.likelihood import differentiate, evaluate, slot_function
from hepinfer.jit import inline_kernel, inner_kernel

SIDE = 1e-30  # a parameter at its kink is this far to one side
LAST_BARRIER = 1e-10
EDGE = 1e-6  # a yield below this, held up only by the barrier, is on the edge


@inner_kernel
def _inside_walls(
    layout: Layout, state: State, curvature: Curvature, search: Search, data: Array, tolerance: float
) -> tuple[float, int]:
    """Descend, keeping yields positive. An empty bin in the way gets a tiny count, a barrier that is then lowered."""
    assign(state.counts, data)
    for b in range(len(state.negative)):
        state.negative[b] = False
    barrier, rescues = 0.0, 0
    for _ in range(100):
        aim = max(tolerance, 0.01 * barrier) if barrier > LAST_BARRIER else tolerance
        value, status = descend(layout, state, curvature, search, aim, barrier)
        if status == UNDEFINED:
            rescues += 1
            if rescues == 3:
                break
            if rescues == 1:
                for p in range(layout.n_global):
                    state.x[p] = min(max(layout.fallback[p], state.lower[p]), state.upper[p])
                continue
        if status in (AT_WALL, UNDEFINED):
            barrier = max(barrier, 10 * WALL_COUNT)
        elif barrier > LAST_BARRIER:
            barrier = max(0.01 * barrier, LAST_BARRIER) if barrier > 200 * LAST_BARRIER else LAST_BARRIER
        else:
            return value, status
        search.tally[3] += 1
        for b in range(len(state.counts)):
            state.counts[b] = max(data[b], barrier) if state.negative[b] and state.expected[b] != 0.0 else data[b]
            state.negative[b] = state.counts[b] != data[b]
    for b in range(len(state.counts)):
        if state.expected[b] == 0.0 and data[b] > 0.0:  # nothing can produce these events: the likelihood is zero
            return math.inf, CONVERGED
    return math.inf, FAILED


@inner_kernel
def _across_kinks(
    layout: Layout, state: State, curvature: Curvature, search: Search, data: Array, tolerance: float
) -> tuple[float, int]:
    """Minimise with each kinked parameter on one side of zero, then move those that ended at zero to the other."""
    before, value, status = math.inf, math.inf, FAILED
    for _ in range(100):
        for p in layout.kinked:
            if search.box[0, p] < 0.0 < search.box[1, p]:
                above = state.x[p] >= 0.0
                state.lower[p], state.upper[p] = (SIDE, search.box[1, p]) if above else (search.box[0, p], -SIDE)
                state.x[p] = min(max(state.x[p], state.lower[p]), state.upper[p])
        value, status = _inside_walls(layout, state, curvature, search, data, tolerance)
        flipped = False
        for p in layout.kinked:
            if abs(state.x[p]) == SIDE:
                state.x[p], flipped = -state.x[p], True
        if not flipped or not value < before - tolerance:
            break
        before = value
    return value, status


@inline_kernel
def _suggest_restarts(layout: Layout, state: State, search: Search, margin: float) -> None:
    """For each systematic, another value worth starting from, or NaN.

    The Poisson terms are convex in the yields, so -ln L lies above its expansion to first order in them. Along one
    systematic that expansion is its unit constraint plus `bend` × an even function. If up and down variations move
    the same way, it can come back down to within `margin` of the present minimum; elsewhere nothing is lower.
    """
    bends = search.restarts
    clear(bends)
    for s in range(len(layout.slot_kind)):
        if layout.slot_kind[s] != LINEAR:
            bends[layout.slot_parameter[s]] += state.slot_bar[s]
    for t in range(len(layout.term)):
        pull = state.norm_bar[t] * state.norm[t]
        for e in range(layout.log_start[t], layout.log_start[t + 1]):
            if layout.slot_kind[layout.log_slot[e]] != LINEAR:
                bends[layout.slot_parameter[layout.log_slot[e]]] += pull * layout.log_weight[e]
        for e in range(layout.polynomial_start[t], layout.polynomial_start[t + 1]):
            c = layout.polynomial[e]
            bends[layout.polynomial_parameter[e]] += pull * (c[1] + c[3] + c[5])
    for p in range(len(bends)):
        bend, here, stiffness = bends[p], state.x[p], layout.strength[p, 0]
        bends[p] = math.nan
        if bend > -0.15 * stiffness or bend == 0.0 or search.box[0, p] == search.box[1, p]:
            continue
        even, slope, _ = slot_function(SMOOTH, 1.0, here)
        there = -math.copysign(min(max(abs(here), 0.7), 3.0), here)
        if stiffness > 0.0:  # the lowest point of the expansion's other straight branch
            there = here + bend * (slope + math.copysign(1.0, here)) / stiffness
            there = -math.copysign(max(-there * math.copysign(1.0, here), 0.5), here)
        rise = slot_function(SMOOTH, 1.0, there)[0] - even - slope * (there - here)
        if 0.5 * stiffness * (there - here) ** 2 + bend * rise < margin:
            bends[p] = min(max(there, search.box[0, p]), search.box[1, p])


@inner_kernel
def find_minimum(
    layout: Layout, state: State, curvature: Curvature, search: Search, data: Array, tolerance: float, margin: float
) -> tuple[float, bool, bool]:
    """Leave the lowest minimum found in `search.best`. Returns -ln L, whether it converged, and if it is on an edge."""
    lowest, converged, on_edge = math.inf, False, False
    candidate = -1
    for attempt in range(2 + 4 * layout.n_global):
        value, status = _across_kinks(layout, state, curvature, search, data, tolerance)
        if attempt == 0 or value < lowest - (1e-6 if status == CONVERGED else 1e-3):
            lowest, converged, on_edge = value, status == CONVERGED, False
            assign(search.best, state.x)
            for b in range(len(state.counts)):
                on_edge |= state.counts[b] != data[b] and state.expected[b] < EDGE
            if value == math.inf:
                break
            if len(layout.kinked):
                evaluate(layout, state)
                differentiate(layout, state)
            _suggest_restarts(layout, state, search, margin)
            candidate = -1
        candidate += 1
        while candidate < layout.n_global and math.isnan(search.restarts[candidate]):
            candidate += 1
        if candidate == layout.n_global:
            break
        search.tally[4] += 1
        assign(state.x, search.best)
        state.x[candidate] = search.restarts[candidate]
    return lowest, converged, on_edge
