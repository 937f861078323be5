"""A shape smeared by a resolution."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.errors import ModelError
from hepinfer.models.parameters import Parameter
from hepinfer.models.parametric.arguments import is_constant
from hepinfer.models.parametric.composite import Product, densities
from hepinfer.models.parametric.peaks import Gaussian, Peak
from hepinfer.models.parametric.shape import Leaf, Range, Shape
from hepinfer.stats.integration import LADDER, integrate
from hepinfer.stats.quadrature import gauss_legendre
from hepinfer.stats.sampling import check_range

NODES = 5  # in each cell, through which the resolution is interpolated
CELLS_PER_WIDTH = 4  # at least
MOST_CELLS = 2**15
Parts = list[tuple[Array, Leaf, list[Array]]]  # normalised coefficients, leaves and their arguments


class Convolution(Leaf):
    """`shape`, which is zero outside `support`, smeared by a peak near zero or a Sum of such peaks.

    The shape is integrated against polynomials in each cell of a grid finer than the resolution, so it may have steps
    or be far narrower than a cell. Events migrate into the range from up to ten widths of a Gaussian resolution away,
    and for other resolutions from as far as the range is wide.
    """

    signed = True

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

    def _spline(self, values: Sequence[Array]) -> Any:
        """For arguments of shape (S, 1), which share one grid; None if the grid would be too large."""
        from scipy.fft import irfft, next_fast_len, rfft
        from scipy.interpolate import make_interp_spline

        shape, resolution = self._parts(0, values), self._parts(1, values)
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

        def moments(x: Array) -> Array:
            powers = np.vander((x - low) / step % 1, NODES).T
            return _total(shape, x)[..., None, :] * (np.linalg.inv(np.vander(nodes)).T @ powers)

        cut = np.clip(edges, *np.clip([low - reach, high + reach], *self.support))
        weights = integrate(moments, cut[:-1], cut[1:], _knots(shape), even=1)
        cells = len(edges) - 1
        distances = step * (np.arange(1 - inner - margin, inner + margin + 1) - nodes[:, None])
        kernel = _total(resolution, distances.ravel())
        kernel = kernel.reshape(*kernel.shape[:-1], *distances.shape)
        length = next_fast_len(distances.shape[1], real=True)
        smeared = irfft((rfft(weights, length) * rfft(kernel, length)).sum(axis=-2), length)[..., cells - 1 :]
        smeared = np.atleast_2d(smeared[..., : inner + 1])
        if not np.isfinite(smeared).all():
            return None
        return make_interp_spline(edges[margin : margin + inner + 1], smeared, k=7, axis=-1, check_finite=False)

    def _by_point(self, values: Sequence[Array], read: Any, places: tuple[int, ...]) -> Array:
        """`read(spline, t)` for each parameter point t, with its shifted copies together."""
        *arrays, blank = np.broadcast_arrays(*values, np.zeros((math.prod(places[:-1]), 1)))
        result, latest, spline = np.full((*blank.shape[:-1], places[-1]), np.nan), None, None
        for t in range(blank.shape[-2]):
            own = [array[..., t, :].reshape(-1, 1) for array in arrays]
            if latest is None or not np.array_equal(own, latest):
                spline, latest = self._spline(own), own
            if spline is not None:
                result[..., t, :] = read(spline, t) if blank.ndim > 2 else read(spline, t)[0]
        return result

    def density(self, x: Array, *values: Array) -> Array:
        def read(spline: Any, t: int) -> Array:
            found = spline(x[t] if x.ndim > 1 and len(x) > 1 else x.ravel())
            noise = 1e-14 * np.abs(spline.c).max()  # of the Fourier transform
            return np.where(found > -1e6 * noise, np.maximum(found, noise), found)

        return self._by_point(values, read, x.shape)

    def integral(self, low: Array, high: Array, *values: Array) -> Array:
        def read(spline: Any, t: int) -> Array:
            primitive = spline.antiderivative()
            return np.maximum(primitive(high) - primitive(low), 1e-14 * np.abs(spline.c).max() * (high - low))

        inside = (low >= self.span[0]) & (high <= self.span[1])
        return np.where(inside, self._by_point(values, read, low.shape), np.nan)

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
