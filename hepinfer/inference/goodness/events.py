"""Single events against a cumulative distribution or another sample."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.inference.goodness.comparison import Comparison, cell_count
from hepinfer.inference.goodness.histograms import TwoCounts, against_each_other, against_prediction
from hepinfer.stats import edf

WEIGHTED = "the events are weighted"
LARGEST_RATIO = 100  # of two samples' sizes in toys; beyond it the larger sample is as good as exact
MOST_RESAMPLED = 20_000  # events in one toy
FINE_CELLS = 1000  # which stand in for more


def _resample(steps: Array, weights: Array, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
    """Sorted events drawn again, each moved to a random place within its own step of their cumulative distribution.

    The places are then uniform by weight, as the hypothesis says, and the weights still depend on them as in the data.
    """
    chosen = rng.integers(len(weights), size=(size, len(weights)))
    places = steps[chosen] - rng.random(chosen.shape) * (weights / weights.sum())[chosen]
    return np.clip(places, 1e-12, 1 - 1e-12), weights[chosen]


@dataclass(frozen=True, eq=False)
class FineCells(Comparison):
    """The cumulative distributions of many events, from two sets of narrow cells. One without variances is exact."""

    first: Array
    second: Array
    first_variances: Array
    second_variances: Array

    @cached_property
    def steps(self) -> edf.Steps:
        sizes = (
            edf.effective_size(self.first, self.first_variances),
            edf.effective_size(self.second, self.second_variances),
        )
        return edf.histogram_steps(self.first, self.second, *sizes)

    @property
    def size(self) -> int:
        return self.first.shape[1]

    def toys(self, rng: np.random.Generator, size: int) -> Self:
        shares = np.maximum(np.diff(self.steps.pooled[0], prepend=0), 0.0)
        shares /= shares.sum()

        def draw(contents: Array, variances: Array) -> Array:
            if np.array_equal(contents, variances):
                return rng.multinomial(round(contents.sum()), shares, size)
            return contents.sum() * shares + np.sqrt(variances) * rng.standard_normal((size, self.size))

        second = draw(self.second[0], self.second_variances) if self.second_variances.any() else self.second
        return replace(self, first=draw(self.first[0], self.first_variances), second=second)


@dataclass(frozen=True, eq=False)
class Events(Comparison):
    """Events as their predicted cumulative probabilities. Equal weights are given as None."""

    uniforms: Array
    weights: Array | None
    in_bins = False

    @cached_property
    def steps(self) -> edf.Steps:
        return edf.uniform_steps(self.uniforms, self.weights)

    @property
    def doubt(self) -> str | None:
        return None if self.weights is None else WEIGHTED

    @property
    def size(self) -> int:
        return self.uniforms.shape[1]

    def binned(self) -> Comparison:
        cells = cell_count(float(np.max(self.steps.size)))
        contents, variances = fill_cells(self.uniforms[0], None if self.weights is None else self.weights[0], cells)
        return against_prediction(contents, variances, np.full(cells, contents.mean()), True)

    def coarse(self) -> Comparison:
        if self.size <= MOST_RESAMPLED:
            return self
        contents, variances = fill_cells(
            self.uniforms[0], None if self.weights is None else self.weights[0], FINE_CELLS
        )
        return FineCells(contents[None], np.ones((1, FINE_CELLS)), variances, np.zeros(FINE_CELLS))

    def toys(self, rng: np.random.Generator, size: int) -> "Events":
        if self.weights is None:
            return Events(rng.random((size, self.size)), None)
        return Events(*_resample(self.steps.first[0], self.weights[0, np.argsort(self.uniforms[0])], rng, size))


def fill_cells(uniforms: Array, weights: Array | None, cells: int) -> tuple[Array, Array]:
    """The contents and variances of cells of equal probability."""
    cell = np.minimum((uniforms * cells).astype(int), cells - 1)
    squares = None if weights is None else weights**2
    return np.bincount(cell, weights, cells).astype(float), np.bincount(cell, squares, cells).astype(float)


@dataclass(frozen=True, eq=False)
class TwoSamples(Comparison):
    """The values of both samples in one row, of which the first `split` belong to the first.

    In the observed data, each sample is in ascending order. Equal weights within each sample are given as None.
    """

    values: Array
    weights: Array | None
    split: int

    @cached_property
    def _sorted(self) -> tuple[Array, Array, Array]:
        """Each sample's weights in the order of all values, and which places end a run of equal values."""
        order = np.argsort(self.values, axis=1, kind="stable" if len(self.values) == 1 else None)  # merges sorted data
        values, is_first = np.take_along_axis(self.values, order, 1), order < self.split
        ends = np.ones(values.shape, bool)
        np.greater(values[:, 1:], values[:, :-1], out=ends[:, :-1])
        if self.weights is None:
            return is_first, ~is_first, ends
        weights = np.take_along_axis(self.weights, order, 1)
        return weights * is_first, weights * ~is_first, ends

    @cached_property
    def _sizes(self) -> list[Array]:
        """The effective number of events in each sample."""
        if self.weights is None:
            return [np.full(len(self.values), float(size)) for size in (self.split, self.size - self.split)]
        return [edf.effective_size(weights, weights**2) for weights in np.split(self.weights, [self.split], axis=1)]

    @cached_property
    def steps(self) -> edf.Steps:
        first, second, ends = self._sorted
        steps = edf.histogram_steps(first, second, *self._sizes)
        if ends.all():
            return steps
        last_end = np.maximum.accumulate(np.where(ends, np.arange(self.size), -1), axis=1)
        first, second, pooled = (np.take_along_axis(sums, last_end, 1) * (last_end >= 0) for sums in steps[:3])
        return edf.Steps(first, second, pooled, steps.size)

    @cached_property
    def _run_lengths(self) -> Array:
        return np.diff(np.flatnonzero(self._sorted[2][0]), prepend=-1)

    @cached_property
    def in_bins(self) -> bool:  # type: ignore[override]
        longest = 1 if self._sorted[2].all() else self._run_lengths.max()
        return bool(longest > 1 and longest / self.size * np.sqrt(self.steps.size[0]) > 0.01)

    @property
    def doubt(self) -> str | None:
        return None if self.weights is None else WEIGHTED

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def binned(self) -> Comparison:
        return against_each_other(*self._cells(cell_count(float(np.min(self._sizes)))), True)

    def coarse(self) -> Comparison:
        if (self._permuted.size if self.weights is None else self.size) <= MOST_RESAMPLED:
            return self
        first, first_variances, second, second_variances = self._cells(FINE_CELLS)
        return FineCells(first[None], second[None], first_variances, second_variances)

    def _cells(self, cells: int) -> tuple[Array, Array, Array, Array]:
        """Each sample's contents and variances in cells with equal parts of both together, that split no ties."""
        first, second, _ = self._sorted
        middles = np.cumsum(self._run_lengths) - self._run_lengths / 2
        places = np.repeat(middles, self._run_lengths) / self.size
        if len(middles) <= cells:
            cells, places = len(middles), np.repeat(np.arange(len(middles)) + 0.5, self._run_lengths) / len(middles)
        return *fill_cells(places, first[0], cells), *fill_cells(places, second[0], cells)

    def toys(self, rng: np.random.Generator, size: int) -> Comparison:
        return self._permuted.toys(rng, size) if self.weights is None else self._resampled(self.weights[0], rng, size)

    @cached_property
    def _permuted(self) -> TwoCounts:
        """A histogram with a bin for each distinct value. Without ties only the two sizes matter."""
        if self.in_bins:
            first, second = edf.pooled_counts(*np.split(self.values[0], [self.split]))
        else:
            sizes = np.array([self.split, self.size - self.split])
            first = np.repeat([1, 0], np.minimum(sizes, LARGEST_RATIO * sizes.min()))
            second = 1 - first
        return TwoCounts(first[None], second[None], np.ones(1), np.ones(1), True)

    def _resampled(self, observed: Array, rng: np.random.Generator, size: int) -> Self:
        parts = [_resample(edf.cumulative(own), own, rng, size) for own in np.split(observed, [self.split])]
        places, weights = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
        if self.in_bins:
            ends = np.maximum.accumulate(self.steps.pooled[0, self._sorted[2][0]])
            run = np.minimum(np.searchsorted(ends, places), len(ends) - 1)
            places = np.where(self._run_lengths[run] > 1, ends[run], places)
        return replace(self, values=places, weights=weights)
