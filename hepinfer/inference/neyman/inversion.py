"""Finding all the values that a test accepts."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from hepinfer.arrays import Array

FAR = 20  # no accepted piece is sought beyond a value whose p-value is this many times too small
ENDLESS = 1e12  # steps, past which an accepted stretch is taken to have no end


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
    to the width `finest`, in the same units. A `noisy` test, made with toys, is taken to change once on each side.
    """

    def __init__(
        self,
        test: Callable[[float], Verdict],
        alpha: float,
        anchors: Sequence[float],
        bounds: tuple[float, float],
        *,
        resolution: float = 1e-11,
        finest: float = 1e-8,
        noisy: bool = False,
    ) -> None:
        self._test, self._alpha, self._noisy = test, alpha, noisy
        self.p: dict[float, float] = {}
        self._verdicts: dict[float, Verdict] = {}
        points = sorted(set(anchors))
        self.unit = sorted(b - a for a, b in pairwise(points))[-2:][0]  # the widest gap may be endless in all but name
        self._resolution, self._finest = resolution * self.unit, finest * self.unit
        for point in points:
            self._try(point)
        ends = (
            self._walk(points[0], -max(points[1] - points[0], self.unit), bounds[0]),
            self._walk(points[-1], max(points[-1] - points[-2], self.unit), bounds[1]),
        )
        for low, high in list(pairwise(sorted(self.p))):
            self._examine(low, high)
        self.pieces = self._pieces(ends)

    def _try(self, value: float) -> float:
        if value not in self.p:
            self._verdicts[value] = self._test(value)
            self.p[value] = self._verdicts[value].p
        return self.p[value]

    def _accepts(self, value: float) -> bool:
        return self._try(value) > self._alpha

    def _walk(self, point: float, step: float, bound: float) -> float:
        """Go on until the values are clearly rejected. Returns the end of the last piece, should it be accepted."""
        reach, strides, certain = abs(step) * ENDLESS, 0, 0
        while point != bound and self._try(point) > self._alpha / (1 if self._noisy else FAR):
            certain = certain + 1 if self.p[point] > 1 - 1e-9 else 0
            if abs(step) > reach or (certain >= 3 and strides >= 2):
                return bound
            point = bound if abs(bound - point) <= abs(step) else point + step
            strides += 1
            step *= 1.5 if strides < 5 else 2 if strides < 10 else 10
        self._try(point)
        return point

    def _examine(self, low: float, high: float) -> None:
        a, b, middle = self._verdicts[low], self._verdicts[high], (low + high) / 2
        same = self._accepts(low) == self._accepts(high)
        if high - low <= max(self._finest if same else self._resolution, 1e-14 * abs(middle)):
            return
        if a.listing is None or b.listing is None:
            if same:
                return
            changed = self._noisy
        else:
            least, most, changed = _swing((a.p, b.p), (a.listing, b.listing))
            if same and (least > self._alpha or most <= self._alpha):
                return
        if not same and not changed:
            from scipy.optimize import brentq

            brentq(lambda x: self._try(x) - self._alpha, low, high, xtol=self._resolution, rtol=1e-14, disp=False)
            return
        self._try(middle)
        self._examine(low, middle)
        self._examine(middle, high)
        del self._verdicts[middle]

    def _crossing(self, inside: float, outside: float) -> float:
        if not self._noisy:
            return outside  # rounding outwards keeps the coverage
        share = (self.p[inside] - self._alpha) / (self.p[inside] - self.p[outside])
        return inside + share * (outside - inside)

    def _pieces(self, ends: tuple[float, float]) -> list[tuple[float, float]]:
        points = sorted(self.p)
        edges = [ends[0]] if self._accepts(points[0]) else []
        for low, high in pairwise(points):
            if self._accepts(low) != self._accepts(high):
                edges.append(self._crossing(low, high) if self._accepts(low) else self._crossing(high, low))
        edges += [ends[1]] if len(edges) % 2 else []
        pieces: list[tuple[float, float]] = []
        for low, high in zip(edges[::2], edges[1::2], strict=True):
            if pieces and (self._noisy or low - pieces[-1][1] <= self._finest):
                low = pieces.pop()[0]
            pieces.append((float(low), float(high)))
        return pieces

    def mc_error(self, end: float, inwards: int, toys: int) -> float:
        """The binomial error of the p-value at an end, divided by its slope there."""
        if end in self.p and self.p[end] != self._alpha or math.isinf(end):  # noqa: RUF021
            return 0.0
        z = {x: special.ndtri(np.clip(p, 0.5 / toys, 1 - 0.5 / toys)) for x, p in self.p.items()}
        level = special.ndtri(self._alpha)
        inside = sorted((abs(x - end), x) for x in z if (x - end) * inwards > 0)
        _, near = next((pair for pair in inside if z[pair[1]] > level + 0.3), inside[-1])
        z_error = math.sqrt(self._alpha * (1 - self._alpha) / toys * 2 * math.pi) * math.exp(level**2 / 2)
        return float(z_error * abs(near - end) / max(z[near] - level, z_error))
