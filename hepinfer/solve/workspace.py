"""The memory that the solver shares with the terms of a likelihood, and the tasks that it gives them.

Everything here is in -ln L. Parameters are in the solver's order: those that several groups of terms share, those of
each group, and last the *local* ones, which a term solves for itself and the descent never sees.
"""

from hepinfer.jit import Flags, Floats, Floats2, Ints, Ints2, Record, call, inline_kernel
from hepinfer.jit.interrupts import Watch

# The tasks of a term. Each follows those above it at the same point, and a term may leave out all but the first four.
VALUE = 0  # return -ln L at `x`, and set the local parameters
GRADIENT = 1  # add to `gradient`
METRIC = 2  # add rows whose products approximate the Hessian, and are never negative
HESSIAN = 3  # add the Hessian, as rows and directly to `matrix`
LOAD = 4  # take the data set in `sources`; return the part of -ln L that depends on it alone
RESET = 5  # forget the walls that were met
OPEN_WALL = 6  # return 1 if steps were refused for a reason that `barrier` would remove
BARRIER = 7  # take up a new value of `barrier`
STIFF = 8  # return 1 if the barrier has become too steep for the Woodbury form of the metric
RAISE = 9  # pull negative yields up with `force`, or stop doing so; return 1 if any, NaN if undefined for other reasons
SUGGEST = 10  # write values to `restarts` from which another minimum may be reached; return how many
TASKS = 11

FREE, GAUSSIAN, POISSON = range(3)  # kinds of constraint
GRAM, WOODBURY, TRIANGULAR = range(3)  # forms of the metric: see `metric.py`
HISTORY = 16  # steps that the quasi-Newton update remembers
RESTARTS = 3  # other values that may be suggested for each parameter


class Work(Record):
    """One thread's state of a fit."""

    size: int  # the number of parameters that are not local
    routines: Ints2  # by term and task: an address, or 0
    terms: Ints  # the address of each term's record
    sources: Ints  # the terms' present data: addresses and counts
    foreseen: int  # the task that will follow VALUE, which a term may do in the same pass
    aborted: Flags  # the flag of the watch
    watch: Watch
    effort_per_call: int
    # By parameter
    x: Floats
    lower: Floats
    upper: Floats
    box: Floats2  # the bounds, before kinks narrow them
    fallback: Floats  # a point at which the model is defined
    gradient: Floats
    constraint: Ints
    strength: Floats2  # 1/σ² above and below the observed value, or twice the Poisson rate
    observed: Floats
    stiffness: Floats  # the constraint's second derivative; infinite for a local parameter that is held
    kinked: Ints  # the parameters with a kink at zero
    restarts: Floats
    share: float  # of a constraint's rise: a restart is suggested where the likelihood may rise less than this
    # Walls: places beyond which the model is not defined
    barrier: float  # the weight of the logarithm that keeps a fit off them
    earlier_barrier: float  # whose curvature the next metric should have
    rounding: float  # of corners
    has_corners: int
    force: float
    # Curvature, by the parameters that are not local
    form: int
    is_exact: int  # whether the Hessian is being gathered or was factorised, in place of the metric
    is_far: int  # from the minimum, so that terms should use the expected curvature
    noise: float  # the predicted fall that rounding alone gives to nearly collinear parameters
    linear_algebra: int  # the routine that does the tasks of `metric.py`
    form_routine: int  # and the one for those that differ, unless the form is GRAM
    blas: Ints  # the addresses of dsyrk, dpotrf and dtrsm; empty for a small problem
    blas_arguments: Floats
    group_start: Ints  # the shared parameters come before the first
    column: Ints  # of each parameter in `matrix`
    matrix: Floats2  # its lower triangle: in each row the shared parameters, then those of the row's own group
    triangle: Floats2  # L, of the rows' products L Lᵀ
    diagonal: Floats  # second derivatives that rows cannot express
    factor: Floats2
    scale: Floats  # 1/√(the metric's diagonal part), or 0 for a parameter that is held
    information: Floats  # the largest diagonal element that the rows have given in this descent
    damping: float
    wide: Floats2  # all rows, for the Woodbury form
    filled: int
    scaled: Floats2
    small: Floats
    # What a term hands over: `count` rows for `width` parameters, which are the rising `columns`
    count: int
    width: int
    columns: Ints
    rows: Floats2
    weights: Floats
    weighted: Floats2  # the rows times the roots of their weights
    panel: Floats2  # the same by parameter, for the triangular form
    places: Ints  # the `column` of each
    product: Floats2
    # The descent
    descend: int  # its routine
    value: float
    tolerance: float
    patience: int  # iterations
    exact_after: int
    metric_cost: int  # in evaluations; a metric serves for at least so many
    is_smooth: int  # whether all terms are graphs, so that the last step needs no check
    held: Flags
    direction: Floats
    previous: Floats2  # the point and the gradient before a step
    steps: Floats2
    changes: Floats2
    history: Floats2
    tally: Ints  # evaluations, metrics and Hessians


@inline_kernel
def each_term(work: Work, task: int) -> float:
    """The sum of what the terms return."""
    total = 0.0
    for term in range(len(work.terms)):
        if work.routines[term, task]:
            total += call(work.routines[term, task], task, work.terms[term])
    return total
