"""The numerics of a convolution: a spline from Fourier transforms, and the closed form of a smeared decay."""

import functools
import math
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from hepinfer.arrays import Array
from hepinfer.models.parametric.peaks import ROOT_TWO_PI, Gaussian
from hepinfer.models.parametric.region import Range
from hepinfer.models.parametric.shape import Leaf
from hepinfer.models.parametric.spectra import Function
from hepinfer.stats.quadrature import gauss_legendre, gauss_points, refine, subdivide

NODES = 5  # in each cell, through which the resolution is interpolated
CELLS_PER_WIDTH = 4  # at least
MOST_CELLS = 2**15
Parts = list[tuple[Array, Leaf, list[Array]]]  # normalised coefficients, leaves and their arguments


def total(parts: Parts, x: Array) -> Array:
    return functools.reduce(np.add, (share * leaf.density(x, *arguments) for share, leaf, arguments in parts))


def knots(parts: Parts) -> Array:
    return np.concatenate([leaf.knots(*(float(a.flat[0]) for a in arguments)) for _, leaf, arguments in parts])


def widths(resolution: Parts) -> Array:
    return np.array([leaf.scales(*arguments)[0].flat[0] for _, leaf, arguments in resolution])  # type: ignore[index]


def smeared_decay(x: Array, shape: Parts, resolution: Parts, support: Range) -> Array:
    """Exponentials smeared by Gaussians."""
    found = np.zeros(1)
    for weight, leaf, (slope,) in shape:
        for share, _, (mean, sigma) in resolution:
            low, high = ((end + mean - x) / sigma - slope * sigma for end in support)
            near, far = np.where(low + high > 0, -low, high), np.where(low + high > 0, -high, low)
            exponent = slope * (x - mean - leaf.constants()[0]) + 0.5 * (slope * sigma) ** 2
            between = np.exp(exponent + log_ndtr(near)) - np.exp(exponent + log_ndtr(far))
            found = found + weight * share * sigma * ROOT_TWO_PI * between
    return found


def grid(resolution: Parts, span: Range) -> tuple[float, float] | None:
    """The size of a cell, and how far outside the range the shape counts; None if there would be too many cells."""
    own, length = widths(resolution), span[1] - span[0]
    reach = 10 * own.max() + max(abs(arguments[0].flat[0]) for _, _, arguments in resolution)
    finest = min(own.min() / CELLS_PER_WIDTH, length / 16)
    if not all(isinstance(leaf, Gaussian) for _, leaf, _ in resolution):
        reach, finest = max(reach, length), finest / 4
    if not length + 2 * reach < finest * MOST_CELLS:
        return None
    return 2.0 ** math.floor(math.log2(finest)), reach  # a power of two, so that it seldom changes during a fit


def smeared_spline(
    shape: Parts, resolution: Parts, rows: tuple[list[int], list[int]], span: Range, support: Range
) -> Any:
    """For each pair of the `rows` of the shape's and the resolution's arguments; None where it is not defined.

    The shape is integrated against polynomials in each cell of a grid finer than the resolution, so it may have steps
    or be far narrower than a cell.
    """
    from scipy.fft import irfft, next_fast_len, rfft
    from scipy.interpolate import make_interp_spline

    if (cells := grid(resolution, span)) is None:
        return None
    (step, reach), (low, high) = cells, span
    margin, inner = math.ceil(reach / step), math.ceil((high - low) / step)
    edges = low + step * np.arange(-margin, inner + margin + 1)
    weights = _moments(shape, edges, np.clip([low - reach, high + reach], *support))
    distances = step * (np.arange(1 - inner - margin, inner + margin + 1) - _interpolation()[0][:, None])
    kernel = total(resolution, distances.ravel()).reshape(-1, *distances.shape)
    length, first = next_fast_len(distances.shape[1], real=True), len(edges) - 2
    spectra = rfft(weights, length)[rows[0]] * rfft(kernel, length)[rows[1]]
    smeared = irfft(spectra.sum(axis=1), length)[:, first : first + inner + 1]
    if not np.isfinite(smeared).all():
        return None
    return make_interp_spline(edges[margin : margin + inner + 1], smeared, k=7, axis=-1, check_finite=False)


@functools.cache
def _interpolation() -> tuple[Array, Array]:
    """Gauss's nodes in the unit cell, and the matrix from the powers of a place to its weights on them."""
    nodes = (gauss_legendre(NODES)[0] + 1) / 2
    return nodes, np.linalg.inv(np.vander(nodes))


def _moments(shape: Parts, edges: Array, ends: Array) -> Array:
    """The shape between `ends`, integrated against each node's polynomial in each cell: (..., NODES, cells).

    Gauss's rule gives that directly, except in the cells that a knot or an end splits.
    """
    marks = np.unique(np.clip(np.append(knots(shape), ends), *ends))
    if any(isinstance(leaf, Function) for _, leaf, _ in shape):  # it does not announce its structure
        first = [(np.ravel(share)[:1], leaf, [np.ravel(a)[:1] for a in own]) for share, leaf, own in shape]
        marks = np.append(refine(lambda x: total(first, x), marks, np.zeros(len(marks) - 1, int))[0], marks[-1])
    marks, step = subdivide(marks, 3), edges[1] - edges[0]
    is_split = np.zeros(len(edges) - 1, bool)
    is_split[np.clip(np.searchsorted(edges, marks, side="right") - 1, 0, len(edges) - 2)] = True
    cuts = np.union1d(marks, edges[(edges > ends[0]) & (edges < ends[1])])
    cells = np.searchsorted(edges, cuts[:-1], side="right") - 1
    x, widths = gauss_points(cuts[:-1], cuts[1:], NODES)
    masses = total(shape, x.ravel())
    masses = masses.reshape(-1, *x.shape) * widths
    rows = np.flatnonzero(is_split[cells])
    powers = ((x[rows] - edges[cells[rows], None]) / step)[..., None] ** np.arange(NODES - 1, -1, -1)
    masses[:, rows] = (masses[:, rows].swapaxes(0, 1) @ (powers @ _interpolation()[1])).swapaxes(0, 1)
    firsts, moments = np.flatnonzero(np.diff(cells, prepend=-1)), np.zeros((len(masses), NODES, len(is_split)))
    moments[..., cells[firsts]] = np.add.reduceat(masses, firsts, axis=1).swapaxes(1, 2)
    return moments
