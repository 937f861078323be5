"""What all shapes share, and the base of those of one observable."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, ModelError
from hepinfer.models.parameters import Parameter
from hepinfer.models.parametric.arguments import Argument, as_node, declared, is_constant, names_in
from hepinfer.models.parametric.differences import expand, find_steps
from hepinfer.models.parametric.jets import Expansion
from hepinfer.models.parametric.kernels import kinds
from hepinfer.models.parametric.region import Range, Region
from hepinfer.stats.quadrature import integrate, panel_edges, subdivide
from hepinfer.stats.scalars import as_count, as_generator, check_range

CHUNK = 2**13  # events in one pass, so that its arrays stay in the processor's cache
Term = tuple[ex.Node, dict[str | None, "Leaf"]]  # a coefficient, and a leaf for each observable (None: the only one)


class Shape:
    """A probability density, normalised over whatever range it is used on. Immutable."""

    arguments: dict[str, Argument]  # as they were given
    parts: tuple["Shape", ...] = ()
    extended = False  # whether it also predicts the number of events

    def terms(self) -> list[Term]:
        """The shape as a sum of products of normalised leaves."""
        raise NotImplementedError

    def walk(self) -> Iterator["Shape"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def names(self) -> list[str]:
        """The names that its arguments use."""
        nodes = (as_node(argument) for shape in self.walk() for argument in shape.arguments.values())
        return list(dict.fromkeys(name for node in nodes for name in names_in(node)))

    def declared(self) -> dict[str, Parameter]:
        """The Parameter objects among its arguments."""
        return declared(
            item for shape in self.walk() for item in shape.arguments.values() if isinstance(item, Parameter)
        )

    def defaults(self, events: float) -> dict[str, Parameter]:
        """Settings for the names that need not be declared, in a fit to so many events."""
        return {name: item for part in self.parts for name, item in part.defaults(events).items()}

    def _mixture(self, range: Any, point: Mapping[str, float] | None) -> tuple[Any, dict[str, Array]]:
        from hepinfer.models.parametric.mixture import Mixture

        point = point.values if isinstance(getattr(point, "values", None), Mapping) else point  # type: ignore[union-attr, assignment]
        if not isinstance(point, Mapping | None):
            raise InputError("the point must be a fit, or map the names of the shape's parameters to values")
        starts = {name: item.start for name, item in self.declared().items()} | dict(point or {})
        if missing := [name for name in self.names() if name not in starts and not is_constant(name)]:
            raise ModelError(f"give a value for {missing[0]!r}")
        variables = {name: as_floats(value, f"the value of {name!r}").reshape(-1) for name, value in starts.items()}
        if several := [name for name, value in variables.items() if len(value) != 1]:
            raise InputError(f"{several[0]!r} takes one value")
        return Mixture(self, Region.of(range), variables), variables

    @np.errstate(all="ignore")
    def pdf(self, x: Any, range: Any, point: Mapping[str, float] | None = None) -> Array:
        """The density at `x`, normalised over `range`. Several observables take mappings for both."""
        mixture, variables = self._mixture(range, point)
        names = mixture.region.names
        if not (x.keys() >= set(names) if isinstance(x, Mapping) else len(names) == 1):
            raise InputError(f"give the places as a mapping with values for {', '.join(names)}")
        given = [as_floats(x[name] if isinstance(x, Mapping) else x, name) for name in names]
        columns = np.array(np.broadcast_arrays(*given))
        flat, state = columns.reshape(len(given), -1), mixture.checked(variables)
        blocks = np.array_split(flat, flat.shape[1] // CHUNK + 1, axis=1)
        density = np.concatenate([state.intensity(block[:, None]).value[0] for block in blocks]) / state.visible
        return np.where(mixture.region.within(flat), density, 0.0).reshape(columns.shape[1:])

    @np.errstate(all="ignore")
    def sample(
        self, size: int, range: Any, point: Mapping[str, float] | None = None, seed: int | np.random.Generator = 0
    ) -> Any:
        """`size` events: an array, or a mapping of arrays if `range` maps observables to their ranges."""
        from hepinfer.models.parametric.drawing import MOST_EVENTS, draw_events

        size, rng = as_count(size, "the number of events", 0, MOST_EVENTS), as_generator(seed)
        mixture, variables = self._mixture(range, point)
        events = draw_events(mixture.checked(variables), size, rng)
        return dict(zip(mixture.region.names, events, strict=True)) if isinstance(range, Mapping) else events[0]

    def __repr__(self) -> str:
        shown = [f"{key}={ex.unparse(as_node(argument))}" for key, argument in self.arguments.items()]
        return f"{type(self).__name__}({', '.join([*map(repr, self.parts), *shown])})"


class Leaf(Shape):
    """A shape of one observable. A subclass defines `density`, and gains speed from each other method.

    The methods take the arguments' values as arrays that broadcast against x, which runs along the last axis.
    """

    domain: Range | None = None  # where it is used; set by `bind` unless the user chose one
    positive: tuple[str, ...] = ()  # the arguments that must be
    cost = 0  # of preparing one parameter point, in events
    signed = False  # whether the density can turn negative
    _hints: Array
    kind: int | None = None  # its number in the kernels, if they know it

    def __init__(self, **arguments: Argument) -> None:
        self.arguments = arguments
        self.nodes = tuple(map(as_node, arguments.values()))

    def terms(self) -> list[Term]:
        return [(ex.Number(1.0), {None: self})]

    def bind(self, domain: Range, starts: Sequence[float], hints: Array) -> Self:
        """A copy that knows its range, its arguments' starting values and places where events lie."""
        bound = copy.copy(self)
        bound.domain, bound._hints = self.domain or check_range(domain), hints
        return bound

    @property
    def span(self) -> Range:
        if self.domain is None:
            raise InputError("the shape is not bound to a range")
        return self.domain

    @property
    def logarithmic(self) -> bool:
        """Whether `expand` gives the logarithm of the density."""
        return self.kind not in (None, kinds.SERIES)

    def constants(self) -> Array:
        """What the kernels need to know besides the arguments."""
        return np.zeros(1)

    def density(self, x: Array, *values: Array) -> Array:
        """Not normalised."""
        raise NotImplementedError

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        """Of `density`, over each interval."""
        knots = self.knots(*(float(value.flat[0]) for value in values))
        return integrate(lambda x: self.density(x, *values), low, high, knots)

    def knots(self, *values: float) -> Array:
        """Places between which the density is smooth and varies moderately."""
        return self._hints

    def scales(self, *values: Array) -> Sequence[Array] | None:
        """For each argument, a change that alters the shape by about its own size. None has them found by trial."""
        return None

    def is_valid(self, *values: Array) -> Any:
        checked = [value > 0 for key, value in zip(self.arguments, values, strict=False) if key in self.positive]
        return functools.reduce(np.logical_and, checked) if checked else True

    def may_be_negative(self, *values: Array) -> bool:
        return self.signed

    def prepare(self, values: Sequence[Array], active: Sequence[int]) -> Any:
        """What the two expansions share: by default the steps of their differences."""
        if not active:
            return np.zeros(0)
        if (scales := self.scales(*values)) is not None:
            return kinds.STEP * np.array([scales[index] for index in active])
        probes = subdivide(panel_edges(np.array(self.span), self.knots(*(float(v.flat[0]) for v in values))), 2)[1::2]
        return find_steps(functools.partial(self.density, probes), values, active)

    def expand(self, x: Array, values: Sequence[Array], active: Sequence[int], prepared: Any) -> Expansion:
        """The density, or its logarithm, at x of shape (T, n), with the derivatives by the `active` arguments."""
        if not self.logarithmic:
            return expand(functools.partial(self.density, x), values, active, prepared)
        from hepinfer.models.parametric.kernels.densities import fill_tables

        size, rows = len(values), np.array(active, int)
        tables = np.empty((len(x), (size + 1) * (size + 2) // 2, x.shape[1]))
        fill_tables(self.kind, np.hstack(values), self.constants(), np.array(x, order="C"), tables)  # type: ignore[arg-type]
        later, earlier = np.maximum.outer(rows, rows), np.minimum.outer(rows, rows)

        def curvature(weights: Array) -> Array:
            return np.vecdot(tables[:, 1 + size :], weights[:, None])[:, later * (later + 1) // 2 + earlier]

        return Expansion(tables[:, 0], tables[:, 1 + rows].transpose(1, 0, 2), curvature)

    def expand_integral(
        self, low: Array, high: Array, values: Sequence[Array], active: Sequence[int], prepared: Any
    ) -> Expansion:
        return expand(functools.partial(self.integral, low, high), values, active, prepared)


def exp_integral(rate: Any, length: Any) -> Array:
    """Of exp(rate × t) from 0 to `length`, which may be infinite."""
    return np.where(rate == 0, length, np.expm1(rate * length) / rate)


def symmetric_integral(cdf: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """For a law symmetric about zero, from whichever tail loses no digits."""
    side = np.where(low > 0, -1.0, 1.0)
    return side * (cdf(side * high) - cdf(side * low))
