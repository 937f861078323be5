"""Tail probabilities from outcomes that carry a weight under each of two hypotheses: exact sums and toys alike."""

import math

import numpy as np
from scipy.special import ndtr

from hepinfer.arrays import Array
from hepinfer.inference.searches.search import BANDS

TIE = 1e-5  # statistics this close are equal: well above the noise of the fits


class Tails:
    """Outcomes in descending order of the statistic. The weights are logarithms, and are normalised here."""

    def __init__(self, statistics: Array, log_null: Array, log_other: Array) -> None:
        self.order = np.argsort(-statistics, kind="stable")
        self._negated = -statistics[self.order]
        cumulative = [np.logaddexp.accumulate(weights[self.order]) for weights in (log_null, log_other)]
        self.log_totals = [float(sums[-1]) for sums in cumulative]
        self._null, self._other = (np.append(-np.inf, sums - sums[-1]) for sums in cumulative)

    def count(self, statistic: float) -> int:
        """The number of outcomes at or above a value, ties included."""
        return int(np.searchsorted(self._negated, -statistic + TIE, side="right"))

    def log_tails(self, statistic: float) -> tuple[float, float]:
        count = self.count(statistic)
        return float(self._null[count]), float(self._other[count])

    def expected(self, discovery: bool) -> tuple[float, ...]:
        """ln CLs, or ln p for a discovery, at the quantiles of the statistic under the other hypothesis."""
        answers = []
        for band in BANDS:
            share = math.log(ndtr(-band if discovery else band))
            position = min(int(np.searchsorted(self._other, share - 1e-12)), len(self._negated))
            null, other = self.log_tails(-self._negated[position - 1])
            answers.append(null if discovery else min(null - other, 0.0))
        return tuple(answers)
