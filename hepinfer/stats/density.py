"""A one-dimensional density that is known only by its logarithm: its integral, quantiles and highest stretches."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import legendre

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.solve.crossing import bisect, roots_between
from hepinfer.stats.quadrature import FINEST, Panels, adapt, joined, legendre_rule

ZOOMS, POINTS, FALL = (
    12,
    33,
    12.0,
)  # of the search for a narrow peak: rounds, points in each, and the bulk's depth in ln


def _graded(points: Array) -> Array:
    """With points added in far wider gaps than the others, such as between two peaks, whose flanks would be missed."""
    gaps = np.diff(points)
    steps = np.quantile(gaps, 0.5, method="lower") * 4.0 ** np.arange(2, 30)
    wide = [(low, high, steps[steps < (high - low) / 2]) for low, high in itertools.pairwise(points)]
    return np.unique(np.concatenate([points, *(np.append(low + near, high - near) for low, high, near in wide)]))


class Density:
    """A density known by its logarithm up to a constant, held as polynomials on adaptive panels.

    `anchors` are points inside its bulk. From them it is followed outwards until it vanishes or reaches `bounds`.
    `cut` tells whether an endless tail was left out, as is one with less than the share `faint` in each doubling.
    """

    def __init__(
        self,
        log_density: Callable[[Array], Array],
        anchors: Sequence[float],
        bounds: tuple[float, float],
        tolerance: float = 1e-11,
        faint: float = 3e-5,
    ) -> None:
        self._log_density, self._tolerance, self._faint = log_density, tolerance, faint
        self._panels: list[Panels] = []
        self._total, self.cut = 0.0, False
        points = _graded(np.unique(anchors))
        heights = log_density((points[1:] + points[:-1]) / 2)
        self._peak = float(heights.max())
        if not math.isfinite(self._peak):
            raise InputError("the posterior is zero or not a number where the likelihood is largest; check the prior")
        self._rough_total = float(np.exp(heights - self._peak) @ np.diff(points))
        self._cover(points)
        self._follow(points[0], -np.diff(points[:5]).max(), bounds[0])
        self._follow(points[-1], np.diff(points[-5:]).max(), bounds[1])
        self._lows, self._widths, terms = joined(self._panels)
        self._series = terms.T / (self._widths * self._total)
        self._integrals = legendre.legint(self._series, lbnd=-1) * self._widths / 2
        self._before = np.concatenate([[0], np.cumsum(self._series[0] * self._widths)])

    def _scaled(self, x: Array) -> Array:
        logs = self._log_density(x) - self._peak
        if not (logs < 600).all():
            raise InputError("the posterior is not a number, or lies far from the likelihood; check the prior")
        return np.exp(logs)

    def _cover(self, edges: Array) -> float:
        """Add panels between the edges, and return their integral."""
        scale = max(self._total, self._rough_total)
        panels = adapt(self._scaled, edges, np.zeros(len(edges) - 1, int), legendre_rule(self._tolerance), scale)
        masses = panels.terms[:, 0]
        diverges = np.isnan(masses) | ((panels.widths <= FINEST * np.abs(panels.lows)) & (masses > 1e-4 * scale))
        if diverges.any():
            place = panels.lows[diverges][0]
            raise InputError(f"the posterior cannot be normalised: it diverges near {place:.6g}; use another prior")
        self._panels.append(panels)
        self._total += masses.sum()
        return float(masses.sum())

    def _follow(self, point: float, step: float, bound: float) -> None:
        """Add panels of doubling width, until they hold nothing more."""
        mass, undiminished = math.inf, 0
        while undiminished < 16:
            if point == bound or mass < self._tolerance * self._total:
                return
            following = bound if abs(bound - point) <= 1.5 * abs(step) else point + step
            previous, mass = mass, self._cover(np.sort([point, following]))
            if math.isinf(bound) and mass > 0.8 * previous:
                undiminished += 1
                if mass < min(self._faint * self._total, 1.2 * previous):
                    self.cut = True
                    return
            point, step = following, 2 * step
        raise InputError(
            "the posterior cannot be normalised: it falls too slowly, as when an efficiency may be zero; "
            "bound the parameter, or use a prior that falls faster"
        )

    def _point(self, panel: Array, t: Array) -> Array:
        return self._lows[panel] + self._widths[panel] * (t + 1) / 2

    def quantile(self, probability: Array) -> Array:
        panel = np.clip(np.searchsorted(self._before, probability) - 1, 0, len(self._lows) - 1)
        rest, integrals = probability - self._before[panel], self._integrals[:, panel]
        t = bisect(lambda t: legendre.legval(t, integrals, tensor=False) < rest, -np.ones(panel.shape), 1.0, steps=44)
        return self._point(panel, t)

    def _evaluate(self, table: Array, x: Array) -> tuple[Array, Array]:
        panel = np.clip(np.searchsorted(self._lows, x, side="right") - 1, 0, len(self._lows) - 1)
        t = np.clip(2 * (x - self._lows[panel]) / self._widths[panel] - 1, -1, 1)
        return panel, (legendre.legvander(t, len(table) - 1) * table.T[panel]).sum(axis=-1)

    def pdf(self, x: Array) -> Array:
        return self._evaluate(self._series, x)[1]

    def cdf(self, x: Array) -> Array:
        panel, within = self._evaluate(self._integrals, x)
        return self._before[panel] + within

    def highest(self, probability: float) -> Array:
        """The pieces (one in each row) where the density is highest and which together hold `probability`."""
        grid = self._point(np.arange(len(self._lows))[:, None], np.linspace(-1, 1, 33)).ravel()
        heights = self.pdf(grid)

        def pieces(level: float) -> Array:
            change = np.flatnonzero(np.diff(heights > level, prepend=False, append=False))
            before, after = np.maximum(change - 1, 0), np.minimum(change, len(grid) - 1)
            return roots_between(lambda x: self.pdf(x) - level, grid[before], grid[after]).reshape(-1, 2)

        def surplus(log_level: Array) -> Array:
            return np.diff(self.cdf(pieces(math.exp(log_level)))).sum() - probability

        top = math.log(heights.max())
        level = roots_between(surplus, top - 120, top + 1, 1e-12)
        if abs(surplus(level)) > 1e-5:  # a plateau, on which any part would do
            return self.quantile(np.array([[1 - probability, 1 + probability]]) / 2)
        return pieces(math.exp(level))


def log_integral(
    log_function: Callable[[Array], Array],
    search: Sequence[float],
    bounds: tuple[float, float],
    tolerance: float = 1e-11,
) -> float:
    """ln ∫ f between the bounds, for an f whose peak, however narrow, lies between the ends of `search`."""
    low, high = min(search), max(search)
    for _ in range(ZOOMS):
        edges = np.linspace(low, high, POINTS + 1)
        grid = (edges[1:] + edges[:-1]) / 2
        logs = log_function(grid)
        if logs.max() == -np.inf:
            return -np.inf
        bulk = np.flatnonzero(logs > logs.max() - FALL)
        low, high = edges[max(bulk[0] - 1, 0)], edges[min(bulk[-1] + 2, POINTS)]
        if len(bulk) > POINTS // 4:
            break
    # Any point's value over its normalised density is the integral.
    peak = grid[[logs.argmax()]]
    density = Density(log_function, np.linspace(low, high, 5).tolist(), bounds, tolerance)
    return float(logs.max() - np.log(density.pdf(peak)[0]))
