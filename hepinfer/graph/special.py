"""The special functions of line shapes."""

import functools
import math

import numpy as np

from hepinfer.graph.nodes import NUMPY, Node, Operand, Operation, as_node, where
from hepinfer.graph.operations import FLOOR, look_up, table
from hepinfer.stats.quadrature import chebyshev_series

FAR = 60.0  # in Gaussian widths: from here a short continued fraction is exact, and Faddeeva's derivatives are not
LANDAU_EDGES = np.arange(-2.5, 45, 0.125)  # in asinh z
LANDAU_TERMS = 8  # which leave an error of 1e-13


def _faddeeva_partials(node: Node, x: Node, y: Node) -> tuple[Node, Node]:
    """From w′(z) = 2i/√π - 2 z w(z)."""
    real, imaginary = FADDEEVA(x, y, payload=0), FADDEEVA(x, y, payload=1)
    slope = 2 * (y * imaginary - x * real), 2 * (1 / math.sqrt(math.pi) - x * imaginary - y * real)
    return (slope[1], slope[0]) if node.payload else (slope[0], -slope[1])


FADDEEVA = Operation("faddeeva", partials=_faddeeva_partials)  # of x + iy with y ≥ 0: payload 0 is real, 1 imaginary


def voigt(x: Operand, sigma: Operand, gamma: Operand) -> Node:
    """As scipy's `voigt_profile`: a Cauchy density of half width `gamma`, convolved with a Gaussian."""
    x, sigma, gamma = as_node(x), as_node(sigma), as_node(gamma)
    scale = math.sqrt(0.5) / sigma
    near = FADDEEVA(x * scale, gamma * scale, payload=0) * (scale / math.sqrt(math.pi))
    real, imaginary = x, gamma
    for order in (3, 2, 1):
        ratio = order * sigma**2 / (real**2 + imaginary**2)
        real, imaginary = x - ratio * real, gamma + ratio * imaginary
    far = imaginary / (math.pi * (real**2 + imaginary**2))
    return where(FLOOR((x**2 + gamma**2) / (FAR * sigma) ** 2), far, near)


@functools.cache
def _landau_table() -> Node:
    """ln Landau(z) + exp(-z - 1), which varies slowly with asinh z."""
    from hepinfer.expressions.rootmath import standard_landau

    nodes, to_series, _ = chebyshev_series(LANDAU_TERMS)
    z = np.sinh(LANDAU_EDGES[:-1, None] + np.diff(LANDAU_EDGES)[:, None] * nodes)
    return table(LANDAU_EDGES, (np.log(standard_landau(z)) + np.exp(-z - 1)) @ to_series.T)


def landau(z: Node) -> Node:
    """Landau's density as in ROOT, with its mode at -0.22278."""
    inside = np.maximum(z, math.sinh(LANDAU_EDGES[1]))  # further down the double exponential is all that matters
    slow = look_up(_landau_table(), np.log(inside + np.sqrt(1 + inside**2)))
    return np.exp(slow - np.exp(np.minimum(-z - 1, 100.0)))


NUMPY.update(voigt_profile=voigt, standard_landau=landau)
