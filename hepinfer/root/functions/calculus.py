"""A TF1's integrals, moments, derivatives and extremes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.base import doubles, is_null, store_array
from hepinfer.root.functions.parameters import Parametrised
from hepinfer.solve.crossing import roots_between
from hepinfer.stats import quadrature


def integrate(function: Callable[[Any], Array], edges: Array, knots: Any = ()) -> Array:
    """The integral between each pair of rising edges. `knots` are places where the function may have structure."""
    with np.errstate(all="ignore"):
        parts = (edges[first : first + 50_001] for first in range(0, max(len(edges) - 1, 1), 50_000))
        areas = [quadrature.integrate(function, each[:-1], each[1:], np.asarray(knots, dtype=float)) for each in parts]
    return np.concatenate(areas, axis=-1)


def _has_pole(function: Callable[[Any], Array], x: float) -> bool:
    try:
        with np.errstate(all="ignore"):
            return math.isfinite(x) and not np.isfinite(function(np.array([x], dtype=float))).all()
    except (ArithmeticError, ValueError):
        return True


def _slope(function: Callable[[float], Any], step: float) -> Any:
    """The derivative at 0 by Richardson's extrapolation."""
    wide, narrow = ((function(h) - function(-h)) / (2 * h) for h in (step, step / 2))
    return (4 * narrow - wide) / 3


class Calculus(Parametrised):
    def _integral(self, function: Callable[[Any], Array], low: float, high: float) -> float:
        """On many panels, so that a narrow peak is not missed. An endless range is split within the function's own."""
        if math.isnan(low) or math.isnan(high):
            raise InputError(f"cannot integrate {self._name} from {low} to {high}")
        if _has_pole(function, low) or _has_pole(function, high):
            from scipy.integrate import quad  # it extrapolates towards the pole, as ROOT does

            area, _, _, *trouble = quad(function, low, high, epsabs=0, epsrel=1e-10, limit=200, full_output=True)
            if not trouble:
                return float(area)
        knots = np.linspace(*((low, high) if math.isfinite(high - low) else self.ranges[0]), 9 if self.python else 101)
        area = float(integrate(function, np.sort([float(low), high]), knots)[0]) if low != high else 0.0
        return area if low <= high else -area

    def cell_integrals(self, *edges: Array) -> Array:
        if len(edges) != self.dimension:
            raise InputError(f"{self._name} has {self.dimension} variables, but the histogram has {len(edges)} axes")
        return integrate(self.sample, edges[0])

    def bin_integrals(self, edges: list[Array]) -> Array:
        if self.python:  # which may depend on more than its parameters
            return self.cell_integrals(*edges)
        return self._table("bins", lambda: self.cell_integrals(*edges), b"|".join(each.tobytes() for each in edges))

    def Integral(self, low: float, high: float, precision: float = 1e-12) -> float:
        return self._integral(self.sample, low, high)

    def _gradient(self, compute: Callable[[Array], Any], parameters: Array) -> Array:
        """The derivative of `compute` by each parameter, in steps that follow the errors."""
        steps = np.diag(np.where(self.errors > 0, 0.01 * self.errors, 1e-4 * np.maximum(np.abs(parameters), 1e-2)))
        slopes = [_slope(lambda t, step=step: compute(parameters + t * step), 1.0) / step.sum() for step in steps]  # type: ignore[misc]
        return np.array([0 * slope if fixed else slope for slope, fixed in zip(slopes, self.fixed, strict=True)])

    def parameter_gradient(self, *variables: Any) -> Array:
        return self._gradient(lambda p: self.sample(*variables, parameters=p), self.parameters)

    def GradientPar(self, x: Any, gradient: Any, step: float = 0.01) -> None:
        store_array(gradient, self.parameter_gradient(*doubles(x, self.dimension)).tolist())

    def IntegralError(self, low: float, high: float, parameters: Any = None, covariance: Any = None) -> float:
        """From the last fit of this function, unless parameters and their covariance are given."""
        count = self.GetNpar()
        matrix = self.covariance if is_null(covariance) else doubles(covariance, count**2).reshape(count, count)
        if matrix is None:
            raise InputError(f"{self._name} has not been fitted, so IntegralError needs a covariance matrix")
        centre = self.parameters if is_null(parameters) else doubles(parameters, count)
        slopes = self._gradient(lambda p: self._integral(lambda x: self.sample(x, parameters=p), low, high), centre)
        return math.sqrt(slopes @ matrix @ slopes)

    def _average(self, factor: Callable[[Any], Any], low: float, high: float) -> float:
        return self._integral(lambda x: factor(x) * self.sample(x), low, high) / (self.Integral(low, high) or math.nan)

    def Moment(self, order: float, low: float, high: float) -> float:
        return self._average(lambda x: x**order, low, high)

    def CentralMoment(self, order: float, low: float, high: float) -> float:
        mean = self.Mean(low, high)
        return self._average(lambda x: (x - mean) ** order, low, high)

    def Mean(self, low: float, high: float) -> float:
        return self.Moment(1, low, high)

    def Variance(self, low: float, high: float) -> float:
        return self.CentralMoment(2, low, high)

    def _step(self, fraction: float) -> float:
        return fraction * (self.GetXmax() - self.GetXmin() or 1.0)

    def Derivative(self, x: float, parameters: Any = None, step: float = 0.001) -> float:
        own = None if is_null(parameters) else parameters
        return _slope(lambda t: self.EvalPar([x + t], own), self._step(step))

    def Derivative2(self, x: float, parameters: Any = None, step: float = 0.001) -> float:
        return _slope(lambda t: self.Derivative(x + t, parameters, step), self._step(step))

    def Derivative3(self, x: float, parameters: Any = None, step: float = 0.001) -> float:
        return _slope(lambda t: self.Derivative2(x + t, parameters, step), self._step(step))

    def _scan(self, low: float, high: float) -> Array:
        return np.linspace(*((low, high) if low < high else self.ranges[0]), self._points * (1 if self.python else 10))

    def _lowest(self, sign: float, low: float, high: float) -> float:
        from scipy.optimize import minimize_scalar

        grid = self._scan(low, high)
        best = int(np.nan_to_num(sign * self.sample(grid), nan=np.inf).argmin())
        around = grid[[max(best - 1, 0), min(best + 1, len(grid) - 1)]] - grid[best]
        options = {"xatol": 1e-10 * (grid[1] - grid[0])}
        found = minimize_scalar(lambda t: sign * self.Eval(grid[best] + t), bounds=around, options=options)
        return float(grid[best] + (found.x if found.fun < sign * self.Eval(grid[best]) else 0))

    def GetMinimumX(self, low: float = 0.0, high: float = 0.0, precision: float = 0.0, steps: int = 0) -> float:
        return self._lowest(1, low, high)

    def GetMaximumX(self, low: float = 0.0, high: float = 0.0, precision: float = 0.0, steps: int = 0) -> float:
        return self._lowest(-1, low, high)

    def GetMinimum(self, low: float = 0.0, high: float = 0.0, precision: float = 0.0, steps: int = 0) -> float:
        return self.Eval(self.GetMinimumX(low, high))

    def GetMaximum(self, low: float = 0.0, high: float = 0.0, precision: float = 0.0, steps: int = 0) -> float:
        return self.Eval(self.GetMaximumX(low, high))

    def GetX(self, y: float, low: float = 0.0, high: float = 0.0, precision: float = 0.0, steps: int = 0) -> float:
        """The first x at which the function takes this value, or NaN."""
        grid = self._scan(low, high)
        signs = np.sign(self.sample(grid) - y)
        if not len(crossings := np.flatnonzero(signs[:-1] * signs[1:] <= 0)):
            return math.nan
        ends = grid[crossings[:1]], grid[crossings[:1] + 1]
        return float(roots_between(lambda x: self.sample(x) - y, *ends, 1e-13 * (grid[1] - grid[0]))[0])
