"""Bins of weighted events as Poisson counts times a scale, Σw² / Σw (Bohm and Zech 2014)."""

import numpy as np

from hepinfer.arrays import Array

ENOUGH_EVENTS = 30  # effective ones, to tell the scale of the weights


def pooled_scales(contents: Array, variances: Array) -> Array:
    """Σw² / Σw over each bin and as many neighbours as make ENOUGH_EVENTS.

    The window doubles by adding sums, since differences of running sums would lose the tail of a steep spectrum.
    """
    own = np.array([np.abs(contents), variances])
    left, right, found, reach = np.zeros(own.shape), np.zeros(own.shape), np.ones(len(contents)), 0
    pending = np.ones(len(contents), bool)
    while pending.any() and own.all(axis=0).any():
        total, variance = own + left + right
        enough = pending & (total * variance > 0) & ((total**2 >= ENOUGH_EVENTS * variance) | (reach >= len(contents)))
        found[enough], pending = variance[enough] / total[enough], pending & ~enough
        if reach == 0:
            left[:, 1:], right[:, :-1] = own[:, :-1], own[:, 1:]
        else:
            left[:, reach:] += left[:, :-reach]
            right[:, :-reach] += right[:, reach:]
        reach = max(2 * reach, 1)
    return found


def weight_scales(contents: Array, variances: Array) -> Array:
    """The weight of one effective event in each bin.

    A few events seldom include the rare large weights, so a sparse bin gets at least the scale of its neighbourhood.
    """
    if np.array_equal(contents, variances):
        return np.ones(len(contents))
    return np.maximum(variances / np.where(contents == 0, np.inf, contents), pooled_scales(contents, variances))
