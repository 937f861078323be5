"""Other starting points for a fit to observed data that contradict the minimum first found.

Toys get no such search. It therefore counts only where it gains far more than a fluctuation would.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array

MARGIN = 25.0  # of -2 ln L: five standard deviations
EVIDENCE = 9.0  # three: a feature so clear, where the user aimed the fit, is not given up for a larger one


class Rivals(NamedTuple):
    starts: Array  # a row for each
    margin: float  # by how much their minimum must be lower
    accepts: Callable[[Array], bool] = lambda values: True  # a further test of it


NONE = Rivals(np.zeros((0, 0)), np.inf)


def strongest_excess(residuals: Array, variances: Array, dips: bool = False) -> tuple[float, slice]:
    """The largest squared significance of a run of 1, 2, 4, ... neighbouring residuals, and that run."""
    size = len(residuals)
    firsts = np.arange(size)
    stops = np.minimum(firsts + (1 << np.arange(size.bit_length()))[:, None], size)
    sums = np.zeros((2, size + 1))
    sums[:, 1:] = residuals.cumsum(), variances.cumsum()
    excess, variance = sums[:, stops] - sums[:, None, :-1]
    scores = np.where(((excess > 0) | dips) & (variance > 0), excess * excess / variance, 0.0)
    level, first = divmod(int(scores.argmax()), size)
    return float(scores[level, first]), slice(first, stops[level, first])


def is_contradicted(residuals: Array, variances: Array, margin: float) -> bool:
    """Whether a minimum that is lower by `margin` is plausible."""
    chi2, size = (residuals**2 / variances)[variances > 0].sum(), len(residuals)
    if not np.isfinite(residuals).all() or chi2 - size > (2 * margin * size) ** 0.5:
        return True
    return chi2 > margin and strongest_excess(residuals, variances, dips=True)[0] > least_score(margin, size)


def least_score(margin: float, size: int) -> float:
    """A run of bins is a cruder test than a fit, and many of them fluctuate further."""
    return 0.8 * margin + 2 * math.log(max(size / 200, 1))
