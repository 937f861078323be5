"""Numerical integration. Every rule of the project is here, and one adaptive scheme, `adapt`, refines them all."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from hepinfer.arrays import Array

NODES = 17
TOLERANCE = 1e-9  # of a panel's last Chebyshev terms, relative to its interval's integral; the error is far smaller
FINEST = 1e-12  # the width of a panel that is halved no further, relative to its position
MOST_PANELS = 20_000  # beyond those that the intervals and knots make
_FAR = 4.0 ** np.arange(1, 26)
_LADDER = np.array([0.75, 1.5, 2.25, 3, 4, 5, 6.5, 8, *(12 * 1.5 ** np.arange(24))])
LADDER = np.concatenate([-_LADDER[::-1], [0], _LADDER])  # knots around a peak, in units of its width

gauss_legendre = functools.cache(legendre.leggauss)


def product_rule(nodes: Sequence[Array], weights: Sequence[Array]) -> tuple[Array, Array]:
    """The points (one in each row) and weights of a grid with one rule on each axis."""
    if not nodes:
        return np.empty((1, 0)), np.ones(1)
    points = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))
    return points, functools.reduce(np.multiply.outer, weights).ravel()


def tanh_sinh(steps: Iterable[float]) -> tuple[Array, Array]:
    """A rule for the unit cube, with a step for each axis, that copes with an integrand singular on the faces."""
    axes = [np.arange(-round(2.9 / step), round(2.9 / step) + 1) * step for step in steps]
    weights = [np.cosh(t) / np.cosh(np.pi / 2 * np.sinh(t)) ** 2 for t in axes]
    return product_rule([1 / (1 + np.exp(-np.pi * np.sinh(t))) for t in axes], [w / w.sum() for w in weights])


class Rule(NamedTuple):
    """How a panel is integrated. Values at `nodes` in [0, 1], times `columns`, give terms of a series.

    The first term is the mean, and the last two measure its error.
    """

    nodes: Array
    columns: Array
    tolerance: float
    most_halvings: int


class Panels(NamedTuple):
    """In order. `terms` has the shape (..., panels, columns) and is times the width, so its first is the integral."""

    lows: Array
    widths: Array
    terms: Array


@functools.cache
def chebyshev_series(count: int) -> tuple[Array, Array, Array]:
    """Nodes in [0, 1], the matrix from values there to a Chebyshev series, and the weights of their mean.

    The outer nodes lie just inside the ends: no jump can hide beside them, and a singular end is never touched.
    """
    nodes = -np.cos(np.pi * np.arange(count) / (count - 1)) * (1 - 1e-10)
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, count - 1))
    means = [0.0 if k % 2 else 1 / (1 - k * k) for k in range(count)]
    return (nodes + 1) / 2, to_series, means @ to_series


@functools.cache
def closed_rule() -> Rule:
    nodes, to_series, weights = chebyshev_series(NODES)
    return Rule(nodes, np.column_stack([weights, *to_series[-2:]]), TOLERANCE, 44)


@functools.cache
def legendre_rule(tolerance: float, order: int = 16) -> Rule:
    """Gives the whole Legendre series on each panel, and follows a singular end much further."""
    nodes, weights = gauss_legendre(order)
    columns = weights[:, None] * legendre.legvander(nodes, order - 1) * (np.arange(order) + 0.5)
    return Rule((nodes + 1) / 2, columns, tolerance, 100)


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


def adapt(function: Callable[[Array], Array], edges: Array, groups: Array, rule: Rule, scale: float = 0.0) -> Panels:
    """Halve panels until each is accurate beside the integral of its group, or beside `scale` if that is larger.

    `groups` holds a rising number for each first panel. A panel on which the integral diverges gets NaN.
    """
    lows, widths, done, level = edges[:-1], np.diff(edges), [], 0
    while len(lows):
        values = np.asarray(function((lows[:, None] + widths[:, None] * rule.nodes).ravel()))
        terms = values.reshape(*values.shape[:-1], len(lows), -1) @ rule.columns * widths[:, None]
        errors = np.abs(terms[..., -2:]).max(axis=-1)
        if not level:
            sizes = np.add.reduceat(np.abs(terms[..., 0]), np.flatnonzero(np.diff(groups, prepend=-1)), axis=-1)
            allowed = rule.tolerance * np.maximum(sizes, np.maximum(1e-9 * sizes.max(axis=-1, keepdims=True), scale))
            groups = np.unique(groups, return_inverse=True)[1]
        rough = (errors > allowed[..., groups]).reshape(-1, len(lows)).any(axis=0) & (widths > FINEST * np.abs(lows))
        if (level := level + 1) > rule.most_halvings or rough.sum() > MOST_PANELS + len(edges):
            terms[errors > 1e5 * allowed[..., groups]] = np.nan
            rough[:] = False
        done.append(Panels(lows[~rough], widths[~rough], terms[..., ~rough, :]))
        lows, widths, groups = lows[rough], widths[rough] / 2, groups[rough]
        lows, widths, groups = np.concatenate([lows, lows + widths]), np.tile(widths, 2), np.tile(groups, 2)
    return joined(done)


def joined(parts: Sequence[Panels]) -> Panels:
    lows, widths, terms = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(lows))
    return Panels(np.concatenate(lows)[order], np.concatenate(widths)[order], np.concatenate(terms, -2)[..., order, :])


def refine(function: Callable[[Array], Array], edges: Array, groups: Array) -> tuple[Array, Array]:
    """The lower edges and the integrals of adapted panels."""
    panels = adapt(function, edges, groups, closed_rule())
    return panels.lows, panels.terms[..., 0]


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
