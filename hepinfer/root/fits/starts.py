"""ROOT's automatic starting values, and the exact solution for formulas that are linear in their parameters."""

import numpy as np

from hepinfer.arrays import Array
from hepinfer.root.fits.costs import Cost


def _peak(x: Array, y: Array) -> tuple[float, float, float]:
    """The mean, the spread and the spacing of the points."""
    distinct = np.unique(x)
    spacing = float(np.diff(distinct).min()) if len(distinct) > 1 else 1.0
    mean = y @ x / y.sum()
    variance = y @ (x - mean) ** 2 / y.sum()
    return mean, np.sqrt(variance) if variance > 0 else spacing * len(x) / 4, spacing


def automatic_start(cost: Cost) -> Array | None:
    shape, x, y = cost.function.shape, cost.points[0], cost.observed / cost.scales
    if shape == "expo":
        ends = np.array([x.argmin(), x.argmax()])
        heights = np.where(y[ends] > 0, y[ends], y[ends].max() if y[ends].max() > 0 else 1.0)
        slope = np.log(heights[1] / heights[0]) / (np.ptp(x) or 1.0)
        return np.array([np.log(heights[0]) - slope * x.min(), slope])
    if not shape or y.sum() <= 0:
        return None
    peaks = np.array([_peak(x, y) for x in cost.points])
    area = np.prod(np.sqrt(2 * np.pi) * peaks[:, 1])
    height = (y.max() + y.sum() * np.prod(peaks[:, 2]) / area) / 2
    return np.array([height * (area if shape in ("gausn", "landaun") else 1), *peaks[:, :2].ravel()])


def linear_solution(cost: Cost, start: Array, free: Array, variances: Array) -> tuple[Array, Array] | None:
    """The least-squares values and the covariance of the free parameters, if the data determine them."""
    base = np.where(free, 0.0, start)
    offset, roots = cost.expected(base) + np.zeros(len(variances)), np.sqrt(variances)
    design = np.array([cost.expected(base + unit) - offset for unit in np.eye(len(start))[free]]).T / roots[:, None]
    norms = np.linalg.norm(design, axis=0)
    if not (np.isfinite(norms) & (norms > 0)).all() or len(design) < len(norms):
        return None
    left, singular, right = np.linalg.svd(design / norms, full_matrices=False)
    if singular[-1] < 1e-14 * singular[0]:
        return None
    inverse = right.T / singular / norms[:, None]
    base[free] = inverse @ (left.T @ ((cost.observed - offset) / roots))
    return base, inverse @ inverse.T
