"""The covariance at a minimum, and whether the minimum defines one."""

from dataclasses import dataclass

import numpy as np

from hepinfer.arrays import Array
from hepinfer.fitting.minimize import minimize
from hepinfer.models.model import Model
from hepinfer.models.reduction import Information

SUSPICIOUS = 1e4  # a variance this many times the one with all other parameters held may hide a flat direction


@dataclass(frozen=True)
class Covariance:
    """Kept in factors, since the whole matrix grows with the square of the bins. Held parameters have zeros."""

    size: int
    outer: Array
    matrix: Array  # of the outer parameters
    information: Information

    def variances(self) -> Array:
        eliminated, variances = self.information, np.zeros(self.size)
        variances[self.outer] = self.matrix.diagonal()
        if len(eliminated.inner):
            followed = np.einsum("ij,ij->i", eliminated.response @ self.matrix, eliminated.response)
            variances[eliminated.inner] = eliminated.variance + followed
        return variances

    def columns(self, indices: Array, rows: Array | None = None) -> Array:
        """The covariance of every parameter, or of those at `rows`, with each of those at `indices`."""
        rows = np.arange(self.size) if rows is None else rows
        eliminated, place = self.information, np.full(self.size, -1)
        place[eliminated.inner] = np.arange(len(eliminated.inner))
        outer_place = np.full(self.size, -1)
        outer_place[self.outer] = np.arange(len(self.outer))

        def spread(chosen: Array, by_outer: Array) -> Array:
            """Rows for the chosen parameters, from rows for the outer ones, which the eliminated ones follow."""
            found = np.zeros((len(chosen), by_outer.shape[1]))
            is_outer, is_inner = outer_place[chosen] >= 0, place[chosen] >= 0
            found[is_outer] = by_outer[outer_place[chosen[is_outer]]]
            if is_inner.any():
                found[is_inner] = eliminated.response[place[chosen[is_inner]]] @ by_outer
            return found

        found = spread(rows, spread(indices, self.matrix).T)
        down, across = np.flatnonzero(place[rows] >= 0), np.flatnonzero(place[indices] >= 0)
        i, j = np.ix_(place[rows[down]], place[indices[across]])
        within_bin = -eliminated.link[i] * eliminated.link[j] * (eliminated.group[i] == eliminated.group[j])
        found[np.ix_(down, across)] += np.where(i == j, eliminated.variance[i], within_bin)
        return found


def invert(model: Model, values: Array, lowest: float, free: Array, hessian: Array) -> tuple[Array, list[int]]:
    """The covariance over the indices `free`, and those of them that the data do not determine."""
    diagonal = hessian.diagonal()
    if not np.isfinite(hessian).all() or (diagonal <= 0).any():
        return np.full_like(hessian, np.nan), free[~np.isfinite(hessian).all(axis=0) | (diagonal <= 0)].tolist()
    scale = np.outer(diagonal**-0.5, diagonal**-0.5)
    try:
        inverse = _positive_inverse(hessian * scale)
    except np.linalg.LinAlgError:
        eigenvalues, vectors = np.linalg.eigh(hessian * scale)
        share = (vectors[:, eigenvalues <= max(eigenvalues[0], 1e-12)] ** 2).sum(axis=1)
        return np.full_like(hessian, np.nan), free[share > 0.01 * share.max()].tolist()
    covariance = 2 * inverse * scale
    errors = np.sqrt(covariance.diagonal())
    doubt = np.maximum(inverse.diagonal(), (errors / (10 * np.maximum(np.abs(values[free]), 1.0))) ** 2)
    if doubt.max(initial=0) > SUSPICIOUS and _is_flat(
        model, values, lowest, free[doubt.argmax()], errors[doubt.argmax()]
    ):
        return np.full_like(hessian, np.nan), free[doubt > 0.01 * doubt.max()].tolist()
    return covariance, []


def _positive_inverse(matrix: Array) -> Array:
    from scipy.linalg.lapack import dpotrf, dpotri

    if not matrix.size:
        return matrix
    factor, failure = dpotrf(matrix, lower=True)
    if failure:
        raise np.linalg.LinAlgError
    lower = dpotri(factor, lower=True, overwrite_c=True)[0]
    return lower + np.tril(lower, -1).T


def _is_flat(model: Model, values: Array, lowest: float, index: int, error: float) -> bool:
    """Rounding leaves a flat direction with a tiny curvature of either sign, so walk along it and look."""
    lower, upper = model.parameters.box()
    reach = min(error, 0.5 * abs(values[index]) or 1.0)
    for distance in (error, reach):
        above = upper[index] - values[index] >= values[index] - lower[index]
        there = np.clip(values[index] + (distance if above else -distance), lower[index], upper[index])
        low, high = lower.copy(), upper.copy()
        low[index] = high[index] = there
        rise = minimize(model, model.batch(model.data), values, low, high, thorough=True).twice_nll[0] - lowest
        predicted = ((there - values[index]) / error) ** 2
        if predicted > 1e-7 and rise < 0.01 * predicted:
            return True
        if distance == error and abs(rise - predicted) < 0.5 * predicted and predicted > 1e-7:
            return False
    return rise < 1e-9
