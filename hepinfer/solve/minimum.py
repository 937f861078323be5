"""The routine that Python calls: for each of many starts, the minimum next to it, with walls and kinks dealt with."""

import math

from hepinfer.jit import Floats2, Ints, Ints2, Record, call, inline_kernel, routine
from hepinfer.solve.algebra import assign
from hepinfer.solve.constraints import saturated
from hepinfer.solve.descent import BLOCKED, CONVERGED, DESCEND, EVALUATE, FAILED, PREDICT, UNDEFINED
from hepinfer.solve.metric import GATHER
from hepinfer.solve.workspace import (
    BARRIER,
    GRADIENT,
    HESSIAN,
    LOAD,
    POISSON,
    RAISE,
    RESET,
    SUGGEST,
    VALUE,
    Work,
    each_term,
)

VALUES, GRADIENTS, HESSIANS, MINIMA, MINIMA_AND_RESTARTS = range(5)  # tasks
SIDE = 1e-30  # a parameter at its kink is this far to one side
FIRST_BARRIER, BARRIER_STEP, LAST_BARRIER = 1e-2, 0.02, 2e-9
STRONGEST = 1e8  # the pull on a negative yield at which the likelihood is taken to be zero
EDGE = 1e-5  # a minimum is on an edge if it would fall by this much without the barrier


class Job(Record):
    """Rows of work, with parameters in the model's order."""

    work: Work
    count: int
    has_one_box: int  # whether the first row of the bounds holds for all
    tolerance: float
    patience: int
    order: Ints  # the model's index of each of the solver's parameters
    measured: Ints  # the parameter that each auxiliary measurement constrains
    sources: Ints2
    auxiliary: Floats2
    values: Floats2  # the starts, which become the results
    lower: Floats2
    upper: Floats2
    outcome: Floats2  # rows for -ln L, whether it converged, and whether it lies on an edge
    restarts: Floats2


@inline_kernel
def _set_barrier(work: Work, barrier: float) -> None:
    work.barrier = work.rounding = barrier


@inline_kernel
def _inside_walls(work: Work, tolerance: float) -> float:
    """Descend, staying where the model is defined. Returns a status.

    When the descent is blocked, a logarithmic barrier keeps it off the wall and corners are rounded; both then shrink
    in stages. A start outside the domain moves to the fallback values, and from there is pulled inside.
    """
    each_term(work, RESET)
    _set_barrier(work, 0.0)
    force, moved = 1.0, False
    for _ in range(100):
        is_last = work.barrier <= max(50 * tolerance, LAST_BARRIER)
        work.tolerance = tolerance if is_last else max(tolerance, 0.01 * work.barrier)
        status = call(work.descend, DESCEND, work)
        if status == UNDEFINED and not moved:
            for p in range(work.size):
                work.x[p] = min(max(work.fallback[p], work.lower[p]), work.upper[p])
            moved = True
            continue
        if status == UNDEFINED or force > 1.0:
            work.force = 10 * force if force < STRONGEST else 0.0
            raised = each_term(work, RAISE)
            if raised > 0.0:
                force = work.force
                _set_barrier(work, FIRST_BARRIER)
                continue
            if status == UNDEFINED or force >= STRONGEST:
                work.value = math.inf
                return FAILED if math.isnan(raised) or work.aborted[0] else CONVERGED
            force = 1.0
        elif status == BLOCKED:
            _set_barrier(work, FIRST_BARRIER)
        elif not is_last:
            work.earlier_barrier = work.barrier  # its curvature lands the next step on target
            _set_barrier(work, BARRIER_STEP * work.barrier)
        else:
            return status
        each_term(work, BARRIER)
    return FAILED


@inline_kernel
def _across_kinks(work: Work, tolerance: float) -> float:
    """Minimise with each kinked parameter on one side of zero, then move those that ended at zero to the other."""
    before, status = math.inf, float(FAILED)
    for _ in range(100):
        for p in work.kinked:
            if work.box[0, p] < 0.0 < work.box[1, p]:
                above = work.x[p] >= 0.0
                work.lower[p], work.upper[p] = (SIDE, work.box[1, p]) if above else (work.box[0, p], -SIDE)
                work.x[p] = min(max(work.x[p], work.lower[p]), work.upper[p])
        status = _inside_walls(work, tolerance)
        flipped = False
        for p in work.kinked:
            if abs(work.x[p]) == SIDE:
                flipped = True
        if not flipped or not work.value < before - tolerance:
            break
        for p in work.kinked:
            work.x[p] = -work.x[p] if abs(work.x[p]) == SIDE else work.x[p]
        before = work.value
    return status


@inline_kernel
def _load(job: Job, row: int) -> float:
    """Take a data set and a point. Returns the part of -ln L that depends on the data alone."""
    work, box = job.work, 0 if job.has_one_box else row
    for p in range(len(job.order)):
        work.lower[p] = work.box[0, p] = job.lower[box, job.order[p]]
        work.upper[p] = work.box[1, p] = job.upper[box, job.order[p]]
        work.x[p] = min(max(job.values[row, job.order[p]], work.lower[p]), work.upper[p])
    constant = 0.0
    for k in range(len(job.measured)):
        work.observed[job.measured[k]] = job.auxiliary[row, k]
        if work.constraint[job.measured[k]] == POISSON:
            constant += saturated(job.auxiliary[row, k])
    assign(work.sources, job.sources[row])
    _set_barrier(work, 0.0)
    work.earlier_barrier, work.is_far = 0.0, False
    return constant + each_term(work, LOAD) + each_term(work, RESET)


@routine
def run(task: int, job: Job) -> float:
    """Do a task for each row. The derivatives of the last one stay in the work. Returns the number of restarts."""
    work, tolerance, suggested = job.work, job.tolerance, 0.0
    work.patience, work.foreseen = job.patience, VALUE if task == VALUES else HESSIAN if task == HESSIANS else GRADIENT
    for row in range(job.count):
        constant = _load(job, row)
        if task >= MINIMA:
            status = _across_kinks(work, tolerance)
            job.outcome[1, row], job.outcome[2, row] = status == CONVERGED, False
            if task == MINIMA_AND_RESTARTS:
                for k in range(len(work.restarts)):
                    work.restarts[k] = math.nan
                suggested += each_term(work, SUGGEST) if work.value < math.inf else 0.0
                assign(job.restarts[row], work.restarts)
        else:
            call(work.descend, EVALUATE, work)
            if task >= GRADIENTS:
                each_term(work, GRADIENT)
            if task == HESSIANS:
                work.is_exact = True
                call(work.linear_algebra, GATHER, work)
        job.outcome[0, row] = work.value + constant
        for p in range(len(job.order)):
            job.values[row, job.order[p]] = work.x[p]
        if work.barrier > 0.0 and work.value < math.inf:
            work.barrier = 0.0
            each_term(work, BARRIER)
            job.outcome[2, row] = not call(work.descend, PREDICT, work) < EDGE
            if work.value < math.inf:
                job.outcome[0, row] = work.value + constant
        if work.aborted[0]:
            break
    return suggested
