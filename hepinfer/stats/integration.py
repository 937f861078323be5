"""Integrals of many functions over many intervals at once, on panels that all the functions share."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from hepinfer.arrays import Array
from hepinfer.stats.quadrature import gauss_legendre

NODES = 17
TOLERANCE = 1e-9  # of a panel's last Chebyshev terms, relative to its interval's integral; the error is far smaller
MOST_LEVELS = 44
MOST_PANELS = 20_000  # beyond those that the intervals and knots make
_FAR = 4.0 ** np.arange(1, 26)
_LADDER = np.array([0.75, 1.5, 2.25, 3, 4, 5, 6.5, 8, *(12 * 1.5 ** np.arange(24))])
LADDER = np.concatenate([-_LADDER[::-1], [0], _LADDER])  # knots around a peak, in units of its width


@functools.cache
def _rule() -> tuple[Array, Array]:
    """Nodes on [0, 1], and columns for the integral and the last two Chebyshev terms.

    The outer nodes lie just inside the ends: no jump can hide beside them, and a singular end is never touched.
    """
    nodes = -np.cos(np.pi * np.arange(NODES) / (NODES - 1)) * (1 - 1e-10)
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, NODES - 1))
    means = [0.0 if k % 2 else 1 / (1 - k * k) for k in range(NODES)]
    return (nodes + 1) / 2, np.column_stack([means @ to_series, *to_series[-2:]])


def panel_edges(ends: Array, knots: Array, even: int = 8) -> Array:
    """Finite edges that span `ends`, include them and the knots between, and follow an endless side far out."""
    low, high = ends.min(), ends.max()
    inner = np.concatenate([ends.ravel(), knots])
    inner = inner[np.isfinite(inner) & (inner >= low) & (inner <= high)]
    first, last = (inner.min(), inner.max()) if inner.size else (0.0, 0.0)
    if np.isfinite(high - low):
        return np.unique(np.concatenate([inner, first + (last - first) * np.arange(1, even) / even]))
    far = (last - first) * _FAR if last > first else 2.0 ** np.arange(-50, 70)
    edges = np.unique(np.concatenate([inner, [first], first - far, last + far]))
    return edges[(edges >= low) & (edges <= high)]


def subdivide(edges: Array, parts: int) -> Array:
    return np.append((edges[:-1, None] + np.diff(edges)[:, None] * np.arange(parts) / parts).ravel(), edges[-1])


def gauss_points(low: Array, high: Array, order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights, with a row for each interval."""
    nodes, weights = gauss_legendre(order)
    half = 0.5 * (high - low)[:, None]
    return low[:, None] + half * (nodes + 1), half * weights


def refine(function: Callable[[Array], Array], edges: Array, groups: Array) -> tuple[Array, Array]:
    """Halve panels until each is accurate beside the others of its group. Returns their lower edges and integrals."""
    nodes, columns = _rule()
    lows, widths, done, level = edges[:-1], np.diff(edges), [], 0
    while len(lows):
        values = np.asarray(function((lows[:, None] + widths[:, None] * nodes).ravel()))
        sums = values.reshape(*values.shape[:-1], len(lows), NODES) @ columns * widths[:, None]
        masses, errors = sums[..., 0], np.abs(sums[..., 1:]).max(axis=-1)
        if not level:
            sizes = np.add.reduceat(np.abs(masses), np.flatnonzero(np.diff(groups, prepend=-1)), axis=-1)
            allowed = TOLERANCE * np.maximum(sizes, 1e-9 * sizes.max(axis=-1, keepdims=True))
            groups = np.unique(groups, return_inverse=True)[1]
        rough = (errors > allowed[..., groups]).reshape(-1, len(lows)).any(axis=0) & (widths > 1e-12 * np.abs(lows))
        if (level := level + 1) > MOST_LEVELS or rough.sum() > MOST_PANELS + len(edges):
            masses = np.where(errors > 1e5 * allowed[..., groups], np.nan, masses)
            rough[:] = False
        done.append((lows[~rough], masses[..., ~rough]))
        lows, widths, groups = lows[rough], widths[rough] / 2, groups[rough]
        lows, widths, groups = np.concatenate([lows, lows + widths]), np.tile(widths, 2), np.tile(groups, 2)
    lows = np.concatenate([part[0] for part in done])
    order = np.argsort(lows)
    return lows[order], np.concatenate([part[1] for part in done], axis=-1)[..., order]


def integrate(function: Callable[[Array], Array], low: Array, high: Array, knots: Array, even: int = 8) -> Array:
    """The integral over each interval, or NaN if it diverges. `function` maps n points to an array of shape (..., n).

    `knots` are places where the function has structure.
    """
    ends = np.unique(np.concatenate([low, high]))
    edges = panel_edges(ends, knots, even)
    lows, masses = refine(function, edges, np.searchsorted(ends, edges[:-1], side="right"))
    for endless, side in ((ends[0] == -np.inf, lows < edges[1]), (ends[-1] == np.inf, lows >= edges[-2])):
        if endless:
            fading = np.abs(masses[..., side]).sum(axis=-1) <= 1e-7 * np.abs(masses).sum(axis=-1)
            masses[..., side] += np.where(fading, 0.0, np.nan)[..., None]
    spans = np.searchsorted(lows, np.column_stack([low, high]))
    padded = np.concatenate([masses, np.zeros_like(masses[..., :1])], axis=-1)
    return np.where(spans[:, 1] > spans[:, 0], np.add.reduceat(padded, spans.ravel(), axis=-1)[..., ::2], 0.0)
