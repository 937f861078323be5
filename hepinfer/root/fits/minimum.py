"""Finding the minimum of a fit: exactly if it is linear, else in one compiled call, else with MIGRAD."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.fitting.curves.covariance import linear_fit
from hepinfer.root.fits import migrad
from hepinfer.root.fits.costs import Cost
from hepinfer.root.fits.starts import first_steps

Crossings = tuple[float, float]  # MINOS errors; NaN where there is none


@dataclasses.dataclass
class Minimum:
    values: Array
    covariance: Array  # before any factor from the scatter
    cost: float
    edm: float = 0.0
    calls: int = 0
    method: str = "Linear / Migrad"
    status: int = 0
    covariance_status: int = 3
    rises: Any = 1.0  # of the cost, for one error of each parameter
    crossings: Callable[[int, float], Crossings] | None = None  # for a parameter and a rise


def _compiled(cost: Cost, start: Array, bounds: Array, is_parabola: bool = False) -> Minimum | None:
    tape, parts = cost.function.formula.recorded if cost.function.formula else (None, [])
    if tape is None:
        return None
    import hepinfer.fitting.curves.solve as solve

    (points, weights), free = cost.as_sums(), (~cost.function.fixed).nonzero()[0]
    data = cost.observed, cost.variances, cost.variances if cost.upper_variances is None else cost.upper_variances
    fit = solve.CurveFit(tape, [part(None, points) for part in parts], weights, cost.kind, data, bounds, cost.unit())
    if (best := fit.minimum(start, free, is_parabola)) is None:
        return None
    found = Minimum(best.values, best.axes.T.dot(best.axes), best.cost)
    if is_parabola:
        return found
    if cost.bin_weights is not None:
        if (covariance := fit.sandwich(best, free, cost.bin_weights)) is None:
            return None
        found.rises, found.covariance = covariance.diagonal() / found.covariance.diagonal(), covariance

    def crossings(index: int, rise: float) -> Crossings:
        low, high = (fit.crossing(best, free, index, side, rise) for side in (-1, 1))
        ends = again().crossings(index, rise) if low is None or high is None else (low, high)
        return low or ends[0], high or ends[1]

    again: Any = functools.cache(lambda: by_migrad(cost, best.values, np.sqrt(found.covariance.diagonal()), bounds))
    found.edm, found.calls, found.method, found.crossings = best.edm, best.calls, "Newton", crossings
    return found


def _least_squares(cost: Cost, start: Array, bounds: Array) -> Minimum | None:
    """For a formula that is linear in its parameters, if the data determine them and they lie within the bounds."""
    base = start * cost.function.fixed
    if found := _compiled(cost, base, bounds, is_parabola=True):
        return found
    # The normal equations have lost their digits.
    free, offset, roots = ~cost.function.fixed, cost.expected(base) + 0 * cost.observed, np.sqrt(cost.variances)
    design = np.array([cost.expected(base + unit) - offset for unit in np.eye(len(start))[free]]).T / roots[:, None]
    if (solved := linear_fit(design, (cost.observed - offset) / roots)) is None:
        return None
    values, axes = base.copy(), np.eye(len(start))[:, free] @ solved[1]
    values[free] = solved[0]
    is_inside = ((bounds[0] < values) & (values < bounds[1]))[free].all()
    return Minimum(values, axes @ axes.T, cost(values)) if is_inside else None


def _converged(cost: Cost, start: Array, steps: Array, bounds: Array) -> tuple[Any, Array, float]:
    """iminuit at the minimum of cost / unit, its covariance, and the unit, which is about the rise for one error."""

    def scaled(values: Array) -> float:
        return cost.terms(values).sum() / unit

    def scatter(values: Array) -> float:
        return min(size, cost(values)) / len(cost.observed) + 1e-20 * size or 1.0

    # ROOT's unit of 1 is kept where it can serve, so that MIGRAD takes ROOT's path.
    size = float(np.sum(cost.observed**2)) if cost.unknown_scale else 0.0
    unit = max(min(1.0, 10 * (cost.unit() or scatter(start))), 1e-14 * size)
    steps = np.where(steps > 0, steps, 1.0)
    for left in reversed(range(6)):
        minuit = migrad.minuit_for(scaled, start, steps, bounds, cost.function.fixed)
        covariance, start = migrad.converge(minuit, scaled), np.array(minuit.values)
        if cost.unit() or 0.1 < scatter(start) / unit < 1000 or not left:  # the scatter shows only at the minimum
            break
        unit, steps = scatter(start), np.where(np.array(minuit.errors) > 0, minuit.errors, steps)
    return minuit, covariance, unit


def by_migrad(cost: Cost, start: Array, steps: Array, bounds: Array) -> Minimum:
    """To be used with numpy's warnings off."""
    minuit, scaled, unit = _converged(cost, start, steps, bounds)
    values, status, plain = np.array(minuit.values), migrad.status_of(minuit), scaled / unit
    mended = migrad.likelihood_covariance(cost, values, scaled) if cost.kind == "likelihood" and not status else None
    covariance = plain if mended is None else mended
    found = Minimum(values, covariance, cost(values), minuit.fmin.edm * unit, minuit.nfcn, "Minuit2 / Migrad")
    found.status = 5 if not math.isfinite(found.cost) else status or 2 * (not (covariance.diagonal() >= 0).all())
    found.covariance_status = migrad.covariance_status_of(minuit)
    found.crossings = lambda index, rise: migrad.minos(minuit, index, rise / unit)
    if cost.bin_weights is not None:
        found.rises = covariance.diagonal() / plain.diagonal()
    at_limits = migrad.errors_at_limits(minuit) ** 2 * (cost.unit() or 1.0) / unit
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), at_limits))
    return found


def _is_doubtful(cost: Cost, start: Array, found: Minimum) -> bool:
    """Whether a poor fit, far from the user's start, may be a side minimum."""
    count = len(cost.observed)
    if cost.function.shape or (cost.function.formula.is_linear and cost.x_errors is None):  # type: ignore[union-attr]
        return False
    expected = cost.unit() * (count + 5 * math.sqrt(count)) or 0.05 * count * cost.observed.var()
    if found.cost < expected:
        return False
    return found.calls > 12 + 2 * len(start) or bool((found.values * start < 0).any())


def _second_opinion(cost: Cost, start: Array, bounds: Array, found: Minimum) -> Minimum:
    other = by_migrad(cost, start, first_steps(cost.function.errors, start, bounds), bounds)
    return other if not other.status and other.cost < 0.999 * found.cost else found


@np.errstate(all="ignore")
def find_minimum(cost: Cost, start: Array, bounds: Array) -> Minimum:
    """Where a limit that the user did not ask for would bind, it is taken out of `bounds`."""
    function, starts = cost.function, [start]
    if not function.GetNumberFreeParameters():
        return Minimum(start, np.zeros((len(start), len(start))), cost(start))
    if function.formula and function.formula.is_linear:
        if cost.kind == "squares" and cost.x_errors is None and cost.upper_variances is None:
            if found := _least_squares(cost, start, bounds):
                return found
        elif guess := _least_squares(_as_squares(cost), start, bounds):
            starts = [guess.values, start]
    for values in starts:
        if found := _compiled(cost, values, bounds):
            return _second_opinion(cost, start, bounds, found) if _is_doubtful(cost, start, found) else found
    start = min(starts, key=lambda values: np.nan_to_num(cost(values), nan=np.inf))
    found = by_migrad(cost, start, first_steps(function.errors, start, bounds), bounds)
    automatic = np.isfinite(bounds[1]) & (function.limits[:, 0] >= function.limits[:, 1])
    errors = np.nan_to_num(np.sqrt(found.covariance.diagonal()))
    if (automatic & (found.values + errors > 0.999 * bounds[1])).any():
        bounds[1, automatic] = np.inf
        found = by_migrad(cost, found.values, errors, bounds)
    return found


def _as_squares(cost: Cost) -> Cost:
    """A χ² that is a parabola, for a start."""
    variances = cost.variances if cost.kind == "squares" else np.ones(len(cost.observed))
    if not variances.all():
        variances = np.where(variances > 0, variances, variances.max() or 1.0)
    return Cost(
        cost.function, "squares", cost.points, cost.observed, variances, cost.scales, cost.nodes, unknown_scale=True
    )
