"""Distances between cumulative distributions, and their laws when the distributions agree."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hepinfer.arrays import Array

EXACT_KOLMOGOROV = 2000  # events; for more, the corrected limiting law is good to 1e-5


class Steps(NamedTuple):
    """Two cumulative distributions after each step of the first. Steps run along the last axis.

    `pooled` estimates the common distribution, and `size` is the effective number of events: n for one sample,
    nm / (n + m) for two. If `continuous`, the second distribution rises smoothly between the steps.
    """

    first: Array
    second: Array
    pooled: Array
    size: Any
    continuous: bool = False


def cumulative(contents: Array) -> Array:
    """Running sums that end at 1, or stay 0 if there is nothing."""
    sums = np.cumsum(contents, axis=-1, dtype=float)
    sums /= np.where(sums[..., -1:] == 0, np.inf, sums[..., -1:])
    return sums


def effective_size(contents: Array, variances: Array) -> Array:
    """(Σw)² / Σw², which is infinite for an exact prediction."""
    total, variance = contents.sum(axis=-1), variances.sum(axis=-1)
    exact = np.where(total == 0, 0.0, np.inf)
    return np.divide(np.square(total, dtype=float), variance, out=exact, where=variance > 0)


def histogram_steps(first: Array, second: Array, first_size: Any, second_size: Any) -> Steps:
    """Two histograms with their effective sizes."""
    one, two = cumulative(first), cumulative(second)
    with np.errstate(divide="ignore", invalid="ignore"):
        size = 1 / (1 / np.asarray(first_size, float) + 1 / np.asarray(second_size, float))
        share = np.nan_to_num(size / second_size)[..., None]
    pooled = one - two
    pooled *= share
    pooled += two
    return Steps(one, two, pooled, size)


def uniform_steps(uniforms: Array, weights: Array | None = None) -> Steps:
    """Events, given as the predicted cumulative probability of each, against that prediction."""
    if weights is None:
        ascending = (uniforms[..., 1:] >= uniforms[..., :-1]).all()
        levels, count = uniforms if ascending else np.sort(uniforms, axis=-1), uniforms.shape[-1]
        return Steps(np.broadcast_to(np.arange(1, count + 1) / count, levels.shape), levels, levels, count, True)
    order = np.argsort(uniforms, axis=-1)
    levels, weights = np.take_along_axis(uniforms, order, -1), np.take_along_axis(weights, order, -1)
    return Steps(cumulative(weights), levels, levels, effective_size(weights, weights**2), True)


def pooled_counts(first: Array, second: Array) -> tuple[Array, Array]:
    """Two samples as histograms with a bin for each distinct value."""
    values, cell = np.unique(np.concatenate([first, second]), return_inverse=True)
    one, two = (np.bincount(part, minlength=len(values)) for part in np.split(cell, [len(first)]))
    return one, two


def _before(sums: Array) -> Array:
    return np.concatenate([np.zeros_like(sums[..., :1]), sums[..., :-1]], axis=-1)


def kolmogorov_distance(steps: Steps) -> Array:
    """The largest difference, on either side of each step."""
    excess = steps.first - steps.second
    distance = np.maximum(excess.max(axis=-1), -excess.min(axis=-1))
    if steps.continuous:
        excess = np.subtract(_before(steps.first), steps.second, out=excess)
        distance = np.maximum(distance, np.abs(excess, out=excess).max(axis=-1))
    return distance


def cramer_von_mises(steps: Steps) -> Array:
    """The size times the mean squared difference."""
    if not steps.continuous:
        return steps.size * ((steps.first - steps.second) ** 2 * _widths(steps)).sum(axis=-1)
    below, above = steps.second - _before(steps.first), steps.second - steps.first
    return steps.size * (below * below * below - above * above * above).sum(axis=-1) / 3


def anderson_darling(steps: Steps) -> Array:
    """As `cramer_von_mises`, with each squared difference divided by its variance, which favours the tails."""
    if not steps.continuous:
        spread = steps.pooled * (1 - steps.pooled)
        weight = np.divide(_widths(steps), spread, out=np.zeros(spread.shape), where=spread > 1e-15)
        return steps.size * ((steps.first - steps.second) ** 2 * weight).sum(axis=-1)
    before, levels = _before(steps.first), np.clip(steps.second, 1e-300, 1 - 1e-16)
    jump, middle = steps.first - before, steps.first + before
    return -steps.size * (1 + (jump * (middle * np.log(levels) + (2 - middle) * np.log1p(-levels))).sum(axis=-1))


def _widths(steps: Steps) -> Array:
    """The rise at each step. Where negative weights turn the distribution back, only new ground counts."""
    reached = np.maximum.accumulate(np.clip(steps.pooled, 0.0, 1.0), axis=-1)
    return reached - _before(reached)


def log_kolmogorov_limit(z: Any) -> Array:
    """ln P(√size × distance ≥ z) for many events."""
    return np.where(np.less(z, 5), np.log(special.kolmogorov(np.minimum(z, 5))), math.log(2) - 2 * np.square(z))[()]


def log_kolmogorov_corrected(distance: Any, n: int) -> Array:
    """The limiting law with Vrbik's (2018) correction for n events."""
    z = math.sqrt(n) * np.asarray(distance)
    return log_kolmogorov_limit(z + 1 / (6 * math.sqrt(n)) + (z - 1) / (4 * n))


def log_kolmogorov_tail(distance: Any, n: int) -> Array:
    """ln P(D ≥ distance) for n events from a known continuous law."""
    limit = log_kolmogorov_corrected(distance, n)
    if n > EXACT_KOLMOGOROV:
        return limit
    from scipy.stats import kstwo

    exact = kstwo.sf(distance, n)
    return np.where(exact > 0, np.log(np.maximum(exact, 5e-324)), limit)[()]


@functools.cache
def _smirnov_rule(weighted: bool, rough: bool) -> tuple[Array, Array]:
    """Nodes u and weights of P(Q ≥ x) = Σ weight × exp(-ux / 2), by Smirnov's formula for a sum of scaled χ².

    It integrates between pairs of zeros of the Fredholm determinant, which is a sine in the variable `t`.
    """
    nodes, pair = (8, np.arange(6)[:, None]) if rough else (200, np.arange(30)[:, None])
    angle = np.pi * (np.arange(nodes) + 0.5) / nodes
    t = 2 * pair + 1 + np.sin(angle / 2) ** 2
    u, slope = (t * (t + 1), 2 * t + 1) if weighted else ((np.pi * t) ** 2, 2 * np.pi**2 * t)
    determinant = np.abs(np.sin(np.pi * t)) / (np.pi * u if weighted else np.pi * t)
    weights = (-1.0) ** pair * slope * np.sin(angle) / (2 * nodes * u * np.sqrt(determinant))
    return u.ravel(), weights.ravel()


def _log_quadratic_limit(x: Any, weighted: bool, rough: bool) -> Array:
    u, weights = _smirnov_rule(weighted, rough)
    least = (0.03 if weighted else 0.003) * (2.5 if rough else 1)  # below it the tail is 1
    x = np.maximum(x, least)
    kept = np.searchsorted(u, u[0] + 100 / np.min(x), side="right")  # later terms are below the rounding
    logs = np.log(np.exp(np.multiply.outer(x, u[0] - u[:kept]) / 2) @ weights[:kept]) - x * u[0] / 2
    return np.minimum(logs, 0.0) * (x > least)


def log_cramer_von_mises_limit(x: Any, rough: bool = False) -> Array:
    """ln P(W² ≥ x) for many events. A `rough` one is good enough to draw."""
    return _log_quadratic_limit(x, False, rough)


def log_anderson_darling_limit(x: Any, rough: bool = False) -> Array:
    """ln P(A² ≥ x) for many events."""
    return _log_quadratic_limit(x, True, rough)
