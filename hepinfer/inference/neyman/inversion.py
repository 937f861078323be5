"""Finding all the values that a test accepts."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.fitting.pieces import Piece
from hepinfer.solve.crossing import roots_between

ENDLESS = 1e12  # steps, past which an accepted stretch is taken to have no end
MOST_PROBES = 24  # values that toys test in search of islands


class Listing(NamedTuple):
    """For each enumerated outcome: a number that identifies it, its probability, and whether it outranks the data."""

    labels: Array
    probability: Array
    before: Array


class Verdict(NamedTuple):
    """The test of one value."""

    p: float
    listing: Listing | None = None


def _swing(p: tuple[float, float], listings: tuple[Listing, Listing]) -> tuple[float, float, bool]:
    """Bounds on the p-value between two tested values, and whether any outcome changed places with the data.

    Each outcome is taken to change places at most once between values that are close enough for the bounds to matter.
    """
    a, b = listings
    _, in_a, in_b = np.intersect1d(a.labels, b.labels, return_indices=True)
    changed, least, most = a.before[in_a] != b.before[in_b], 1.0, 0.0
    for own_p, own, shared in zip(p, listings, (in_a, in_b), strict=True):
        moved = np.ones(len(own.before), bool)
        moved[shared] = changed
        least = min(least, own_p - own.probability[moved & ~own.before].sum())
        most = max(most, own_p + own.probability[moved & own.before].sum())
    first, second, counted = a.probability[in_a], b.probability[in_b], ~(a.before[in_a] & b.before[in_b])
    curvature = ((first - second) ** 2 / (first + second + 1e-300))[counted].sum()
    return least - curvature, most + curvature, bool(changed.any())


class Inversion:
    """Walks outwards from `anchors`, then narrows down every change between acceptance and rejection.

    `resolution` is how closely a change is located, in units of the anchors' spacing. Holes and islands are sought down
    to the width `finest`, in the same units.
    """

    far = 20  # no accepted piece is sought beyond a value whose p-value is this many times too small

    def __init__(
        self,
        test: Callable[[float], Verdict],
        alpha: float,
        anchors: Sequence[float],
        bounds: tuple[float, float],
        resolution: float,
        finest: float,
    ) -> None:
        self._test, self._alpha = test, alpha
        self._p: dict[float, float] = {}
        self._verdicts: dict[float, Verdict] = {}
        points = self._anchors = sorted(set(anchors))
        gaps = sorted(b - a for a, b in pairwise(points))
        self._unit = gaps[min(len(gaps) // 2, len(gaps) - 2)]  # the widest gap may be endless in all but name
        self._resolution, self._finest = resolution * self._unit, finest * self._unit
        for point in points:
            self._try(point)
        self._ends = (
            self._walk(points[0], -max(points[1] - points[0], self._unit), bounds[0]),
            self._walk(points[-1], max(points[-1] - points[-2], self._unit), bounds[1]),
        )
        self._refine()

    def _try(self, value: float) -> float:
        if value not in self._p:
            self._verdicts[value] = self._test(value)
            self._p[value] = self._verdicts[value].p
        return self._p[value]

    def _accepts(self, value: float) -> bool:
        return self._try(value) > self._alpha

    def _walk(self, point: float, step: float, bound: float) -> float:
        """Go on until the values are clearly rejected. Returns the end of the last piece, should it be accepted."""
        reach, strides, certain = abs(step) * ENDLESS, 0, 0
        while point != bound and self._try(point) > self._alpha / self.far:
            certain = certain + 1 if self._p[point] > 1 - 1e-9 else 0
            if abs(step) > reach or (certain >= 3 and strides >= 2):
                return bound
            point = bound if abs(bound - point) <= abs(step) else point + step
            strides += 1
            step *= 1.5 if strides < 5 else 2 if strides < 10 else 10
        self._try(point)
        return point

    def _refine(self) -> None:
        for low, high in list(pairwise(sorted(self._p))):
            self._examine(low, high)

    def _examine(self, low: float, high: float) -> None:
        a, b, middle = self._verdicts[low], self._verdicts[high], (low + high) / 2
        same, changed = self._accepts(low) == self._accepts(high), False
        if high - low <= max(self._finest if same else self._resolution, 1e-14 * abs(middle)):
            return
        if a.listing is not None and b.listing is not None:
            least, most, changed = _swing((a.p, b.p), (a.listing, b.listing))
            if same and (least > self._alpha or most <= self._alpha):
                return
        elif same:
            return
        if not same and not changed:
            roots_between(lambda x: np.array(self._try(float(x)) - self._alpha), low, high, self._resolution)
            return
        self._try(middle)
        self._examine(low, middle)
        self._examine(middle, high)
        del self._verdicts[middle]

    def _crossing(self, inside: float, outside: float, level: float) -> float:
        return outside  # rounding outwards keeps the coverage

    def _is_hole(self, low: float, high: float) -> bool:
        return high - low > self._finest

    def _edges(self, level: float) -> list[float]:
        """The ends of the stretches on which the p-value is above `level`."""
        points = sorted(self._p)
        edges = [self._ends[0]] if self._p[points[0]] > level else []
        for low, high in pairwise(points):
            if (inside := self._p[low] > level) != (self._p[high] > level):
                edges.append(self._crossing(low, high, level) if inside else self._crossing(high, low, level))
        return edges + [self._ends[1]] * (len(edges) % 2)

    def pieces(self) -> list[Piece]:
        edges = self._edges(self._alpha)
        pieces: list[Piece] = []
        for low, high in zip(edges[::2], edges[1::2], strict=True):
            if pieces and not self._is_hole(pieces[-1][1], low):
                low = pieces.pop()[0]
            pieces.append((float(low), float(high)))
        return pieces


class ToyInversion(Inversion):
    """For p-values from toys. Small counts make them saw-toothed, so islands are sought where they nearly pass."""

    far = 3

    def __init__(
        self,
        test: Callable[[float], Verdict],
        alpha: float,
        anchors: Sequence[float],
        bounds: tuple[float, float],
        toys: float,
    ) -> None:
        self._least_p, self._noise = 0.5 / toys, math.sqrt(alpha * (1 - alpha) / toys)
        resolution = 2 / math.sqrt(toys)
        super().__init__(test, alpha, anchors, bounds, resolution, 4 * resolution)

    def _width(self, gap: Piece) -> float:
        """Scaled down far from the anchors, where the p-value changes slowly."""
        distance = min(abs(end - anchor) for end in gap for anchor in self._anchors)
        return (gap[1] - gap[0]) / max(1, distance / self._unit)

    def _refine(self) -> None:
        for _ in range(MOST_PROBES):
            self._bisect_changes()
            near = [
                gap
                for gap in pairwise(sorted(self._p))
                if self._alpha / 2 < max(map(self._try, gap)) <= self._alpha and self._width(gap) > self._finest
            ]
            if not near:
                break
            self._try(sum(max(near, key=self._width)) / 2)
        self._bisect_changes()

    def _bisect_changes(self) -> None:
        for low, high in list(pairwise(sorted(self._p))):
            while self._accepts(low) != self._accepts(high) and self._width((low, high)) > self._resolution:
                middle = (low + high) / 2
                low, high = (middle, high) if self._accepts(middle) == self._accepts(low) else (low, middle)

    def _crossing(self, inside: float, outside: float, level: float) -> float:
        p = np.clip([self._p[inside], level, self._p[outside]], self._least_p, 1 - self._least_p)
        z = special.ndtri(p)  # nearly straight in the value
        return inside + (outside - inside) * float((z[0] - z[1]) / ((z[0] - z[2]) or 1))

    def _is_hole(self, low: float, high: float) -> bool:
        return any(low <= value <= high and p < self._alpha - 2 * self._noise for value, p in self._p.items())

    def mc_error(self) -> tuple[float, float]:
        """Half the farthest that each end moves if all p-values are off by two of their binomial errors."""
        own, *others = (self._edges(self._alpha + shift * self._noise) for shift in (0, -2, 2))

        def error(end: int) -> float:
            moves = [abs(edges[end] - own[end]) / 2 for edges in others if edges and edges[end] != own[end]]
            return math.hypot(max(moves), self._resolution / 4) if moves else 0.0

        return error(0), error(-1)
