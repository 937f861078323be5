"""Listing the likely outcomes of several Poisson counts."""

import math

import numpy as np

from hepinfer.arrays import Array


def poisson_outcomes(means: Array, tail: float, most: int) -> Array | None:
    """Rows of counts that hold all but about `tail` of the probability, or None if that takes more than `most`.

    They are the outcomes whose summed deviance is within a χ² quantile: an ellipsoid, far smaller than a box.
    """
    from scipy.special import chdtri, xlogy

    budget = chdtri(max(np.count_nonzero(means), 1), 0.3 * tail)
    rows, spent = np.zeros((1, 0)), np.zeros(1)
    for mean in means.tolist():
        reach = math.sqrt(budget * mean)
        if reach > most:
            return None
        counts = np.arange(max(math.floor(mean - reach), 0), math.ceil(mean + reach + budget / 2) + 1.0)
        cost = 2 * (mean - counts + xlogy(counts, counts) - xlogy(counts, mean))
        order = np.argsort(cost, kind="stable")
        affordable = np.searchsorted(cost[order] - cost.min(), budget - spent, side="right")
        if affordable.sum() > most:
            return None
        parent = np.repeat(np.arange(len(rows)), affordable)
        choice = order[np.arange(len(parent)) - np.repeat(affordable.cumsum() - affordable, affordable)]
        rows, spent = np.column_stack([rows[parent], counts[choice]]), spent[parent] + cost[choice] - cost.min()
    return rows
