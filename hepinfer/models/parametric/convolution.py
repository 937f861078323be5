"""A shape smeared by a resolution."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.errors import ModelError
from hepinfer.models.parameters import Parameter
from hepinfer.models.parametric.arguments import is_constant
from hepinfer.models.parametric.composite import Product, densities
from hepinfer.models.parametric.differences import expand, find_steps, shifted
from hepinfer.models.parametric.jets import Expansion
from hepinfer.models.parametric.peaks import Gaussian, Peak
from hepinfer.models.parametric.shape import Leaf, Range, Shape
from hepinfer.models.parametric.spectra import Function
from hepinfer.stats.integration import LADDER, gauss_points, panel_edges, refine, subdivide
from hepinfer.stats.quadrature import gauss_legendre
from hepinfer.stats.sampling import check_range

NODES = 5  # in each cell, through which the resolution is interpolated
CELLS_PER_WIDTH = 4  # at least
MOST_CELLS = 2**15
NOISE = 1e-14  # of the Fourier transform, beside the highest value
Parts = list[tuple[Array, Leaf, list[Array]]]  # normalised coefficients, leaves and their arguments


class Convolution(Leaf):
    """`shape`, which is zero outside `support`, smeared by a peak near zero or a Sum of such peaks.

    The shape is integrated against polynomials in each cell of a grid finer than the resolution, so it may have steps
    or be far narrower than a cell. Events migrate into the range from up to ten widths of a Gaussian resolution away,
    and for other resolutions from as far as the range is wide.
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
        """For arguments of shape (S, 1), which share one grid; None if the grid would be too large."""
        from scipy.fft import irfft, next_fast_len, rfft
        from scipy.interpolate import make_interp_spline

        (shape, shape_rows), (resolution, resolution_rows) = (self._distinct(which, values) for which in (0, 1))
        widths = np.array([leaf.scales(*arguments)[0].flat[0] for _, leaf, arguments in resolution])  # type: ignore[index]
        reach = 10 * widths.max() + max(abs(arguments[0].flat[0]) for _, _, arguments in resolution)
        low, high = self.span
        finest = min(widths.min() / CELLS_PER_WIDTH, (high - low) / 16)
        if not all(isinstance(leaf, Gaussian) for _, leaf, _ in resolution):
            reach, finest = max(reach, high - low), finest / 4
        if not high - low + 2 * reach < finest * MOST_CELLS:
            return None
        step = 2.0 ** math.floor(math.log2(finest))  # so that the grid seldom changes during a fit
        margin, inner = math.ceil(reach / step), math.ceil((high - low) / step)
        edges = low + step * np.arange(-margin, inner + margin + 1)
        nodes = (gauss_legendre(NODES)[0] + 1) / 2
        weights = _moments(shape, edges, np.clip([low - reach, high + reach], *self.support))
        cells = len(edges) - 1
        distances = step * (np.arange(1 - inner - margin, inner + margin + 1) - nodes[:, None])
        kernel = _total(resolution, distances.ravel())
        length = next_fast_len(distances.shape[1], real=True)
        spectra = (
            rfft(weights, length)[shape_rows] * rfft(kernel.reshape(-1, *distances.shape), length)[resolution_rows]
        )
        smeared = irfft(spectra.sum(axis=1), length)[:, cells - 1 : cells + inner]
        if not np.isfinite(smeared).all():
            return None
        return make_interp_spline(edges[margin : margin + inner + 1], smeared, k=7, axis=-1, check_finite=False)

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

    def prepare(self, values: Sequence[Array], active: Sequence[int]) -> tuple[Array, list[Any]]:
        """The steps that suit the parts, and the splines at all the shifted points."""
        if not active:
            return np.zeros(0), self._splines(values)
        probes = [_probes(self._parts(which, [value[:1] for value in values])) for which in (0, 1)]

        def both(*point: Array) -> Array:
            found = [_total(self._parts(which, point), probes[which]) for which in (0, 1)]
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
        _, leaf, arguments = resolution[0]
        width = leaf.scales(*arguments)[0].flat[0]  # type: ignore[index]
        peaks = [arguments[0].flat[0] for _, leaf, arguments in shape if isinstance(leaf, Peak)]
        features = np.array([*peaks, *filter(math.isfinite, self.support)])
        return np.concatenate([np.linspace(*self.span, 33), (features[:, None] + width * LADDER).ravel()])


def _total(parts: Parts, x: Array) -> Array:
    return functools.reduce(np.add, (share * leaf.density(x, *arguments) for share, leaf, arguments in parts))


def _knots(parts: Parts) -> Array:
    return np.concatenate([leaf.knots(*(float(a.flat[0]) for a in arguments)) for _, leaf, arguments in parts])


def _probes(parts: Parts) -> Array:
    """Places that show how the parts change with their arguments."""
    edges = panel_edges(np.array(parts[0][1].span), _knots(parts))
    return 0.5 * (edges[:-1] + edges[1:])


@functools.cache
def _lagrange() -> Array:
    """From the powers of a place in the unit cell to the weights that interpolate between Gauss's nodes."""
    return np.linalg.inv(np.vander((gauss_legendre(NODES)[0] + 1) / 2))


def _moments(shape: Parts, edges: Array, ends: Array) -> Array:
    """The shape between `ends`, integrated against each node's polynomial in each cell: (..., NODES, cells).

    Gauss's rule gives that directly, except in the cells that a knot or an end splits.
    """
    knots = np.unique(np.clip(np.append(_knots(shape), ends), *ends))
    if any(isinstance(leaf, Function) for _, leaf, _ in shape):  # it does not announce its structure
        plain = [
            (share[:1] if share.ndim else share, leaf, [a[:1] if a.ndim else a for a in own])
            for share, leaf, own in shape
        ]
        knots = np.append(refine(lambda x: _total(plain, x), knots, np.zeros(len(knots) - 1, int))[0], knots[-1])
    knots, step = subdivide(knots, 3), edges[1] - edges[0]
    is_split = np.zeros(len(edges) - 1, bool)
    is_split[np.clip(np.searchsorted(edges, knots, side="right") - 1, 0, len(edges) - 2)] = True
    cuts = np.union1d(knots, edges[(edges > ends[0]) & (edges < ends[1])])
    cells = np.searchsorted(edges, cuts[:-1], side="right") - 1
    x, widths = gauss_points(cuts[:-1], cuts[1:], NODES)
    masses = _total(shape, x.ravel())
    masses = masses.reshape(-1, *x.shape) * widths
    rows = np.flatnonzero(is_split[cells])
    powers = ((x[rows] - edges[cells[rows], None]) / step)[..., None] ** np.arange(NODES - 1, -1, -1)
    masses[:, rows] = (masses[:, rows].swapaxes(0, 1) @ (powers @ _lagrange())).swapaxes(0, 1)
    firsts, moments = np.flatnonzero(np.diff(cells, prepend=-1)), np.zeros((len(masses), NODES, len(is_split)))
    moments[..., cells[firsts]] = np.add.reduceat(masses, firsts, axis=1).swapaxes(1, 2)
    return moments


def _gathered(read: Callable[[Any, Array], Array], splines: list[Any], places: Array) -> Array:
    """What `read` finds at each point's row of `places`, as (S, T, n); NaN where a point has no spline."""
    found = [np.nan if spline is None else read(spline, own) for spline, own in zip(splines, places, strict=True)]
    return np.stack(np.broadcast_arrays(*found, places[:1])[:-1], axis=1)


def _expanded(table: Array, values: Sequence[Array], active: Sequence[int], steps: Array) -> Expansion:
    return expand(lambda *_: table, values, active, steps) if active else Expansion.linear(table[0])
