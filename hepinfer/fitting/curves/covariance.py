"""Covariances from differences or from a design matrix, for the fits that the kernel cannot do."""

from collections.abc import Callable

import numpy as np

from hepinfer.arrays import Array

STEP = 0.02  # of an error, for curvatures


def correlations(covariance: Array) -> Array:
    scales = np.sqrt(np.abs(np.outer(np.diag(covariance), np.diag(covariance))))
    return np.divide(covariance, scales, out=np.zeros_like(covariance), where=scales != 0)


def principal_axes(covariance: Array) -> Array:
    """Columns of one sigma each, which are uncorrelated. Fixed parameters have none."""
    scales = np.sqrt(np.abs(np.diag(covariance)))
    variances, directions = np.linalg.eigh(correlations(covariance))
    return scales[:, None] * (directions * np.sqrt(np.abs(variances)))[:, variances > 1e-15]


def curvature_along(cost: Callable[[Array], float], centre: Array, axes: Array) -> Array:
    """Half the Hessian along the columns of `axes`, by central differences of a small part of each."""

    def rise(direction: Array) -> float:
        return (cost(centre + STEP * direction) + cost(centre - STEP * direction) - 2 * lowest) / (2 * STEP**2)

    lowest = cost(centre)
    matrix = np.diag([rise(axis) for axis in axes.T])
    for i, j in zip(*np.triu_indices(len(matrix), 1), strict=True):
        matrix[i, j] = matrix[j, i] = (rise(axes[:, i] + axes[:, j]) - matrix[i, i] - matrix[j, j]) / 2
    return matrix


def refined(cost: Callable[[Array], float], centre: Array, rough: Array) -> Array:
    """HESSE's one-sided differences can miss the errors of correlated parameters by a tenth; these are central."""
    axes = principal_axes(rough)
    curvature = curvature_along(cost, centre, axes)
    is_smooth = np.isfinite(curvature).all() and (np.abs(np.log(np.linalg.eigvalsh(curvature))) < 1).all()
    return axes @ np.linalg.solve(curvature, axes.T) if is_smooth else rough


def linear_fit(design: Array, targets: Array) -> tuple[Array, Array] | None:
    """Least squares by SVD: the values, and axes A with the covariance AAᵀ. None if the data do not determine them."""
    norms = np.linalg.norm(design, axis=0)
    if not (np.isfinite(norms) & (norms > 0)).all() or len(design) < len(norms):
        return None
    left, singular, right = np.linalg.svd(design / norms, full_matrices=False)
    axes = right.T / singular / norms[:, None]
    return (axes @ (left.T @ targets), axes) if singular[-1] > 1e-14 * singular[0] else None
