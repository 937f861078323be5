"""Inversion of the response: unbiased, and with the largest errors."""

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer_plugins.unfolding.options import switch

FEW_EVENTS = 12.0  # a bin that expects twice as many may be weighed by its own count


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

    Counts that serve as their own variances lose one event a bin. As that nears half an error of their total, or of
    the bin itself, the simulation's prediction takes their place by degrees.
    """
    if not problem.noise.poisson:
        return problem.noise.floored()
    signal = problem.matrix @ problem.prior
    seen, counts = signal > 0, problem.data
    predicted = signal * (max((counts - problem.background) @ seen, 0.0) / signal.sum()) + problem.background
    own = np.clip((counts @ seen) / (2 * seen.sum() ** 2) - 1, 0, 1) * np.clip(predicted / FEW_EVENTS - 1, 0, 1)
    return hi.Noise(np.maximum(own * counts + (1 - own) * predicted, 1.0))


def inversion(problem: hi.UnfoldingProblem, weighted: bool = False, like_roounfold: bool = False) -> hi.Unfolded:
    """With more measured than true bins this is a least-squares fit, `weighted` by the data's errors or not."""
    switch("like_roounfold", like_roounfold)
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

    return hi.Unfolded(values, jacobian, sensitivity)
