"""The arrays that the kernel needs, and what it finds."""

import math
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.fitting.curves import kernels
from hepinfer.fitting.curves.kernels import ABOVE, BELOW, BEST, FACTORS, LOWER, OBSERVED, SCALES, UPPER
from hepinfer.fitting.curves.tape import Tape

CHUNK = 128  # points that are evaluated together
_KINDS = {"squares": kernels.SQUARES, "pearson": kernels.PEARSON, "likelihood": kernels.LIKELIHOOD}


class Solution(NamedTuple):
    values: Array
    axes: Array  # uncorrelated steps, one to a row, that each raise the cost by 1
    cost: float
    edm: float
    calls: int


class CurveFit:
    """See `kernels.Problem` and `kernels.minimise`. Each method returns None where it does not succeed."""

    def __init__(
        self, tape: Tape, inputs: list[Array], weights: Array, kind: str, data: Any, bounds: Array, unit: float
    ) -> None:
        """`data` holds the observed values and their variances below and above."""
        self._table, self._values = np.empty((4, weights.shape[2])), np.empty((5, bounds.shape[1]))
        self._table[OBSERVED], self._table[BELOW], self._table[ABOVE] = data
        self._table[FACTORS], self._values[LOWER : UPPER + 1] = 1.0, bounds
        stacked = np.array(inputs).reshape(len(inputs), *weights.shape[1:])
        self._fixed_parts = tape.code, tape.constants, tape.spline, stacked, weights, self._table, _KINDS[kind]
        self._work, self._unit = np.empty((6, len(tape.code) + 1, CHUNK)), unit

    def minimum(self, start: Array, free: Array, is_parabola: bool = False, stays: bool = False) -> Solution | None:
        """One inside the bounds, with a positive curvature. `free` lists the parameters that may move."""
        size, values = len(free), self._values
        values[BEST], values[SCALES], matrices = start, 0.0, np.empty((4, size + 1, size + 1))
        problem = kernels.Problem(*self._fixed_parts, free, self._work)
        cost, edm, calls = kernels.minimise(problem, values, matrices, self._unit, is_parabola, stays)
        if not edm < math.inf:
            return None
        axes = matrices[3, :size, :size]
        if size < len(start):
            axes = axes @ np.eye(len(start))[free]
        cost = cost if problem.kind == kernels.LIKELIHOOD else max(cost, 0)
        return Solution(values[BEST].copy(), axes, cost, edm, calls)

    def sandwich(self, best: Solution, free: Array, factors: Array) -> Array | None:
        """The covariance with the curvature of the terms times these factors as its filling."""
        self._table[FACTORS] = factors
        other = self.minimum(best.values, free, stays=True)
        self._table[FACTORS] = 1.0
        if other is None:
            return None
        axes = np.linalg.solve(other.axes[:, free].T, best.axes[:, free].T) @ best.axes
        return axes.T @ axes

    def crossing(self, best: Solution, free: Array, index: int, side: int, rise: float) -> float | None:
        """How far to one side a parameter goes until the profile has risen so much, as in MINOS."""
        step = best.axes[:, index] @ best.axes * side * math.sqrt(rise) / np.linalg.norm(best.axes[:, index])
        others, before = free[free != index], (0.0, 0.0)
        for _ in range(12):  # secants on the root of the rise, which is nearly straight
            start = best.values + step
            is_inside = ((self._values[LOWER] < start) & (start < self._values[UPPER]))[free].all()
            if not is_inside or (found := self.minimum(start, others)) is None or found.cost <= best.cost:
                return None
            distance, height = float(step[index]), math.sqrt((found.cost - best.cost) / rise)
            if not 0.1 < (slope := (height - before[1]) * distance / (distance - before[0])) < 10:
                return None
            factor, before = max(1 + (1 - height) / slope, 0.1), (distance, height)
            if abs(1 - height) < 1e-3:
                return distance * factor
            step = (found.values - best.values) * factor
        return None
