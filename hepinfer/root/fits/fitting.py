"""TH1::Fit and TGraph::Fit: MIGRAD with ROOT's starts and steps, so that it also finds the minimum that ROOT finds."""

import copy
import warnings
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import HepinferWarning, InputError
from hepinfer.root.base import parse_options
from hepinfer.root.fits.costs import Cost, Range, graph_cost, histogram_cost
from hepinfer.root.fits.minimum import converge, likelihood_covariance, minuit_for
from hepinfer.root.fits.result import TFitResult, TVirtualFitter
from hepinfer.root.fits.starts import automatic_start, linear_solution
from hepinfer.root.formulas import is_linear
from hepinfer.root.functions import TF1, find_function

# C, G, M, SERIAL and MULTITHREAD choose how ROOT reaches the minimum, and do not move it.
_SHARED = "Q V N 0 + S R W E B F C G M SERIAL MULTITHREAD"


def _steps(function: TF1, start: Array, lower: Array, upper: Array) -> Array:
    steps = np.where(start == 0, 0.3, 0.3 * np.abs(start))
    within = 0.1 * (upper - lower)
    for room in (start - lower, upper - start):
        within = np.where((room > 0) & (room < 2 * within), room / 2, within)
    return np.where(function.errors > 0, function.errors, np.where(np.isfinite(upper - lower), within, steps))


def _start_and_bounds(cost: Cost, options: set[str]) -> tuple[Array, Array, Array]:
    """An automatic start leaves alone the parameters that the user fixed, and the limits that the user set."""
    function = cost.function
    limited = (function.limits[:, 0] < function.limits[:, 1]) & ~function.fixed
    lower, upper = np.where(limited, function.limits.T, [[-np.inf], [np.inf]])
    if "B" in options or (guess := automatic_start(cost)) is None:
        return function.parameters.copy(), lower, upper
    for width in (index for index in (2, 4) if index < len(guess) and not (limited | function.fixed)[index]):
        lower[width], upper[width] = 0, 10 * guess[width]
    usable = ~function.fixed & (lower < guess) & (guess < upper)
    return np.where(usable, guess, function.parameters), lower, upper


def _minimise(cost: Cost, options: set[str]) -> TFitResult:
    function, free = cost.function, ~cost.function.fixed
    start, lower, upper = _start_and_bounds(cost, options)
    covariance = np.zeros((len(start), len(start)))
    if not free.any():
        return TFitResult(cost, start, covariance, "Linear / Migrad")
    if function.tree and is_linear(function.tree):
        is_exact = cost.kind == "squares" and cost.x_errors is None and cost.upper_variances is None
        typical = cost.variances[cost.variances > 0].mean() if cost.variances.any() else 1.0
        variances = np.where(cost.variances > 0, cost.variances, typical) if cost.kind == "squares" else None
        solved = linear_solution(cost, start, free, np.ones(len(cost.observed)) if variances is None else variances)
        if solved and ((lower < solved[0]) & (solved[0] < upper)).all():
            if is_exact and "E" not in options:
                covariance[np.ix_(free, free)] = solved[1]
                return TFitResult(cost, solved[0], covariance, "Linear / Migrad")
            start = min(start, solved[0], key=lambda values: np.nan_to_num(cost(values), nan=np.inf))

    def total(values: Array) -> float:
        return cost.terms(values).sum()

    minuit = minuit_for(total, start, _steps(function, start, lower, upper), lower, upper, ~free)
    covariance = converge(minuit, total)
    automatic = np.isfinite(upper) & (function.limits[:, 0] >= function.limits[:, 1])
    if (automatic & (np.array(minuit.values) + np.array(minuit.errors) > upper)).any():
        upper = np.where(automatic, np.inf, upper)  # a limit that the user did not ask for must not bind
        minuit = minuit_for(total, np.array(minuit.values), np.array(minuit.errors), lower, upper, ~free)
        covariance = converge(minuit, total)
    values, plain = np.array(minuit.values), covariance
    if "L" in options and minuit.valid:
        covariance = likelihood_covariance(cost, values, covariance, weighted="W" in options)
    result = TFitResult(cost, values, covariance, "Minuit2 / Migrad", minuit)
    if "E" in options and minuit.valid:
        result.add_minos(minuit, plain if options & {"W", "WW", "P"} or cost.unknown_scale else None)
    return result


def _fit(data: Any, cost: Cost, options: set[str], drawing: str, shown: Range) -> TFitResult:
    function = cost.function
    if not function.GetNpar():
        raise InputError(f"{function.GetName()} has no parameters to fit")
    if not len(cost.observed):
        warnings.warn(f"{data.GetName()} has no data in the range of the fit", HepinferWarning, stacklevel=4)
        return TFitResult()
    with np.errstate(all="ignore"):
        result = _minimise(cost, options)
    result.is_pointer = "S" in options
    result.update(function)
    TVirtualFitter.last = result
    if not result.IsValid():
        message = f"the fit of {function.GetName()} to {data.GetName()} failed with status {result.Status()}"
        warnings.warn(message, HepinferWarning, stacklevel=4)
    if "Q" not in options:
        result.Print("V" if "V" in options else "")
    if "N" not in options:
        _attach(data, function, options, drawing, shown)
    return result


def _attach(data: Any, function: TF1, options: set[str], drawing: str, shown: Range) -> None:
    listed, kept = data.GetListOfFunctions(), copy.deepcopy(function)
    for earlier in listed:
        if isinstance(earlier, TF1) and "+" not in options:
            listed.Remove(earlier)
    kept.ranges[0] = shown
    kept.SetBit(TF1.kNotDraw, "0" in options)
    listed.Add(kept)
    if "0" not in options and "goff" not in (drawing := drawing or "").lower():
        from hepinfer.root import graphics

        graphics.draw_fitted(data, drawing)


def _shown(function: TF1, options: set[str], limits: Range, whole: Range) -> Range:
    return limits if limits[0] < limits[1] else function.ranges[0] if "R" in options else whole


def fit_histogram(histogram: Any, function: Any, option: str, drawing: str, limits: Range) -> TFitResult:
    options = parse_options(option, f"{_SHARED} L P I WW WIDTH NORMWIDTH", "TH1::Fit")
    if options >= {"L", "P"}:
        raise InputError(f"the fit option {option!r} asks for both the likelihood (L) and Pearson's χ² (P)")
    if "L" in options and not options & {"W", "WW"} and histogram.is_weighted():
        message = f'{histogram.GetName()} is weighted, and option "L" gives errors that ignore this; use "WL"'
        warnings.warn(message, HepinferWarning, stacklevel=3)
    function, axis = find_function(function), histogram.GetXaxis()
    whole = axis.GetBinLowEdge(axis.GetFirst()), axis.GetBinUpEdge(axis.GetLast())
    cost = histogram_cost(histogram, function, options, limits)
    return _fit(histogram, cost, options, drawing, _shown(function, options, limits, whole))


def fit_graph(graph: Any, function: Any, option: str, drawing: str, limits: Range) -> TFitResult:
    options, function = parse_options(option, f"{_SHARED} EX0", "TGraph::Fit"), find_function(function)
    whole = graph.GetXaxis().GetXmin(), graph.GetXaxis().GetXmax()
    cost = graph_cost(graph.table(), function, options, limits)
    return _fit(graph, cost, options, drawing, _shown(function, options, limits, whole))
