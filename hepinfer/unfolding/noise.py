"""The statistical errors of the measured data."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import HepinferWarning, InputError
from hepinfer.stats.binning import Binning
from hepinfer.stats.covariance import symmetric_matrix
from hepinfer.stats.plottable import is_histogram
from hepinfer.stats.rounding import principal_axes
from hepinfer.stats.spectra import Spectrum, data_errors, lacks_errors

# With these, a count is within its error of the mean at least 61% of the time, for every mean.
EMPTY_VARIANCE = 2.5
SPARSE_COUNT = 9.0  # from here on, the variance is the count
UNKNOWN_ERRORS = (
    "the data are subtracted but have no variances, so their errors are unknown (NaN); "
    "give variances=, or the raw counts with background="
)


class Noise:
    """Independent `variances`, or a full `covariance`. `poisson` says that the data are plain counts.

    With W the whitening matrix, WᵀW is the inverse covariance. Bins without variance get no weight.
    """

    def __init__(self, variances: Array, covariance: Array | None = None, poisson: bool = False) -> None:
        self.variances, self.covariance, self.poisson = variances, covariance, poisson

    @cached_property
    def _whitening(self) -> Array:
        scale = np.divide(1.0, np.sqrt(self.variances), out=np.zeros(len(self.variances)), where=self.variances > 0)
        if self.covariance is None:
            return scale
        spread, directions = np.linalg.eigh(self.covariance * np.outer(scale, scale))
        # An exact combination, like the total of normalised data, weighs as much as the best measured one.
        least = spread[spread > 1e-12 * spread[-1]][0]
        return (directions / np.sqrt(np.maximum(spread, least))).T * scale

    def whiten(self, rows: Array) -> Array:
        """W @ rows."""
        return (rows.T * self._whitening).T if self.covariance is None else self._whitening @ rows

    def from_white(self, jacobian: Array) -> Array:
        """jacobian @ W: derivatives by the whitened data, as derivatives by the data."""
        return jacobian * self._whitening if self.covariance is None else jacobian @ self._whitening

    def weigh(self, rows: Array) -> Array:
        """The inverse covariance @ rows."""
        return self.from_white(self.whiten(rows).T).T

    def propagate(self, jacobian: Array) -> Array:
        """The covariance of jacobian @ data."""
        if self.covariance is not None:
            return jacobian @ self.covariance @ jacobian.T
        scaled = jacobian * np.sqrt(self.variances)
        return scaled @ scaled.T

    def propagate_variances(self, jacobian: Array) -> Array:
        """The diagonal of `propagate`."""
        if self.covariance is None:
            return (jacobian * jacobian) @ self.variances
        return np.einsum("ij,ij->i", jacobian @ self.covariance, jacobian)

    def floored(self) -> "Noise":
        """With the variance of one event in each empty bin, so that a chi-square does not ignore it."""
        if self.variances.all():
            return self
        empty = self.variances == 0
        missing = empty * (1.0 if self.poisson or empty.all() else self.variances[~empty].min())
        covariance = None if self.covariance is None else self.covariance + np.diag(missing)
        return Noise(self.variances + missing, covariance, self.poisson)

    def covering(self) -> "Noise":
        """The errors to report. Sparse counts get wider ones, since n ± √n holds the mean too seldom."""
        if not self.poisson:
            return self.floored()
        return Noise(self.variances + EMPTY_VARIANCE * np.maximum(1 - self.variances / SPARSE_COUNT, 0), poisson=True)


class UnknownNoise(Noise):
    """Subtracted data without variances. Their sizes may weigh a fit, but are not their errors."""


def noise_of(
    data: Spectrum, binning: Binning, variances: Any, covariance: Any, counts: bool
) -> tuple[Noise, tuple[str, ...]]:
    """The errors of the data in the order of the response's `binning`, and notes on the rule that gave them."""

    def arranged(flat: Array) -> Array:
        return data.binning.arranged(flat, binning, "the data")[0]

    if covariance is not None:
        if variances is not None or counts:
            raise InputError("give only one of the data's variances, their covariance and counts=True")
        matrix = _checked_covariance(covariance, len(data.values))
        variances = matrix.diagonal()
        if np.count_nonzero(matrix) > np.count_nonzero(variances):
            places = arranged(np.arange(1, len(matrix) + 1))  # 0 for a category that the data lack
            return Noise(arranged(variances), np.pad(matrix, (1, 0))[np.ix_(places, places)]), ()
    if variances is None and not counts and lacks_errors(data) and data.values.min() < 0:
        warnings.warn(UNKNOWN_ERRORS, HepinferWarning, stacklevel=4)
        return UnknownNoise(arranged(np.abs(data.values))), (UNKNOWN_ERRORS,)
    errors = data_errors(data, "the data", variances, counts)
    return Noise(arranged(errors.variances), poisson=errors.are_counts), errors.notes


def _checked_covariance(given: Any, size: int) -> Array:
    matrix = symmetric_matrix(given.values() if is_histogram(given) else given, size, "the data's covariance")
    if np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()) and matrix.min() >= 0:
        return matrix
    errors, eigenvalues, vectors, null, _ = principal_axes(matrix, "the data's covariance")
    if not null.any():
        return matrix
    factor = errors[:, None] * vectors[:, ~null] * np.sqrt(eigenvalues[~null])  # singular again, after its rounding
    return factor @ factor.T
