"""Small dense linear algebra. Plain loops beat BLAS's overhead at these sizes, and never start threads."""

import math

from hepinfer.arrays import Array
from hepinfer.jit import inline_kernel, inner_kernel


@inline_kernel
def dot(a: Array, b: Array) -> float:
    """Over the length of `a`, as in all functions here."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inline_kernel
def add_scaled(target: Array, scale: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]


@inline_kernel
def assign(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inline_kernel
def clear(target: Array) -> None:
    for i in range(len(target)):
        target[i] = 0.0


@inner_kernel
def add_outer(matrix: Array, scale: float, sparse: Array, dense: Array) -> None:
    if scale != 0.0:
        for i in range(len(sparse)):
            if sparse[i] != 0.0:
                add_scaled(matrix[i], scale * sparse[i], dense)


@inner_kernel
def identity_plus_gram(rows: Array, matrix: Array) -> None:
    """The lower triangle of 1 + rows rowsᵀ, four columns at a time."""
    size = len(rows)
    for i in range(size):
        row = rows[i]
        blocked = (i + 1) // 4 * 4
        for j in range(0, blocked, 4):
            a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for k in range(len(row)):
                sum_a += row[k] * a[k]
                sum_b += row[k] * b[k]
                sum_c += row[k] * c[k]
                sum_d += row[k] * d[k]
            matrix[i, j], matrix[i, j + 1], matrix[i, j + 2], matrix[i, j + 3] = sum_a, sum_b, sum_c, sum_d
        for j in range(blocked, i + 1):
            matrix[i, j] = dot(row, rows[j])
        matrix[i, i] += 1.0


@inner_kernel
def cholesky(matrix: Array, size: int) -> bool:
    """Factorise the leading lower triangle in place, keeping the diagonal inverted. False if it is not positive."""
    for j in range(size):
        row = matrix[j, :j]
        pivot = matrix[j, j] - dot(row, row)
        if not pivot > 0.0:
            return False
        inverse = matrix[j, j] = 1.0 / math.sqrt(pivot)
        for i in range(j + 1, size):
            matrix[i, j] = (matrix[i, j] - dot(row, matrix[i])) * inverse
    return True


@inner_kernel
def cholesky_solve(factor: Array, vector: Array) -> None:
    for i in range(len(vector)):
        vector[i] = (vector[i] - dot(vector[:i], factor[i])) * factor[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] *= factor[i, i]
        add_scaled(vector[:i], -vector[i], factor[i])
