"""The SVD method of Höcker and Kartvelishvili, with the conventions of ROOT's TSVDUnfold.

It damps the curvature of the ratio to the simulated truth, with the k-th singular value as the strength.
"""

import functools
import math

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError
from hepinfer_plugins.unfolding.inversion import inversion, weighting
from hepinfer_plugins.unfolding.options import positive_number, switch

SHIFT = 1e-5  # on the diagonal of the curvature matrix, which has no inverse otherwise
CACHED_BINS = 500


def _inverse_curvature(shape: tuple[int, ...]) -> Array:
    """The inverse of the second differences with free ends, up to a rotation: cosines over their eigenvalues."""
    basis, eigenvalues = np.ones((1, 1)), np.full(1, SHIFT)
    for count in shape:
        waves = np.arange(count) * (np.pi / count)
        cosines = np.cos(np.outer(np.arange(count) + 0.5, waves)) * np.sqrt(np.where(waves > 0, 2, 1) / count)
        basis, eigenvalues = np.kron(basis, cosines), np.add.outer(eigenvalues, -4 * np.sin(waves / 2) ** 2).ravel()
    return basis / eigenvalues


_cached_inverse_curvature = functools.lru_cache(maxsize=4)(_inverse_curvature)


class _Decomposition:
    def __init__(self, problem: hi.UnfoldingProblem, like_roounfold: bool) -> None:
        self.problem, grid = problem, problem.true_binning
        self.noise = problem.noise if like_roounfold else weighting(problem)
        inverse = (_cached_inverse_curvature if grid.size <= CACHED_BINS else _inverse_curvature)(grid.shape)
        basis = problem.prior[:, None] * (inverse if len(problem.bins) == grid.size else inverse[problem.bins])
        design = self.noise.whiten(problem.matrix) @ basis
        left, self.singular_values, right = np.linalg.svd(design, full_matrices=len(design) < grid.size)
        if not self.singular_values[0]:
            raise UnsupportedError("the SVD method needs data with errors, but all bins are empty")
        self.modes = basis @ right.T  # true bins × modes; those beyond the singular values are not measured
        self.rotation = self.noise.from_white(left.T)  # modes × measured bins
        self.signal = problem.data - problem.background
        self.coefficients = self.rotation @ self.signal
        self.floored = np.maximum(self.singular_values, 1e-12 * self.singular_values[0])

    def solve(self, k: float) -> hi.Unfolded:
        if isinstance(k, float) and k == math.inf:
            return inversion(self.problem, weighted=True)
        singular_values = self.floored
        if not 1 <= positive_number("k", k) < len(singular_values) + 1:
            raise InputError(f"k must lie between 1 and {len(singular_values)}, or be infinite, not {k!r}")
        # Between whole numbers the logarithm of the cut is interpolated, and after the last it falls to nothing.
        mode, part = int(k) - 1, k % 1
        last = mode + 1 == len(singular_values)
        powers = {mode: 1.0} if last or not part else {mode: 1 - part, mode + 1: part}
        tau = math.prod(singular_values[each] ** (2 * power) for each, power in powers.items())
        tau *= (1 - part) ** 2 if last else 1.0
        damping = singular_values / (singular_values**2 + tau)
        damped = self.modes[:, : len(damping)] * damping
        values = damped @ self.coefficients
        details = {"d": np.abs(self.coefficients), "singular_values": self.singular_values}
        return hi.Unfolded(
            values,
            lambda: damped @ self.rotation,
            lambda: self._sensitivity(tau, powers, damped, values),
            penalty=float(np.square(damping * self.coefficients).sum()),
            details=details,
        )

    def _sensitivity(self, tau: float, powers: dict[int, float], damped: Array, values: Array) -> hi.Sensitivity:
        """`tau` goes with these `powers` of some squared singular values, and so moves with the response too."""
        problem, jacobian, count = self.problem, damped @ self.rotation, len(self.floored)
        stiffness = np.pad(self.floored, (0, self.modes.shape[1] - count)) ** 2 + tau
        inverse = (self.modes / stiffness) @ self.modes.T
        residual = self.noise.weigh(self.signal - problem.matrix @ values)
        by_tau, forward = -damped @ (self.coefficients / stiffness[:count]), [(-jacobian, values)]
        for mode, power in powers.items():
            by_singular_value = by_tau * (2 * power * tau / self.floored[mode])
            forward.append((np.outer(by_singular_value, self.rotation[mode]), self.modes[:, mode]))
        by_prior = np.diag(values) + inverse * (residual @ problem.matrix)
        by_prior += sum(matrix @ problem.matrix * vector for matrix, vector in forward)
        return hi.Sensitivity(-jacobian, forward, [(inverse, residual)], by_prior / problem.prior)


def svd(
    problem: hi.UnfoldingProblem, k: float | None = None, like_roounfold: bool = False
) -> hi.Unfolded | hi.Strengths:
    """Component `k` is damped by half, and later ones more; none if it is infinite. It need not be whole.

    `like_roounfold` always weighs counts by themselves and ignores empty bins, as ROOT does.
    """
    decomposition = _Decomposition(problem, switch("like_roounfold", like_roounfold))
    if k is not None:
        return decomposition.solve(k)
    resolved = int((decomposition.singular_values > 1e-14 * decomposition.singular_values[0]).sum())
    lowest = min(2, resolved)  # k = 1 halves the total
    return hi.Strengths("k", decomposition.solve, lowest, resolved, whole=True, default_low=2, fractions=True)
