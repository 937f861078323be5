"""The binned likelihood as a function of its global parameters, for MIGRAD and for errors."""

import numpy as np

from hepinfer.arrays import Array
from hepinfer.engine.entry import GRADIENT, HESSIAN
from hepinfer.engine.runner import Engine
from hepinfer.models.reduction import Information, Reduction


class BinnedReduction(Reduction):
    def __init__(self, engine: Engine, constant: float, data: Array, lower: Array, upper: Array) -> None:
        self._engine, self._constant, self._batch, self._box = engine, constant, data[None], (lower, upper)
        self.outer = engine.layout.order[: engine.layout.n_global]

    def _run(self, task: int, values: Array) -> float:
        solved, outcome = self._engine.run(task, self._batch, values[None], *self._box)
        values[:] = solved[0]
        return 2 * outcome[0, 0] + self._constant

    def value_and_gradient(self, values: Array) -> tuple[float, Array]:
        return self._run(GRADIENT, values), 2 * self._engine.scratch[0].gradient[: len(self.outer)]

    def information(self, values: Array) -> Information:
        self._run(HESSIAN, values)
        layout, (state, curvature, _) = self._engine.layout, self._engine.scratch
        local = slice(layout.n_global, None)
        bin_of = self._engine.local_bins
        lever, compliance = state.lever[local], 1 / curvature.stiffness[local]
        give = lever * compliance
        # The response of each bin's yield once its local parameters have followed the global ones
        yields = curvature.jacobian.copy()
        _add_by_bin(yields, bin_of, -give[:, None] * curvature.coupling)
        weight = curvature.weight[bin_of]
        response = -(compliance[:, None] * curvature.coupling + (give * weight)[:, None] * yields[bin_of])
        # Within a bin the covariance is diag(compliance) - weight × give giveᵀ; this form of its diagonal is stable.
        bare = poisson_weights(state.counts, state.expected)[bin_of]
        others = np.bincount(bin_of, lever * give, len(yields))[bin_of] - lever * give
        variance = 1 / (curvature.stiffness[local] + lever**2 * bare / (1 + bare * others))
        inner = layout.order[local]
        return Information(2 * curvature.hessian, inner, response, variance, bin_of, give * np.sqrt(weight))


def poisson_weights(counts: Array, means: Array) -> Array:
    """The second derivative of each bin's -ln L by its yield."""
    return np.divide(counts, means**2, out=np.zeros(counts.shape), where=counts > 0)


def _add_by_bin(target: Array, bin_of: Array, rows: Array) -> None:
    if len(bin_of):
        firsts = np.flatnonzero(np.diff(bin_of, prepend=-1))
        target[bin_of[firsts]] += rows if len(firsts) == len(rows) else np.add.reduceat(rows, firsts)
