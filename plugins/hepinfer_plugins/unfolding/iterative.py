"""Methods that rescale the simulated truth again and again: D'Agostini's iterations, and correction factors.

One step is values × (back @ (data / refolded)). The number of steps regularises, and errors go through all of them.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer_plugins.unfolding.options import switch, whole_number

MOST_STEPS = 100_000
SEARCHED_STEPS = 1000
USUAL_STEPS = 4  # with fewer, one step more or less changes the errors by a fifth


class _Step(NamedTuple):
    start: Array  # the values before it
    inverse: Array  # 1 / refolded
    ratio: Array  # data / refolded
    growth: Array  # the factor on the values


class _Iteration:
    """`back` (true × measured) hands the measured bins' ratios to the true bins. `offset` adds to the prediction."""

    def __init__(self, problem: hi.UnfoldingProblem, option: str, back: Array, data: Array, offset: Array) -> None:
        self.problem, self.option, self.back, self.data, self.offset = problem, option, back, data, offset
        self._steps: list[_Step] = []
        self._jacobians: dict[int, Array] = {}

        # The start is normalised to the data, which matters only beside an offset.
        self.efficiency = problem.matrix.sum(axis=0)
        self.shape = problem.prior / (self.efficiency @ problem.prior)
        signal, least = (data - offset).sum(), np.sqrt(offset.sum()) or 1e-9
        self.follows_data = bool(offset.any() and signal > least)
        self.first = self.shape * max(signal, least)

    def values(self, count: int) -> Array:
        while len(self._steps) < count:
            start = self._steps[-1].start * self._steps[-1].growth if self._steps else self.first
            refolded = self.problem.matrix @ start + self.offset
            if refolded.min() < 0:
                raise UnsupportedError(
                    f"negative data make the prediction for measured bin {refolded.argmin()} negative after "
                    f"{len(self._steps)} {self.option}; use fewer, or the counts with background=, or another method"
                )
            inverse = np.divide(1.0, refolded, out=np.zeros(len(refolded)), where=refolded > 1e-100)
            ratio = self.data * inverse
            self._steps.append(_Step(start, inverse, ratio, self.back @ ratio))
        return self._steps[count - 1].start * self._steps[count - 1].growth

    def jacobian(self, count: int) -> Array:
        """Goes on from the latest jacobian of fewer steps, since a search asks for rising counts."""
        done = max((known for known in self._jacobians if known <= count), default=0)
        self._jacobians = {done: self._jacobians[done]} if done else {}
        jacobian = self._jacobians.get(done)
        if jacobian is None and self.follows_data:
            jacobian = np.outer(self.shape, np.ones(len(self.data)))
        for step in self._steps[done:count]:
            if jacobian is None:
                jacobian = self.back * step.inverse
                jacobian *= step.start[:, None]
                continue
            ratios = self.problem.matrix @ jacobian
            ratios *= -(step.ratio * step.inverse)[:, None]
            ratios.flat[:: len(ratios) + 1] += step.inverse
            moved = self.back @ ratios
            moved *= step.start[:, None]
            moved += step.growth[:, None] * jacobian
            jacobian = moved
        assert jacobian is not None
        self._jacobians[count] = jacobian
        return jacobian

    def _backwards(self, count: int, normalised: bool) -> Iterator[tuple[_Step, Array, Array, Array]]:
        """Each step, last first, with the result's derivatives by its output, its refolded values and its start."""
        by_output = np.eye(len(self.first))
        for step in reversed(self._steps[:count]):
            by_refolded = (by_output * step.start) @ self.back * -(step.ratio * step.inverse)
            growth = step.growth * (step.start.sum() / (step.start @ step.growth) if normalised else 1.0)
            by_start = by_output * growth + by_refolded @ self.problem.matrix
            yield step, by_output, by_refolded, by_start
            by_output = by_start

    def sensitivity(self, count: int, bayes: bool, normalised: bool = False) -> hi.Sensitivity:
        """`bayes` says that `back` is the response over its efficiency, and that the background is the offset."""
        steps, ones = self._steps[:count], np.ones(len(self.data))
        forward = _Terms([step.start for step in steps])
        backward = _Terms([*(step.ratio for step in steps), ones])
        by_offset = np.zeros(self.back.shape)
        for index, (step, by_output, by_refolded, by_start) in zip(
            range(count - 1, -1, -1), self._backwards(count, normalised), strict=True
        ):
            forward.add(index, by_refolded)
            if bayes:
                by_sum = by_output * (step.start / self.efficiency)
                backward.add(index, by_sum)
                backward.add(count, by_sum * -step.growth)
                by_offset += by_refolded
            by_first = by_start
        by_prior = by_first * (self.first / self.problem.prior)
        if not bayes:
            return hi.Sensitivity(-self.jacobian(count), forward.pairs(), prior=by_prior)
        if self.offset.any():  # the start's normalisation depends on the efficiency and on the background
            by_total = by_first @ self.shape
            backward.add(count, -np.outer(by_total, self.first))
            by_prior -= np.outer(by_total, self.efficiency * self.first / self.problem.prior)
            by_offset -= by_total[:, None] * self.follows_data
        return hi.Sensitivity(by_offset, forward.pairs(), backward.pairs(), by_prior)


class _Terms:
    """A sum of (matrix, vector) terms. Successive vectors are nearly dependent, so a few matrices hold any number."""

    def __init__(self, vectors: list[Array]) -> None:
        stacked = np.array(vectors)
        scale = np.maximum(np.abs(stacked).max(axis=0), 1e-300)
        left, sizes, right = np.linalg.svd(stacked / scale, full_matrices=False)
        kept = sizes >= (1e-12 if len(vectors) <= 6 else 1e-5) * sizes[0]
        self._weights, self._vectors = (left * sizes)[:, kept], right[kept] * scale
        self._matrices: list[Array] = []

    def add(self, index: int, matrix: Array) -> None:
        self._matrices = self._matrices or [np.zeros(matrix.shape) for _ in self._vectors]
        for total, weight in zip(self._matrices, self._weights[index], strict=True):
            total += weight * matrix

    def pairs(self) -> list[tuple[Array, Array]]:
        return list(zip(self._matrices, self._vectors, strict=True))


def _strengths(option: str, solve: Callable[[int], hi.Unfolded]) -> hi.Strengths:
    return hi.Strengths(option, solve, 1, SEARCHED_STEPS, whole=True, default_low=USUAL_STEPS)


def iterative(
    problem: hi.UnfoldingProblem, iterations: int | None = None, like_roounfold: bool = False
) -> hi.Unfolded | hi.Strengths:
    """D'Agostini's method, started from the simulated truth. The background is part of the prediction.

    `like_roounfold` repeats a slip in RooUnfold's response errors: it leaves the change of the total out of each step.
    """
    back = problem.matrix.T / problem.matrix.sum(axis=0)[:, None]
    iteration = _Iteration(problem, "iterations", back, problem.data, problem.background)
    normalised = switch("like_roounfold", like_roounfold)

    def solve(given: int) -> hi.Unfolded:
        count = whole_number("iterations", given, MOST_STEPS)
        values = iteration.values(count)
        derivatives = lambda: iteration.jacobian(count), lambda: iteration.sensitivity(count, True, normalised)
        return hi.Unfolded(values, *derivatives, positive=True)

    return _strengths("iterations", solve) if iterations is None else solve(iterations)


def correction_factors(
    problem: hi.UnfoldingProblem, passes: int | None = 1, like_roounfold: bool = False
) -> hi.Unfolded | hi.Strengths:
    """Each bin times its simulated ratio of true to measured. Further `passes` take the last result as the truth."""
    switch("like_roounfold", like_roounfold)
    if misfit := problem.true_binning.mismatch(problem.measured_binning):
        raise UnsupportedError(f"correction factors need the same measured and true bins, but there are {misfit}")
    back = np.zeros(problem.matrix.shape[::-1])
    back[np.arange(len(back)), problem.bins] = 1.0
    iteration = _Iteration(problem, "passes", back, problem.data - problem.background, np.zeros(len(problem.data)))
    simulated = (problem.matrix @ problem.prior)[problem.bins]
    factors = problem.prior / np.where(simulated > 0, simulated, np.nan)

    def solve(given: int) -> hi.Unfolded:
        count = whole_number("passes", given, MOST_STEPS)
        values = np.where(simulated > 0, iteration.values(count), np.nan)
        derivatives = lambda: iteration.jacobian(count), lambda: iteration.sensitivity(count, False)
        return hi.Unfolded(values, *derivatives, details={"factors": factors}, positive=count > 1)

    return _strengths("passes", solve) if passes is None else solve(passes)
