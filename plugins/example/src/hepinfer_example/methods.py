"""An ordering rule, a goodness-of-fit test and an unfolding algorithm, in plain numpy."""

from __future__ import annotations

import numpy as np

import hepinfer as hi


def blaker(outcomes: hi.Outcomes) -> np.ndarray:
    """Rank each outcome by its smaller tail (Blaker 2000). The interval lies within the central one."""
    _, place = np.unique(outcomes.estimate, return_inverse=True)
    probability = np.bincount(place, outcomes.probability)
    return np.minimum(probability.cumsum(), probability[::-1].cumsum()[::-1])[place]


def largest_pull(comparison: hi.Comparison) -> np.ndarray:
    """The worst bin of each data set, in standard deviations."""
    observed, expected = comparison.counts
    return (np.abs(observed - expected) / np.sqrt(np.maximum(expected, 1e-9))).max(axis=1)


def ridge(problem: hi.UnfoldingProblem, tau: float = 1e-3) -> hi.Unfolded:
    """Least squares with the penalty `tau` on the squared size of the result."""
    matrix = problem.matrix
    inverse = np.linalg.solve(matrix.T @ matrix + tau * np.eye(matrix.shape[1]), matrix.T)
    return hi.Unfolded(inverse @ (problem.data - problem.background), jacobian=inverse)
