"""From the nearest minimum to the lowest one: yields at zero, kinks, and second minima."""

import math

from hepinfer.arrays import Array
from hepinfer.engine.algebra import assign, clear, dot
from hepinfer.engine.descent import BLOCKED, CONVERGED, FAILED, UNDEFINED, WALL_COUNT, descend
from hepinfer.engine.layout import RESTARTS, Curvature, Layout, Search, State
from hepinfer.engine.likelihood import differentiate, evaluate
from hepinfer.engine.restarts import suggest_restarts
from hepinfer.jit import inline_kernel, section

SIDE = 1e-30  # a parameter at its kink is this far to one side
FIRST_BARRIER, BARRIER_STEP, LAST_BARRIER = 10 * WALL_COUNT, 0.02, 2e-9
STRONGEST = 1e8  # the pull on a negative yield at which the likelihood is taken to be zero
EDGE = 1e4  # a yield below this multiple of its barrier is held up only by that
ROUGH = 2e-4  # the tolerance of a first look at a restart


@inline_kernel
def _raise_negative_yields(state: State, data: Array, force: float) -> bool:
    """Offset each negative yield into the domain, and give it a count that pulls it up. False if there is none."""
    found = False
    for b in range(len(state.counts)):
        mean = state.expected[b] - state.offset[b]
        if mean < 0.0 or (mean == 0.0 and state.offset[b] > 0.0):
            state.offset[b] = max(-2.0 * mean, 1e-9)
            state.counts[b], found = data[b] + force * state.offset[b], True
    return found


@section
def _inside_walls(
    layout: Layout, state: State, curvature: Curvature, search: Search, data: Array, tolerance: float
) -> tuple[float, int]:
    """Descend, keeping yields positive.

    When the descent is blocked, empty bins in the way get a tiny count and floors a rounded corner. This barrier is
    then lowered in stages. A start outside the domain moves to the fallback values, and from there is pulled inside.
    """
    assign(state.counts, data)
    for b in range(len(state.negative)):
        state.negative[b] = False
    barrier, earlier, force, moved = 0.0, 0.0, 1.0, False
    value, status = math.inf, FAILED
    for _ in range(100):
        state.rounding[0] = barrier
        last = barrier <= max(50 * tolerance, LAST_BARRIER)
        aim = tolerance if last else max(tolerance, 0.01 * barrier)
        value, status = descend(layout, state, curvature, search, aim, barrier, earlier)
        earlier = 0.0
        if status == UNDEFINED and not moved:
            for p in range(layout.n_global):
                state.x[p] = min(max(layout.fallback[p], state.lower[p]), state.upper[p])
            moved = True
            continue
        if status == UNDEFINED or force > 1.0:
            if force < STRONGEST and _raise_negative_yields(state, data, 10 * force):
                force, barrier = 10 * force, FIRST_BARRIER
                continue
            clear(state.offset)
            if status == UNDEFINED or force >= STRONGEST:
                value, status = math.inf, FAILED if math.isnan(dot(state.expected, data)) else CONVERGED
                break
            force = 1.0
        elif status == BLOCKED:
            barrier = FIRST_BARRIER
        elif not last:
            earlier, barrier = barrier, BARRIER_STEP * barrier
        else:
            break
        search.tally[3] += 1
        status = FAILED
        for b in range(len(state.counts)):
            state.counts[b] = max(data[b], barrier) if state.negative[b] and state.expected[b] != 0.0 else data[b]
            state.negative[b] = state.counts[b] != data[b]
    state.rounding[0] = 0.0
    clear(state.offset)
    return value, status


@section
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


@section
def find_minimum(
    layout: Layout, state: State, curvature: Curvature, search: Search, data: Array, tolerance: float, share: float
) -> tuple[float, bool, bool]:
    """Leave the lowest minimum found in `search.best`. Returns -ln L, whether it converged, and if it is on an edge."""
    lowest, converged, on_edge = math.inf, False, False
    candidate, aim = -1, tolerance
    for attempt in range(2 + 8 * len(search.restarts)):
        value, status = _across_kinks(layout, state, curvature, search, data, aim)
        if aim != tolerance:  # most restarts fall back to where they came from, and are not worth finishing
            p = candidate // RESTARTS
            if value < lowest or (value < lowest + 0.1 and abs(state.x[p] - search.best[p]) > 0.1):
                aim = tolerance
                continue
        elif attempt == 0 or value < lowest - (1e-6 if status == CONVERGED else 1e-3):
            lowest, converged, on_edge = value, status == CONVERGED, False
            assign(search.best, state.x)
            for b in range(len(state.counts)):
                on_edge |= state.counts[b] != data[b] and state.expected[b] < EDGE * state.counts[b]
            if value == math.inf:
                break
            if len(layout.kinked):
                evaluate(layout, state)
                differentiate(layout, state)
            suggest_restarts(layout, state, search, share)
            candidate = -1
        candidate += 1
        while candidate < len(search.restarts) and math.isnan(search.restarts[candidate]):
            candidate += 1
        if candidate == len(search.restarts):
            break
        search.tally[4] += 1
        assign(state.x, search.best)
        state.x[candidate // RESTARTS], aim = search.restarts[candidate], ROUGH
    return lowest, converged, on_edge
