"""ROOT's starting values and limits."""

import math

import numpy as np

from hepinfer.arrays import Array
from hepinfer.root.fits.costs import Cost


def _peak(x: Array, y: Array, total: float) -> tuple[float, float, float]:
    """The mean, the spread and the spacing of the points."""
    gaps = x[1:] - x[:-1]
    if not (len(gaps) and (spacing := gaps.item(gaps.argmin())) > 0):
        spacing = min(np.diff(np.unique(x)), default=1.0)
    mean = float(y.dot(x)) / total
    variance = float(y.dot((shifts := x - mean) * shifts)) / total
    return mean, math.sqrt(variance) if variance > 0 else spacing * len(x) / 4, spacing


def automatic_start(cost: Cost) -> Array | None:
    if not (shape := cost.function.shape):
        return None
    x, y = cost.points[0], cost.observed / cost.columns["scale"] if "scale" in cost.columns else cost.observed
    if shape == "expo":
        ends = np.array([x.argmin(), x.argmax()])
        heights = np.where(y[ends] > 0, y[ends], y[ends].max() if y[ends].max() > 0 else 1.0)
        slope = np.log(heights[1] / heights[0]) / (np.ptp(x) or 1.0)
        return np.array([np.log(heights[0]) - slope * x.min(), slope])
    if not (total := float(y.sum())) > 0:
        return None
    area, cell, others = 1.0, 1.0, list[float]()
    for x in cost.points:
        mean, spread, spacing = _peak(x, y, total)
        area, cell, others = area * math.sqrt(2 * math.pi) * spread, cell * spacing, [*others, mean, spread]
    height = (y.item(y.argmax()) + total * cell / area) / 2
    return np.array([height * (area if shape in ("gausn", "landaun") else 1), *others])


def start_and_bounds(cost: Cost, automatic: bool) -> tuple[Array, Array]:
    """An automatic start leaves alone the parameters that the user fixed, and the limits that the user set."""
    function = cost.function
    start, fixed, endless = function.parameters.tolist(), function.fixed.tolist(), [-math.inf, math.inf]
    bounds = [ends if ends[0] < ends[1] else endless for ends in function.limits.tolist()]
    if automatic and (guess := automatic_start(cost)) is not None:
        for index, value in enumerate(guess.tolist()):
            if index in (2, 4) and bounds[index] is endless and not fixed[index]:
                bounds[index] = [0.0, 10 * value]
            if not fixed[index] and bounds[index][0] < value < bounds[index][1]:
                start[index] = value
    return np.array(start), np.array(bounds).T
