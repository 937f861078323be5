"""Histograms against a prediction or each other.

A bin of weighted events is taken to be a Poisson count times a scale, Σw² / Σw (Bohm and Zech 2014). That needs
sums of weights that are not negative; otherwise the bins are taken to be Gaussian.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.inference.goodness.comparison import Comparison
from hepinfer.stats.edf import Steps, effective_size, histogram_steps
from hepinfer.stats.weights import ENOUGH_EVENTS, pooled_scales, weight_scales

RATIO_STEPS = 8  # of the fit of two histograms' ratio, which starts within a fraction of its error


def _divide(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator == 0, np.inf, denominator)


def _total(contents: Array) -> Array:
    return contents.sum(axis=1, keepdims=True)


def _size(counts: Array, scale: Array) -> Array:
    return effective_size(counts * scale, counts * scale**2)


@dataclass(frozen=True, eq=False)
class PredictedCounts(Comparison):
    """Effective counts against an exact prediction, which `normalize` scales to their total."""

    observed: Array
    predicted: Array
    scale: Array
    normalize: bool

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        factor = _total(self.observed) / self.predicted.sum() if self.normalize else 1.0
        return self.observed, np.broadcast_to(factor * self.predicted, self.observed.shape)

    @property
    def steps(self) -> Steps:
        size = _size(self.observed, self.scale)
        return histogram_steps(self.observed * self.scale, self.predicted * self.scale, size, np.inf)

    @property
    def ndf(self) -> int:
        return int(np.count_nonzero(self.predicted)) - self.normalize

    def toys(self, rng: np.random.Generator, size: int) -> Self:
        if self.normalize:
            drawn = rng.multinomial(round(self.observed.sum()), self.predicted / self.predicted.sum(), size)
        else:
            drawn = rng.poisson(self.predicted, (size, len(self.predicted)))
        return replace(self, observed=drawn.astype(float))


@dataclass(frozen=True, eq=False)
class TwoCounts(Comparison):
    """Two sets of effective counts with one expectation, or with `normalize` one shape. No bin is empty in both."""

    first: Array
    second: Array
    first_scale: Array
    second_scale: Array
    normalize: bool

    @cached_property
    def _is_plain(self) -> bool:
        """Whether each histogram has one weight for all its events."""
        return all(np.ptp(scale) <= 1e-6 * scale.max() for scale in (self.first_scale, self.second_scale))

    @cached_property
    def _share(self) -> Array:
        """The part of each bin's count that the first histogram is expected to hold."""
        odds, both = self.second_scale / self.first_scale, self.first + self.second
        if not self.normalize:
            return odds / (1 + odds)
        if self._is_plain:
            return _total(self.first) / _total(both)
        odds = odds * (
            _total(self.first * self.first_scale) / np.maximum(_total(self.second * self.second_scale), 1e-99)
        )
        for _ in range(RATIO_STEPS):
            share = odds / (1 + odds)
            step = _divide(_total(self.first - both * share), _total(both * share * (1 - share)))
            odds = odds * np.exp(np.clip(step, -1, 1))
        return odds / (1 + odds)

    @cached_property
    def counts(self) -> tuple[Array, Array]:
        both = self.first + self.second
        return np.hstack([self.first, self.second]), np.hstack([both * self._share, both * (1 - self._share)])

    @property
    def residuals(self) -> Array:
        return self.first - (self.first + self.second) * self._share

    @property
    def steps(self) -> Steps:
        sizes = _size(self.first, self.first_scale), _size(self.second, self.second_scale)
        return histogram_steps(self.first * self.first_scale, self.second * self.second_scale, *sizes)

    @property
    def ndf(self) -> int:
        return self.first.shape[1] - self.normalize

    def toys(self, rng: np.random.Generator, size: int) -> Self:
        """Each bin's events are dealt anew to the two histograms, which for plain counts is exact."""
        both = np.maximum(np.rint(self.first[0] + self.second[0]), 1).astype(int)
        if self.normalize and self._is_plain and both.sum() < 1e9:
            method: Any = "count" if both.mean() < 10 else "marginals"
            dealt = rng.multivariate_hypergeometric(both, round(self.first.sum()), size, method=method)
        else:
            dealt = rng.binomial(both, self._share, (size, len(both)))
        return replace(self, first=dealt.astype(float), second=(both - dealt).astype(float))


@dataclass(frozen=True, eq=False)
class SignedHistograms(Comparison):
    """Two histograms of Gaussian bins with one expectation, or with `normalize` one shape. One may be exact."""

    first: Array
    second: Array
    first_variance: Array
    second_variance: Array
    normalize: bool

    def _pooled(self, ratio: Array) -> tuple[Array, Array]:
        """The best expectation of the second histogram, and the variance of the residuals."""
        variance = self.first_variance + ratio**2 * self.second_variance
        return (self.second * self.first_variance + ratio * self.first * self.second_variance) / variance, variance

    @cached_property
    def _ratio(self) -> Array:
        if not self.normalize:
            return np.ones((len(self.first), 1))
        ratio = _total(self.first) / _total(self.second)
        for _ in range(RATIO_STEPS):
            weight = np.divide(*self._pooled(ratio))
            ratio = _total(weight * self.first) / _total(weight * self.second)
        return ratio

    @property
    def counts(self) -> tuple[Array, Array]:
        return self.first[:, :0], self.first[:, :0]

    @property
    def residuals(self) -> Array:
        return self.first - self._ratio * self.second

    @property
    def penalty(self) -> Array:
        return (self.residuals**2 / self._pooled(self._ratio)[1]).sum(axis=1)

    @property
    def steps(self) -> Steps:
        sizes = effective_size(self.first, self.first_variance), effective_size(self.second, self.second_variance)
        return histogram_steps(self.first, self.second, *sizes)

    @property
    def ndf(self) -> int:
        return self.first.shape[1] - self.normalize

    def toys(self, rng: np.random.Generator, size: int) -> Self:
        pooled, shape = self._pooled(self._ratio)[0], (size, self.first.shape[1])
        first = rng.normal(self._ratio * pooled, np.sqrt(self.first_variance), shape)
        return replace(self, first=first, second=rng.normal(pooled, np.sqrt(self.second_variance), shape))


def _is_signed(contents: Array, variances: Array) -> bool:
    """Whether some bin is not like a count: negative weights cancel too much of it, or it has no error."""
    return bool(((contents < 0) | (contents**2 < 0.999 * variances) | ((contents > 0) & (variances == 0))).any())


def against_prediction(contents: Array, variances: Array, predicted: Array, normalize: bool) -> Comparison:
    if not np.array_equal(contents, variances) and (_is_signed(contents, variances) or predicted.min() < 0):
        return _signed(contents, variances, predicted, 0 * predicted, normalize)
    if (impossible := (predicted < 0) | ((predicted == 0) & (contents > 0))).any():
        index = int(impossible.argmax())
        raise InputError(f"bin {index} holds {contents[index]:g} where the prediction is {predicted[index]:g}")
    scale = weight_scales(contents, variances)
    return PredictedCounts((contents / scale)[None], predicted / scale, scale, normalize)


def against_each_other(
    first: Array, first_variance: Array, second: Array, second_variance: Array, normalize: bool
) -> Comparison:
    pairs = (first, first_variance), (second, second_variance)
    if any(_is_signed(*pair) for pair in pairs):
        return _signed(first, first_variance, second, second_variance, normalize)
    used = (first > 0) | (second > 0)
    one, two = (weight_scales(*pair)[used] for pair in pairs)
    return TwoCounts((first[used] / one)[None], (second[used] / two)[None], one, two, normalize)


def _raised(contents: Array, variances: Array, expected: Array) -> Array:
    """The variance of a sparse bin is at least that of its expected content."""
    if not variances.any():
        return variances
    sparse = contents**2 <= ENOUGH_EVENTS * variances
    return np.maximum(variances, sparse * np.abs(expected) * pooled_scales(contents, variances))


def _signed(first: Array, first_variance: Array, second: Array, second_variance: Array, normalize: bool) -> Comparison:
    ratio = first.sum() / second.sum() if normalize else 1.0
    one, two = _raised(first, first_variance, ratio * second), _raised(second, second_variance, first / ratio)
    used = one + two > 0
    if (exact := ~used & ((first != 0) | (second != 0))).any():
        raise InputError(f"bin {exact.argmax()} has no error in either histogram")
    return SignedHistograms(first[None, used], second[None, used], one[used], two[used], normalize)
