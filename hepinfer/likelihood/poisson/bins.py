"""One bin: the elimination of its local parameters."""

import math

from hepinfer.jit import inline_kernel, inner_kernel
from hepinfer.likelihood.poisson.layout import State
from hepinfer.solve.workspace import GAUSSIAN

LEAST_COUNT = 1e-9  # stands in for an auxiliary count of zero where a bin has several local parameters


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
def solve_many(state: State, first: int, last: int, count: float, rest: float, offset: float) -> None:
    """Each local parameter is a known function of the bin's residual r = 1 - count/yield, which leaves one root."""
    work, low, high = state.work, -math.inf, 1.0
    residual = 1.0 if count == 0.0 else 0.0
    for _ in range(200):
        mean, slope = rest, 0.0
        for p in range(first, last):
            lever, strength, observed = state.lever[p], work.strength[p, 0], work.observed[p]
            if offset > 0.0 and lever < 0.0:  # shrinking a negative yield would never make it positive
                x, change = work.fallback[p], 0.0
            elif work.constraint[p] == GAUSSIAN:
                x, change = observed - residual * lever / strength, -lever / strength
            elif strength == 0.0 and lever == 0.0:
                x, change = work.x[p], 0.0
            elif strength + residual * lever > 0.0:
                x = max(observed, LEAST_COUNT) / (strength + residual * lever)
                change = -x * lever / (strength + residual * lever)
            else:
                x, change = 1e30, 0.0
            work.x[p] = min(max(x, work.lower[p]), work.upper[p])
            mean += lever * work.x[p]
            slope += lever * change if work.x[p] == x else 0.0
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
