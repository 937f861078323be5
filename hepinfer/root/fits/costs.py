"""ROOT's fit options as a choice of points and of a cost."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.axis import TAxis
from hepinfer.root.functions.classes import TF1
from hepinfer.stats import costs
from hepinfer.stats.quadrature import gauss_legendre

Range = tuple[float, float]
ALL = slice(None)
X_STEP = 1e-3  # of an error in x, for the slope


@dataclass
class Cost:
    """A χ² or a deviance as a function of the parameters."""

    function: TF1
    kind: str  # "squares", "pearson", "likelihood", or a subclass's own likelihood
    points: list[Array]  # one array for each variable
    observed: Array
    variances: Array  # below the point, if `upper_variances` is given
    scales: Any = 1.0  # the factor on the function in each bin
    nodes: tuple[list[Array], Array] | None = None  # points and weights that average over each bin, a row for each node
    upper_variances: Array | None = None
    x_errors: Array | None = None
    unknown_scale: bool = False  # whether the errors must be taken from the scatter
    bin_weights: Array | None = None  # the mean weight of each bin's entries, if the errors must allow for it
    factors: Any = 1.0  # on the terms

    def _evaluate(self, parameters: Array, points: list[Array]) -> Array:
        return self.function.evaluator()(parameters, points)

    def expected(self, parameters: Array) -> Array:
        if self.nodes is None:
            return self._evaluate(parameters, self.points) * self.scales
        return (self._evaluate(parameters, self.nodes[0]) * self.nodes[1]).sum(axis=0) * self.scales

    def as_sums(self) -> tuple[list[Array], Array]:
        """Nodes, and by node and point the weights that give the expectation and perhaps the effect of the x errors."""
        if self.x_errors is not None:
            weights = np.array([[0, 1, 0], [-0.5 / X_STEP, 0, 0.5 / X_STEP]])[:, :, None]
            shifts = np.array([[-X_STEP], [0], [X_STEP]]) * self.x_errors
            return [self.points[0] + shifts], weights.repeat(len(self.observed), axis=2)
        if self.nodes is not None:
            return self.nodes[0], np.ascontiguousarray(self.nodes[1] * self.scales)[None]
        weights = np.empty((1, 1, len(self.observed)))
        weights[...] = self.scales
        return self.points, weights

    def unit(self) -> float:
        """Roughly the rise that makes one error, or 0 if only the scatter can tell."""
        if self.unknown_scale:
            return 0.0
        return 1.0 if self.bin_weights is None else float(self.variances.sum() / self.observed.sum())

    def terms(self, parameters: Array) -> Array:
        expected = self.expected(parameters)
        if self.kind != "squares":  # as in ROOT, a floor and no wall
            terms, floor = (costs.deviance, 1e-200) if self.kind == "likelihood" else (costs.pearson, 1e-20)
            return terms(self.observed, np.maximum(expected, np.full(len(self.observed), floor)))[0] * self.factors
        variances = self.variances
        if self.upper_variances is not None:
            variances = np.where(expected > self.observed, self.upper_variances, variances)
        if self.x_errors is not None:  # the effective variance
            below, above = (self._evaluate(parameters, [self.points[0] + h * self.x_errors]) for h in (-X_STEP, X_STEP))
            variances = variances + np.where(self.x_errors > 0, (above - below) / (2 * X_STEP), 0) ** 2
        return (self.observed - expected) ** 2 / variances

    def __call__(self, parameters: Array) -> float:
        with np.errstate(all="ignore"):
            return float(self.terms(parameters).sum())


def _usable(function: TF1, points: list[Array], options: set[str], limits: Range) -> Any:
    """An index of the points in the given range, or with "R" the function's, that the function does not reject."""
    if len(points) != function.dimension:
        raise InputError(f"{function.GetName()} has {function.dimension} variables, but the data have {len(points)}")
    if limits[0] < limits[1]:
        kept = (limits[0] <= points[0]) & (points[0] <= limits[1])
    elif "R" in options:
        kept = function.holds(*points)
    elif function.python:
        kept = np.ones(len(points[0]), dtype=bool)
    else:
        return ALL
    if function.python:
        listed = np.column_stack(points)[kept].tolist()
        kept[kept] = [not function.python.rejects(function.parameters, point) for point in listed]
    return kept


def histogram_cost(histogram: Any, function: TF1, options: set[str], limits: Range = (0, 0)) -> Cost:
    cells, centres = histogram._selected_cells(), histogram._in_cells()
    observed, variances = histogram._contents(), histogram._variances()
    kind = "likelihood" if "L" in options else "pearson" if "P" in options else "squares"
    has_w = "W" in options or "WW" in options
    if kind == "squares" and "WW" not in options:
        cells = cells[(np.abs(observed) + variances if has_w else variances)[cells].nonzero()]
    points = [x[cells] for x in centres]
    if (kept := _usable(function, points, options, limits)) is not ALL:
        cells, points = cells[kept], [x[kept] for x in points]
    cost = Cost(function, kind, points, observed[cells], variances[cells])
    if not math.isfinite(np.add.reduce(cost.observed + cost.variances)):
        raise InputError(f"{histogram.GetName()} has a bin whose content or error is not a finite number")
    if kind == "squares" and has_w:
        cost.variances, cost.unknown_scale = np.ones(len(cells)), True
    elif kind == "likelihood" and has_w and (total := cost.observed.sum()) > 0:
        mean = np.full(len(cells), cost.variances.sum() / total)
        cost.bin_weights = np.divide(cost.variances, cost.observed, out=mean, where=cost.observed != 0)
    elif kind == "pearson":
        cost.unknown_scale = histogram.is_weighted()
    if len(cells) and ("I" in options or "WIDTH" in options or "NORMWIDTH" in options):
        widths = [each[cells] for each in histogram._in_cells(TAxis.widths)]
        if options & {"WIDTH", "NORMWIDTH"}:
            volumes = np.prod(widths, axis=0)
            cost.scales = volumes / (volumes.min() if "NORMWIDTH" in options else 1.0)
        if "I" in options:
            cost.nodes = _bin_nodes(cost.points, widths, 12 if len(widths) == 1 else 5)
    return cost


def _bin_nodes(centres: list[Array], widths: list[Array], order: int) -> tuple[list[Array], Array]:
    nodes, weights = gauss_legendre(order)
    places = np.indices((order,) * len(centres)).reshape(len(centres), -1)
    points = [x + nodes[place, None] * width / 2 for x, width, place in zip(centres, widths, places, strict=True)]
    return points, (weights[places] / 2).prod(axis=0)[:, None].repeat(len(centres[0]), axis=1)


def graph_cost(table: Array, function: TF1, options: set[str], limits: Range = (0, 0)) -> Cost:
    """Points without any error are left out, unless no point has one."""
    taken = table[:, _usable(function, [table[0]], options, limits)].copy()
    if not math.isfinite(taken.sum()) or taken[2:].min(initial=0) < 0:
        x = taken[0, (np.isfinite(taken).all(axis=0) & (taken[2:] >= 0).all(axis=0)).argmin()]
        raise InputError(f"the point at x = {x:g} has a negative error, or a number that is not finite")
    taken[2] = (taken[2] + taken[3]) * (0 if "EX0" in options else 0.5)
    has_errors = (taken[2] + taken[4] + taken[5]).nonzero()[0]
    if "W" in options or not len(has_errors):
        return Cost(function, "squares", [taken[0]], taken[1], np.ones(taken.shape[1]), unknown_scale=True)
    x, y, x_errors, _, y_low, y_high = taken.take(has_errors, axis=1)
    cost = Cost(function, "squares", [x], y, y_low**2, x_errors=x_errors if x_errors.any() else None)
    if (y_low != y_high).any():  # an error of zero on one side, as at an efficiency of 1, would forbid that side
        cost.variances, cost.upper_variances = np.where([y_low > 0, y_high > 0], [y_low, y_high], [y_high, y_low]) ** 2
    return cost
