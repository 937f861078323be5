"""The commonest shapes with their exact derivatives.

A table has a column for each x. Its rows are ln g, the k derivatives of that by the arguments, and the lower triangle
of the second derivatives. A series, which is linear, has only g and the first derivatives of g.
"""

import math

from hepinfer.arrays import Array
from hepinfer.jit import inline_kernel, inner_kernel, lean_kernel
from hepinfer.models.parametric.kernels.kinds import (
    BREIT_WIGNER,
    CRYSTAL_BALL,
    DOUBLE_CRYSTAL_BALL,
    EXPONENTIAL,
    GAUSSIAN,
    LANDAU,
    LANDAU_PIECES,
    LANDAU_START,
    LANDAU_STEP,
    LANDAU_TERMS,
    POWER_LAW,
    SERIES,
    VOIGTIAN,
    WEIDEMAN_TERMS,
)


@inline_kernel
def pair_row(size: int, a: int, b: int) -> int:
    """The row of the second derivative by the arguments a ≥ b."""
    return 1 + size + a * (a + 1) // 2 + b


@inline_kernel
def _located(table: Array, size: int, i: int, z: float, inverse: float, logs: tuple[float, float, float]) -> None:
    """From ln g and its two derivatives by z = (x - location) × inverse, to those by the location and the width."""
    value, slope, bend = logs
    table[0, i], table[1, i], table[2, i] = value, -slope * inverse, -slope * z * inverse
    table[1 + size, i] = bend * inverse * inverse
    table[2 + size, i] = (bend * z + slope) * inverse * inverse
    table[3 + size, i] = (bend * z + 2 * slope) * z * inverse * inverse


@inline_kernel
def _tail(kind: int, values: Array, side: float) -> tuple[int, float]:
    """The position of alpha among the arguments, and where the tail on that side starts in widths, if there is one."""
    if kind == DOUBLE_CRYSTAL_BALL:
        return (2, values[2]) if side < 0 else (4, values[4])
    return 2, abs(values[2]) if kind == CRYSTAL_BALL and side * values[2] < 0 else math.inf


@inner_kernel
def _add_tail(kind: int, values: Array, side: float, x: Array, table: Array) -> None:
    """There ln g = -alpha²/2 - n ln u, with u = 1 + alpha (|z| - alpha) / n."""
    (p, alpha), size, inverse = _tail(kind, values, side), len(values), 1 / values[1]
    n, sign = values[p + 1], math.copysign(1.0, values[p])
    for i in range(len(x)):
        z = (x[i] - values[0]) * inverse
        beyond = side * z - alpha
        if beyond > 0:
            excess = beyond * alpha / n
            log_u, over_u = math.log1p(excess), 1 / (1 + excess)
            fall, by_alpha, by_n = side * alpha * over_u, sign * (beyond - alpha) * over_u, -excess * over_u
            _located(table, size, i, z, inverse, (-0.5 * alpha * alpha - n * log_u, -fall, fall * fall / n))
            table[1 + p, i], table[2 + p, i] = -by_alpha - sign * alpha, -by_n - log_u
            first, second = pair_row(size, p, 0), pair_row(size, p + 1, 0)
            table[first, i] = (side * sign * over_u - by_alpha * fall / n) * inverse
            table[second, i] = -by_n * fall / n * inverse
            table[first + 1, i], table[second + 1, i] = table[first, i] * z, table[second, i] * z
            table[first + p, i] = by_alpha * by_alpha / n + 2 * over_u - 1
            table[second + p, i], table[second + p + 1, i] = by_alpha * by_n / n, by_n * by_n / n


@inner_kernel
def _series(values: Array, fixed: Array, x: Array, table: Array) -> None:
    """`fixed` holds a centre, an inverse half-width, a constant, and each basis polynomial in falling powers."""
    size, count = len(values), len(x)
    for i in range(count):
        table[0, i] = fixed[2]
    for a in range(size):
        row, centre, inverse, value = table[1 + a], fixed[0], fixed[1], values[a]
        for i in range(count):
            row[i] = 0.0
        for j in range(3 + a * (size + 1), 3 + (a + 1) * (size + 1)):
            coefficient = fixed[j]
            for i in range(count):
                row[i] = row[i] * ((x[i] - centre) * inverse) + coefficient
        for i in range(count):
            table[0, i] += value * row[i]


@inner_kernel
def _voigtian(values: Array, fixed: Array, x: Array, table: Array) -> None:
    """g is the real part of a function W of d = x - mass + i width / 2, and spreads with sigma by the heat equation.

    `fixed` holds Weideman's (1994) rational approximation of Faddeeva's function: a length and falling coefficients.
    """
    mass, sigma, length, count = values[0], values[2], fixed[0], len(x)
    half = max(0.5 * values[1], 1e-8 * sigma)  # keeps the tails above the rounding of the peak
    inverse, (real, imaginary, ratio_real, ratio_imaginary) = 0.5**0.5 / sigma, (table[0], table[1], table[2], table[3])
    lifted = length + half * inverse
    for i in range(count):
        along = (x[i] - mass) * inverse
        factor = 2 * length / (lifted * lifted + along * along)
        real[i], imaginary[i], ratio_real[i], ratio_imaginary[i] = 0.0, 0.0, factor * lifted - 1, factor * along
    for j in range(1, 1 + WEIDEMAN_TERMS):
        coefficient = fixed[j]
        for i in range(count):
            a, b = real[i], imaginary[i]
            real[i] = a * ratio_real[i] - b * ratio_imaginary[i] + coefficient
            imaginary[i] = a * ratio_imaginary[i] + b * ratio_real[i]
    rate, per_length = -2 * inverse * inverse, 0.5 / length
    for i in range(count):
        d = complex(x[i] - mass, half)
        square = d.real * d.real + half * half
        if square < 900 * sigma * sigma:
            pole = complex((ratio_real[i] + 1) * per_length, ratio_imaginary[i] * per_length)
            w = pole * (pole * complex(2 * real[i], 2 * imaginary[i]) + math.pi**-0.5) * (inverse * math.pi**-0.5)
            w1 = rate * (d * w - 1j * (1 / math.pi))
            w2 = rate * (d * w1 + w)
            w3 = rate * (d * w2 + 2.0 * w1)
            w4 = rate * (d * w3 + 3.0 * w2)
        else:  # the recurrence would lose digits, and the asymptotic series has none to lose
            pole = complex(d.real / square, -half / square)
            term, w, w1, w2, w3, w4 = pole * (1j * (1 / math.pi)), 0j, 0j, 0j, 0j, 0j
            for n in range(1, 11, 2):
                first = term * pole * -float(n)
                second = first * pole * -(n + 1.0)
                third = second * pole * -(n + 2.0)
                w, w1, w2, w3, w4 = w + term, w1 + first, w2 + second, w3 + third, w4 - third * pole * (n + 3.0)
                term = second * (sigma * sigma / (n + 1))
        over = 1 / w.real
        by_mass, by_width, by_sigma = -w1.real * over, -0.5 * w1.imag * over, sigma * w2.real * over
        table[0, i], table[1, i], table[2, i], table[3, i] = math.log(w.real), by_mass, by_width, by_sigma
        table[4, i] = w2.real * over - by_mass * by_mass
        table[5, i] = 0.5 * w2.imag * over - by_width * by_mass
        table[6, i] = -0.25 * w2.real * over - by_width * by_width
        table[7, i] = -sigma * w3.real * over - by_sigma * by_mass
        table[8, i] = -0.5 * sigma * w3.imag * over - by_sigma * by_width
        table[9, i] = (sigma * sigma * w4.real + w2.real) * over - by_sigma * by_sigma


@inner_kernel
def _landau(values: Array, fixed: Array, x: Array, table: Array) -> None:
    """ln g + exp(-z - 1) is a polynomial in each step of asinh z, and `fixed` holds their falling coefficients."""
    inverse = 1 / values[1]
    for i in range(len(x)):
        z = (x[i] - values[0]) * inverse
        root = math.sqrt(1 + z * z)
        place = (math.log(max(z + root, 0.01)) - LANDAU_START) * (1 / LANDAU_STEP)
        piece = int(min(place, LANDAU_PIECES - 1.0)) if place > 0 else 0
        t, value, slope, bend = min(max(place - piece, 0.0), 1.0), 0.0, 0.0, 0.0
        for j in range(piece * LANDAU_TERMS, (piece + 1) * LANDAU_TERMS):
            value, slope, bend = value * t + fixed[j], slope * t + value, bend * t + 2 * slope
        value += slope * (place - piece - t)  # beyond the table it goes on straight
        by_z, fall = 1 / (LANDAU_STEP * root), math.exp(min(-z - 1, 100.0)) if z < 40 else 0.0
        bend = (bend - slope * z * by_z * LANDAU_STEP**2) * by_z * by_z
        _located(table, 2, i, z, inverse, (value - fall, slope * by_z + fall, bend - fall))


@inner_kernel
def fill(kind: int, values: Array, fixed: Array, x: Array, table: Array) -> None:
    """`fixed` holds a shape's constants: for an exponential its origin, and for a power law its unit."""
    size, count = len(values), len(x)
    if kind == SERIES:
        _series(values, fixed, x, table)
    elif kind in (EXPONENTIAL, POWER_LAW):
        slope, origin = values[0], fixed[0]
        for i in range(count):
            distance = x[i] - origin if kind == EXPONENTIAL else math.log(x[i] / origin)
            table[0, i], table[1, i], table[2, i] = slope * distance, distance, 0.0
    elif kind == VOIGTIAN:
        _voigtian(values, fixed, x, table)
    elif kind == LANDAU:
        _landau(values, fixed, x, table)
    elif kind == BREIT_WIGNER:
        for i in range(count):
            z = (x[i] - values[0]) / values[1]
            g = 1 / (1 + 4 * z * z)
            _located(table, size, i, z, 1 / values[1], (math.log(g), -8 * z * g, 8 * g * (1 - 2 * g)))
    else:
        for row in range(3, pair_row(size, size, 0) if kind != GAUSSIAN else 0):
            for i in range(count):
                table[row, i] = 0.0
        mean, inverse = values[0], 1 / values[1]
        for i in range(count):
            z = (x[i] - mean) * inverse
            _located(table, size, i, z, inverse, (-0.5 * z * z, -z, -1.0))
        for side in (-1.0, 1.0):
            if kind != GAUSSIAN and _tail(kind, values, side)[1] < math.inf:
                _add_tail(kind, values, side, x, table)


@lean_kernel
def fill_tables(kind: int, values: Array, fixed: Array, x: Array, tables: Array) -> None:
    """A table for each row of `values` and of `x`."""
    for t in range(len(values)):
        fill(kind, values[t], fixed, x[t], tables[t])


@inner_kernel
def summit(kind: int, values: Array) -> float:
    """Where the density is highest, as far as that matters for integrating it."""
    if kind in (EXPONENTIAL, POWER_LAW):
        return math.copysign(math.inf, values[0])
    return -math.inf if kind == SERIES else values[0]


@inner_kernel
def stride(kind: int, values: Array, x: float, side: float) -> float:
    """How far from x, towards `side` and away from the summit, ten Gauss points integrate the density to rounding."""
    if kind == SERIES:
        return math.inf
    if kind == EXPONENTIAL:
        return 4 / abs(values[0])
    if kind == POWER_LAW:
        return x * min(0.4, 3 / abs(values[0]))
    if kind == VOIGTIAN:
        distance = abs(x - values[0])
        return max(1.2 * values[2], 0.3 * values[1], 0.5 * distance if distance > 9 * values[2] else 0.0)
    z = abs(x - values[0]) / values[1]
    if kind == LANDAU:
        return values[1] * (max(1.5, 0.5 * z) if side > 0 else min(1.0, 4 * math.exp(1 - z)))
    if kind == BREIT_WIGNER:
        return values[1] * 0.5 * max(z, 0.6)
    p, alpha = _tail(kind, values, side)
    if z > alpha - 1e-9:
        return values[1] * (values[p + 1] / alpha + z - alpha) * min(0.6, 4 / values[p + 1])
    return values[1] * min(1.6, 6 / z, alpha - z)
