"""Other starts for a user's function, of which little is known, when the data contradict the fit."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from hepinfer import graph
from hepinfer.arrays import Array
from hepinfer.graph import derivative
from hepinfer.models.parametric.peak_search import Peak, PeakSearch
from hepinfer.models.parametric.residuals import Cells, is_contradicted
from hepinfer.models.shapes.functions import Curve
from hepinfer.solve.remote import is_remote
from hepinfer.solve.search import Fits, Guide, Starts
from hepinfer.solve.solver import Found

MARGINS = {True: 25.0, False: 9.0}  # the gain in -2 ln L that seems possible, with and without the user's own start
FEATURE = 9.0  # the squared significance of a feature that a fit from the user's own start does not give up
ROUNDS, GUESSES, PLACES, KEPT = 4, 500, 200, 4  # of the random search
LIFTS = (0.0, 0.1, 1.0, 10.0)  # in units of the mean: how far above counts least squares aim, to end up positive
Heights = Callable[[Array], Array]


class CurveSearch:
    """Makes the guides of a term whose data sets are `factors` × a curve at the places `x`, which has a row per axis.

    `variances` are those of all data sets. Without them the data are counts of a `unit`, or for 0 of unknown scatter.
    """

    def __init__(
        self, curve: Curve, names: Sequence[str], x: Array, factors: Any, variances: Array | None, unit: float = 1.0
    ) -> None:
        self.curve, self.x, self.factors, self.variances, self.unit = (
            curve,
            x,
            factors + np.zeros(x.shape[1]),
            variances,
            unit,
        )
        self.parameters = list(map(graph.variable, names))
        self.axes = [graph.variable(("x", axis)) for axis in range(len(x))]
        self.node = curve(*self.axes, *self.parameters)
        self.is_linear = all(derivative(self.node, by).inputs.isdisjoint(self.parameters) for by in self.parameters)
        peaks = [Peak(axis, *peak) for axis, own in enumerate(self.axes) for peak in graph.peaks_of(self.node, own)]
        peaks = [peak for peak in peaks if (peak.centre.inputs | peak.width.inputs).isdisjoint(self.axes)]
        self.peaks = PeakSearch(names, peaks, list(zip(x.min(axis=1), x.max(axis=1), strict=True)), self)

    @property
    def peak_locations(self) -> frozenset[str]:
        return frozenset(node.payload for peak in self.peaks.peaks for node in peak.centre.inputs)

    def __call__(self, data: Array, index: Array, is_constrained: Array) -> list[Guide]:
        return [*self.peaks(data, index, is_constrained), _CurveGuide(self, data, index, is_constrained)]

    def cells(self, data: Array, rows: Array, axis: int) -> Cells:
        factor, variances = graph.variable(("factor",)), self.variances
        columns = {factor: self.factors, **dict(zip(self.axes, self.x, strict=True))}
        if variances is None and not self.unit:  # neighbours differ by their scatter, and less by the curve
            bends = np.diff(data[rows][:, self.x[axis].argsort()], 2) if data.shape[1] > 8 else 1e-6 * data[rows]
            variances = np.quantile(bends**2, 0.4, axis=1, keepdims=True) / 1.65 + 1e-300
        return Cells(self.x[axis], data[rows], factor * self.node, columns, variances, self.unit)

    def resolution(self, data: Array, axis: int) -> float:
        return np.ptp(self.x[axis]) / len(np.unique(self.x[axis])) / 2

    def supports(self, data: Array, row: int, peak: Peak, centre: float, width: float) -> bool:
        return len(np.unique(self.x[peak.axis][np.abs(self.x[peak.axis] - centre) < 4 * width])) > 1


class _CurveGuide(Guide):
    def __init__(self, search: CurveSearch, data: Array, index: Array, is_constrained: Array) -> None:
        self._search, self._data, self._index, self._is_constrained = search, data, index, is_constrained

    def _is_guided(self, fits: Fits) -> bool:
        return bool(((fits.start != 1) & (fits.lower < fits.upper))[self._index].any())

    def _misses(self, found: Starts) -> tuple[Array, Array]:
        cells = self._search.cells(self._data, found.rows, 0)
        residuals, variances = cells.compared(self._search.parameters, found.points[:, self._index])
        return residuals, variances

    def starts(self, fits: Fits, best: Found, rows: Array, turn: int) -> Iterator[Starts]:
        search, is_doubtful = self._search, ~best.converged[rows]
        if not search.is_linear and not turn:
            is_doubtful |= is_contradicted(
                *self._misses(Starts(rows, best.values[rows])), MARGINS[self._is_guided(fits)]
            )
            if self._is_guided(fits):  # far from the user's start, a curve has usually become a straight line
                is_doubtful |= is_remote(best.values[rows], fits.start).any(axis=1)
        for row in rows[is_doubtful] if not turn else ():
            found = self._random_starts(fits, row, best.values[row, self._index], best.nll[row] == np.inf)
            points = best.values[[row] * len(found)]
            points[:, self._index] = found
            yield Starts(np.full(len(found), row), points)
        for peak in search.peaks.peaks:  # a width keeps the sign of its start if that makes no difference
            for p in self._index[[own in peak.width.inputs for own in search.parameters]]:
                if len(crossed := rows[best.values[rows, p] * fits.start[p] < 0]):
                    yield Starts(crossed, best.values[crossed] * np.where(np.arange(len(fits.start)) == p, -1, 1))

    def prefers(self, fits: Fits, found: Starts, gain: Array, best: Found) -> Array | bool:
        """The user's own start gives way only to a fit that keeps every clear feature which that one described."""
        if not self._is_guided(fits) or self._search.peaks.peaks or self._search.is_linear:
            return True
        (new, variances), (old, _) = self._misses(found), self._misses(Starts(found.rows, best.values[found.rows]))
        sums = np.nan_to_num((new**2 - old**2) / variances, neginf=0, posinf=0).clip(-1e6).cumsum(axis=1)
        worst_run = (sums - np.minimum.accumulate(sums, axis=1).clip(max=0)).max(axis=1)
        return (worst_run < FEATURE) | ~best.converged[found.rows]

    def _random_starts(self, fits: Fits, row: int, best: Array, is_undefined: bool) -> Array:
        """By least squares. Linear parameters are solved for, and the others are tried as places, widths and rates."""
        search, rng, start = self._search, np.random.default_rng(0), fits.start[self._index]
        lower, upper = (
            np.where(self._is_constrained[self._index], best, own[self._index]) for own in (fits.lower, fits.upper)
        )
        cells, some = search.cells(self._data, np.array([row]), 0), slice(None, None, -(-search.x.shape[1] // PLACES))
        some = some if search.curve.pointwise else slice(None)
        variances = (
            np.maximum(np.abs(cells.observed), cells.unit) * cells.unit if cells.variances is None else cells.variances
        )
        errors = np.sqrt(np.broadcast_to(variances, cells.observed.shape)[0])
        x, y, errors = search.x[:, some], (cells.observed[0] / search.factors)[some], (errors / search.factors)[some]
        errors = np.where(errors > 0, errors, errors.max() or 1.0)
        node = search.curve(*search.axes, *search.parameters, lenient=True)

        def heights(points: Array) -> Array:
            return (
                graph.evaluate_at([node], search.parameters, points, dict(zip(search.axes, x, strict=True)))[:, 0]
                / errors
            )

        def guesses(count: int) -> Array:
            drawn = _guesses(x, np.abs(y - np.median(y)) / errors, start, (count, len(best)), rng)
            drawn = np.where(rng.random(drawn.shape) < 0.1, best, drawn)
            inside = np.where(np.isfinite(upper - lower), lower + (upper - lower) * rng.random(drawn.shape), best)
            return np.where((lower <= drawn) & (drawn <= upper), drawn, inside)

        linear = _linear(heights, guesses(64), np.flatnonzero(lower < upper), rng)

        def judged(points: Array, lift: float = 0.0) -> tuple[Array, Array]:
            target = (y + lift * np.abs(y).mean()) / errors
            points = np.clip(_solved(heights, points, linear, target), lower, upper)
            return points, np.nan_to_num(((heights(points) - target) ** 2).sum(axis=1), nan=np.inf, posinf=np.inf)

        leaders = np.array([best, start])
        for attempt in range(ROUNDS if len(linear) < np.count_nonzero(lower < upper) else 0):
            points = guesses(GUESSES if search.curve.is_traced else GUESSES // 4)
            if attempt:
                points = np.where(
                    rng.random(points.shape) < 0.5, points, leaders[rng.integers(len(leaders), size=len(points))]
                )
            points, chi2 = judged(np.concatenate([leaders, points]))
            leaders = points[np.unique(chi2.astype(np.float32), return_index=True)[1][:KEPT]]
        for index in np.flatnonzero(start > 0):
            mirrored, chi2 = judged(np.where(np.arange(len(best)) == index, abs(leaders), leaders))
            leaders = np.where((chi2 <= judged(leaders)[1] * (1 + 1e-9))[:, None], mirrored, leaders)
        lifts = LIFTS if is_undefined or cells.variances is None else LIFTS[:1]
        return np.concatenate([leaders, *(judged(leaders[:2], lift)[0] for lift in lifts)])


def _guesses(x: Array, prominence: Array, start: Array, shape: Any, rng: np.random.Generator) -> Array:
    axes, chances = rng.integers(len(x), size=shape), prominence**2 + 1e-300
    spans, signs = np.ptp(x, axis=1)[axes], rng.choice([-1, 1], shape)
    kinds = [
        x[axes, rng.choice(len(chances), shape, p=chances / chances.sum())],
        spans * 10 ** rng.uniform(-2.3, 0, shape),
        signs / spans * rng.uniform(0, 1, shape) ** 2 * min(100, 2 * len(chances)),
        np.where(rng.random(shape) < 0.5, 0.0, signs * 10 ** rng.uniform(-1, 1, shape)),
        start * 10 ** rng.normal(0, 0.5, shape),
    ]
    return np.choose(rng.integers(len(kinds), size=shape), kinds)


def _linear(heights: Heights, rows: Array, free: Array, rng: np.random.Generator) -> list[int]:
    """Parameters in which the curve is linear, all together."""
    found: list[int] = []
    moves, middle = (np.abs(rows) + 1) * rng.uniform(0.3, 0.7, rows.shape), heights(rows)
    for index in free:
        move = moves * np.isin(np.arange(rows.shape[1]), [*found, index])
        up, down = heights(rows + move), heights(rows - move)
        bent = np.abs(up + down - 2 * middle) > 1e-9 * (np.abs(up) + np.abs(down)).max(axis=1, keepdims=True) + 1e-200
        if not bent.any() and (np.abs(up - down) > 0).any():
            found.append(index)
    return found


def _solved(heights: Heights, rows: Array, linear: list[int], target: Array) -> Array:
    if not linear:
        return rows
    rows = rows.copy()
    rows[:, linear] = 0
    base = heights(rows)
    basis = np.stack([heights(rows + unit) - base for unit in np.eye(rows.shape[1])[linear]], axis=1)
    sizes = np.abs(basis).max(axis=2, keepdims=True)
    sizes[~(sizes > 1e-150)] = np.inf
    basis = np.nan_to_num(basis / sizes)
    found = np.linalg.solve(basis @ basis.mT + 1e-12 * np.eye(len(linear)), basis @ (target - base)[..., None])
    rows[:, linear] = (found / sizes)[..., 0]
    return rows
