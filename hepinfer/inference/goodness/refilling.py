"""Toys of histograms of unequal weights: Poisson numbers of events, with weights from a law fitted to the bins.

A histogram keeps only Σw and Σw² of each bin. Yet those of sparse bins, where the law matters, reveal it: the wider it
is, the more Σw² / Σw scatters, and negative weights leave (Σw)² below Σw².
"""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.stats.spectra import SAME_WEIGHT
from hepinfer.stats.weights import ENOUGH_EVENTS, common_weight, pooled_scales

WIDTHS = (0.0, 0.3, 0.6, 0.9, 1.2, 1.5)
NEGATIVE_SHARES = (0.05, 0.15, 0.25, 0.35, 0.48)
POOL = 2**15  # weights that stand for a law
LONGEST_RUN = 300  # of weights summed for a bin; more events repeat its fluctuation, scaled
TRIAL_BINS = 1500  # simulated for each law that is tried
SCALE_CLASSES = np.array([-1.5, -1.0, -0.6, -0.3, -0.1, 0.1, 0.3, 0.6, 1.0])  # of ln(own scale / pooled scale)
NEIGHBOURS = 5  # over which a sparse bin's expectation is averaged
LEAST_SIZE = 0.3  # the share of the sums' sizes below which a hypothesis is not taken to explain their variances
FEW_EVENTS = 3.0  # effective ones, below which a bin is that sparse


class WeightLaw(NamedTuple):
    """Log-normal sizes, of which a share is negative."""

    width: float = 0.0
    negative: float = 0.0


@functools.cache
def _running_sums(law: WeightLaw) -> tuple[Array, Array]:
    """Of w and w² along a fixed sample, which wraps around, and their means. The unit makes Σw² = Σw."""
    from scipy.special import ndtri

    rng, places = np.random.default_rng(0), (np.arange(POOL) + 0.5) / POOL
    weights = np.exp(law.width * ndtri(rng.permutation(places))) * np.sign(rng.permutation(places) - law.negative)
    weights *= weights.sum() / (weights @ weights)
    powers = np.array([weights, weights**2])
    return np.cumsum(np.hstack([np.zeros((2, 1)), powers, powers[:, :LONGEST_RUN]]), axis=1), powers.mean(axis=1)


@dataclass(frozen=True, eq=False)
class Filling:
    """How a histogram whose bins expect `means` is filled. Without a `law` it is exact."""

    means: Array
    law: WeightLaw | None
    scales: Array  # of the law's weights in each bin
    events: Array  # expected in each bin

    def draw(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """Rows of Σw and of Σw²."""
        shape = size, len(self.means)
        if self.law is None:
            return np.broadcast_to(self.means, shape), np.zeros(shape)
        sums, (mean, square) = _running_sums(self.law)
        events = rng.poisson(self.events, shape)
        runs, starts = np.minimum(events, LONGEST_RUN), rng.integers(POOL, size=shape)
        first, second = sums[:, starts + runs] - sums[:, starts]
        if (events > runs).any():
            growth = np.sqrt(events / np.maximum(runs, 1))
            first = events * mean + growth * (first - runs * mean)
            second = events * square + growth * (second - runs * square)
        units = np.where(self.means < 0, -self.scales, self.scales)
        shortfall = self.means - self.events * mean * units  # where more weights cancel than the law says
        return first * units + shortfall * (events > 0), second * self.scales**2


def _local_means(contents: Array) -> Array:
    kernel = np.full(NEIGHBOURS, 1 / NEIGHBOURS)
    return np.convolve(np.pad(contents, NEIGHBOURS // 2, mode="symmetric"), kernel, mode="valid")


def _smoothed(contents: Array, scales: Array) -> Array:
    """An expectation for each bin. A sparse one takes the mean of its neighbours, lest an empty one stay empty."""
    means = _local_means(contents)
    return np.where(np.abs(means) < FEW_EVENTS * scales, means, contents)


def _classes(contents: Array, variances: Array, sizes: Array | None) -> Array:
    """How many bins are empty, hold one event, cancel or do not, by their sign and by their scale.

    Scales are judged against the pooled ones, for which `sizes` stand in for the contents if they are given.
    """
    filled = variances > 0
    squares = np.where(filled, variances, 1.0)
    kind = np.digitize(contents**2 / squares, [1 - 10 * SAME_WEIGHT, 1 + 10 * SAME_WEIGHT]) + 3 * (contents < 0)
    pooled = pooled_scales(contents if sizes is None else np.broadcast_to(sizes, contents.shape), variances)
    scale = np.digitize(np.log(squares / np.maximum(np.abs(contents), np.sqrt(squares)) / pooled), SCALE_CLASSES)
    count = len(SCALE_CLASSES) + 1
    return np.bincount(((1 + kind * count + scale) * filled).ravel(), minlength=1 + 6 * count)


def _trial(filling: Filling) -> tuple[Array, Array]:
    return filling.draw(np.random.default_rng(0), 1 + TRIAL_BINS // len(filling.means))


def _typical_scale(contents: Array, variances: Array, scales: Array) -> float:
    """The geometric mean of Σw² / Σw over the filled bins, in units of `scales`."""
    filled = variances > 0
    return float(np.exp(np.log((variances / scales)[filled] / contents[filled]).mean()))


def _likeliest(trials: Iterable[Filling], contents: Array, variances: Array, sizes: Array | None) -> Filling:
    observed = _classes(contents, variances, sizes)

    def log_likelihood(trial: Filling) -> float:
        counts = _classes(*_trial(trial), sizes) + 0.5
        return float(observed @ np.log(counts / counts.sum()))

    return max(trials, key=log_likelihood)


def _filling(means: Array, law: WeightLaw, scales: Array) -> Filling:
    return Filling(means, law, scales, np.abs(means) / scales / _running_sums(law)[1][0])


def fit_filling(contents: Array, variances: Array, means: Array, signed: bool) -> Filling:
    """With the law under which the bins are most likely. `means` are what the hypothesis expects."""
    if not variances.any():
        return Filling(means, None, variances, variances)
    scales = pooled_scales(contents, variances)
    if common_weight(contents, variances) is not None:
        return _filling(np.maximum(means, 0.0), WeightLaw(), scales)
    if not signed:
        own = _smoothed(contents, scales)
        best = _likeliest((_filling(own, WeightLaw(width), scales) for width in WIDTHS), contents, variances, None)
        # Pooled scales hinge on the few largest weights, and the typical scale of a bin on the law. They meet halfway.
        factor = _typical_scale(contents, variances, scales) / _typical_scale(*_trial(best), scales)
        return _filling(means, best.law or WeightLaw(), scales * np.sqrt(factor))

    # Sums that cancel are too noisy to tell the scale, so the hypothesis stands in for them, unless it expects nothing.
    sizes = np.maximum(np.abs(means), LEAST_SIZE * _local_means(np.abs(contents)))
    scales = pooled_scales(sizes, variances)

    def trial(law: WeightLaw) -> Filling:
        mean, square = _running_sums(law)[1]
        seen = variances / scales**2 / square  # many events tell their own number
        return Filling(means, law, scales, np.where(seen > ENOUGH_EVENTS, seen, sizes / scales / mean))

    laws = itertools.starmap(WeightLaw, itertools.product(WIDTHS, NEGATIVE_SHARES))
    return _likeliest(map(trial, laws), contents, variances, sizes)


def common_means(first: tuple[Array, Array], second: tuple[Array, Array], ratio: float) -> Array:
    """What the second histogram expects, if the first expects `ratio` times that. Each is contents and variances."""
    if not second[1].any():
        return second[0]
    if not first[1].any():
        return first[0] / ratio
    one, two = pooled_scales(*first), pooled_scales(*second)
    scales = 1 / (ratio / one + 1 / two)
    return _smoothed((first[0] / one + second[0] / two) * scales, scales)
