"""Numerical integration: averages over priors, and a one-dimensional density with its quantiles."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.polynomial import legendre

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.stats.roots import bisect, false_position

ORDER = 16  # of the polynomial on each panel of a density

gauss_legendre = functools.cache(legendre.leggauss)


def product_rule(nodes: Sequence[Array], weights: Sequence[Array]) -> tuple[Array, Array]:
    """The points (one in each row) and weights of a grid with one rule on each axis."""
    if not nodes:
        return np.empty((1, 0)), np.ones(1)
    points = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))
    return points, functools.reduce(np.multiply.outer, weights).ravel()


def tanh_sinh(steps: Iterable[float]) -> tuple[Array, Array]:
    """A rule for the unit cube, with a step for each axis, that copes with an integrand singular on the faces."""
    axes = [np.arange(-round(2.9 / step), round(2.9 / step) + 1) * step for step in steps]
    weights = [np.cosh(t) / np.cosh(np.pi / 2 * np.sinh(t)) ** 2 for t in axes]
    return product_rule([1 / (1 + np.exp(-np.pi * np.sinh(t))) for t in axes], [w / w.sum() for w in weights])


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
        self._panels: list[tuple[float, float, Array]] = []
        self._total, self.cut = 0.0, False
        points = _graded(np.unique(anchors))
        heights = log_density((points[1:] + points[:-1]) / 2)
        self._peak = float(heights.max())
        if not math.isfinite(self._peak):
            raise InputError("the posterior is zero or not a number where the likelihood is largest; check the prior")
        self._rough_total = float(np.exp(heights - self._peak) @ np.diff(points))
        for low, high in itertools.pairwise(points):
            self._cover(low, high)
        self._follow(points[0], -np.diff(points[:5]).max(), bounds[0])
        self._follow(points[-1], np.diff(points[-5:]).max(), bounds[1])
        lows, highs, series = zip(*sorted(self._panels, key=lambda panel: panel[0]), strict=True)
        self._lows, self._widths = np.array(lows), np.subtract(highs, lows)
        self._series = np.array(series).T / self._total
        self._integrals = legendre.legint(self._series, lbnd=-1) * self._widths / 2
        self._before = np.concatenate([[0], np.cumsum(self._series[0] * self._widths)])

    def _cover(self, low: float, high: float, depth: int = 0) -> float:
        """Add panels between `low` and `high`, and return their integral."""
        nodes, weights = gauss_legendre(ORDER)
        logs = self._log_density(low + (high - low) * (nodes + 1) / 2) - self._peak
        if not (logs < 600).all():
            raise InputError("the posterior is not a number, or lies far from the likelihood; check the prior")
        series = (weights * np.exp(logs)) @ _legendre_table() * (np.arange(ORDER) + 0.5)
        mass, error = series[0] * (high - low), np.abs(series[-3:]).max() * (high - low)
        if error > self._tolerance * max(self._total + mass, self._rough_total):
            if depth < 100 and high - low > 1e-13 * abs(low):
                middle = (low + high) / 2
                return self._cover(low, middle, depth + 1) + self._cover(middle, high, depth + 1)
            if mass > 1e-4 * self._rough_total:
                raise InputError(f"the posterior cannot be normalised: it diverges near {low:.6g}; use another prior")
        self._panels.append((low, high, series))
        self._total += mass
        return mass

    def _follow(self, point: float, step: float, bound: float) -> None:
        """Add panels of doubling width, until they hold nothing more."""
        mass, undiminished = math.inf, 0
        while undiminished < 16:
            if point == bound or mass < self._tolerance * self._total:
                return
            following = bound if abs(bound - point) <= 1.5 * abs(step) else point + step
            previous, mass = mass, self._cover(min(point, following), max(point, following))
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
        from scipy.optimize import brentq

        grid = self._point(np.arange(len(self._lows))[:, None], np.linspace(-1, 1, 33)).ravel()
        heights = self.pdf(grid)

        def pieces(level: float) -> Array:
            change = np.flatnonzero(np.diff(heights > level, prepend=False, append=False))
            before, after = np.maximum(change - 1, 0), np.minimum(change, len(grid) - 1)
            return false_position(lambda x: self.pdf(x) - level, grid[before], grid[after]).reshape(-1, 2)

        def surplus(log_level: float) -> float:
            return float(np.diff(self.cdf(pieces(math.exp(log_level)))).sum()) - probability

        top = math.log(heights.max())
        level = brentq(surplus, top - 120, top + 1, xtol=1e-12)
        if abs(surplus(level)) > 1e-5:  # a plateau, on which any part would do
            return self.quantile(np.array([[1 - probability, 1 + probability]]) / 2)
        return pieces(math.exp(level))


@functools.cache
def _legendre_table() -> Array:
    return legendre.legvander(gauss_legendre(ORDER)[0], ORDER - 1)
