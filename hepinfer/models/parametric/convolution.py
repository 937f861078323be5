"""A shape smeared by a resolution."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.errors import ModelError
from hepinfer.models.parameters import Parameter
from hepinfer.models.parametric import smearing
from hepinfer.models.parametric.arguments import is_constant
from hepinfer.models.parametric.composite import Product, densities
from hepinfer.models.parametric.differences import expand, find_steps, shifted
from hepinfer.models.parametric.jets import Expansion
from hepinfer.models.parametric.peaks import Gaussian, Peak
from hepinfer.models.parametric.region import Range
from hepinfer.models.parametric.shape import Leaf, Shape
from hepinfer.models.parametric.smearing import Parts
from hepinfer.models.parametric.spectra import Exponential
from hepinfer.stats.quadrature import LADDER, panel_edges
from hepinfer.stats.scalars import check_range

NOISE = 1e-14  # of the Fourier transform, beside the highest value


class Convolution(Leaf):
    """`shape`, which is zero outside `support`, smeared by a peak near zero or a Sum of such peaks.

    Events migrate into the range from up to ten widths of a Gaussian resolution away, and for other resolutions from as
    far as the range is wide. Exponentials smeared by Gaussians are exact.
    """

    signed, cost = True, 2000

    def __init__(self, shape: Shape, resolution: Shape, support: Sequence[float | None] | None = None) -> None:
        self.shape, self.resolution = self.parts = densities([shape, resolution], "a Convolution")
        if any(isinstance(part, Product | Convolution) for part in (*shape.walk(), *resolution.walk())):
            raise ModelError("a Convolution takes two shapes of one observable, neither of them a Convolution")
        if not all(isinstance(leaves[None], Peak) for _, leaves in resolution.terms()):
            raise ModelError("the resolution must be a shape with a location and a width, or a Sum of them")
        self.support = check_range(support or (None, None), "the support")
        self.arguments = {}
        self._names = [name for name in self.names() if not is_constant(name)]
        self.nodes = tuple(map(ex.Name, self._names))

    def defaults(self, events: float) -> dict[str, Parameter]:
        return Shape.defaults(self, events)

    def bind(self, domain: Range, starts: Sequence[float], hints: Array) -> Self:
        if not math.isfinite(domain[1] - domain[0]):
            raise ModelError("a Convolution needs a finite range")
        bound, named = super().bind(domain, starts, hints), dict(zip(self._names, starts, strict=True))
        shared = max(domain[0], self.support[0]), min(domain[1], self.support[1])
        bound._terms = [
            [
                (node, leaf.bind(own, [float(ex.evaluate(item, named)) for item in leaf.nodes], hints))
                for node, leaf in ((node, leaves[None]) for node, leaves in part.terms())
            ]
            for part, own in ((self.shape, shared), (self.resolution, (-math.inf, math.inf)))
        ]
        if [{type(leaf) for _, leaf in terms} for terms in bound._terms] == [{Exponential}, {Gaussian}]:
            decay = object.__new__(SmearedDecay)
            vars(decay).update(vars(bound))
            return decay  # type: ignore[return-value]
        if smearing.grid(bound._parts(1, list(np.array(starts)[:, None])), domain) is None:
            raise ModelError(
                f"the resolution {self.resolution!r} must start with a positive width, of at least 1/8,000 of the "
                "range for a Gaussian and 1/600 otherwise"
            )
        return bound

    _terms: list[list[tuple[ex.Node, Leaf]]]

    def _parts(self, which: int, values: Sequence[Any]) -> Parts:
        """The fractions of a Sum refer to the range for the shape, and to the whole axis for the resolution."""
        named, parts = dict(zip(self._names, values, strict=True)), []
        for node, leaf in self._terms[which]:
            arguments = [ex.evaluate(item, named) for item in leaf.nodes]
            share = np.where(leaf.is_valid(*arguments), ex.evaluate(node, named), np.nan)
            if len(self._terms[which]) > 1:
                share = share / leaf.integral(*np.array(leaf.span)[:, None], *arguments)
            parts.append((share, leaf, arguments))
        return parts

    def _distinct(self, which: int, values: Sequence[Array]) -> tuple[Parts, list[int]]:
        """The parts at the rows of arguments that differ for them, and which of those each row is."""
        own = self.parts[which].names()
        columns = [value[:, 0].tolist() for name, value in zip(self._names, values, strict=True) if name in own]
        keys = list(zip(*columns, strict=True)) or [()] * (len(values[0]) if values else 1)
        distinct = list(dict.fromkeys(keys))
        firsts = [keys.index(key) for key in distinct]
        return self._parts(which, [value[firsts] for value in values]), [distinct.index(key) for key in keys]

    def _spline(self, values: Sequence[Array]) -> Any:
        """For arguments of shape (S, 1), which share one grid."""
        (shape, shape_rows), (resolution, resolution_rows) = (self._distinct(which, values) for which in (0, 1))
        return smearing.smeared_spline(shape, resolution, (shape_rows, resolution_rows), self.span, self.support)

    def _splines(self, values: Sequence[Array]) -> list[Any]:
        """One for each parameter point, with its shifted copies together."""
        *arrays, blank = np.broadcast_arrays(*values, np.zeros((1, 1)))
        splines, latest = [], None
        for t in range(blank.shape[-2]):
            own = [array[..., t, :].reshape(-1, 1) for array in arrays]
            splines.append(splines[-1] if latest is not None and np.array_equal(own, latest) else self._spline(own))
            latest = own
        return splines

    def _heights(self, splines: list[Any], x: Array) -> Array:
        def read(spline: Any, places: Array) -> Array:
            found, noise = spline(places), NOISE * np.abs(spline.c).max()
            return np.where(found > -1e6 * noise, np.maximum(found, noise), found)

        rows = np.broadcast_to(x, (max(len(splines), len(np.atleast_2d(x))), x.shape[-1]))
        return _gathered(read, splines * (len(rows) // len(splines)), rows)

    def _masses(self, splines: list[Any], low: Array, high: Array) -> Array:
        def read(spline: Any, _: Array) -> Array:
            ends = spline.antiderivative()(np.array([low, high]))
            return np.maximum(ends[:, 1] - ends[:, 0], NOISE * np.abs(spline.c).max() * (high - low))

        inside = (low >= self.span[0]) & (high <= self.span[1])
        return np.where(inside, _gathered(read, splines, np.broadcast_to(low, (len(splines), len(low)))), np.nan)

    def density(self, x: Array, *values: Array) -> Array:
        return self._heights(self._splines(values), x)[0]

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        return self._masses(self._splines(values), low, high)[0]

    def prepare(self, values: Sequence[Array], active: Sequence[int]) -> Any:
        """The steps, and the splines at all the shifted points."""
        if not active:
            return np.zeros(0), self._splines(values)
        probes = [_probes(self._parts(which, [value[:1] for value in values])) for which in (0, 1)]

        def both(*point: Array) -> Array:
            found = [smearing.total(self._parts(which, point), probes[which]) for which in (0, 1)]
            rows = np.zeros(point[active[0]].shape)
            return np.concatenate([part / np.abs(part).max() + rows for part in found], axis=-1)

        steps = find_steps(both, values, active)
        return steps, self._splines(shifted(values, active, steps))

    def expand(self, x: Array, values: Sequence[Array], active: Sequence[int], prepared: Any) -> Expansion:
        return _expanded(self._heights(prepared[1], x), values, active, prepared[0])

    def expand_integral(
        self, low: Array, high: Array, values: Sequence[Array], active: Sequence[int], prepared: Any
    ) -> Expansion:
        return _expanded(self._masses(prepared[1], low, high), values, active, prepared[0])

    def may_be_negative(self, *values: Array) -> bool:
        parts = (*self._parts(0, values), *self._parts(1, values))
        return any((share < 0).any() or leaf.may_be_negative(*arguments) for share, leaf, arguments in parts)

    def knots(self, *values: float) -> Array:
        shape, resolution = (self._parts(which, np.array(values)[:, None]) for which in (0, 1))  # type: ignore[arg-type]
        width = smearing.widths(resolution).min()
        peaks = [arguments[0].flat[0] for _, leaf, arguments in shape if isinstance(leaf, Peak)]
        features = np.array([*peaks, *filter(math.isfinite, self.support)])
        return np.concatenate(
            [np.linspace(*self.span, 33), (features[:, None] + resolution[0][2][0].flat[0] + width * LADDER).ravel()]
        )


class SmearedDecay(Convolution):
    """What a convolution of exponentials with Gaussians becomes when it is bound: an ordinary leaf."""

    cost = 0
    integral, prepare, expand, expand_integral = Leaf.integral, Leaf.prepare, Leaf.expand, Leaf.expand_integral

    def density(self, x: Array, *values: Array) -> Array:
        return smearing.smeared_decay(x, self._parts(0, values), self._parts(1, values), self.support)


def _probes(parts: Parts) -> Array:
    """Places that show how the parts change with their arguments."""
    edges = panel_edges(np.array(parts[0][1].span), smearing.knots(parts))
    return 0.5 * (edges[:-1] + edges[1:])


def _gathered(read: Callable[[Any, Array], Array], splines: list[Any], places: Array) -> Array:
    """What `read` finds at each point's row of `places`, as (S, T, n); NaN where a point has no spline."""
    found = [np.nan if spline is None else read(spline, own) for spline, own in zip(splines, places, strict=True)]
    return np.stack(np.broadcast_arrays(*found, places[:1])[:-1], axis=1)


def _expanded(table: Array, values: Sequence[Array], active: Sequence[int], steps: Array) -> Expansion:
    return expand(lambda *_: table, values, active, steps) if active else Expansion.linear(table[0])
