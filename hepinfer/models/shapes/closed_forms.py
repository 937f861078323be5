"""Integrals that several shapes use, written so that they keep their digits. An end may be an infinite constant."""

import math

from hepinfer import graph
from hepinfer.graph import Node, where
from hepinfer.models.shapes.density import is_endless

ROOT_TWO_PI = math.sqrt(2 * math.pi)
SMALL = 0.01  # an exponent below which expm1(u) / u is a series, since its derivatives would cancel


def standardized(x: Node, location: Node, scale: Node) -> Node:
    return x if is_endless(x) else (x - location) / scale


def exp_integral(rate: Node, length: Node) -> Node:
    """Of exp(rate × t) from 0 to `length`."""
    if is_endless(length):
        return where(rate < 0, -1 / rate, math.nan)
    exponent = rate * length
    series = graph.polyval([1 / math.factorial(k) for k in range(8, 0, -1)], exponent)
    return where(abs(exponent) < SMALL, length * series, graph.expm1(exponent) / rate)


def normal_mass(low: Node, high: Node) -> Node:
    """The probability of a unit Gaussian between two values, from whichever tail loses no digits."""
    if is_endless(low) or is_endless(high):
        finite = -low if is_endless(high) else high
        return graph.ONE if is_endless(finite) else graph.exp(graph.log_ndtr(finite))
    is_above = low + high > 0
    near, far = graph.log_ndtr(where(is_above, -low, high)), graph.log_ndtr(where(is_above, -high, low))
    return -graph.expm1(far - near) * graph.exp(near)
