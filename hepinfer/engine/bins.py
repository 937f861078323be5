"""One bin: its Poisson term, the constraints, and the elimination of its local parameters."""

import math

from hepinfer.arrays import Array
from hepinfer.engine.layout import GAUSSIAN, POISSON, Layout, State
from hepinfer.jit import inline_kernel, inner_kernel

LEAST_COUNT = 1e-9  # stands in for an auxiliary count of zero where a bin has several local parameters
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


@inline_kernel
def solve_one(kind: int, strength: float, observed: float, count: float, rest: float, lever: float) -> float:
    """The best x for a yield of rest + lever × x, with a positive lever: the root of a quadratic."""
    if kind == GAUSSIAN:
        if count == 0.0:
            return observed - lever / strength
        spread = lever * lever / strength
        half = 0.5 * (rest + lever * observed - spread)
        root = math.sqrt(half * half + spread * count)
        mean = half + root if half > 0.0 else spread * count / (root - half)
        return observed - (1.0 - count / mean) * lever / strength
    total = lever + strength
    if count == 0.0:  # the other root is the edge of the domain, which the barrier deals with
        return observed / total
    half = 0.5 * (total * rest - (count + observed) * lever)
    root = math.sqrt(max(half * half + total * lever * observed * rest, 0.0))
    return observed * rest / (half + root) if half > 0.0 else (root - half) / (total * lever)


@inner_kernel
def solve_many(layout: Layout, state: State, first: int, last: int, count: float, rest: float, offset: float) -> None:
    """Each local parameter is a known function of the bin's residual r = 1 - count/yield, which leaves one root."""
    low, high = -math.inf, 1.0
    residual = 1.0 if count == 0.0 else 0.0
    for _ in range(200):
        mean, slope = rest, 0.0
        for p in range(first, last):
            lever, strength, observed = state.lever[p], layout.strength[p, 0], state.auxiliary[p]
            if offset > 0.0 and lever < 0.0:  # shrinking a negative yield would never make it positive
                x, change = layout.fallback[p], 0.0
            elif layout.constraint[p] == GAUSSIAN:
                x, change = observed - residual * lever / strength, -lever / strength
            elif strength == 0.0 and lever == 0.0:
                x, change = state.x[p], 0.0
            elif strength + residual * lever > 0.0:
                x = max(observed, LEAST_COUNT) / (strength + residual * lever)
                change = -x * lever / (strength + residual * lever)
            else:
                x, change = 1e30, 0.0
            state.x[p] = min(max(x, state.lower[p]), state.upper[p])
            mean += lever * state.x[p]
            slope += lever * change if state.x[p] == x else 0.0
        miss = (1.0 - residual) * mean - count
        if count == 0.0 or abs(miss) <= 1e-13 * count:
            return
        if miss > 0.0:
            low = residual
        else:
            high = residual
        trial = residual + miss / (mean - (1.0 - residual) * slope)
        if abs(mean) > 1e25 or not low < trial < high:
            trial = 0.5 * (low + high) if low > -math.inf else high - 1.0 - 2.0 * abs(high)
        if trial == residual:
            return
        residual = trial
