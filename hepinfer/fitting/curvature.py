"""The second derivatives of -2 ln L, for any model."""

from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.models.model import Model


def gradient_and_hessian(model: Model, values: Array, free: Array) -> tuple[Array | None, Array]:
    """Over the indices `free`. There is a gradient only if the model knows it."""
    if hasattr(model, "derivatives") and len(free):  # one pass over the events gives both
        jet = model.derivatives(values[None], model.batch(model.data), free)
        return jet.gradient[0], jet.hessian[0]
    gradient = model.gradient(values, model.data)
    return None if gradient is None else np.asarray(gradient)[free], full_hessian(model, values, free)


def full_hessian(model: Model, values: Array, free: Array) -> Array:
    """Over the indices `free`: exact, or from central differences of the gradient or of the value.

    HESSE would force a saddle or a plateau to look like a minimum, and loses a parameter that is far from zero.
    """
    exact = model.hessian(values, model.data)
    if exact is not None or not len(free):
        return np.zeros((0, 0)) if exact is None else np.asarray(exact)[np.ix_(free, free)]
    centre, unit = model.evaluate(values, model.data), np.eye(len(values))[free]

    def rise(shift: Array) -> float:
        return 0.5 * (model.evaluate(values + shift, model.data) + model.evaluate(values - shift, model.data)) - centre

    rooms = np.minimum(values - model.parameters.lower, model.parameters.upper - values)[free]
    steps = np.empty(len(free))
    for k, value in enumerate(values[free]):
        step = min(1e-3 * (abs(value) or 1.0), 0.5 * rooms[k])
        for _ in range(8):  # towards a tenth of a standard deviation
            if 0.003 < (found := rise(step * unit[k])) < 0.03:
                break
            step = min(step * (np.sqrt(0.01 / max(found, 1e-8)) if found < np.inf else 0.1), 0.5 * rooms[k])
        steps[k] = step
    shifts = steps[:, None] * unit
    if model.gradient(values, model.data) is not None:
        sides: Any = [[model.gradient(values + part * shift, model.data) for shift in shifts] for part in (0.03, -0.03)]
        differences = np.subtract(*sides)[:, free] / (0.06 * steps[:, None])
        return 0.5 * (differences + differences.T)
    rises = np.diag([2 * rise(shift) for shift in shifts])
    for i, j in zip(*np.triu_indices(len(free), 1), strict=True):
        rises[i, j] = rises[j, i] = 0.5 * (rise(shifts[i] + shifts[j]) - rise(shifts[i] - shifts[j]))
    return rises / np.outer(steps, steps)
