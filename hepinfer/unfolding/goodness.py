"""The refolded result against the data."""

from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.unfolding.diagnostics import Diagnostics
from hepinfer.unfolding.noise import Noise

LEAST_COUNT = 15.0  # expected in a group of bins, for its deviance to follow the chi-square law


class Goodness(NamedTuple):
    """The Poisson deviance or a chi-square, with effective degrees of freedom."""

    statistic: float
    ndf: float
    p: float  # NaN with less than one degree of freedom, where the result follows any data


def _groups(expected: Array, reached: Array) -> Array:
    """Which bins belong to each group: sparse ones are merged with their neighbours."""
    filled = np.cumsum(np.clip(expected, 0.0, LEAST_COUNT) * reached) / LEAST_COUNT
    count = max(int(filled[-1] + 1e-9), 1)
    return (np.clip(np.ceil(filled - 1e-9) - 1, 0, count - 1) == np.arange(count)[:, None]) & reached


def goodness(answer: Diagnostics, variances: Array, shifts: Array) -> Goodness:
    """`variances` are those of the prediction from the simulation, and `shifts` its systematic changes, a row each.

    The residuals are a linear map of all these errors; a scaled chi-square matches the statistic's mean and variance.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.special import chdtrc, kl_div

    if answer.own_chi2 is not None:
        statistic, ndf = answer.own_chi2
        return Goodness(statistic, ndf, float(chdtrc(ndf, statistic)) if ndf > 0 else np.nan)
    problem, expected = answer.problem, answer.refolded
    uncertain = variances.any() or shifts.any()
    if problem.noise.poisson:
        noise, members = Noise(np.maximum(expected, 0.0)), _groups(expected, answer.reached)
        means = np.maximum(members @ expected, 1e-9)
        white = members / np.sqrt(means)[:, None]  # turns changes of the bins into pulls
    else:
        noise = problem.noise.floored()
        white = noise.whiten(np.diag(answer.reached * 1.0))

    def from_prediction(rows: Array) -> Array:
        moved = rows @ shifts.T
        return Noise(variances).propagate(rows) + moved @ moved.T

    if uncertain:
        white = solve_triangular(cholesky(from_prediction(white) + np.eye(len(white)), lower=True), white, lower=True)
    if problem.noise.poisson and not uncertain:
        statistic = max(2 * float(kl_div(members @ problem.data, means).sum()), 0.0)
    else:
        statistic = float(np.square(white @ (problem.data - expected)).sum())
    white -= (white @ problem.matrix) @ answer.jacobian  # what the result does not follow
    spread = noise.propagate(white) + (from_prediction(white) if uncertain else 0.0)
    ndf = float(np.trace(spread))
    if ndf < 1 - 1e-2:
        return Goodness(statistic, round(ndf, 6), np.nan)
    scale = float(np.vdot(spread, spread)) / ndf
    return Goodness(statistic, ndf, float(chdtrc(ndf / scale, statistic / scale)))
