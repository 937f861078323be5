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


def _resample(steps: Array, weights: Array, rng: np.random.Generator, size: int) -> tuple[Array, Array]:
    """Sorted events drawn again, each moved to a random place within its own step of their cumulative distribution.

    The places are then uniform by weight, as the hypothesis says, and the weights still depend on them as in the data.
    """
    chosen = rng.integers(len(weights), size=(size, len(weights)))
    places = steps[chosen] - rng.random(chosen.shape) * (weights / weights.sum())[chosen]
    return np.clip(places, 1e-12, 1 - 1e-12), weights[chosen]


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

    In the observed data, each sample is in ascending order.
    """

    values: Array
    weights: Array
    split: int

    @cached_property
    def _sorted(self) -> tuple[Array, Array, Array]:
        """Each sample's weights in the order of all values, and which places end a run of equal values."""
        order = np.argsort(self.values, axis=1, kind="stable" if len(self.values) == 1 else None)  # merges sorted data
        weights, values = np.take_along_axis(self.weights, order, 1), np.take_along_axis(self.values, order, 1)
        first = weights * (order < self.split)
        return first, weights - first, np.diff(values, append=np.inf) > 0

    @cached_property
    def steps(self) -> edf.Steps:
        first, second, ends = self._sorted
        sizes = (edf.effective_size(weights, weights**2) for weights in np.split(self.weights, [self.split], axis=1))
        steps = edf.histogram_steps(first, second, *sizes)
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

    @cached_property
    def doubt(self) -> str | None:
        return WEIGHTED if any(np.ptp(part) > 0 for part in np.split(self.weights[0], [self.split])) else None

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def binned(self) -> Comparison:
        """Cells that hold equal parts of both samples together; equal values stay in one cell."""
        first, second, _ = self._sorted
        cells = cell_count(min(float(edf.effective_size(weights[0], weights[0] ** 2)) for weights in (first, second)))
        middles = np.cumsum(self._run_lengths) - self._run_lengths / 2
        places = np.repeat(middles, self._run_lengths) / self.size
        if len(middles) <= cells:
            cells, places = len(middles), np.repeat(np.arange(len(middles)) + 0.5, self._run_lengths) / len(middles)
        return against_each_other(*fill_cells(places, first[0], cells), *fill_cells(places, second[0], cells), True)

    def toys(self, rng: np.random.Generator, size: int) -> Comparison:
        return self._permuted.toys(rng, size) if self.doubt is None else self._resampled(rng, size)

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

    def _resampled(self, rng: np.random.Generator, size: int) -> Self:
        parts = []
        for own in (slice(self.split), slice(self.split, None)):
            weights = self.weights[0, own]
            parts.append(_resample(edf.cumulative(weights), weights, rng, size))
        places, weights = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
        if self.in_bins:
            ends = np.maximum.accumulate(self.steps.pooled[0, self._sorted[2][0]])
            run = np.minimum(np.searchsorted(ends, places), len(ends) - 1)
            places = np.where(self._run_lengths[run] > 1, ends[run], places)
        return replace(self, values=places, weights=weights)
