"""Inversion of the response: unbiased, and with the largest errors."""

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer_plugins.unfolding.options import roounfold_noise, switch


def require_full_rank(matrix: Array, singular_values: Array | None = None) -> None:
    values = np.linalg.svd(matrix, compute_uv=False) if singular_values is None else singular_values
    rank = int((values > values[0] * max(matrix.shape) * 2.3e-16).sum())
    if rank < matrix.shape[1]:
        raise UnsupportedError(
            f"the response has rank {rank}, too low to separate its {matrix.shape[1]} measurable true bins; "
            "merge bins or regularise"
        )


def weighting(problem: hi.UnfoldingProblem) -> hi.Noise:
    """The errors by which a least-squares fit weighs the data.

    Counts that serve as their own variances lose one event a bin. Where that is half an error of their total or
    more, or some are zero, the simulation's prediction takes their place.
    """
    counts = problem.data[problem.matrix.any(axis=1)]
    if not problem.noise.poisson or (counts.all() and counts.sum() > 4 * len(counts) ** 2):
        return problem.noise.floored()
    signal = problem.matrix @ problem.prior
    scale = max((problem.data - problem.background) @ (signal > 0), 0.0) / signal.sum()
    return hi.Noise(np.maximum(scale * signal + problem.background, 1.0))


def inversion(problem: hi.UnfoldingProblem, weighted: bool = False, like_roounfold: bool = False) -> hi.Unfolded:
    """With more measured than true bins this is a least-squares fit, `weighted` by the data's errors or not."""
    noise = weighting(problem) if switch("weighted", weighted) else None
    left, singular_values, right = np.linalg.svd(
        noise.whiten(problem.matrix) if noise else problem.matrix, full_matrices=False
    )
    require_full_rank(problem.matrix, singular_values)
    basis = right.T / singular_values
    jacobian = noise.from_white(basis @ left.T) if noise else basis @ left.T
    signal = problem.data - problem.background
    values = jacobian @ signal

    def sensitivity() -> hi.Sensitivity:
        residual = signal - problem.matrix @ values
        square = len(signal) == len(values)
        backward = [] if square else [(basis @ basis.T, noise.weigh(residual) if noise else residual)]
        return hi.Sensitivity(-jacobian, [(-jacobian, values)], backward)

    return hi.Unfolded(values, jacobian, sensitivity, roounfold_noise(problem, like_roounfold))
