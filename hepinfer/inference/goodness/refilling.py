"""Toys of histograms of unequal weights: Poisson numbers of events, with weights from a law fitted to the bins.

A histogram keeps only Σw and Σw² of each bin. Yet those of sparse bins, where the law matters, reveal it: the wider it
is, the more Σw² / Σw scatters, and negative weights leave (Σw)² below Σw².
"""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.stats.spectra import SAME_WEIGHT
from hepinfer.stats.weights import ENOUGH_EVENTS, common_weight, pooled_scales

WIDTHS = (0.0, 0.3, 0.6, 0.9, 1.2, 1.5)
NEGATIVE_SHARES = (0.05, 0.15, 0.25, 0.35, 0.48)
FINE_STEPS = (-0.04, -0.02, 0.0, 0.02, 0.04, 0.06)  # of that share, which many bins can tell
MANY_BINS = 50
LAW_ERROR = 0.1  # of the variances; the toys lean by half of it to the safe side, where the data were seen to lie
POOL = 2**15  # weights that stand for a law
LONGEST_RUN = 300  # of weights summed for a bin; more events repeat its fluctuation, scaled
TRIAL_BINS = 1500  # simulated for each law that is tried
SCALE_CLASSES = np.array([-1.5, -1.0, -0.6, -0.3, -0.1, 0.1, 0.3, 0.6, 1.0])  # of ln(own scale / pooled scale)
LEAST_REACH = 2  # in bins to either side, over which a sparse bin's expectation is averaged
STRETCHES = 20  # of a histogram with many bins, within which it is taken to be smooth
LEAST_SIZE = 0.3  # the share of the sums' sizes below which a hypothesis is not taken to explain their variances
FEW_EVENTS = 3.0  # effective ones, below which a bin is that sparse


class WeightLaw(NamedTuple):
    """Log-normal sizes, of which a share is negative. `gaussian` weights are 1 ± `width`, and so have shorter tails."""

    width: float = 0.0
    negative: float = 0.0
    gaussian: bool = False


POSITIVE_LAWS = [*map(WeightLaw, WIDTHS), *(WeightLaw(width, gaussian=True) for width in (0.5, 1.0))]
SIGNED_LAWS = [
    *(WeightLaw(width, share) for width in WIDTHS for share in NEGATIVE_SHARES),
    *(WeightLaw(width, math.erfc(0.5**0.5 / width) / 2, True) for width in (0.5, 0.75, 1.0, 1.5, 2.5)),
]


@functools.lru_cache(maxsize=64)
def _running_sums(law: WeightLaw) -> tuple[Array, Array]:
    """Of w and w² along a fixed sample, which wraps around, and their means. The unit makes Σw² = Σw."""
    from scipy.special import ndtri

    rng, places = np.random.default_rng(0), (np.arange(POOL) + 0.5) / POOL
    spread = law.width * ndtri(rng.permutation(places))
    if law.gaussian:
        weights = 1 + spread if law.negative else np.abs(1 + spread)
    else:
        weights = np.exp(spread) * np.sign(rng.permutation(places) - law.negative)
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
    is_counted: bool = False  # all weights are equal, so the law is certain

    def toys(self, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
        """As `draw`, with the error of the law.

        The fitted law is never quite the true one. In a few bins that is lost in their noise, but over many it adds
        up. So the variances of all of a toy's sparse bins are off by a common factor.
        """
        contents, variances = self.draw(rng, size)
        if self.law is None or self.is_counted:
            return contents, variances
        sparseness = 1 / (1 + self.events * _running_sums(self.law)[1][0] / ENOUGH_EVENTS)
        count = sparseness @ np.minimum(self.events, 1.0)
        error = LAW_ERROR * sparseness * count**2 / (count**2 + MANY_BINS**2)
        return contents, variances * np.exp(error * (rng.standard_normal((size, 1)) - 0.5))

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
    reach = max(LEAST_REACH, len(contents) // STRETCHES // 2)
    kernel = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    return np.convolve(np.pad(contents, reach, mode="symmetric"), kernel, mode="valid")


def _steady_scales(contents: Array, variances: Array) -> Array:
    """Pooled more widely the more bins there are, since each bin's noise would add to the bias of the toys."""
    return pooled_scales(contents, variances, ENOUGH_EVENTS * max(1, len(contents) / (2 * STRETCHES)))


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
    scales = _steady_scales(contents, variances)
    if common_weight(contents, variances) is not None:
        return replace(_filling(np.maximum(means, 0.0), WeightLaw(), scales), is_counted=True)
    if not signed:
        own = _smoothed(contents, scales)
        best = _likeliest((_filling(own, law, scales) for law in POSITIVE_LAWS), contents, variances, None)
        # Pooled scales hinge on the few largest weights, and the typical scale of a bin on the law. They meet halfway.
        factor = _typical_scale(contents, variances, scales) / _typical_scale(*_trial(best), scales)
        return _filling(means, best.law or WeightLaw(), scales * np.sqrt(factor))

    # Sums that cancel are too noisy to tell the scale, so the hypothesis stands in for them, unless it expects nothing.
    sizes = np.maximum(np.abs(means), LEAST_SIZE * _local_means(np.abs(contents)))
    scales = _steady_scales(sizes, variances)

    def trial(law: WeightLaw) -> Filling:
        mean, square = _running_sums(law)[1]
        seen = variances / scales**2 / square  # many events tell their own number
        return Filling(means, law, scales, np.where(seen > ENOUGH_EVENTS, seen, sizes / scales / mean))

    best = _likeliest(map(trial, SIGNED_LAWS), contents, variances, sizes)
    if len(contents) < MANY_BINS or best.law is None or best.law.gaussian:
        return best
    width, negative, _ = best.law
    nearby = (WeightLaw(width, round(negative + step, 3)) for step in FINE_STEPS if negative + step < 0.485)
    return _likeliest(map(trial, nearby), contents, variances, sizes)


def common_means(first: tuple[Array, Array], second: tuple[Array, Array], ratio: float) -> Array:
    """What the second histogram expects, if the first expects `ratio` times that. Each is contents and variances."""
    if not second[1].any():
        return second[0]
    if not first[1].any():
        return first[0] / ratio
    one, two = _steady_scales(*first), _steady_scales(*second)
    scales = 1 / (ratio / one + 1 / two)
    return _smoothed((first[0] / one + second[0] / two) * scales, scales)
