"""The unbinned likelihood of a sum of the commonest shapes of one observable, with its derivatives, in one pass.

A term's slots are its coefficient and then its arguments. Its moments are the sums of g, of its first derivatives and
of its second ones under some weights, in the order of a table's rows.
"""

import math

import numpy as np

from hepinfer.arrays import Array
from hepinfer.jit import inner_kernel, kernel, section
from hepinfer.models.parametric.kernels.densities import fill, pair_row, stride, summit
from hepinfer.models.parametric.kernels.kinds import SERIES

BLOCK = 248  # events; not a power of two, which would put all rows of a table into the same cache sets
TINY = 1e-150
KIND, FIRST, SIZE = range(3)  # a term's kind, its first slot and its number of arguments
NODES, WEIGHTS = (np.array(part) for part in np.polynomial.legendre.leggauss(10))


@inner_kernel
def _dot(left: Array, right: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += left[i] * right[i]
    return total


@section
def _densities(term: Array, values: Array, fixed: Array, x: Array, table: Array) -> None:
    """Fill the table, with g in place of its logarithm."""
    fill(term[KIND], values[term[FIRST] + 1 : term[FIRST] + 1 + term[SIZE]], fixed, x, table)
    for i in range(len(x) if term[KIND] != SERIES else 0):
        table[0, i] = math.exp(table[0, i])


@inner_kernel
def _add_moments(term: Array, moving: Array, table: Array, weights: Array, count: int, moments: Array) -> None:
    size, first, g = term[SIZE], term[FIRST] + 1, table[0]
    moments[0] += _dot(g, weights, count)
    for a in range(size):
        if not moving[first + a]:
            continue
        if term[KIND] == SERIES:
            moments[1 + a] += _dot(table[1 + a], weights, count)
            continue
        total, own = 0.0, table[1 + a]
        for i in range(count):
            total += weights[i] * g[i] * own[i]
        moments[1 + a] += total
        for b in range(a + 1):
            total, other, both = 0.0, table[1 + b], table[pair_row(size, a, b)]
            for i in range(count if moving[first + b] else 0):
                total += weights[i] * g[i] * (own[i] * other[i] + both[i])
            moments[pair_row(size, a, b)] += total


@section
def _integrate(
    term: Array, values: Array, fixed: Array, moving: Array, ends: Array, table: Array, work: Array, moments: Array
) -> None:
    """Add the moments over an interval, walking down from the summit until nothing is left. NaN if that takes long."""
    arguments, x, weights = values[term[FIRST] + 1 : term[FIRST] + 1 + term[SIZE]], work[0], work[1]
    for end in range(2):
        place, side, before = min(max(summit(term[KIND], arguments), ends[0]), ends[1]), 2.0 * end - 1, moments[0]
        for panel in range(500):
            room = side * (ends[end] - place)
            if not room > 0:
                break
            half = 0.5 * min(stride(term[KIND], arguments, place, side), room)
            for i in range(len(NODES)):
                x[i], weights[i] = place + side * half * (NODES[i] + 1), half * WEIGHTS[i]
            _densities(term, values, fixed, x[: len(NODES)], table)
            _add_moments(term, moving, table, weights, len(NODES), moments)
            place = ends[end] if 2 * half == room else place + 2 * side * half
            if panel == 499:
                moments[0] = math.nan
            if table[0, len(NODES) - 1] * room < 1e-18 * (moments[0] - before):
                break


@inner_kernel
def _add_term(term: Array, coefficient: float, moments: Array, norm: Array, gradient: Array, hessian: Array) -> float:
    """Add the derivatives of coefficient × moment / norm, and return it. The moments are overwritten."""
    size, first = term[SIZE], term[FIRST]
    moments[0] /= norm[0]
    gradient[first] += moments[0]
    for a in range(size):
        moments[1 + a] = (moments[1 + a] - moments[0] * norm[1 + a]) / norm[0]
        gradient[first + 1 + a] += coefficient * moments[1 + a]
        hessian[first + 1 + a, first] += moments[1 + a]
        for b in range(a + 1):
            row = pair_row(size, a, b)
            bend = moments[row] - moments[1 + a] * norm[1 + b] - moments[1 + b] * norm[1 + a] - moments[0] * norm[row]
            hessian[first + 1 + a, first + 1 + b] += coefficient * bend / norm[0]
    return coefficient * moments[0]


@section
def _intensity(terms: Array, values: Array, fixed: Array, norms: Array, x: Array, tables: Array, total: Array) -> None:
    for i in range(len(x)):
        total[i] = 0.0
    for c in range(len(terms)):
        _densities(terms[c], values, fixed[c], x, tables[c])
        amplitude, g = values[terms[c, FIRST]] / norms[c, 0], tables[c, 0]
        for i in range(len(x)):
            total[i] += amplitude * g[i]


@inner_kernel
def _scores(term: Array, values: Array, norm: Array, table: Array, inverse: Array, count: int, scores: Array) -> None:
    """The derivatives of each event's ln intensity by the term's slots."""
    first, g, over_norm = term[FIRST], table[0], 1 / norm[0]
    share = scores[first]
    for i in range(count):
        share[i] = g[i] * inverse[i] * over_norm
    for a in range(term[SIZE]):
        own, slopes, mean, coefficient = scores[first + 1 + a], table[1 + a], norm[1 + a] * over_norm, values[first]
        by_density = inverse if term[KIND] == SERIES else share
        factor = over_norm if term[KIND] == SERIES else 1.0
        for i in range(count):
            own[i] = coefficient * (slopes[i] * by_density[i] * factor - share[i] * mean)


@kernel
def likelihood(
    layout: tuple[Array, Array, Array, Array],
    points: Array,
    moving: Array,
    x: Array,
    weights: Array,
    results: tuple[Array, Array, Array],
) -> bool:
    """For each point, add Σ w ln intensity to entry 0 of the results and the fitted yield to entry 1.

    `layout` holds the terms, their constants, the intervals (the yield range, then what is fitted if that differs) and
    for each point the places where the intensity must not be negative. These and `weights` may be empty. False if a
    number underflowed.
    """
    terms, fixed, intervals, checkpoints = layout
    slots, rows = points.shape[1], 1
    for c in range(len(terms)):
        rows = max(rows, pair_row(terms[c, SIZE], terms[c, SIZE], 0))
    tables, scores, work = np.empty((len(terms), rows, BLOCK)), np.empty((slots, BLOCK)), np.empty((4, BLOCK))
    all_moments = np.zeros((len(points), 3, len(terms), rows))
    for t in range(len(points)):
        values, value, gradient, hessian = points[t], results[0][t], results[1][t], results[2][t]
        norms, fitted, sums = all_moments[t, 0], all_moments[t, 1], all_moments[t, 2]
        for c in range(len(terms)):
            for k in range(len(intervals)):
                _integrate(
                    terms[c], values, fixed[c], moving, intervals[k], tables[c], work, (fitted if k else norms)[c]
                )
            if not TINY < norms[c, 0] < math.inf or fitted[c, 0] != fitted[c, 0]:
                return False
            for row in range(rows if len(intervals) == 1 else 0):
                fitted[c, row] = norms[c, row]
            value[1] += _add_term(terms[c], values[terms[c, FIRST]], fitted[c], norms[c], gradient[1], hessian[1])
        total, inverse, lever, weighted = work[0], work[1], work[2], work[3]
        for start in range(0, checkpoints.shape[1], BLOCK):
            _intensity(terms, values, fixed, norms, checkpoints[t, start : start + BLOCK], tables, total)
            for i in range(min(BLOCK, checkpoints.shape[1] - start)):
                if total[i] < -1e-13 * abs(value[1]) / (intervals[0, 1] - intervals[0, 0]):
                    value[0] = math.nan
        for start in range(0, x.shape[1] if value[0] == 0 else 0, BLOCK):
            count, logs, product = min(BLOCK, x.shape[1] - start), 0.0, 1.0
            _intensity(terms, values, fixed, norms, x[t, start : start + count], tables, total)
            for i in range(count):
                w = weighted[i] = weights[t, start + i] if len(weights) else 1.0
                if w != 0 and 0 <= total[i] < TINY:
                    return False
                inverse[i] = 1 / total[i] if w != 0 else 0.0
                lever[i] = w * inverse[i]
                if w == 1 and total[i] > 0:  # one logarithm serves many events
                    product *= total[i]
                    if not 1e-100 < product < 1e100:
                        logs, product = logs + math.log(product), 1.0
                elif w != 0:
                    logs += w * math.log(total[i])
            value[0] += logs + math.log(product)
            for c in range(len(terms)):
                _add_moments(terms[c], moving, tables[c], lever, count, sums[c])
                _scores(terms[c], values, norms[c], tables[c], inverse, count, scores)
            for a in range(slots):
                for i in range(count if moving[a] else 0):
                    total[i] = weighted[i] * scores[a, i]
                for b in range(a + 1):
                    if moving[a] and moving[b]:
                        hessian[0, a, b] -= _dot(total, scores[b], count)
        for c in range(len(terms)):
            _add_term(terms[c], values[terms[c, FIRST]], sums[c], norms[c], gradient[0], hessian[0])
        for a in range(slots):
            for b in range(a):
                hessian[0, b, a], hessian[1, b, a] = hessian[0, a, b], hessian[1, a, b]
    return True
