"""Bounded descent to the nearest minimum: steps from the metric, refined by L-BFGS, and Newton's for hard cases."""

import math

from hepinfer.jit import call, inline_kernel, inner_kernel, routine
from hepinfer.jit.interrupts import is_aborted
from hepinfer.solve.algebra import add_scaled, assign, clear, dot
from hepinfer.solve.constraints import penalty
from hepinfer.solve.metric import FACTORIZE, GATHER, SOLVE
from hepinfer.solve.remote import REMOTE
from hepinfer.solve.workspace import GRADIENT, HISTORY, OPEN_WALL, STIFF, TRIANGULAR, VALUE, Work, each_term

EVALUATE, DESCEND, PREDICT = range(3)  # tasks
CONVERGED, FAILED, BLOCKED, UNDEFINED = range(4)  # blocked by a wall, or by a corner
FAR = 1.0  # a predicted fall of -ln L above which the metric goes stale within one step
VERY_FAR = 25.0  # and above which the observed curvature is no guide
NOISE = 1e-7  # a predicted fall that rounding can hide from the line search
IN_VAIN = 0.5  # a damping at which it must be the constrained parameters that overshoot
SPENT = 1e-7  # a REMOTE parameter is held once going on would gain less than this
STRICT = 1e-11  # the tolerance with a metric from far away, which may underrate the fall ten thousand times


@inner_kernel
def _evaluate(work: Work) -> float:
    """-ln L at `x`. The gradient starts from that of the constraints."""
    work.tally[0] += 1
    total = math.inf if is_aborted(work.watch, work.effort_per_call) else each_term(work, VALUE)
    for p in range(len(work.x)):
        term, work.gradient[p], _ = penalty(work.constraint[p], work.strength[p], work.observed[p], work.x[p])
        total += term
    return total if abs(total) < math.inf else math.inf


@inline_kernel
def _hold_at_bounds(work: Work) -> bool:
    """Hold the parameters that the gradient presses against a bound, or infinity. Returns whether the set changed."""
    changed = False
    for p in range(work.size):
        x, slope = work.x[p], work.gradient[p]
        held = (x <= work.lower[p] and not slope < 0.0) or (x >= work.upper[p] and not slope > 0.0)
        if abs(x) > REMOTE * max(abs(work.fallback[p]), 1.0) and -SPENT < slope * x <= 0.0:
            held |= work.held[p] or work.direction[p] * x > 0.1 * x * x
        changed |= held != work.held[p]
        work.held[p] = held
    return changed


@inline_kernel
def _find_direction(work: Work, remembered: int) -> float:
    """Set the step to the predicted minimum, and return the predicted fall of -ln L."""
    direction, inverse, amount = work.direction, work.history[0], work.history[1]
    for p in range(len(direction)):
        direction[p] = 0.0 if work.held[p] else -work.gradient[p]
    for k in range(remembered - 1, -1, -1):
        amount[k] = inverse[k] * dot(work.steps[k], direction)
        add_scaled(direction, -amount[k], work.changes[k])
    call(work.linear_algebra, SOLVE, work)
    for k in range(remembered):
        add_scaled(direction, amount[k] - inverse[k] * dot(work.changes[k], direction), work.steps[k])
    fall = 0.0
    for p in range(len(direction)):
        fall -= 0.0 if work.held[p] else 0.5 * direction[p] * work.gradient[p]
    return fall


@inline_kernel
def _remember(work: Work, remembered: int) -> int:
    """Record the step just taken if it shows positive curvature. Returns the length of the history."""
    if remembered == HISTORY:
        return remembered
    step, change = work.steps[remembered], work.changes[remembered]
    slope = bend = 0.0
    for p in range(len(step)):
        step[p] = work.x[p] - work.previous[0, p]
        change[p] = 0.0 if work.held[p] else work.gradient[p] - work.previous[1, p]
        slope += 0.0 if work.held[p] else step[p] * work.previous[1, p]
        bend += step[p] * change[p]
    if not bend > -1e-3 * slope:
        return remembered
    work.history[0, remembered] = 1.0 / bend
    return remembered + 1


@inline_kernel
def _longest_step(work: Work) -> float:
    """The share of the step at which a bound is met; 0 after holding a parameter that cannot move that way at all."""
    length = 1.0
    for p in range(work.size):
        step = work.direction[p]
        if step != 0.0:
            room = ((work.upper[p] if step > 0.0 else work.lower[p]) - work.x[p]) / step
            work.held[p] |= room <= 0.0
            length = min(length, max(room, 0.0))
    return length


@inner_kernel
def _move(work: Work, length: float) -> None:
    """From the previous point along the direction. A parameter that comes within rounding of a bound lands on it."""
    for p in range(work.size):
        step = length * work.direction[p] if length else 0.0
        x, slack = work.previous[0, p] + step, 1e-12 * abs(step)
        work.x[p] = work.lower[p] if x <= work.lower[p] + slack else work.upper[p] if x >= work.upper[p] - slack else x


@inline_kernel
def _line_search(work: Work, fall: float, length: float) -> tuple[float, bool]:
    """Step along the direction, and update `value`. Returns the length taken, and whether a wall was met."""
    value, met_wall = work.value, False
    for trials_left in range(40, -1, -1):
        length = length if trials_left else 0.0
        _move(work, length)
        work.value = _evaluate(work)
        if work.value <= value - 0.1 * length * fall + 1e-13 * (1.0 + abs(value)):
            break
        met_wall |= work.value == math.inf
        parabola = fall * length / (work.value - value + 2.0 * fall * length)
        length *= min(max(parabola, 0.1), 0.5) if work.value < math.inf else 0.25
    return length, met_wall


@inline_kernel
def _renew_metric(work: Work, exact: bool, gather: bool) -> bool:
    """Factorise the Hessian if it is wanted and positive enough, and else the metric. False if neither works."""
    for _ in range(2):
        if gather or work.is_exact != exact:
            work.is_exact = exact
            call(work.linear_algebra, GATHER, work)
        if call(work.linear_algebra, FACTORIZE, work):
            return True
        exact = gather = False
    return False


@routine
def descend(task: int, work: Work) -> float:
    """Set `value`. DESCEND goes on until the predicted fall is within `tolerance`, and returns a status.

    PREDICT returns the fall that a first step would promise.
    """
    work.value = _evaluate(work)
    if task == EVALUATE or work.value == math.inf:
        return UNDEFINED
    each_term(work, GRADIENT)
    clear(work.information)
    clear(work.direction)
    work.damping, work.is_far = 0.0, False
    stale, hard, walls, remembered, refusals = True, False, 0, 0, 0
    paid_off = work.tally[0]  # the count of evaluations from which a new metric is worth its cost
    may_damp, most_damping = True, math.inf
    is_old = False  # whether the metric is from far away
    for p in range(work.size):
        work.held[p] = False
        most_damping = IN_VAIN if work.constraint[p] and work.form != TRIANGULAR else most_damping
    for iteration in range(work.patience):
        hard |= iteration >= work.exact_after or (work.barrier > 0.0 and each_term(work, STIFF) > 0.0)
        if hard and work.barrier == 0.0 and (work.has_corners or each_term(work, OPEN_WALL)):
            return BLOCKED
        stale |= _hold_at_bounds(work) or remembered == HISTORY
        free = 0
        for p in range(work.size):
            free += not work.held[p]
        if not free:
            return CONVERGED  # which is also a fall of zero
        fall, length, gather = math.nan, 0.0, hard or work.barrier > 0.0 or work.tally[0] >= paid_off
        while length == 0.0:
            if stale or hard:
                was_exact, paid_off = work.is_exact, work.tally[0] + work.metric_cost if gather else paid_off
                if not _renew_metric(work, hard and not (work.is_far and work.is_smooth), gather):
                    fall = math.nan
                    break
                is_old &= not gather
                gather, remembered = False, 0 if stale or was_exact or work.is_exact else remembered
            fall = _find_direction(work, remembered)
            length = _longest_step(work)
            stale = stale or length == 0.0
        work.earlier_barrier = 0.0
        if task == PREDICT:
            return fall
        if not fall > -work.tolerance:
            if hard:
                return FAILED
            hard = True
            continue

        assign(work.previous[0], work.x)
        assign(work.previous[1], work.gradient)
        if fall < max(min(work.tolerance, STRICT) if is_old else work.tolerance, work.noise):
            if work.damping > 0.0 and refusals < 3:  # the damping may hide what is left to gain
                work.damping, stale, refusals = 0.0, True, refusals + 1
                continue
            if work.is_smooth and work.barrier == 0.0 and not walls:
                _move(work, length)
                work.value -= fall
            return CONVERGED
        taken, met_wall = _line_search(work, fall, length)
        each_term(work, GRADIENT)
        walls += met_wall
        if walls >= 3 and each_term(work, OPEN_WALL):
            return BLOCKED
        if taken < 1e-3 * length and fall < NOISE and not is_old:
            return CONVERGED
        if taken == 0.0:
            if (hard and (work.damping > 1.0 or not may_damp)) or work.aborted[0]:
                return FAILED
            hard = True
        remembered = _remember(work, remembered)
        if work.tally[0] < paid_off and taken >= 1e-3 * length and not hard and work.barrier == 0.0:
            stale, is_old = False, is_old or fall > FAR
            continue
        paid_off = 0
        # Levenberg and Marquardt's damping of the free parameters turns a step that overshoots towards the gradient.
        was_damped = work.damping > 0.0
        may_damp &= work.damping < most_damping
        if not may_damp:
            work.damping = 0.0
        elif taken < 0.3 * length and not (met_wall and work.barrier > 0.0):
            work.damping = max(10.0 * work.damping, 1e-4 if taken > 0.01 * length else 1e-2)
        elif taken == length:
            work.damping = 0.1 * work.damping if work.damping > 1e-6 else 0.0
        stale, work.is_far = fall > FAR or taken < 0.3 or was_damped, fall > VERY_FAR
    return FAILED
