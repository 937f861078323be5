"""ROOT's fit options as a choice of points and of a cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.functions import TF1
from hepinfer.stats import costs
from hepinfer.stats.integration import gauss_points

Range = tuple[float, float]


@dataclass
class Cost:
    """A χ² or a deviance as a function of the parameters."""

    function: TF1
    kind: str  # "squares", "pearson" or "likelihood"
    points: list[Array]  # one array for each variable
    observed: Array
    variances: Array  # below the point, if `upper_variances` is given
    scales: Any = 1.0  # the factor on the function in each bin
    nodes: tuple[list[Array], Array] | None = None  # points and weights that average over each bin
    upper_variances: Array | None = None
    x_errors: Array | None = None
    unknown_scale: bool = False  # whether the errors must be taken from the scatter
    weights: Any = 1.0

    def __post_init__(self) -> None:
        self._evaluate = self.function.evaluator()
        self._floor = np.full(len(self.observed), 1e-200 if self.kind == "likelihood" else 1e-20)  # as in ROOT, no wall

    def expected(self, parameters: Array) -> Array:
        if self.nodes is None:
            return self._evaluate(parameters, self.points) * self.scales
        return (self._evaluate(parameters, self.nodes[0]) * self.nodes[1]).sum(axis=-1) * self.scales

    def terms(self, parameters: Array) -> Array:
        expected = self.expected(parameters)
        if self.kind == "likelihood":
            return costs.deviance(self.observed, np.maximum(expected, self._floor))[0] * self.weights
        if self.kind == "pearson":
            return costs.pearson(self.observed, np.maximum(expected, self._floor))[0]
        variances = self.variances
        if self.upper_variances is not None:
            variances = np.where(expected > self.observed, self.upper_variances, variances)
        if self.x_errors is not None:  # the effective variance
            below, above = (self._evaluate(parameters, [self.points[0] + h * self.x_errors]) for h in (-1e-3, 1e-3))
            variances = variances + np.where(self.x_errors > 0, (above - below) / 2e-3, 0) ** 2
        return (self.observed - expected) ** 2 / variances

    def __call__(self, parameters: Array) -> float:
        with np.errstate(all="ignore"):
            return float(self.terms(parameters).sum())


def _usable(function: TF1, points: list[Array], kept: Array, options: set[str], limits: Range) -> Array:
    """Narrow `kept` to the given range or with "R" the function's, and to what the function does not reject."""
    if len(points) != function.dimension:
        raise InputError(f"{function.GetName()} has {function.dimension} variables, but the data have {len(points)}")
    if limits[0] < limits[1]:
        kept = kept & (limits[0] <= points[0]) & (points[0] <= limits[1])
    elif "R" in options:
        kept = kept & function.holds(*points)
    if function.python:
        listed = np.column_stack(points)[kept].tolist()
        kept[kept] = [not function.python.rejects(function.parameters, point) for point in listed]
    return kept


def histogram_cost(histogram: Any, function: TF1, options: set[str], limits: Range = (0, 0)) -> Cost:
    def flat(grid: Array) -> Array:
        return np.broadcast_to(grid, histogram._shape)[histogram._selected()].ravel(order="F")

    points = [flat(centres) for centres in histogram._mesh()]
    observed, variances = flat(histogram.values(flow=True)), flat(histogram.variances(flow=True))
    kind = "likelihood" if "L" in options else "pearson" if "P" in options else "squares"
    unit_errors = kind == "squares" and bool(options & {"W", "WW"})
    if kind != "squares" or "WW" in options:
        kept = np.ones(len(observed), dtype=bool)
    else:
        kept = (variances > 0) | ((observed != 0) & unit_errors)
    kept = _usable(function, points, kept, options, limits)
    variances = np.ones(len(kept)) if unit_errors else variances
    cost = Cost(function, kind, [x[kept] for x in points], observed[kept], variances[kept])
    cost.unknown_scale = unit_errors or (kind == "pearson" and histogram.is_weighted())
    if options & {"WIDTH", "NORMWIDTH"}:
        volumes = flat(histogram._volumes())[kept]
        cost.scales = volumes / (volumes.min() if "NORMWIDTH" in options else 1.0)
    if "I" in options:
        widths = [flat(each)[kept] for each in histogram._mesh(lambda axis: axis.widths())]
        cost.nodes = _bin_nodes(cost.points, widths, 12 if len(points) == 1 else 5)
    return cost


def _bin_nodes(centres: list[Array], widths: list[Array], order: int) -> tuple[list[Array], Array]:
    halves = [width / 2 for width in widths]
    rules = [gauss_points(x - half, x + half, order) for x, half in zip(centres, halves, strict=True)]
    places = np.indices((order,) * len(rules)).reshape(len(rules), -1)
    weights = np.prod([rule[1][:, place] for rule, place in zip(rules, places, strict=True)], axis=0)
    return [rule[0][:, place] for rule, place in zip(rules, places, strict=True)], weights / weights.sum(
        1, keepdims=True
    )


def graph_cost(table: Array, function: TF1, options: set[str], limits: Range = (0, 0)) -> Cost:
    """Points without any error are left out, unless no point has one."""
    x, y, x_low, x_high, y_low, y_high = table
    x_errors = (x_low + x_high) / 2 * ("EX0" not in options)
    has_errors = (x_errors > 0) | (y_low > 0) | (y_high > 0)
    if "W" in options or not has_errors.any():
        kept = _usable(function, [x], np.ones(len(x), dtype=bool), options, limits)
        return Cost(function, "squares", [x[kept]], y[kept], np.ones(kept.sum()), unknown_scale=True)
    kept = _usable(function, [x], has_errors, options, limits)
    # An error of zero on one side, as at an efficiency of 1, would forbid that side altogether.
    below, above = np.where(y_low > 0, y_low, y_high)[kept] ** 2, np.where(y_high > 0, y_high, y_low)[kept] ** 2
    cost = Cost(function, "squares", [x[kept]], y[kept], below)
    cost.upper_variances = above if (above != below).any() else None
    cost.x_errors = x_errors[kept] if x_errors[kept].any() else None
    return cost
