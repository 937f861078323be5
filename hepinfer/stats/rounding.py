"""Published numbers are rounded, which moves a covariance's eigenvalues of zero to either side."""

from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError

RANK_TOLERANCE = 1e-10  # relative to the largest eigenvalue of the correlation matrix
FEWEST_DIGITS, MOST_DIGITS = 3, 7  # of rounded numbers; those with fewer, like 1 or 0.5, are taken to end in zeros
SINGLE_PRECISION = 6e-8
SIGMAS = 4.0  # of the change that rounding makes to an eigenvalue


def rounding_errors(numbers: Array) -> Array:
    """The most by which each number may be off, if it was rounded to the digits that it has, or to common decimals."""
    sizes = np.abs(numbers)
    if not sizes.any():
        return sizes
    leading = np.floor(np.log10(np.where(sizes > 0, sizes, sizes.max())))
    errors = sizes * (SINGLE_PRECISION * bool(sizes.max() < 1e38 and (sizes.astype("f4") == sizes).all()))

    def are_multiples(units: Array) -> Array:
        return np.abs(sizes / units - np.rint(sizes / units)) < 1e-7

    for digits in range(FEWEST_DIGITS, MOST_DIGITS + 1):
        own, common = 10.0 ** (leading + 1 - digits), 10.0 ** (leading.max() + 1 - digits)
        errors = np.maximum(
            errors, np.maximum(own * (are_multiples(own) & (sizes > 0)), common * are_multiples(common).all()) / 2
        )
    return errors


class PrincipalAxes(NamedTuple):
    """The eigenvalues and eigenvectors (columns) of a covariance's correlations."""

    errors: Array
    eigenvalues: Array
    vectors: Array
    null: Array  # which eigenvalues are zero but for rounding
    blur: Array  # how far rounding may have moved each


def principal_axes(covariance: Array, what: str) -> PrincipalAxes:
    """`covariance` is symmetric. It is refused if an eigenvalue is more negative than rounding can explain."""
    errors = np.sqrt(np.abs(covariance.diagonal()))
    scale = np.outer(*[np.where(errors > 0, errors, 1.0)] * 2)
    correlation = covariance / scale
    eigenvalues, vectors = np.linalg.eigh(correlation)
    floor, blur = RANK_TOLERANCE * eigenvalues[-1], np.zeros(len(errors))
    null = eigenvalues <= floor
    if eigenvalues[0] < 0.1:  # no rounding reaches further
        # Either the covariance or the correlations were printed. Each entry is off by a uniform error, as its mirror.
        steps = np.maximum(
            rounding_errors(covariance) / scale, rounding_errors(correlation) * (np.abs(correlation) < 1)
        )
        blur = SIGMAS * np.sqrt(2 / 3 * (vectors**2 * (steps**2 @ vectors**2)).sum(axis=0))
        doubtful = eigenvalues <= floor + blur
        # Round numbers may be exact. So it takes a negative eigenvalue, or a sum that is fixed as in a normalisation.
        sums = vectors[:, doubtful] @ vectors[:, doubtful].sum(axis=0)
        if eigenvalues[0] < -floor or (sums @ sums > 0.8 and sums.min() > -0.1 * sums.max()):
            null = doubtful
    if (negative := eigenvalues < -floor - 2 * blur).any():
        raise InputError(
            f"{what} is not positive: its correlations have the negative eigenvalue {eigenvalues[negative][0]:.3g}"
        )
    return PrincipalAxes(errors, eigenvalues, vectors, null, blur)
