"""Shapes without a peak, templates and users' functions."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from scipy import special

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.errors import ModelError, unknown
from hepinfer.models.parameters import Parameter
from hepinfer.models.parametric.arguments import Argument
from hepinfer.models.parametric.curves import Curve, as_function, signature
from hepinfer.models.parametric.jets import Expansion
from hepinfer.models.parametric.kernels import kinds
from hepinfer.models.parametric.region import Range
from hepinfer.models.parametric.shape import Leaf, exp_integral
from hepinfer.stats.covariance import errors_for
from hepinfer.stats.plottable import histogram_arrays, own_variances
from hepinfer.stats.quadrature import LADDER, gauss_legendre, gauss_points, subdivide
from hepinfer.stats.scalars import check_range

MOST_COMPILED = 8  # coefficients of a series; beyond that its powers would lose digits


class Uniform(Leaf):
    kind = kinds.SERIES

    def __init__(self) -> None:
        super().__init__()

    def constants(self) -> Array:
        return np.array([0.0, 0.0, 1.0])

    def density(self, x: Array, *values: Array) -> Array:
        return np.ones(x.shape)

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        return high - low


class Exponential(Leaf):
    """exp(slope × x), so a falling spectrum has a negative slope. For a lifetime, write `Exponential("-1/tau")`."""

    kind = kinds.EXPONENTIAL

    def __init__(self, slope: Argument) -> None:
        super().__init__(slope=slope)

    @property
    def _origin(self) -> float:
        return next((end for end in self.span if math.isfinite(end)), 0.0)

    def density(self, x: Array, *values: Array) -> Array:
        return np.exp(values[0] * (x - self._origin))

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        (slope,) = values
        return self.density(np.where(slope > 0, high, low), slope) * exp_integral(-np.abs(slope), high - low)

    def knots(self, *values: float) -> Array:
        return self.span[values[0] > 0] + LADDER / (abs(values[0]) or 1.0)

    def scales(self, *values: Array) -> Sequence[Array]:
        width = self.span[1] - self.span[0]
        return [np.maximum(-values[0], 1 / width) if width < np.inf else np.abs(values[0])]

    def constants(self) -> Array:
        return np.array([self._origin])


class PowerLaw(Leaf):
    """x to the power `exponent`, on a range of positive x."""

    kind = kinds.POWER_LAW

    def __init__(self, exponent: Argument) -> None:
        super().__init__(exponent=exponent)

    def bind(self, domain: Range, starts: Sequence[float], hints: Array) -> Self:
        if domain[0] < 0:
            raise ModelError(f"a power law needs a range of positive values, not one that starts at {domain[0]:g}")
        return super().bind(domain, starts, hints)

    @property
    def _unit(self) -> float:
        return next((end for end in self.span if 0 < end < math.inf), 1.0)

    def density(self, x: Array, *values: Array) -> Array:
        return (x / self._unit) ** values[0]

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        rate = values[0] + 1
        largest = self._unit * self.density(np.where(rate > 0, high, low), rate)
        return largest * exp_integral(-np.abs(rate), np.log(high / low))

    def knots(self, *values: float) -> Array:
        return self._unit * np.exp(np.arange(-80, 81) / max(abs(values[0]), 2.0))

    def scales(self, *values: Array) -> Sequence[Array]:
        return [np.maximum(np.abs(values[0] + 1), 0.1)]

    def constants(self) -> Array:
        return np.array([self._unit])


class Argus(Leaf):
    """x u^power exp(curvature × u) with u = 1 - (x / endpoint)², and zero above the endpoint, as RooArgusBG."""

    positive = ("endpoint",)

    def __init__(self, endpoint: Argument, curvature: Argument, power: Argument = 0.5) -> None:
        super().__init__(endpoint=endpoint, curvature=curvature, power=power)

    def density(self, x: Array, *values: Array) -> Array:
        endpoint, curvature, power = values
        u = (endpoint - x) * (endpoint + x) / endpoint**2
        return np.where((u > 0) & (x > 0), x * np.abs(u) ** power * np.exp(curvature * u), 0.0)

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        endpoint, curvature, power = values

        def above(x: Array) -> Array:
            u = np.maximum((endpoint - x) * (endpoint + x), 0) / endpoint**2
            return u ** (power + 1) * special.hyp1f1(power + 1, power + 2, curvature * u)

        return endpoint**2 / (2 * power + 2) * (above(np.maximum(low, 0)) - above(np.maximum(high, 0)))

    def is_valid(self, *values: Array) -> Array:
        return (values[0] > 0) & (values[2] > -1)

    def knots(self, *values: float) -> Array:
        return values[0] * np.append(1 - 0.6 ** np.arange(45), 1)

    def scales(self, *values: Array) -> Sequence[Array]:
        reach = np.maximum(1 - max(self.span[0], 0) / values[0], 1e-6)
        return [0.1 * reach * values[0], np.maximum(np.abs(values[1]), 1 / reach), values[2] + 1]


class _Series(Leaf):
    """A linear combination of polynomials. `domain` is the interval that they are defined on: the range by default."""

    constant = 0.0

    def __init__(self, coefficients: Sequence[Argument], domain: Range | None = None) -> None:
        if isinstance(coefficients, str | Parameter) or not hasattr(coefficients, "__len__") or not len(coefficients):
            raise ModelError(f"{type(self).__name__} takes a list of coefficients")
        super().__init__(**{f"c{k}": item for k, item in enumerate(coefficients, int(self.constant))})
        self.coefficients = tuple(coefficients)
        self.domain = None if domain is None else check_range(domain, "the domain")
        self.kind = kinds.SERIES if len(coefficients) <= MOST_COMPILED else None

    def constants(self) -> Array:
        """The basis in powers of a variable that spans [-1, 1]."""
        centre, half = (self.span[1] + self.span[0]) / 2, (self.span[1] - self.span[0]) / 2
        nodes = gauss_legendre(len(self.nodes) + 1)[0]
        powers = np.linalg.solve(np.vander(nodes), self._basis(centre + half * nodes).T)
        return np.concatenate([[centre, 1 / half, self.constant], powers.T.ravel()])

    def bind(self, domain: Range, starts: Sequence[float], hints: Array) -> Self:
        if not math.isfinite(domain[1] - domain[0]):
            raise ModelError(f"{type(self).__name__} needs a finite range")
        return super().bind(domain, starts, hints)

    def _basis(self, x: Array) -> Array:
        raise NotImplementedError

    def _unit(self, x: Array) -> Array:
        return (x - self.span[0]) * (1 / (self.span[1] - self.span[0]))

    def _basis_integrals(self, low: Array, high: Array) -> Array:
        nodes, weights = gauss_points(low, high, len(self.nodes) // 2 + 1)
        return np.vecdot(self._basis(nodes), weights)

    def _combine(self, start: Any, basis: Array, values: Sequence[Array], active: Sequence[int] = ()) -> Expansion:
        total = sum((value * row for value, row in zip(values, basis, strict=True)), start)
        if not active:
            return Expansion.linear(total)
        slopes = basis[list(active)].reshape(len(active), -1, total.shape[-1])
        return Expansion.linear(total, np.broadcast_to(slopes, (len(active), *total.shape)))

    def density(self, x: Array, *values: Array) -> Array:
        return self._combine(self.constant, self._basis(x), values).value

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        return self.expand_integral(low, high, values, (), np.zeros(0)).value

    def prepare(self, values: Sequence[Array], active: Sequence[int]) -> Any:
        return np.zeros(0)

    def expand(self, x: Array, values: Sequence[Array], active: Sequence[int], prepared: Any) -> Expansion:
        return self._combine(self.constant, self._basis(x), values, active)

    def expand_integral(
        self, low: Array, high: Array, values: Sequence[Array], active: Sequence[int], prepared: Any
    ) -> Expansion:
        return self._combine(self.constant * (high - low), self._basis_integrals(low, high), values, active)


class Polynomial(_Series):
    """c0 + c1 x + c2 x² + ...; normalisation removes one coefficient's freedom, so give one of them as a number."""

    signed = True

    def _basis(self, x: Array) -> Array:
        return np.moveaxis(np.polynomial.polynomial.polyvander(x, len(self.nodes) - 1), -1, 0)


class Chebyshev(_Series):
    """1 + c1 T1 + c2 T2 + ..., as RooChebychev."""

    constant, signed = 1.0, True

    def _basis(self, x: Array) -> Array:
        return np.moveaxis(np.polynomial.chebyshev.chebvander(2 * self._unit(x) - 1, len(self.nodes)), -1, 0)[1:]


class Bernstein(_Series):
    """c0 B0 + c1 B1 + ..., as RooBernstein. Give one coefficient as a number; non-negative ones keep it positive."""

    def _basis(self, x: Array) -> Array:
        degree, rising = len(self.nodes) - 1, self._unit(x)
        basis, falling, power = np.ones((degree + 1, *x.shape)), 1 - rising, np.ones(1)
        for k in range(1, degree + 1):
            np.multiply(basis[k - 1], rising, out=basis[k])
        for k in reversed(range(degree)):
            power = power * falling
            basis[k] *= math.comb(degree, k) * power
        return basis

    def may_be_negative(self, *values: Array) -> bool:
        return any((value < 0).any() for value in values) or self._is_extrapolated

    def bind(self, domain: Range, starts: Sequence[float], hints: Array) -> Self:
        bound = super().bind(domain, starts, hints)
        bound._is_extrapolated = domain[0] < bound.span[0] or domain[1] > bound.span[1]
        return bound

    _is_extrapolated = False


class Template(Leaf):
    """A histogram, or contents and edges, as a density that is flat in each bin and zero outside.

    Its `variances` are by default those of a histogram, or of counts for an array of integers such as numpy's.
    Other contents are exact.
    """

    def __init__(self, histogram: Any, edges: Any = None, *, variances: Any = None) -> None:
        super().__init__()
        self.contents, _, (self.edges, *others) = histogram_arrays(histogram, edges)
        if others:
            raise ModelError("a template has one axis; combine several with Product")
        if (self.contents < 0).any():
            raise ModelError(f"bin {np.argmax(self.contents < 0)} of the template is negative; merge it with others")
        if variances is None:
            given = histogram[0] if isinstance(histogram, tuple) else histogram
            is_counted = isinstance(given, np.ndarray) and given.dtype.kind in "iu"
            variances = self.contents if is_counted else own_variances(histogram)
        self.variances = errors_for(0 if variances is None else variances, len(self.contents), "the variances")

    def density(self, x: Array, *values: Array) -> Array:
        heights = np.concatenate([[0], self.contents / np.diff(self.edges), [0]])
        last = (x == self.edges[-1]).astype(int)
        return heights[np.searchsorted(self.edges, x, side="right") - last]

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        before = np.append(0, self.contents.cumsum())
        return np.interp(high, self.edges, before) - np.interp(low, self.edges, before)

    def knots(self, *values: float) -> Array:
        return self.edges


class Function(Leaf):
    """`function(x, a, b, ...)` or a formula in x, normalised numerically.

    Each of its arguments is a parameter of the same name, unless a keyword gives it a number, formula or Parameter.
    """

    signed = True

    def __init__(self, function: Callable[..., Any] | str | ex.Node, /, **arguments: Argument) -> None:
        self.function = as_function(function, ["x"], list(arguments))
        own = signature(self.function, 1, list(arguments))
        for name in arguments.keys() - own.keys():
            raise ModelError(unknown("argument", name, own))
        self._defaults = {name: item for name, item in own.items() if name not in arguments}
        super().__init__(**{name: arguments.get(name, ex.Name(name)) for name in own})

    def defaults(self, events: float) -> dict[str, Parameter]:
        return self._defaults

    def bind(self, domain: Range, starts: Sequence[float], hints: Array) -> Self:
        even = np.linspace(*domain, 33) if math.isfinite(domain[1] - domain[0]) else hints
        bound = super().bind(domain, starts, np.union1d(hints, even))
        bound._curve = Curve(self.function, [bound._hints if len(bound._hints) else np.clip([0.5, 1], *domain)], starts)
        bound._curve.check_pointwise("leave the normalisation to the shape")
        if len(bound._hints) > 1:
            grid = subdivide(bound._hints, 128)
            with np.errstate(all="ignore"):
                heights = np.ravel(bound._curve(grid, *np.array(starts)[:, None]))
            tops = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:]))
            bound._hints = np.union1d(bound._hints, grid[tops[np.argsort(-heights[tops])[:32]]])
        return bound

    def knots(self, *values: float) -> Array:
        """Besides the peaks seen at the start: a peak too narrow to be seen is most likely at a parameter's value."""
        return np.append(self._hints, values)

    _curve: Curve

    def density(self, x: Array, *values: Array) -> Array:
        return self._curve(x, *values)
