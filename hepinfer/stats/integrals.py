"""Integrals of functions that are known only by their logarithm."""

from collections.abc import Callable, Sequence

import numpy as np

from hepinfer.arrays import Array
from hepinfer.stats.quadrature import Density

ZOOMS, POINTS, FALL = 12, 33, 12.0


def log_integral(
    log_function: Callable[[Array], Array],
    search: Sequence[float],
    bounds: tuple[float, float],
    tolerance: float = 1e-11,
) -> float:
    """ln ∫ f between the bounds, for an f whose peak, however narrow, lies between the ends of `search`."""
    low, high = min(search), max(search)
    for _ in range(ZOOMS):
        edges = np.linspace(low, high, POINTS + 1)
        grid = (edges[1:] + edges[:-1]) / 2
        logs = log_function(grid)
        if logs.max() == -np.inf:
            return -np.inf
        bulk = np.flatnonzero(logs > logs.max() - FALL)
        low, high = edges[max(bulk[0] - 1, 0)], edges[min(bulk[-1] + 2, POINTS)]
        if len(bulk) > POINTS // 4:
            break
    # Any point's value over its normalised density is the integral.
    peak = grid[[logs.argmax()]]
    density = Density(log_function, np.linspace(low, high, 5).tolist(), bounds, tolerance)
    return float(logs.max() - np.log(density.pdf(peak)[0]))
