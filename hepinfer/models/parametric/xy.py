"""Least squares for points with errors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.models.parameters import Point
from hepinfer.models.parametric import jets
from hepinfer.models.parametric.arguments import Declared, Variables, declared, unpack
from hepinfer.models.parametric.curve_search import curve_rivals
from hepinfer.models.parametric.curves import Curve, as_function, signature
from hepinfer.models.parametric.differences import Differences, expand, find_steps
from hepinfer.models.parametric.rivals import Rivals
from hepinfer.models.parametric.smooth import Constraints, SmoothModel
from hepinfer.stats.covariance import cholesky_factor, errors_for, symmetric_matrix

SLOPE_STEP = 0.01  # of the error on x


class XyModel(SmoothModel):
    """The data are the values of y. An error on x adds (slope × error)² to the variance of its point.

    `below` and `above` are the errors of each y. `covariance`, if not None, holds them on its diagonal.
    """

    has_curve = True

    def __init__(
        self, function: Any, x: Array, y: Array, errors: Any, given: Declared, constraints: Constraints
    ) -> None:
        listed = list(declared(given))
        self.x, self.function = x, as_function(function, ("x", "y", "z")[: len(x)], listed)
        own = signature(self.function, len(x), listed)
        self.data = np.append(y, self._declare(own, own, given, constraints))
        self.curve = Curve(self.function, list(x), self.parameters.start.tolist())
        self._take_errors(*errors)
        self._differences = Differences(self._heights, self.parameters.start, float(np.abs(y).max()))

    def _take_errors(self, sigma: Any, covariance: Any, x_sigma: Any) -> None:
        size, y = self.x.shape[1], self.y
        self.errors_from_scatter = sigma is None and covariance is None and x_sigma is None
        if self.errors_from_scatter:
            if self.constraints:
                raise InputError("constraints can only be weighed against points that have errors")
            sigma = 0.01 * (y.std() or np.abs(y).max() or 1.0)
            self.notes = ("no errors were given, so those of the parameters come from the scatter of the points",)
            self.profile_refusal = "this method needs the points' errors; without them only symmetric errors are known"
        sigma = None if sigma is None else as_floats(sigma, "the errors of y")
        pair = np.ndim(sigma) == 2 and len(sigma) == 2
        sides = sigma if pair else [0.0 if sigma is None else sigma] * 2
        self.below, self.above = (errors_for(side, size, "the errors of y") for side in sides)
        self._is_symmetric = bool((self.below == self.above).all())
        self.x_sigma = np.zeros(size) if x_sigma is None else errors_for(x_sigma, size, "the errors of x")
        if self.x_sigma.any() and len(self.x) > 1:
            raise InputError("errors on x need a function of one variable")
        if self.x_sigma.any():
            self.curve.check_pointwise("errors on x need one that does not")
        self.covariance: Any = None
        self._factor: Any = None
        if covariance is not None:
            if not self._is_symmetric:
                raise InputError("asymmetric errors cannot be added to a covariance matrix")
            self.covariance = symmetric_matrix(covariance, size, "the covariance") + np.diag(self.above**2)
            self._factor = cholesky_factor(self.covariance)
            self.below = self.above = np.sqrt(self.covariance.diagonal())
        if (exact := (np.minimum(self.below, self.above) == 0) & (self.x_sigma == 0)).any():
            raise InputError(f"point {exact.argmax()} has an error of zero; leave it out or give it one")
        widths = 0.5 * (self.below + self.above) if self._factor is None else self._factor.diagonal()
        self._constant = float(np.log(2 * np.pi * widths[widths > 0] ** 2).sum())

    @property
    def y(self) -> Array:
        return self.data[: self.x.shape[1]]

    def _size(self, data: Array) -> int:
        full = self.covariance is not None and self.x_sigma.any()
        return len(data) ** (2 if full else 1) * len(self.parameters)

    def _heights(self, *values: Array) -> Array:
        return self.curve(*self.x, *values)

    def x_variances(self, *values: Array) -> Array:
        """What the errors on x add to the variances of y."""
        shift = SLOPE_STEP * self.x_sigma
        change = self.curve(self.x[0] + shift, *values) - self.curve(self.x[0] - shift, *values)
        return (change / (2 * SLOPE_STEP)) ** 2

    def _pulls(self, observed: Array, values: Sequence[Array]) -> Callable[..., Array]:
        """Residuals with a unit covariance. Each point's error is that on the side of the curve at `values`."""
        sigma = (
            self.above if self._is_symmetric else np.where(self._heights(*values) > observed, self.above, self.below)
        )

        def pulls(*point: Array) -> Array:
            residuals = observed - self._heights(*point)
            if self._factor is None:
                return residuals / (np.sqrt(sigma**2 + self.x_variances(*point)) if self.x_sigma.any() else sigma)
            if not self.x_sigma.any():
                from scipy.linalg import solve_triangular

                columns = residuals.reshape(-1, len(sigma)).T
                whitened = solve_triangular(self._factor, columns, lower=True, check_finite=False)
                return whitened.T.reshape(residuals.shape)
            added = self.x_variances(*point)
            factors = np.linalg.cholesky(
                self.covariance + np.where(added < 1e200, added, 0)[..., None] * np.eye(len(sigma))
            )
            return np.linalg.solve(factors, residuals[..., None])[..., 0] + 0 * added

        return pulls

    def _main(self, variables: Variables, data: Array, barrier: float) -> jets.Number:
        values, active, inner = unpack(list(variables.values()))
        if self.covariance is None and not self.x_sigma.any():
            heights = self._differences.expand(self._heights, values, active)
            misses = heights.value - data
            weights = self.above**-2 if self._is_symmetric else np.where(misses > 0, self.above, self.below) ** -2
            levers = misses * weights
            return heights.total(misses * levers, 2 * levers, 2 * weights, inner) + self._constant
        steps = find_steps(self._heights, values, active, self._differences.beside)
        pulls = expand(self._pulls(data, values), values, active, steps)
        return pulls.total(pulls.value**2, 2 * pulls.value, np.array(2.0), inner) + self._constant

    @np.errstate(all="ignore")
    def _sum_of_squares(self, values: Array) -> float:
        columns = list(values[:, None, None])
        return float((self._pulls(self.y[None], columns)(*columns) ** 2).sum())

    def chi2(self, point: Point = None) -> float:
        """Without given errors, the plain sum of squared residuals."""
        squares = self._sum_of_squares(self.parameters.vector(point))
        return squares * float(self.above[0]) ** 2 if self.errors_from_scatter else squares

    @property
    def ndf(self) -> int:
        return len(self.y) - self.unconstrained

    def corrected_covariance(self, values: Array, free: Array, covariance: Array) -> Array:
        if not self.errors_from_scatter:
            return covariance
        return covariance * (self._sum_of_squares(values) / self.ndf if self.ndf > 0 else np.nan)

    def rivals(self, best: Array, data: Array) -> Rivals:
        """Without errors, or with too small ones, a rival is judged by the points' scatter about it."""
        order, y = self.x[0].argsort(), data[: self.x.shape[1]]
        least = 1e-9 if self.errors_from_scatter else 1.0

        def pulls(values: Array) -> Array:
            columns = list(values[:, None, None])
            return self._pulls(y[None], columns)(*columns)[0, order]

        def scatter(values: Array) -> float:
            return max((pulls(values) ** 2).sum() / max(self.ndf, 1), least)

        def misses(values: Array) -> tuple[Array, Array]:
            return pulls(values), np.full(len(y), least if values is best else scatter(values))

        errors = np.where(self.above > 0, self.above, self.above.max() or 1.0)
        found = curve_rivals(self.curve, (self.x, y, errors), misses, self.searched_parameters, best)

        def accepts(values: Array) -> bool:
            gain = (pulls(best) ** 2).sum() - (pulls(values) ** 2).sum()
            is_judged = self.ndf > 3 or not self.errors_from_scatter
            return is_judged and gain > found.margin * scatter(values) and found.accepts(values)

        return Rivals(found.starts, 0.0 if self.errors_from_scatter else found.margin, accepts)

    def _expectation(self, values: Array) -> Array:
        return self._heights(*values[:, None, None])[0]

    def _draw(self, values: Array, rng: np.random.Generator, size: int) -> Array:
        """The recorded x stay, and the true ones scatter around them."""
        if not self._is_symmetric:
            raise UnsupportedError("asymmetric errors do not define the law from which toys would be thrown")
        noise = rng.standard_normal((size, len(self.y)))
        true_x = [self.x[0] + self.x_sigma * rng.standard_normal(noise.shape)] if self.x_sigma.any() else self.x
        heights = self.curve(*true_x, *values[:, None, None])
        return heights + (noise * self.above if self._factor is None else noise @ self._factor.T)

    def plot(self, fit: Any = None, label: str | None = None, log: bool = False) -> Any:
        """The points with the fitted curve and the pulls."""
        from hepinfer.models.parametric.pictures import xy_figure

        return xy_figure(self, fit, label, log)


def xy(
    function: Callable[..., Any] | str,
    x: Any,
    y: Any,
    sigma: Any = None,
    *,
    covariance: Any = None,
    x_sigma: Any = None,
    parameters: Declared = None,
    constraints: Constraints = None,
    poi: str | Sequence[str] | None = None,
) -> XyModel:
    """`function(x, a, b, ...)`, or a formula in x, as the model of the points (x, y).

    `sigma` holds the errors of y, or the two rows (below, above); it adds to `covariance` if both are given. A function
    of several variables takes a row of `x` for each.
    """
    variables, heights = np.atleast_2d(as_floats(x, "x")), as_floats(y, "y")
    if variables.ndim != 2 or heights.shape != variables.shape[1:] or not heights.size:
        raise InputError(f"x and y must be lists of the same length, not of shapes {np.shape(x)} and {heights.shape}")
    return XyModel(function, variables, heights, (sigma, covariance, x_sigma), parameters, constraints).configure(poi)
