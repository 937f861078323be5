"""The statistical errors of the measured data."""

from functools import cached_property
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.stats.covariance import symmetric_matrix
from hepinfer.stats.plottable import is_histogram
from hepinfer.unfolding.spectra import Spectrum, as_variances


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


class UnknownNoise(Noise):
    """Subtracted or weighted data without variances. Their sizes may weigh a fit, but are not their errors."""


def noise_of(data: Spectrum, variances: Any, covariance: Any, weighted: bool) -> Noise:
    """Stated errors come first, then the histogram's own, then those of counts, unless the data are `weighted`."""
    if variances is not None and covariance is not None:
        raise InputError("give the data's variances or their covariance, not both")
    if covariance is not None:
        matrix = _checked_covariance(covariance, len(data.values))
        variances = matrix.diagonal()
        if np.count_nonzero(matrix) > np.count_nonzero(variances):
            return Noise(variances, matrix)
    stated = data.variances if variances is None else as_variances(np.ravel(variances), data.binning, "the data")
    subtracted = data.values.min() < 0 and (stated is None or (stated == np.abs(data.values)).all())
    if variances is None and (weighted or subtracted):
        return UnknownNoise(np.abs(data.values))
    if stated is None:
        return Noise(data.values, poisson=True)
    if not stated.any() and data.values.any():
        raise InputError("the variances of the data are all zero")
    return Noise(stated, poisson=bool((np.abs(stated - data.values) <= 1e-6 * stated).all()))


def _checked_covariance(given: Any, size: int) -> Array:
    matrix = symmetric_matrix(given.values() if is_histogram(given) else given, size, "the data's covariance")
    if (spread := np.linalg.eigvalsh(matrix))[0] < -1e-6 * spread[-1]:
        raise InputError(f"the data's covariance has the negative eigenvalue {spread[0]:g}")
    return matrix
