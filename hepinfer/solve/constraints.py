"""Poisson counts and the constraints on parameters, in kernels."""

import math

import numpy as np

from hepinfer.arrays import Array
from hepinfer.jit import inline_kernel
from hepinfer.solve.workspace import GAUSSIAN, POISSON

ROUNDING = 1e-9  # how far below zero the yield of an empty bin may be rounded


@inline_kernel
def deviance(count: float, mean: float) -> float:
    """-ln L of a Poisson count, measured from mean = count so that large yields lose no digits."""
    if count == 0.0:
        return mean if mean >= -ROUNDING else math.inf
    if not mean > 0.0:
        return math.inf
    excess = mean - count
    if count > 1e3 and abs(excess) < 0.1 * count:
        return excess - count * math.log1p(excess / count)
    return excess - count * math.log(mean / count)


@inline_kernel
def penalty(kind: int, strength: Array, observed: float, x: float) -> tuple[float, float, float]:
    """A constraint's -ln L from its own minimum, with the first and second derivative."""
    if kind == GAUSSIAN:
        weight = strength[0] if x >= observed else strength[1]
        return 0.5 * weight * (x - observed) ** 2, weight * (x - observed), weight
    if kind == POISSON:
        ratio = observed / x if observed > 0.0 else 0.0
        return deviance(observed, strength[0] * x), strength[0] - ratio, ratio / x if observed > 0.0 else 0.0
    return 0.0, 0.0, 0.0


SATURATED = np.array([n - n * math.log(max(n, 1)) + math.lgamma(n + 1) for n in range(512)])


@inline_kernel
def saturated(count: float) -> float:
    """-ln L of a Poisson count at mean = count."""
    if 0.0 <= count < len(SATURATED) and count == int(count):
        return SATURATED[int(count)]
    if count > 30.0:  # Stirling's series keeps the digits that lgamma would cancel
        inverse = 1.0 / (count * count)
        return 0.5 * math.log(2 * math.pi * count) + (1 / 12 - inverse * (1 / 360 - inverse / 1260)) / count
    return count - count * math.log(count) + math.lgamma(count + 1.0)
