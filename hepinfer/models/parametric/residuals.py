"""Data along one observable beside a model's expectation, and the runs of excess between them."""

import math
from typing import NamedTuple

import numpy as np

from hepinfer import graph
from hepinfer.arrays import Array
from hepinfer.graph import Node

CACHED = 20_000  # runs that are judged at once, so that they stay in the processor's cache


class Cells(NamedTuple):
    """Bins or points, for several data sets."""

    places: Array  # along the observable
    observed: Array  # a row for each data set
    expected: Node
    columns: dict[Node, Array]  # what that needs besides the parameters
    variances: Array | None = None  # by default those of counts
    unit: float = 1.0  # the weight of one count
    is_normalised: bool = False  # whether the expectation is to be scaled to the observed total

    def compared(self, parameters: list[Node], points: Array, slopes: tuple[Node, ...] = ()) -> tuple[Array, ...]:
        """In the order of `places`: the residuals, their variances, and the expectation's derivatives by `slopes`."""
        outputs = [
            graph.joined(own) for own in (self.expected, *(graph.derivative(self.expected, by) for by in slopes))
        ]
        found = graph.evaluate_at(outputs, parameters, points, self.columns)
        if self.is_normalised:
            found *= (self.observed.sum(axis=1) / found[:, 0].sum(axis=1))[:, None, None]
        variances = (
            0.5 * self.unit * (np.abs(self.observed) + np.abs(found[:, 0]))
            if self.variances is None
            else self.variances
        )
        parts = (
            self.observed - found[:, 0],
            np.broadcast_to(variances, self.observed.shape),
            *found[:, 1:].swapaxes(0, 1),
        )
        if (self.places[1:] >= self.places[:-1]).all():
            return parts
        order = self.places.argsort(kind="stable")
        return tuple(part[:, order] for part in parts)


def strongest_excess(residuals: Array, variances: Array, dips: bool = False) -> tuple[Array, Array, Array]:
    """In each row, the largest squared significance of a run of 1, 2, 4, ... neighbours, its start and length."""
    count, size = residuals.shape
    sums = np.zeros((2, count, size + 1))
    np.cumsum(residuals, axis=1, out=sums[0, :, 1:])
    np.cumsum(variances, axis=1, out=sums[1, :, 1:])
    lengths = 1 << np.arange(size.bit_length())
    firsts = np.concatenate([np.arange(0, size - length + 1, max(length // 4, 1)) for length in lengths.tolist()])
    lengths = lengths.repeat((size - lengths) // np.maximum(lengths // 4, 1) + 1)
    best, tops, most = np.zeros(count, int), np.zeros(count), max(CACHED // len(firsts), 1)
    for rows in (slice(first, first + most) for first in range(0, count, most)):
        excess, variance = sums[:, rows].take(firsts + lengths, axis=2) - sums[:, rows].take(firsts, axis=2)
        scores = (excess * excess if dips else excess * np.abs(excess)) / np.maximum(variance, 1e-300)
        best[rows], tops[rows] = scores.argmax(axis=1), scores.max(axis=1)
    return tops, firsts[best], lengths[best]


def is_contradicted(residuals: Array, variances: Array, margin: float) -> Array:
    """For each row, whether a minimum that is lower by `margin` in -2 ln L is plausible."""
    size = residuals.shape[1]
    chi2 = (residuals**2 / np.where(variances > 0, variances, np.inf)).sum(axis=1)
    # A run of bins is a cruder test than a fit, and many of them fluctuate further.
    least = 0.8 * margin + 2 * math.log(max(size / 200, 1))
    return ~(chi2 - size < (2 * margin * size) ** 0.5) | (strongest_excess(residuals, variances, dips=True)[0] > least)
