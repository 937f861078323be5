"""How far to trust one answer: its estimated bias, and the statistics of the criteria."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hepinfer.arrays import Array
from hepinfer.unfolding.noise import Noise
from hepinfer.unfolding.problem import Unfolded, UnfoldingProblem


def reached(problem: UnfoldingProblem) -> Array:
    """The measured bins in which anything is expected."""
    return problem.matrix.any(axis=1) | (problem.background > 0)


class Diagnostics:
    """Everything is computed on first use. Bins that are no true bins, or not measured, enter no statistic."""

    def __init__(self, problem: UnfoldingProblem, answer: Unfolded, jacobian: Array | Callable[[], Array]) -> None:
        self.problem, self._jacobian = problem, jacobian
        self.noise: Noise = answer.noise or problem.noise
        self._penalty, self.own_chi2, self._values = answer.penalty, answer.chi2, answer.values

    @cached_property
    def values(self) -> Array:
        return np.where(np.isfinite(self._values), self._values, 0.0)

    @cached_property
    def _real(self) -> Array:
        return (self.problem.bins >= 0) & np.isfinite(self._values)

    @cached_property
    def reached(self) -> Array:
        return reached(self.problem)

    @cached_property
    def jacobian(self) -> Array:
        return self._jacobian() if callable(self._jacobian) else self._jacobian

    @cached_property
    def refolded(self) -> Array:
        return self.problem.matrix @ self.values + self.problem.background

    @cached_property
    def _residual(self) -> Array:
        return (self.refolded - self.problem.data) * self.reached

    @cached_property
    def variances(self) -> Array:
        return self.noise.propagate_variances(self.jacobian)

    @cached_property
    def bias(self) -> Array:
        """The bias that the method would have if its answer were the truth, to first order."""
        return self.jacobian @ self._residual

    def _bias_jacobian(self) -> Array:
        return (self.jacobian @ self.problem.matrix) @ self.jacobian - self.jacobian

    def bias_covariance(self) -> Array:
        return self.noise.propagate(self._bias_jacobian())

    @cached_property
    def bias_variances(self) -> Array:
        return self.noise.propagate_variances(self._bias_jacobian())

    @cached_property
    def misfit(self) -> float:
        """Twice the loss of log-likelihood from a perfect fit; a chi-square where counts cannot be the model."""
        data, expected = self.problem.data[self.reached], self.refolded[self.reached]
        counted = data > 0
        if self.problem.noise.poisson and expected.min() > -1e-9 and (expected[counted] > 0).all():
            logs = data[counted] @ np.log(data[counted] / expected[counted])
            return max(2 * float(logs + (expected - data).sum()), 0.0)
        return float(np.square(self.problem.noise.floored().whiten(self._residual)).sum())

    # The statistics of the criteria

    def mean_variance(self) -> float:
        return float(self.variances[self._real].mean())

    def mean_squared_bias(self) -> float:
        return float(np.square(self.bias[self._real]).mean())

    def mse(self) -> float:
        return self.mean_variance() + self.mean_squared_bias()

    def weighted_mse(self) -> float:
        if (values := self.values[self._real]).min() <= 0:
            return np.nan
        return float(((self.variances + self.bias**2)[self._real] / values).mean())

    def delta_ln_l(self) -> float:
        return self.misfit / 2

    def chi2_eff(self) -> float:
        pulled = (self._residual @ self.problem.matrix) @ self.jacobian
        return float(np.square(self.noise.floored().whiten(pulled)).sum())

    def chi2_bias(self) -> float:
        resolved = self._real & (self.bias_variances > 1e-20 * self.variances)  # below that, both are rounding
        return float((self.bias[resolved] ** 2 / self.bias_variances[resolved]).sum())

    def global_correlation(self) -> float:
        """The mean over the bins of the largest correlation with any combination of the others."""
        varies = self._real & (self.variances > 0)
        correlation = self.noise.propagate(self.jacobian[varies] / np.sqrt(self.variances[varies])[:, None])
        inverse = np.linalg.inv(correlation + 1e-11 * np.eye(len(correlation)))  # smooth answers have a singular one
        return float(np.sqrt(np.clip(1 - 1 / inverse.diagonal(), 0.0, 1.0)).mean())

    def penalty(self) -> float:
        """The algorithm's own, or else the roughness of the ratio to the simulation."""
        if self._penalty is not None:
            return self._penalty
        return float(np.square(np.diff((self.values / self.problem.prior)[self._real])).sum())

    @property
    def true_count(self) -> int:
        return int(self._real.sum())

    @property
    def measured_count(self) -> int:
        return int(self.reached.sum())
