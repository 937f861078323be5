"""Levenberg-Marquardt steps and then Newton's, on a tape. Curvatures and gradients are halves of those of the χ²."""

import math
from typing import NamedTuple

from hepinfer.arrays import Array
from hepinfer.fitting.curves import tape
from hepinfer.jit import inner_kernel, lean_kernel, section

SQUARES, PEARSON, LIKELIHOOD = range(3)
MOST_STEPS = 60
TOLERANCE = 1e-6  # of the predicted fall of the cost, before a last step
SMALLEST_PIVOT = 1e-11  # 1 minus the squared correlation of a parameter with those before it
VALUES, BY_LEFT, BY_RIGHT, ADJOINTS, SUMS, SHIFTS = range(6)  # the layers of `Problem.work`
OBSERVED, BELOW, ABOVE, FACTORS = range(4)  # the rows of `Problem.data`
BEST, TRIAL, LOWER, UPPER, SCALES = range(5)  # the rows of the `values` of `minimise`


class Problem(NamedTuple):
    """A point's expectation is a weighted sum over its nodes. Second weights give the effect of its x error."""

    code: Array
    constants: Array
    spline: Array
    inputs: Array  # by input, node and point
    weights: Array  # by set, node and point
    data: Array  # the rows are the observed values, their variances below and above, and factors on their terms
    kind: int
    free: Array
    work: Array  # by operation and point of a chunk: values, two partial derivatives, adjoints, and two sets of sums


@inner_kernel
def _operation(kind: int, a: float, b: float, spline: Array) -> tuple[float, float, float]:
    """The value, and its derivatives by both operands."""
    if kind == tape.LOG:
        return math.log(a), 1 / a, 0.0
    if kind == tape.POWER:
        value = a**b
        return value, b * value / a if a else 0.0, value * math.log(a) if a > 0 else 0.0
    if kind == tape.SIN:
        return math.sin(a), math.cos(a), 0.0
    if kind == tape.COS:
        return math.cos(a), -math.sin(a), 0.0
    if kind == tape.ATAN:
        return math.atan(a), 1 / (1 + a * a), 0.0
    if kind == tape.TANH:
        value = math.tanh(a)
        return value, 1 - value * value, 0.0
    if kind == tape.ERFC:
        return math.erfc(a), -2 / math.sqrt(math.pi) * math.exp(-a * a), 0.0
    if kind == tape.LESS:
        return 1.0 if a < b else 0.0, 0.0, 0.0
    if kind == tape.IF:
        return (b, 0.0, 1.0) if a else (0.0, 0.0, 0.0)
    if not -8 < a < math.inf:
        return 0.0, 0.0, 0.0
    t = math.asinh(a) - tape.LANDAU_START
    knot = min(max(int(t / tape.LANDAU_STEP), 0), len(spline) - 1)
    t, c, wall = t - knot * tape.LANDAU_STEP, spline[knot], math.exp(-a - 1)
    value = math.exp(((c[0] * t + c[1]) * t + c[2]) * t + c[3] - wall)
    return value, value * (((3 * c[0] * t + 2 * c[1]) * t + c[2]) / math.sqrt(1 + a * a) + wall), 0.0


@section
def _differentiate(problem: Problem, values: Array, node: int, first: int, count: int) -> None:
    """The formula at one node of each point of a chunk, and backwards from it the derivative by every operation."""
    code, work = problem.code, problem.work
    for row in range(len(code)):
        kind, left, right = code[row, 0], code[row, 1], code[row, 2]
        out, a, b = work[VALUES, row], work[VALUES, left], work[VALUES, right]
        by_a, by_b = work[BY_LEFT, row], work[BY_RIGHT, row]
        if kind == tape.INPUT:
            for i in range(count):
                out[i] = problem.inputs[left, node, first + i]
        elif kind <= tape.PARAMETER:
            value = problem.constants[left] if kind == tape.CONSTANT else values[left]
            for i in range(count):
                out[i] = value
        elif kind <= tape.SUBTRACT:
            sign = 1.0 if kind == tape.ADD else -1.0
            for i in range(count):
                out[i], by_a[i], by_b[i] = a[i] + sign * b[i], 1.0, sign
        elif kind == tape.MULTIPLY:
            for i in range(count):
                out[i], by_a[i], by_b[i] = a[i] * b[i], b[i], a[i]
        elif kind == tape.DIVIDE:
            for i in range(count):
                out[i], by_a[i], by_b[i] = a[i] / b[i], 1 / b[i], -a[i] / b[i] / b[i]
        elif kind == tape.EXP:
            for i in range(count):
                value = math.exp(a[i])
                out[i], by_a[i], by_b[i] = value, value, 0.0
        else:
            for i in range(count):
                out[i], by_a[i], by_b[i] = _operation(kind, a[i], b[i], problem.spline)
        for i in range(count):
            work[ADJOINTS, row, i] = 1.0 if row == len(code) - 1 else 0.0
    for row in range(len(code) - 1, -1, -1):
        for side in range(1, 3 if code[row, 0] > tape.PARAMETER else 1):  # BY_LEFT and BY_RIGHT, unless it is a leaf
            adjoint, partial, target = work[ADJOINTS, row], work[side, row], work[ADJOINTS, code[row, side]]
            for i in range(count):
                target[i] += adjoint[i] * partial[i] if adjoint[i] else 0.0  # a branch that is not taken may be NaN


@inner_kernel
def _evaluate(problem: Problem, values: Array, out: Array) -> float:
    """The cost. `out` receives the Gauss-Newton matrix, below it the gradient, and in its corner Σ(expected/error)²."""
    work, weights, data, size = problem.work, problem.weights, problem.data, len(problem.free)
    sums, shifts, curvatures, cost = work[SUMS], work[SHIFTS], work[VALUES, 0], 0.0
    for j in range(size + 1):
        for k in range(size + 1):
            out[j, k] = 0.0
    for first in range(0, data.shape[1], work.shape[2]):
        count = min(work.shape[2], data.shape[1] - first)
        for node in range(weights.shape[1]):
            _differentiate(problem, values, node, first, count)
            for layer in range(len(weights)):
                for j in range(size + 1):
                    source = work[ADJOINTS, problem.free[j]] if j < size else work[VALUES, len(problem.code) - 1]
                    target, weight = work[SUMS + layer, j], weights[layer, node, first:]
                    for i in range(count):
                        target[i] = (target[i] if node else 0.0) + weight[i] * source[i]
        for i in range(count):
            observed, expected, factor = data[OBSERVED, first + i], sums[size, i], data[FACTORS, first + i]
            residual, variance = expected - observed, expected
            if problem.kind == SQUARES:
                variance = data[ABOVE if residual > 0 else BELOW, first + i]
                if len(weights) > 1:  # the effective variance
                    variance += shifts[size, i] * shifts[size, i]
                    for j in range(size):
                        sums[j, i] -= residual * shifts[size, i] / variance * shifts[j, i]
            elif not expected > 1e-200:
                if observed or not expected >= 0:
                    return math.inf
                variance = 1.0
            slope = residual / variance
            if problem.kind == LIKELIHOOD:
                cost += factor * 2 * (residual + (observed * math.log(abs(observed / expected)) if observed else 0.0))
            else:
                cost += factor * residual * slope
            if problem.kind == PEARSON:
                slope *= (expected + observed) / (2 * variance)
            curvatures[i], sums[size, i] = factor / variance, slope * variance
            out[size, size] += expected * expected / variance
        for j in range(size + 1):
            for k in range(min(j + 1, size)):
                total, one, other = 0.0, sums[j], sums[k]
                for i in range(count):
                    total += curvatures[i] * one[i] * other[i]
                out[j, k] += total
    return cost if cost < math.inf else math.inf


@inner_kernel
def _whiten(matrix: Array, axes: Array) -> float:
    """Combine the rows of `axes` so that the matrix, which is given along them, becomes the unit one (by Cholesky).

    The gradient in the matrix's last row follows. Returns its square, the predicted fall; infinity if there is none.
    """
    size, fall = len(axes), 0.0
    for j in range(size + 1):
        for k in range(min(j + 1, size)):
            total = matrix[j, k]
            for m in range(k):
                total -= matrix[j, m] * matrix[k, m]
            if j == k and not total > SMALLEST_PIVOT * abs(matrix[j, j]):
                return math.inf
            matrix[j, k] = math.sqrt(total) if j == k else total / matrix[k, k]
    for j in range(size):
        fall += matrix[size, j] * matrix[size, j]
        for k in range(size):
            for m in range(j):
                axes[j, k] -= matrix[j, m] * axes[m, k]
            axes[j, k] /= matrix[j, j]
    return fall if fall < math.inf else math.inf


@inner_kernel
def _damped(normal: Array, scales: Array, damping: float, matrix: Array, axes: Array) -> float:
    """`_whiten` of the Gauss-Newton matrix, with Marquardt's addition to its diagonal."""
    size = len(axes)
    for j in range(size):
        scales[j] = max(scales[j], normal[j, j])
        for k in range(size):
            matrix[j, k], axes[j, k] = normal[j, k], 0.0
        matrix[j, j] += damping * scales[j]
        matrix[size, j], axes[j, j] = normal[size, j], 1.0
    return _whiten(matrix, axes)


@section
def _curvature(problem: Problem, values: Array, unit: float, matrices: Array) -> None:
    """From the gradient in matrices[0]: the exact curvature and the gradient along the axes, into matrices[2]."""
    free, size = problem.free, len(problem.free)
    normal, moved, matrix, axes = matrices[0], matrices[1], matrices[2], matrices[3]
    step = max(1e-5 * math.sqrt(unit), 1e-8 * math.sqrt(normal[size, size]))
    for j in range(size):
        matrix[size, j] = 0.0
        for m in range(len(values[BEST])):
            values[TRIAL, m] = values[BEST, m]
        for m in range(size):
            values[TRIAL, free[m]] += step * axes[j, m]
            matrix[size, j] += axes[j, m] * normal[size, m]
        possible = _evaluate(problem, values[TRIAL], moved) < math.inf
        for k in range(size):
            matrix[j, k] = 0.0 if possible else math.nan
            for m in range(size):
                matrix[j, k] += axes[k, m] * (moved[size, m] - normal[size, m]) / step


@lean_kernel
def minimise(
    problem: Problem, values: Array, matrices: Array, unit: float, is_parabola: bool, stays: bool
) -> tuple[float, float, int]:
    """Returns the cost, its last predicted fall (infinite after a failure) and the number of evaluations.

    values[BEST] is the start, and becomes the result. values[SCALES] must be zero.
    matrices[3] receives axes A with the covariance AᵀA. `unit` is the rise of the cost that makes one error, or 0 to
    take it from the scatter. If it `stays`, only the axes at the start are found.
    """
    free, size = problem.free, len(problem.free)
    normal, moved, matrix, axes = matrices[0], matrices[1], matrices[2], matrices[3, :size]
    cost, calls, damping, before = _evaluate(problem, values[BEST], normal), 1, 0.0 if is_parabola else 0.1, math.inf
    for _ in range(MOST_STEPS if cost < math.inf else 0):
        rise = (unit if unit else cost / problem.data.shape[1]) + 1e-22 * normal[size, size]
        fall = _damped(normal, values[SCALES], 0.0, matrix, axes)
        is_near = stays or fall < TOLERANCE * rise or (0.1 * before < fall < rise and damping < 1e-3)
        before = fall
        if is_near and not is_parabola:
            _curvature(problem, values, rise, matrices)
            fall, calls = _whiten(matrix, axes), calls + size
        if stays:
            return cost, fall, calls
        if not (is_near and fall < math.inf):
            fall, is_near = _damped(normal, values[SCALES], damping, matrix, axes), False
        if fall == math.inf:
            break
        is_inside = True
        for m in range(len(values[BEST])):
            values[TRIAL, m] = values[BEST, m]
        for m in range(size):
            for j in range(size):
                values[TRIAL, free[m]] -= matrix[size, j] * axes[j, m]
            is_inside &= values[LOWER, free[m]] < values[TRIAL, free[m]] < values[UPPER, free[m]]
        is_last = is_near and fall < TOLERANCE * rise
        reached = math.inf if not is_inside else cost - fall if is_last else _evaluate(problem, values[TRIAL], moved)
        calls += 1
        if not reached <= cost - 0.3 * fall:
            damping, before = max(4 * damping, 1e-4), math.inf
            continue
        damping *= 0.1 if reached < cost - 0.75 * fall else 0.5
        cost = reached
        for m in range(len(values[BEST])):
            values[BEST, m] = values[TRIAL, m]
        if is_last:
            return cost, fall, calls
        for j in range(size + 1):
            for k in range(size + 1):
                normal[j, k] = moved[j, k]
    return cost, math.inf, calls
