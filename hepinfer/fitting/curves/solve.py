"""The arrays that the kernel needs, and what it finds."""

from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.fitting.curves import kernels
from hepinfer.fitting.curves.tape import Tape

CHUNK = 128  # points that are evaluated together
_KINDS = {"squares": kernels.SQUARES, "pearson": kernels.PEARSON, "likelihood": kernels.LIKELIHOOD}


class Solution(NamedTuple):
    values: Array
    covariance: Array  # of all parameters, for a rise of the cost by 1
    cost: float
    edm: float
    calls: int


def solve(
    tape: Tape,
    inputs: list[Array],
    weights: Array,
    kind: str,
    data: tuple[Array, Array, Array, Any],
    start: Array,
    bounds: Array,
    free: Array,
    unit: float,
    is_parabola: bool,
) -> Solution | None:
    """A minimum inside the bounds with a positive curvature, or None. See `kernels.Problem` and `kernels.minimise`.

    The last of `data` may be None, or factors on the terms for a sandwich covariance.
    """
    size, table, values = len(free), np.empty((4, weights.shape[2])), np.zeros((5, len(start)))
    table[0], table[1], table[2], table[3], values[0], values[2:4] = *data[:3], 1.0, start, bounds
    work, matrices = np.empty((6, len(tape.code) + 1, CHUNK)), np.empty((4, size + 1, size + 1))
    stacked = np.array(inputs).reshape(len(inputs), *weights.shape[1:])
    problem = kernels.Problem(tape.code, tape.constants, tape.spline, stacked, weights, table, _KINDS[kind], free, work)
    cost, edm, calls = kernels.minimise(problem, values, matrices, unit, is_parabola, False)
    if not edm < np.inf:
        return None
    axes = matrices[3, :size, :size].copy()
    if data[3] is not None:
        table[3] = data[3]
        if not kernels.minimise(problem, values, matrices, unit, False, True)[1] < np.inf:
            return None
        axes = np.linalg.solve(matrices[3, :size, :size].T, axes.T) @ axes
    if size < len(start):
        axes = axes @ np.eye(len(start))[free]
    return Solution(values[0], axes.T.dot(axes), max(cost, 0.0) if kind == "squares" else cost, edm, calls)
