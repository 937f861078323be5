"""Shapes without a peak, templates and users' functions."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from hepinfer import expressions as ex
from hepinfer import graph
from hepinfer.errors import ModelError, unknown
from hepinfer.graph import ONE, ZERO, Node, Operand, where
from hepinfer.models.parameters import Parameter
from hepinfer.models.shapes.arguments import Argument
from hepinfer.models.shapes.closed_forms import exp_integral
from hepinfer.models.shapes.density import Setting, any_of, is_endless
from hepinfer.models.shapes.functions import Curve, as_function, signature
from hepinfer.models.shapes.region import Range
from hepinfer.models.shapes.shape import Leaf
from hepinfer.stats.quadrature import LADDER, gauss_legendre, panel_edges, subdivide
from hepinfer.stats.scalars import check_range
from hepinfer.stats.spectra import simulation_variances, spectrum_and_edges

MOST_TOPS = 32  # local maxima of a user's function at the start, which become knots


class Uniform(Leaf):
    has_endless_integral = True

    def __init__(self) -> None:
        super().__init__()

    def density(self, x: Node, *values: Node) -> Node:
        return ONE

    def integral(self, low: Node, high: Node, *values: Node) -> Node:
        return high - low


def _exponential_mass(rate: Node, low: Node, high: Node) -> Node:
    """Of exp(rate × t), from the end at which it is largest."""
    if is_endless(low) or is_endless(high):
        top, falling, length = (high, -rate, -low) if is_endless(low) else (low, rate, high)
    else:
        top, falling, length = where(rate > 0, high, low), where(rate > 0, -rate, rate), high - low
    return graph.exp(rate * top) * exp_integral(falling, length)


class Exponential(Leaf):
    """exp(slope × x), so a falling spectrum has a negative slope. For a lifetime, write `Exponential("-1/tau")`."""

    has_endless_integral = True

    def __init__(self, slope: Argument) -> None:
        super().__init__(slope=slope)

    @property
    def origin(self) -> float:
        return next((end for end in self.span if math.isfinite(end)), 0.0)

    def density(self, x: Node, *values: Node) -> Node:
        return graph.exp(values[0] * (x - self.origin))

    def integral(self, low: Node, high: Node, *values: Node) -> Node:
        return _exponential_mass(values[0], low - self.origin, high - self.origin)

    def knots(self, *values: Node) -> Sequence[Operand]:
        top = where(values[0] > 0, self.span[1], self.span[0])
        return [top - step / values[0] for step in LADDER[(LADDER > 0) & (LADDER < 800)].tolist()]


class PowerLaw(Leaf):
    """x to the power `exponent`, on a range of positive x."""

    has_endless_integral = True

    def __init__(self, exponent: Argument) -> None:
        super().__init__(exponent=exponent)

    def bind(self, span: Range, setting: Setting) -> Self:
        if span[0] < 0:
            raise ModelError(f"a power law needs a range of positive values, not one that starts at {span[0]:g}")
        return super().bind(span, setting)

    @property
    def _unit(self) -> float:
        return next((end for end in self.span if 0 < end < math.inf), 1.0)

    def density(self, x: Node, *values: Node) -> Node:
        return graph.exp(values[0] * graph.log(x / self._unit))

    def integral(self, low: Node, high: Node, *values: Node) -> Node:
        return self._unit * _exponential_mass(values[0] + 1, graph.log(low / self._unit), graph.log(high / self._unit))

    def knots(self, *values: Node) -> Sequence[Operand]:
        steepness = graph.maximum(abs(values[0]), 2.0)
        return [self._unit * graph.exp(step / steepness) for step in range(-80, 81)]


class Argus(Leaf):
    """x u^power exp(curvature × u) with u = 1 - (x / endpoint)², and zero above the endpoint, as RooArgusBG."""

    def __init__(self, endpoint: Argument, curvature: Argument, power: Argument = 0.5) -> None:
        super().__init__(endpoint=endpoint, curvature=curvature, power=power)

    def density(self, x: Node, *values: Node) -> Node:
        endpoint, curvature, power = values
        u = (endpoint - x) * (endpoint + x) / endpoint**2
        return where((x > 0) & (x < endpoint), x * u**power * graph.exp(curvature * u), 0.0)

    def integral(self, low: Node, high: Node, *values: Node) -> Node:
        """Over v, with u = U v², in which the integrand has no kink at the endpoint."""
        (endpoint, curvature, power), v = values, graph.variable(("root of u",))

        def above(x: Node) -> Node:
            u = (endpoint - graph.maximum(x, 0.0)) * (endpoint + graph.maximum(x, 0.0)) / endpoint**2
            inside = graph.maximum(u, 0.0)
            series = graph.integral(v ** (2 * power + 1) * graph.exp(curvature * inside * v**2), v, 0.0, 1.0)
            return where(u > 0, inside ** (power + 1) * series, 0.0)

        return endpoint**2 * (above(low) - above(high))

    def is_valid(self, *values: Node) -> Node:
        return (values[0] > 0) & (values[2] > -1)

    def knots(self, *values: Node) -> Sequence[Operand]:
        return [values[0] * (1 - 0.6**step) for step in range(45)] + [values[0]]


class _Series(Leaf):
    """A linear combination of polynomials. `domain` is the interval that they are defined on: the range by default."""

    constant = 0.0

    def __init__(self, coefficients: Sequence[Argument], domain: Range | None = None) -> None:
        if isinstance(coefficients, str | Parameter) or not hasattr(coefficients, "__len__") or not len(coefficients):
            raise ModelError(f"{type(self).__name__} takes a list of coefficients")
        super().__init__(**{f"c{k}": item for k, item in enumerate(coefficients, int(self.constant))})
        self.coefficients = tuple(coefficients)
        self.domain = None if domain is None else check_range(domain, "the domain")

    def bind(self, span: Range, setting: Setting) -> Self:
        if not math.isfinite(span[1] - span[0]):
            raise ModelError(f"{type(self).__name__} needs a finite range")
        return super().bind(span, setting)

    def _basis(self, x: Node) -> list[Node]:
        raise NotImplementedError

    def _unit(self, x: Node) -> Node:
        low, high = self.domain or self.span
        return (x - low) * (1 / (high - low))

    def density(self, x: Node, *values: Node) -> Node:
        return sum(map(Node.__mul__, values, self._basis(x)), graph.as_node(self.constant))

    def integral(self, low: Node, high: Node, *values: Node) -> Node:
        """Gauss's rule is exact for it."""
        nodes, weights = (part.tolist() for part in gauss_legendre(len(values) // 2 + 1))
        bases = [self._basis(low + (high - low) * (0.5 * (node + 1))) for node in nodes]
        means = (
            sum(own * (0.5 * w) for own, w in zip(column, weights, strict=True)) for column in zip(*bases, strict=True)
        )
        return (high - low) * sum(map(Node.__mul__, values, means), graph.as_node(self.constant))

    def may_be_negative(self, *values: Node) -> Node:
        return ONE


class Polynomial(_Series):
    """c0 + c1 x + c2 x² + ...; normalisation removes one coefficient's freedom, so give one of them as a number."""

    def _basis(self, x: Node) -> list[Node]:
        return [x**power for power in range(len(self.nodes))]


class Chebyshev(_Series):
    """1 + c1 T1 + c2 T2 + ..., as RooChebychev."""

    constant = 1.0

    def _basis(self, x: Node) -> list[Node]:
        basis = [ONE, u := 2 * self._unit(x) - 1]
        while len(basis) <= len(self.nodes):
            basis.append(2 * u * basis[-1] - basis[-2])
        return basis[1:]

    def may_be_negative(self, *values: Node) -> Node:
        return ONE if self.domain else sum(map(abs, values), ZERO) > 1


class Bernstein(_Series):
    """c0 B0 + c1 B1 + ..., as RooBernstein. Give one coefficient as a number; non-negative ones keep it positive."""

    def _basis(self, x: Node) -> list[Node]:
        degree, rising = len(self.nodes) - 1, self._unit(x)
        return [math.comb(degree, k) * rising**k * (1 - rising) ** (degree - k) for k in range(degree + 1)]

    def may_be_negative(self, *values: Node) -> Node:
        is_extrapolated = self.domain and (self.span[0] < self.domain[0] or self.span[1] > self.domain[1])
        return ONE if is_extrapolated else any_of(value < 0 for value in values)


class Template(Leaf):
    """A histogram, or contents and edges, as a density that is flat in each bin and zero outside.

    Its `variances` are by default those of a histogram, or those of counts for whole numbers. Other contents are exact.
    """

    has_endless_integral = True

    def __init__(self, histogram: Any, edges: Any = None, *, variances: Any = None) -> None:
        super().__init__()
        spectrum, (self.edges, *others) = spectrum_and_edges(histogram, edges, "the template")
        self.contents = spectrum.values.copy()
        if others:
            raise ModelError("a template has one axis; combine several with Product")
        if (self.contents < 0).any():
            raise ModelError(f"bin {np.argmax(self.contents < 0)} of the template is negative; merge it with others")
        found = simulation_variances(spectrum, "the template", variances)
        self.variances = np.zeros(len(self.contents)) if found is None else found
        self.is_taken_as_exact = found is None and variances is None

    def bind(self, span: Range, setting: Setting) -> Self:
        """The setting may hold, under the template itself, nodes for an addition to it and the ends of that."""
        return self.bound(span, setting.variables.get(self, ()))

    def density(self, x: Node, *values: Node) -> Node:
        heights = graph.look_up(graph.table(self.edges, (self.contents / np.diff(self.edges))[:, None]), x)
        if not values:
            return heights
        added, low, high = values
        return heights + added / (high - low) * ((low <= x) & (x < high))

    def integral(self, low: Node, high: Node, *values: Node) -> Node:
        below = graph.table(
            self.edges, np.column_stack([self.contents.cumsum() - self.contents / 2, self.contents / 2])
        )
        first, last = (graph.look_up(below, graph.clip(end, *self.edges[[0, -1]].tolist())) for end in (low, high))
        if not values:
            return last - first
        added, *ends = values
        return last - first + added * (graph.clip(high, *ends) - graph.clip(low, *ends)) / (ends[1] - ends[0])

    def knots(self, *values: Node) -> Sequence[Operand]:
        return self.edges.tolist()


class Function(Leaf):
    """`function(x, a, b, ...)` or a formula in x, normalised numerically.

    Each of its arguments is a parameter of the same name, unless a keyword gives it a number, formula or Parameter.
    """

    _curve: Curve
    _knots: list[float]

    def __init__(self, function: Callable[..., Any] | str | ex.Node, /, **arguments: Argument) -> None:
        self.function = as_function(function, ["x"], list(arguments))
        own = signature(self.function, 1, list(arguments))
        for name in arguments.keys() - own.keys():
            raise ModelError(unknown("argument", name, own))
        self._defaults = {name: item for name, item in own.items() if name not in arguments}
        super().__init__(**{name: arguments.get(name, ex.Name(name)) for name in own})

    def defaults(self, events: float) -> dict[str, Parameter]:
        return self._defaults

    def bind(self, span: Range, setting: Setting) -> Self:
        bound = super().bind(span, setting)
        starts = graph.evaluate(bound.values, setting.starts).tolist()
        edges = panel_edges(np.array(span), np.zeros(0), 8)
        edges = edges if math.isfinite(span[1] - span[0]) else edges[::2]
        bound._curve = Curve(self.function, [subdivide(edges, 2)[1::2]], starts)
        bound._curve.check_pointwise("leave the normalisation to the shape")
        bound._knots = edges.tolist()
        if not bound._curve.is_traced:  # nothing is known of it, so look for its peaks
            x, grid = graph.variable(("probe",)), subdivide(edges, 4096 // len(edges))
            heights = graph.evaluate([bound.at(x)], {**setting.starts, x: grid})[0]
            tops = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:]))
            bound._knots += grid[tops[np.argsort(-heights[tops])[:MOST_TOPS]]].tolist()
        return bound

    def density(self, x: Node, *values: Node) -> Node:
        return self._curve(x, *values)

    def peaks(self, *values: Node) -> list[tuple[Node, Node]]:
        x = graph.variable(("probe",))
        return graph.peaks_of(self.at(x), x)

    def knots(self, *values: Node) -> Sequence[Operand]:
        """A peak too narrow to be seen is most likely at a parameter's value."""
        return [*self._knots, *values]

    def may_be_negative(self, *values: Node) -> Node:
        return ZERO if graph.is_never_negative(self.at(graph.variable(("probe",)))) else ONE
