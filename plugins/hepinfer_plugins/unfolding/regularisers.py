"""Penalties on rough spectra. Each is minus the regularisation function S that is added to alpha × ln L."""

import math
from typing import Protocol

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array


class Regulariser(Protocol):
    positive: bool  # it keeps the values above zero

    def value(self, values: Array) -> float: ...

    def gradient(self, values: Array) -> Array: ...

    def hessian(self, values: Array, safe: bool = False) -> Array:
        """A new matrix. `safe` asks for an approximation that has no negative direction."""

    def diagonal(self, values: Array) -> Array:
        """Of the safe Hessian."""

    def curve(self, values: Array, direction: Array) -> Array:
        """hessian @ direction."""

    def move(self, values: Array, step: Array) -> Array:
        """values + step, bent where that would leave the domain."""

    def by_prior(self, values: Array) -> Array | None:
        """The derivatives of the gradient by the simulated truth, if it depends on that."""


class Differences:
    """The sum of squared differences of some order along each axis: Tikhonov's penalty.

    They are divided differences of the density, scaled to be the plain differences of the contents for equal bins.
    With `relative`, they are those of the ratio to the simulated truth.
    """

    positive = False

    def __init__(self, problem: hi.UnfoldingProblem, order: int, relative: bool) -> None:
        grid = problem.true_binning
        units = problem.prior if relative else grid.volumes()[problem.bins]
        self._prior = problem.prior if relative else None
        self._size, self._scale = len(units), units.mean() / units
        places = np.array(np.unravel_index(problem.bins, grid.shape))
        windows, weights = [], []
        for axis, edges in enumerate(grid.axes()):
            line = problem.bins - places[axis] * math.prod(grid.shape[axis + 1 :])
            runs = np.argsort(line, kind="stable")[
                np.arange(max(self._size - order, 0))[:, None] + np.arange(order + 1)
            ]
            runs = runs[line[runs[:, 0]] == line[runs[:, -1]]]
            centres = ((edges[1:] + edges[:-1]) / 2 / np.diff(edges).mean())[places[axis][runs]]
            gaps = (centres[:, :, None] - centres[:, None, :] + np.eye(order + 1)).prod(axis=2)
            spans = (centres[:, -1:] - centres[:, :1]) / order  # so that the sum approaches an integral
            windows.append(runs)
            weights.append(math.factorial(order) * np.sqrt(spans) / gaps)
        self._windows = np.concatenate(windows)
        self._weights = np.concatenate(weights) * self._scale[self._windows]

    def __len__(self) -> int:
        return len(self._windows)

    def _differences(self, values: Array) -> Array:
        return (self._weights * values[self._windows]).sum(axis=1)

    def value(self, values: Array) -> float:
        return float(np.square(self._differences(values)).sum())

    def gradient(self, values: Array) -> Array:
        spread = self._weights * self._differences(values)[:, None]
        return 2.0 * np.bincount(self._windows.ravel(), spread.ravel(), self._size)

    def hessian(self, values: Array, safe: bool = False) -> Array:
        cells = self._windows[:, :, None] * self._size + self._windows[:, None, :]
        products = 2 * self._weights[:, :, None] * self._weights[:, None, :]
        return (
            np.bincount(cells.ravel(), products.ravel(), self._size**2)
            .reshape(self._size, -1)
            .astype(float, copy=False)
        )

    def diagonal(self, values: Array) -> Array:
        return 2.0 * np.bincount(self._windows.ravel(), self._weights.ravel() ** 2, self._size)

    def curve(self, values: Array, direction: Array) -> Array:
        return self.gradient(direction)

    def move(self, values: Array, step: Array) -> Array:
        return values + step

    def by_prior(self, values: Array) -> Array | None:
        if self._prior is None:
            return None
        gradient = self.gradient(values)
        through_ratio = self.hessian(values) * (values / self._prior) + np.diag(gradient / self._prior)
        return 2 * gradient[:, None] / self._prior.sum() - through_ratio


class Entropy:
    """By how much the entropy of the bins' shares falls short of its maximum, at the shape of `favoured`.

    That is the bins' volumes for a flat density or, if `relative`, the simulated truth.
    """

    positive = True

    def __init__(self, favoured: Array, relative: bool = False) -> None:
        self._favoured, self._prior = favoured / favoured.sum(), favoured if relative else None

    def _logs(self, values: Array) -> tuple[Array, float]:
        """The logarithms of the shares over the favoured ones, and their mean."""
        shares = values / values.sum()
        logs = np.log(shares / self._favoured)
        return logs, float(shares @ logs)

    def value(self, values: Array) -> float:
        return self._logs(values)[1]

    def gradient(self, values: Array) -> Array:
        logs, mean = self._logs(values)
        return (logs - mean) / values.sum()

    def hessian(self, values: Array, safe: bool = False) -> Array:
        total = values.sum()
        half = np.zeros(len(values)) if safe else -(self.gradient(values) + 0.5 / total) / total
        hessian = np.add.outer(half, half)
        hessian.flat[:: len(values) + 1] += self.diagonal(values)
        return hessian

    def diagonal(self, values: Array) -> Array:
        return 1 / (values.sum() * values)

    def curve(self, values: Array, direction: Array) -> Array:
        total = values.sum()
        half = self.gradient(values) + 0.5 / total
        return (direction / values - half * direction.sum() - half @ direction) / total

    def move(self, values: Array, step: Array) -> Array:
        """Far down, the step is taken in the logarithm, in which the gradient is linear."""
        change = step / values
        factor = np.where(change > -0.5, 1 + change, 0.5 * np.exp(np.minimum(change + 0.5, 0.0)))
        return np.maximum(values * factor, 1e-40 * values.sum())

    def by_prior(self, values: Array) -> Array | None:
        if self._prior is None:
            return None
        return (values / values.sum() - np.eye(len(values))) / (self._prior * values.sum())
