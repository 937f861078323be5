"""One Newton step within bounds and a trust region, for each of many fits whose objective the caller evaluates."""

import math

import numpy as np

from hepinfer.arrays import Array
from hepinfer.jit import inner_kernel, kernel

GOING, CONVERGED, FAILED = 0, 1, 2
VALUE, RADIUS, WALLS, LENGTH, GAIN = range(5)  # the numbers kept for each fit
POINT, TRIAL, GRADIENT, STIFFNESS, HESSIAN = range(5)  # its vectors; the Hessian's rows come last
FLAT = 1e-14  # an eigenvalue of the Hessian scaled to a unit diagonal


@inner_kernel
def _diagonalise(matrix: Array, axes: Array) -> None:
    """Jacobi's rotations leave the eigenvalues on the diagonal and the eigenvectors in the rows of `axes`."""
    size = len(matrix)
    for i in range(size):
        for j in range(size):
            axes[i, j] = i == j
    for _ in range(40):
        turned = False
        for p in range(size):
            for q in range(p):
                if not abs(matrix[p, q]) > 1e-11 * math.sqrt(abs(matrix[p, p] * matrix[q, q])) + 1e-18:
                    continue
                turned, ratio = True, (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
                tangent = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + 1))
                c = 1 / math.sqrt(tangent * tangent + 1)
                s = tangent * c
                for k in range(size):
                    matrix[p, k], matrix[q, k] = (
                        c * matrix[p, k] - s * matrix[q, k],
                        s * matrix[p, k] + c * matrix[q, k],
                    )
                    axes[p, k], axes[q, k] = c * axes[p, k] - s * axes[q, k], s * axes[p, k] + c * axes[q, k]
                for k in range(size):
                    matrix[k, p], matrix[k, q] = (
                        c * matrix[k, p] - s * matrix[k, q],
                        s * matrix[k, p] + c * matrix[k, q],
                    )
        if not turned:
            return


@inner_kernel
def _plain_step(matrix: Array, factor: Array, move: Array) -> float:
    """Replace `move` by the inverse of the matrix times it. Returns their product, or -1 unless clearly convex."""
    size, product = len(move), 0.0
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if i == j and not rest > 1e-12:
                return -1.0
            factor[i, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
        for k in range(i):
            move[i] -= factor[i, k] * move[k]
        move[i] /= factor[i, i]
        product += move[i] * move[i]
    for i in range(size - 1, -1, -1):
        move[i] /= factor[i, i]
        for k in range(i):
            move[k] -= factor[i, k] * move[i]
    return product


@inner_kernel
def _solve(vectors: Array, scale: Array, radius: float, move: Array, work: Array) -> tuple[float, float]:
    """Along each principal axis the move goes downhill, at most to the radius. A scale of zero holds a parameter.

    Returns the move's scaled length, and what a full step would gain: infinity if anything curves down.
    """
    size, matrix, axes = len(scale), work[0], work[1]
    steepest = 0.0
    for i in range(size):
        move[i] = -vectors[GRADIENT, i] * scale[i]
        steepest = max(steepest, abs(move[i]))
        for j in range(size):
            matrix[i, j] = vectors[HESSIAN + i, j] * scale[i] * scale[j] + (i == j and scale[i] == 0)
    promise, squares = 0.5 * _plain_step(matrix, axes, move), 0.0
    for i in range(size):
        squares, move[i] = squares + move[i] * move[i], move[i] * scale[i]
    if promise >= 0 and squares <= radius * radius:
        return math.sqrt(squares), promise
    _diagonalise(matrix, axes)
    length = promise = 0.0
    for k in range(size):
        move[k] = 0.0
        if matrix[k, k] < -1e-7:
            promise, radius = math.inf, min(radius, 0.5 * steepest + 1)
    for k in range(size):
        slope = 0.0
        for i in range(size):
            slope += axes[k, i] * vectors[GRADIENT, i] * scale[i]
        full = -slope / max(abs(matrix[k, k]), FLAT)
        along = min(max(full, -radius), radius)
        length, promise = max(length, abs(along)), promise - 0.5 * slope * full
        for i in range(size):
            move[i] += along * axes[k, i] * scale[i]
    return length, promise


@inner_kernel
def _propose(numbers: Array, vectors: Array, lower: Array, upper: Array, spare: Array, work: Array) -> float:
    """Set the trial point with its length and expected gain, and return the promise of a full step."""
    x, g, scale, move, size = vectors[POINT], vectors[GRADIENT], spare[0], spare[1], len(lower)
    for i in range(size):
        stiffness = vectors[STIFFNESS, i] = max(abs(vectors[HESSIAN + i, i]), 0.01 * vectors[STIFFNESS, i])
        scale[i] = 1 / math.sqrt(stiffness if stiffness > 0 else g[i] * g[i])
        if (x[i] <= lower[i] and g[i] >= 0) or (x[i] >= upper[i] and g[i] <= 0) or scale[i] > 1e150:
            scale[i] = 0.0
    length, promise, blocked = 0.0, -1.0, True
    while blocked:
        length, found = _solve(vectors, scale, numbers[RADIUS], move, work)
        promise, blocked = found if promise < 0 else promise, False
        for i in range(size):
            if (x[i] <= lower[i] and move[i] < 0) or (x[i] >= upper[i] and move[i] > 0):
                scale[i], blocked = 0.0, True
    # Stop at the first bound, and short of one that is still far off: a yield that jumps to zero loses its peak.
    share, reached = 1.0, -1
    for i in range(size):
        room = x[i] - lower[i] if move[i] < 0 else upper[i] - x[i]
        near = room <= 2 * scale[i]
        allowed = (1.0 if near else 0.7) * room / abs(move[i])
        if move[i] != 0 and allowed < share:
            share, reached = allowed, i if near else -1
    gain = 0.0
    for i in range(size):
        trial = min(max(x[i] + share * move[i], lower[i]), upper[i])
        vectors[TRIAL, i] = trial if i != reached else lower[i] if move[i] < 0 else upper[i]
        gain -= share * move[i] * g[i]
        for j in range(size):
            gain -= 0.5 * share * share * move[i] * move[j] * vectors[HESSIAN + i, j]
    numbers[LENGTH], numbers[GAIN] = length * max(share, 0.1), gain
    return promise


@kernel
def advance(
    rows: Array,
    found: tuple[Array, Array, Array],
    fits: tuple[Array, Array, Array],
    lower: Array,
    upper: Array,
    tolerance: float,
    patience: int,
) -> None:
    """Judge the trial points of the fits `rows` by the values, gradients and Hessians found there, and set the next."""
    size = len(lower)
    spare, work = np.empty((2, size)), np.empty((2, size, size))
    for k in range(len(rows)):
        status, numbers, vectors = fits[0], fits[1][rows[k]], fits[2][rows[k]]
        value, check = found[0][k], found[0][k]
        for i in range(size):
            check += found[1][k, i]
            for j in range(size):
                check += found[2][k, i, j]
        first, defined = numbers[VALUE] == math.inf, abs(check) < math.inf
        gained = numbers[VALUE] - value + 1e-14 * abs(numbers[VALUE])
        if defined and (first or gained > 0.05 * max(numbers[GAIN], 0.0)):
            if not first:
                foreseen = gained > 0.5 * numbers[GAIN]
                numbers[RADIUS] = max(numbers[RADIUS], 3 * numbers[LENGTH]) if foreseen else numbers[LENGTH]
            numbers[VALUE] = value
            for i in range(size):
                vectors[POINT, i], vectors[GRADIENT, i] = vectors[TRIAL, i], found[1][k, i]
                for j in range(size):
                    vectors[HESSIAN + i, j] = found[2][k, i, j]
        else:
            numbers[RADIUS], numbers[WALLS] = 0.25 * numbers[LENGTH], numbers[WALLS] + (not defined)
            if numbers[RADIUS] < 1e-8 or numbers[WALLS] >= patience:
                status[rows[k]] = FAILED
                continue
        promise = _propose(numbers, vectors, lower, upper, spare, work)
        if promise < tolerance or (numbers[RADIUS] < 1e-6 and promise < 1e-5):  # the second: rounding has the last word
            status[rows[k]] = CONVERGED
