"""The matrix that turns a gradient into a step: the terms' metric, or their exact Hessian.

Terms hand over rows Z of weighted derivatives, and the metric is D + ZᵀZ with a diagonal D. It has one of three forms:

- GRAM sums the products. Groups of parameters that share no term leave blocks of zeros, which are never stored.
- WOODBURY keeps the rows, and solves among them. It suits models with fewer bins than parameters.
- TRIANGULAR reflects the rows into a triangle (QR), which keeps the digits of nearly collinear parameters.
"""

import math

from hepinfer.arrays import Array
from hepinfer.jit import call, inline_kernel, inner_kernel, routine
from hepinfer.jit.interrupts import is_aborted
from hepinfer.solve.algebra import (
    PLAIN,
    add_scaled,
    backward,
    blas_products,
    cholesky,
    clear,
    column_products,
    dot,
    eliminate,
    forward,
    gram,
    is_for_blas,
)
from hepinfer.solve.constraints import penalty
from hepinfer.solve.workspace import GRAM, HESSIAN, METRIC, TRIANGULAR, WOODBURY, Work, each_term

GATHER, FACTORIZE, SOLVE, ADD_ROWS = range(4)  # tasks
DAMPINGS = (0.0, 0.3, 2.0, 15.0, 200.0)  # in units of the constraints, tried until the Hessian is positive
# These stand in for the constraint of a free parameter, relative to what the data know about it.
RIDGE, TRIANGULAR_RIDGE, LEAST_RIDGE = 1e-10, 1e-20, 1e-32
FLAT = 1e-29  # the share of its information that rounding leaves a parameter which others can replace


@inline_kernel
def _gather(work: Work) -> None:
    """Have the terms add their metric or, if `is_exact`, their Hessian."""
    work.tally[1 + work.is_exact] += 1
    work.filled = 0
    clear(work.diagonal)
    for p in range(len(work.x)):
        work.stiffness[p] = penalty(work.constraint[p], work.strength[p], work.observed[p], work.x[p])[2]
    for p in range(work.size if work.is_exact or work.form == GRAM else 0):
        clear(work.matrix[p, : work.column[p] + 1])
    for p in range(len(work.triangle)):
        clear(work.triangle[p])
    each_term(work, HESSIAN if work.is_exact else METRIC)


@inline_kernel
def _add_rows(work: Work) -> None:
    rows, weights, width = work.rows, work.weights[: work.count], work.width
    for negative in range(2):
        count = 0
        for r in range(len(weights)):
            if weights[r] < 0.0 if negative else not weights[r] <= 0.0:
                target, source, root = work.weighted[count], rows[r], math.sqrt(abs(weights[r]))
                for k in range(width):
                    target[k] = root * source[k]
                count += 1
        work.count = count
        if count and not negative and (work.form == TRIANGULAR or (work.form == WOODBURY and not work.is_exact)):
            call(work.form_routine, ADD_ROWS, work)
        elif count:
            _add_products(work, -1.0 if negative else 1.0)


@inline_kernel
def _add_products(work: Work, sign: float) -> None:
    width, places = work.width, work.places
    has_all = is_for_blas(work, width * width * work.count)
    if has_all:
        blas_products(work, PLAIN, work.weighted, width, work.count, work.product)
    for j in range(width):
        target, source = work.matrix[work.columns[j]], work.product[j if has_all else 0, : j + 1]
        places[j] = work.column[work.columns[j]]
        if not has_all:
            column_products(work.weighted, work.count, j, source)
        if places[j] == j:
            add_scaled(target[: j + 1], sign, source)
        else:
            for k in range(j + 1):
                target[places[k]] += sign * source[k]


@inner_kernel
def _set_scales(work: Work) -> None:
    least = 1.0  # of the shares of a parameter's information that those before it cannot replace
    for p in range(len(work.triangle)):
        whole = dot(work.triangle[p], work.triangle[p])
        if whole > 0.0:
            least = min(least, work.triangle[p, p] ** 2 / whole)
    work.noise, ridge = 0.0, RIDGE
    if work.form == TRIANGULAR:
        ridge = TRIANGULAR_RIDGE
        if least > FLAT and not work.is_exact:  # no direction is flat, and a ridge would hold back one that nearly is
            work.noise, ridge = min(100.0 * FLAT / least, 1e-2), LEAST_RIDGE
    information = work.direction  # as the other forms leave it
    for p in range(work.size):
        if work.is_exact or work.form == GRAM:
            information[p] = work.matrix[p, work.column[p]]
            information[p] += dot(work.triangle[p], work.triangle[p]) if len(work.triangle) else 0.0
        stiffness, known = work.stiffness[p], abs(information[p]) if information[p] else work.gradient[p] ** 2
        if stiffness > 0.0:
            stiffness = max(stiffness + work.diagonal[p], 0.3 * stiffness)
        else:
            work.information[p] = max(work.information[p], known)
            stiffness = max(ridge * known + work.damping * work.information[p], work.diagonal[p])
        work.scale[p] = 0.0 if work.held[p] or stiffness == 0.0 else 1.0 / math.sqrt(stiffness)


@inner_kernel
def _factorize_matrix(work: Work, damping: float) -> bool:
    """Of the scaled `matrix` with its diagonal part: each group first, and then the shared parameters."""
    factor, scale, starts, shared = work.factor, work.scale, work.group_start, work.group_start[0]
    for p in range(work.size):
        own, offset = work.column[p], p - work.column[p]
        for k in range(own + 1):
            entry = work.matrix[p, k] + (dot(work.triangle[p], work.triangle[k]) if len(work.triangle) else 0.0)
            both = scale[p] * scale[k if k < shared else k + offset]
            factor[p, k] = both * entry if both else 0.0
        if not work.is_exact or scale[p] == 0.0:
            factor[p, own] += 1.0
        elif work.stiffness[p] == 0.0:
            factor[p, own] += work.diagonal[p] * scale[p] ** 2
            factor[p, own] += 1.0 * (work.diagonal[p] <= 0.0) + damping * abs(factor[p, own]) / 30
        else:
            factor[p, own] += (work.stiffness[p] + work.diagonal[p]) * scale[p] ** 2 + damping
    for group in range(len(starts) - 1):
        if not cholesky(work, factor, starts[group], starts[group + 1] - starts[group], shared):
            return False
        eliminate(work, factor, starts[group], starts[group + 1] - starts[group], shared)
    return cholesky(work, factor, 0, shared, 0)


@inline_kernel
def _solve(work: Work) -> None:
    """Multiply the scaled `direction` by the inverse of what was factorised."""
    vector, factor, starts = work.direction, work.factor, work.group_start
    shared = vector[: starts[0]]
    for group in range(len(starts) - 1):
        forward(factor, starts[group], starts[0], vector[starts[group] : starts[group + 1]])
        for p in range(starts[group], starts[group + 1]):
            add_scaled(shared, -vector[p], factor[p])
    forward(factor, 0, 0, shared)
    backward(factor, 0, 0, shared)
    for group in range(len(starts) - 1):
        for p in range(starts[group], starts[group + 1]):
            vector[p] -= dot(shared, factor[p])
        backward(factor, starts[group], starts[0], vector[starts[group] : starts[group + 1]])


@routine
def linear_algebra(task: int, work: Work) -> float:
    """FACTORIZE follows GATHER, and returns 0 if the matrix is not positive, for a Hessian even with damping."""
    if is_aborted(work.watch, work.count * work.width**2 // 16 if task == ADD_ROWS else work.matrix.size):
        return 0.0
    if task == SOLVE:
        vector = work.direction
        for p in range(len(vector)):
            vector[p] = vector[p] * work.scale[p] if work.scale[p] else 0.0
        if work.form == WOODBURY and not work.is_exact:
            call(work.form_routine, task, work)
        else:
            _solve(work)
        for p in range(len(vector)):
            vector[p] *= work.scale[p]
    elif task == GATHER:
        _gather(work)
    elif task == ADD_ROWS:
        _add_rows(work)
    elif work.form != GRAM and not work.is_exact:
        return call(work.form_routine, task, work)
    else:
        _set_scales(work)
        for damping in DAMPINGS:
            if _factorize_matrix(work, damping):
                return 1.0
            if not work.is_exact:
                break
    return 0.0


@routine
def woodbury(task: int, work: Work) -> float:
    """The tasks that differ in this form."""
    vector, small = work.direction, work.small[: work.filled]
    if task == ADD_ROWS:
        for r in range(work.count):
            target, source = work.wide[work.filled + r], work.weighted[r]
            clear(target)
            for k in range(work.width):
                target[work.columns[k]] = source[k]
        work.filled += work.count
    elif task == SOLVE:
        for r in range(len(small)):
            small[r] = dot(vector, work.scaled[r])
        forward(work.factor, 0, 0, small)
        backward(work.factor, 0, 0, small)
        for r in range(len(small)):
            add_scaled(vector, -small[r], work.scaled[r])
    else:
        clear(vector)
        for r in range(len(small)):
            for p in range(len(vector)):
                vector[p] += work.wide[r, p] ** 2
        _set_scales(work)
        for r in range(len(small)):
            for p in range(len(vector)):
                entry = work.wide[r, p] * work.scale[p]
                work.scaled[r, p] = entry if work.scale[p] else 0.0
        gram(work, work.scaled, len(small), work.size, work.factor)
        for r in range(len(small)):
            work.factor[r, r] += 1.0
        return 1.0 if cholesky(work, work.factor, 0, len(small), 0) else 0.0
    return 0.0


@inner_kernel
def reflect(lower: Array, panel: Array, count: int) -> None:
    """Turn L into the triangle of L Lᵀ + P Pᵀ, by Householder's reflections. The panel P is used up."""
    for j in range(len(lower)):
        own = panel[j, :count]
        square = dot(own, own)
        if square != 0.0:
            length = math.sqrt(lower[j, j] ** 2 + square)
            head, lower[j, j] = lower[j, j] + length, length
            for k in range(j + 1, len(lower)):
                share = (head * lower[k, j] + dot(own, panel[k])) / (length * head)
                lower[k, j] = share * head - lower[k, j]
                add_scaled(panel[k, :count], -share, own)


@routine
def triangular(task: int, work: Work) -> float:
    """The same for this form."""
    panel, size = work.panel, work.size
    if task == FACTORIZE:
        for p in range(size):
            work.direction[p] = dot(work.triangle[p], work.triangle[p])
        _set_scales(work)
        for p in range(size):
            clear(work.factor[p])
            work.factor[p, p] = 1.0
            for k in range(size):
                panel[p, k] = work.triangle[p, k] * work.scale[p] if work.scale[p] else 0.0
    else:
        for p in range(size):
            clear(panel[p, : work.count])
        for k in range(work.width):
            for r in range(work.count):
                panel[work.columns[k], r] = work.weighted[r, k]
    reflect(work.factor if task == FACTORIZE else work.triangle, panel, size if task == FACTORIZE else work.count)
    return 1.0


@inline_kernel
def variance(work: Work, p: int) -> float:
    """A parameter's variance according to the last factorisation, or zero if it is held."""
    clear(work.direction)
    work.direction[p] = 1.0
    call(work.linear_algebra, SOLVE, work)
    return work.direction[p]
