"""Dense linear algebra. Plain loops beat BLAS's overhead on small matrices, and never start threads."""

import math
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from hepinfer.arrays import Array
from hepinfer.jit import inline_kernel, inner_kernel
from hepinfer.solve.workspace import Work

BLAS_FROM = 300_000  # multiplications
SYRK, POTRF, TRSM = range(3)
UPPER, TRANSPOSED, PLAIN, RIGHT = b"UTNR"  # Fortran sees a matrix transposed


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


@intrinsic
def _fortran(typing_context: Any, routine: Any, store: Any, arguments: Any) -> Any:
    """Call a routine that takes everything by address. Numbers and letters are first written to the array `store`."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        slots, pointers = context.make_array(store)(context, builder, given[1]).data, []
        for index, kind in enumerate(arguments):
            value = builder.extract_value(given[2], index)
            if isinstance(kind, types.Array):
                pointers.append(context.make_array(kind)(context, builder, value).data)
            else:  # on a little-endian machine a word also reads as a shorter integer, or a letter
                pointers.append(builder.bitcast(builder.gep(slots, [ir.IntType(64)(index)]), value.type.as_pointer()))
                builder.store(value, pointers[-1])
        function = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(given[0], function.as_pointer()), pointers)

    return types.void(types.int64, store, arguments), generate


fortran: Any = _fortran


@inline_kernel
def is_for_blas(work: Work, multiplications: int) -> bool:
    return len(work.blas) > 0 and multiplications > BLAS_FROM


@inline_kernel
def blas_products(work: Work, side: int, rows: Array, size: int, length: int, product: Array) -> None:
    """The lower triangle of the products of `size` rows (TRANSPOSED) or columns (PLAIN), each over `length` entries."""
    arguments = UPPER, side, size, length, 1.0, rows, rows.shape[1], 0.0, product, product.shape[1]
    fortran(work.blas[SYRK], work.blas_arguments, arguments)


@inline_kernel
def column_products(rows: Array, count: int, j: int, products: Array) -> None:
    """Of the column j of the first `count` rows, with each of the first columns."""
    clear(products)
    for r in range(0, count - 3, 4):
        a, b, c, d = rows[r], rows[r + 1], rows[r + 2], rows[r + 3]
        own_a, own_b, own_c, own_d = a[j], b[j], c[j], d[j]
        for k in range(len(products)):
            products[k] += own_a * a[k] + own_b * b[k] + own_c * c[k] + own_d * d[k]
    for r in range(count & ~3, count):
        add_scaled(products, rows[r, j], rows[r])


@inner_kernel
def gram(work: Work, rows: Array, size: int, length: int, product: Array) -> None:
    """The lower triangle of A Aᵀ, where A is the first `size` rows and `length` columns of `rows`."""
    if is_for_blas(work, size * size * length):
        blas_products(work, TRANSPOSED, rows, size, length, product)
        return
    for i in range(size):
        row = rows[i, :length]
        blocked = (i + 1) // 4 * 4
        for j in range(0, blocked, 4):
            a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for k in range(len(row)):
                sum_a += row[k] * a[k]
                sum_b += row[k] * b[k]
                sum_c += row[k] * c[k]
                sum_d += row[k] * d[k]
            product[i, j], product[i, j + 1], product[i, j + 2], product[i, j + 3] = sum_a, sum_b, sum_c, sum_d
        for j in range(blocked, i + 1):
            product[i, j] = dot(row, rows[j])


@inner_kernel
def cholesky(work: Work, matrix: Array, first: int, size: int, column: int) -> bool:
    """Factorise in place the lower triangle that starts at [first, column]. False if it is not positive."""
    if is_for_blas(work, size * size * size // 3):
        fortran(work.blas[POTRF], work.blas_arguments, (UPPER, size, matrix[first, column:], matrix.shape[1], 0))
        return work.blas_arguments[4] == 0.0 and matrix[first + size - 1, column + size - 1] > 0.0
    for j in range(size):
        row = matrix[first + j, column : column + j]
        pivot = matrix[first + j, column + j] - dot(row, row)
        if not pivot > 0.0:
            return False
        matrix[first + j, column + j] = math.sqrt(pivot)
        inverse = 1.0 / math.sqrt(pivot)
        for i in range(first + j + 1, first + size):
            matrix[i, column + j] = (matrix[i, column + j] - dot(row, matrix[i, column:])) * inverse
    return True


@inner_kernel
def eliminate(work: Work, matrix: Array, first: int, size: int, shared: int) -> None:
    """For a factorised group with the triangle L: turn its coupling B into L⁻¹B, and take its product off the rest."""
    stride, triangle, coupling = matrix.shape[1], matrix[first, shared:], matrix[first]
    arguments = RIGHT, UPPER, PLAIN, PLAIN, shared, size, 1.0, triangle, stride, coupling, stride
    fortran(work.blas[TRSM], work.blas_arguments, arguments)
    fortran(
        work.blas[SYRK], work.blas_arguments, (UPPER, PLAIN, shared, size, -1.0, coupling, stride, 1.0, matrix, stride)
    )


@inner_kernel
def forward(factor: Array, first: int, column: int, vector: Array) -> None:
    """Solve L y = vector in place, for the triangle that starts at [first, column]."""
    for i in range(len(vector)):
        vector[i] = (vector[i] - dot(vector[:i], factor[first + i, column:])) / factor[first + i, column + i]


@inner_kernel
def backward(factor: Array, first: int, column: int, vector: Array) -> None:
    """The same for Lᵀ."""
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= factor[first + i, column + i]
        add_scaled(vector[:i], -vector[i], factor[first + i, column:])
