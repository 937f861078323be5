"""Derivatives by all parameters, the per-bin ones too, from the pieces that the engine leaves in its own order."""

import numpy as np

from hepinfer.arrays import Array
from hepinfer.engine.entry import HESSIAN
from hepinfer.engine.runner import Engine
from hepinfer.models.binned.constraints import AuxiliaryMeasurements
from hepinfer.models.binned.reduction import poisson_weights


def last_gradient(engine: Engine) -> Array:
    """That of -2 ln L at the point of the engine's last run, with every parameter held."""
    layout, state = engine.layout, engine.scratch[0]
    own = 2 * state.gradient
    own[layout.n_global :] += 2 * state.lever[layout.n_global :] * state.residual[engine.local_bins]
    gradient = np.empty(len(own))
    gradient[layout.order] = own
    return gradient


def derivatives(
    engine: Engine, auxiliary: AuxiliaryMeasurements, points: Array, batch: Array
) -> tuple[Array, Array, Array]:
    """-2 ln L of each data set at its own point, with the gradient and the Hessian."""
    state, curvature, _ = engine.scratch
    outer, inner = slice(engine.layout.n_global), slice(engine.layout.n_global, None)
    (count, size), bin_of = points.shape, engine.local_bins
    values, gradients, hessians = np.empty(count), np.empty((count, size)), np.empty((count, size, size))
    levers, means = np.empty((2, count, len(bin_of)))
    jacobians = np.empty((count, *curvature.coupling.shape))
    for row, point in enumerate(points):
        values[row] = engine.run(HESSIAN, batch[row : row + 1], point[None], point, point)[1][0, 0]
        gradients[row], levers[row], means[row] = last_gradient(engine), state.lever[inner], state.expected[bin_of]
        hessians[row, outer, outer], hessians[row, inner, outer] = curvature.hessian, curvature.coupling
        jacobians[row] = curvature.jacobian[bin_of]

    weighted = (levers * poisson_weights(batch[:, bin_of], means))[:, :, None]
    hessians[:, inner, outer] += weighted * jacobians
    hessians[:, outer, inner] = hessians[:, inner, outer].transpose(0, 2, 1)
    hessians[:, inner, inner] = weighted * levers[:, None] * (bin_of[:, None] == bin_of)
    local = np.arange(size)[inner]
    curvatures = auxiliary.curvatures(points, batch[:, len(state.counts) :])
    hessians[:, local, local] += curvatures[:, engine.layout.order[inner]]
    position = engine.layout.order.argsort()
    ordered = hessians.take(position, axis=1).take(position, axis=2)
    return 2 * values + auxiliary.twice_normalisation, gradients, 2 * ordered
