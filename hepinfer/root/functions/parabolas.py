"""The table from which TF1::GetRandom draws."""

import math
from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from hepinfer.arrays import Array

TOLERANCE = 1e-3  # of the cumulative share
MOST_HALVINGS = 40


class Parabolas:
    """ROOT's table: the cumulative share at the edges of equal cells, and a parabola through each one's middle.

    A cell whose parabola misses the function is halved, where ROOT would draw from the wrong distribution.
    """

    def __init__(self, cumulative: Callable[[Array], Array], low: float, high: float, count: int, logarithmic: bool):
        self._logarithmic = logarithmic
        edges = np.linspace(self._place(low), self._place(high), count + 1)
        for _ in range(MOST_HALVINGS):
            starts, widths = edges[:-1], np.diff(edges)
            knots = np.append(starts[:, None] + widths[:, None] * [0, 0.25, 0.5, 0.75], edges[-1])
            shares = (sums := cumulative(10**knots if logarithmic else knots)) / sums[-1]
            quarter, half, most, whole = shares[1:].reshape(-1, 4).T - shares[:-1:4]
            bulge = half - whole / 2
            misses = np.abs([quarter - whole / 4, most - 3 * whole / 4] - 0.75 * bulge).max(axis=0)
            if not (rough := np.maximum(misses, np.abs(bulge) - whole / 4) > TOLERANCE).any():
                break
            edges = np.sort(np.append(edges, knots[2::4][rough]))
        bend = np.where(np.abs(4 * bulge) > 1e-8, -4 * bulge / widths**2, 0.0)
        self._edges, self._shares = knots[::4].tolist(), shares[::4].tolist()
        self._cells = np.column_stack([starts, shares[:-1:4], whole / widths - bend * widths, 2 * bend]).tolist()

    def _place(self, x: float) -> float:
        return math.log10(x) if self._logarithmic else x

    def quantile(self, u: float) -> float:
        x, below, slope, bend = self._cells[bisect_right(self._shares, u) - 1]
        square = slope * slope + 2 * bend * (u - below)
        x += ((math.sqrt(square) if square > 0 else 0.0) - slope) / bend if bend else (u - below) / slope
        return 10**x if self._logarithmic else x

    def shares_around(self, low: float, high: float) -> tuple[float, float]:
        """At the edges that ROOT takes, which lie up to two cells further out."""
        first, last = (bisect_right(self._edges, self._place(x)) for x in (low, high))
        return self._shares[max(first - 1, 0)], self._shares[min(last + 1, len(self._cells))]
