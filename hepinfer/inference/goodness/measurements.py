"""Gaussian measurements with a covariance matrix, against a prediction."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.inference.goodness.comparison import Comparison
from hepinfer.stats.covariance import symmetric_matrix

RANK_TOLERANCE = 1e-10  # relative to the largest eigenvalue of the correlation matrix


@dataclass(frozen=True, eq=False)
class Measurements(Comparison):
    """`whiten` makes unit Gaussians of differences, and `colour` the reverse. Without correlations both are 1-D."""

    differences: Array
    whiten: Array
    colour: Array
    fitted: int

    @property
    def counts(self) -> tuple[Array, Array]:
        return self.differences[:, :0], self.differences[:, :0]

    @property
    def residuals(self) -> Array:
        """Decorrelated in the way that changes them least, lest a common error give them all one sign."""
        return _apply(self.differences, self.whiten)

    @property
    def penalty(self) -> Array:
        return (self.residuals**2).sum(axis=1)

    @property
    def ndf(self) -> int:
        return len(self.colour) - self.fitted

    def toys(self, rng: np.random.Generator, size: int) -> Self:
        if self.fitted:
            raise UnsupportedError("toys cannot repeat a fit that was made elsewhere; use the test 'chi2', or a model")
        return replace(self, differences=_apply(rng.standard_normal((size, len(self.colour))), self.colour))


def _apply(rows: Array, transform: Array) -> Array:
    return rows * transform if transform.ndim == 1 else rows @ transform


def with_errors(differences: Array, errors: Array, fitted: int) -> Measurements:
    if errors.min() <= 0:
        raise InputError(f"errors must be positive, but that of point {errors.argmin()} is {errors.min():g}")
    return Measurements(differences[None], 1 / errors, errors, fitted)


def with_covariance(differences: Array, given: Any, fitted: int) -> Measurements:
    """A singular matrix, like that of a normalised spectrum, has as many degrees of freedom as its rank."""
    covariance = symmetric_matrix(given, len(differences), "the covariance")
    if (variances := np.diag(covariance)).min() <= 0:
        raise InputError(f"variances must be positive, but that of point {variances.argmin()} is {variances.min():g}")
    errors = np.sqrt(variances)
    correlation = covariance / np.outer(errors, errors)
    eigenvalues, vectors = np.linalg.eigh(correlation)
    floor = RANK_TOLERANCE * eigenvalues[-1]
    if eigenvalues[0] < -floor:
        raise InputError(
            f"the covariance matrix is not positive: its correlations have the eigenvalue {eigenvalues[0]:.3g}"
        )
    kept, pulls = eigenvalues > floor, differences / errors
    if np.abs(pulls @ vectors[:, ~kept]).max(initial=0) > 1e-3 * max(1, np.abs(pulls).max()):
        raise InputError(
            "the covariance matrix is singular, and the data differ from the prediction where it allows no difference; "
            "are both normalised in the same way?"
        )
    vectors, widths = vectors[:, kept], np.sqrt(eigenvalues[kept])
    return Measurements(
        differences[None], vectors / widths @ vectors.T / errors[:, None], (vectors * widths).T * errors, fitted
    )
