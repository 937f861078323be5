"""Numbers that summarise a histogram: moments, integrals, extremes and quantiles."""

import functools
import math
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.axis import TAxis
from hepinfer.root.base import NOT_SET, doubles, is_null, parse_options, store, store_array
from hepinfer.root.histograms.filling import Filling
from hepinfer.root.histograms.store import MOMENTS, moment_terms

_FIRST_MOMENT = {1: 2, 2: 4, 3: 7}  # the place of Σwx, Σwy and Σwz


def _padded(moments: Any) -> list[float]:
    return [*map(float, moments), *[0.0] * MOMENTS][:MOMENTS]


class Summaries(Filling):
    def _binned_moments(self, bins: tuple[slice, ...]) -> list[float]:
        weights = self._grid(self._contents())[bins]
        centres = np.ix_(*(axis.centres()[part] for axis, part in zip(self._axes, bins, strict=False)))
        sums = [(weights * term).sum() for term in moment_terms(centres)]
        return [float(each) for each in (weights.sum(), self._grid(self._variances())[bins].sum(), *sums)]

    def _all_bins(self) -> tuple[slice, ...]:
        return (slice(None) if self._store.flow_in_moments else slice(1, -1),) * self.dimension

    def _whole_moments(self) -> list[float]:
        """From the filled values themselves as long as that is possible, and otherwise from the bin centres."""
        store = self._settled()
        return store.sums[1:] if store.moments_known else _padded(self._binned_moments(self._all_bins()))

    def _moments(self) -> list[float]:
        if any(axis.has_range() for axis in self._axes[: self.dimension]):
            return _padded(self._binned_moments(self._selected()))
        return self._whole_moments()

    def _put_moments(self, moments: Any) -> None:
        store = self._settled()
        store.sums[1:], store.moments_known, store.cumulative = _padded(moments), True, None

    def _moment_count(self) -> int:
        return 2 + len(self._store.moment_terms([0.0] * (self.dimension + self._is_profile)))

    def GetStats(self, stats: Any) -> None:
        store_array(stats, self._moments()[: self._moment_count()])

    def PutStats(self, stats: Any) -> None:
        self._put_moments(doubles(stats, self._moment_count()))

    def ResetStats(self) -> None:
        total, squares, *_ = moments = self._binned_moments(self._all_bins())
        self._put_moments(moments)
        self.SetEntries(total**2 / squares if self.has_sumw2 and total > 0 and squares > 0 else abs(total))

    def _mean_and_variance(self, axis: int) -> tuple[float, float]:
        if axis not in _FIRST_MOMENT:
            raise InputError(f"the axis must be 1, 2 or 3, not {axis}")
        moments, at = self._moments(), _FIRST_MOMENT[axis]
        if not moments[0]:
            return 0.0, 0.0
        mean = moments[at] / moments[0]
        return mean, max(moments[at + 1] / moments[0] - mean**2, 0.0)

    def GetMean(self, axis: int = 1) -> float:
        """11, 12 and 13 ask for the error, here and in the other moments."""
        return self.GetMeanError(axis - 10) if axis > 10 else self._mean_and_variance(axis)[0]

    def GetStdDev(self, axis: int = 1) -> float:
        return self.GetStdDevError(axis - 10) if axis > 10 else math.sqrt(self._mean_and_variance(axis)[1])

    def _error_of(self, variance: float) -> float:
        return math.sqrt(variance / entries) if (entries := self.GetEffectiveEntries()) > 0 else 0.0

    def GetMeanError(self, axis: int = 1) -> float:
        return self._error_of(self._mean_and_variance(axis)[1])

    def GetStdDevError(self, axis: int = 1) -> float:
        return self._error_of(self._mean_and_variance(axis)[1] / 2)

    GetRMS, GetRMSError = GetStdDev, GetStdDevError

    def _standardised_moment(self, axis: int, order: int) -> float:
        mean, variance = self._mean_and_variance(axis)
        weights = self._grid(self._contents())
        powers = (weights * (self._mesh()[axis - 1] - mean) ** order)[self._selected()].sum()
        scale = weights[self._selected()].sum() * variance ** (order / 2)
        return float(powers / scale) if scale else math.nan

    def GetSkewness(self, axis: int = 1) -> float:
        return self._error_of(6.0) if axis > 10 else self._standardised_moment(axis, 3)

    def GetKurtosis(self, axis: int = 1) -> float:
        return self._error_of(24.0) if axis > 10 else self._standardised_moment(axis, 4) - 3

    def GetCovariance(self, first: int = 1, second: int = 2) -> float:
        if first == second:
            return self._mean_and_variance(first)[1]
        moments, product = self._moments(), {3: 6, 4: 9, 5: 10}[first + second]
        return moments[product] / moments[0] - self.GetMean(first) * self.GetMean(second) if moments[0] else 0.0

    def GetCorrelationFactor(self, first: int = 1, second: int = 2) -> float:
        scale = self.GetStdDev(first) * self.GetStdDev(second)
        return self.GetCovariance(first, second) / scale if scale else 0.0

    def GetEffectiveEntries(self) -> float:
        total, squares, *_ = self._moments()
        return total**2 / squares if squares else abs(total)

    def GetSumOfWeights(self) -> float:
        return float(self.values().sum())

    def _span(self, at: int, first: int, last: int) -> slice:
        """A last bin before the first, such as -1, means up to the overflow."""
        first = max(int(first), 0)
        return slice(first, self._shape[at] if last < first else int(last) + 1)

    def _integral(self, limits: Any, option: str) -> tuple[float, float]:
        if len(limits) not in (0, 2 * self.dimension):
            raise InputError(f"the integral of a {self.ClassName()} takes a first and a last bin for each of its axes")
        bins = tuple(self._span(at, *limits[2 * at : 2 * at + 2]) for at in range(len(limits) // 2)) or self._selected()
        values, variances = self._grid(self._contents()), self._grid(self._variances())
        if parse_options(option, "WIDTH", "TH1::Integral"):
            values, variances = values * self._volumes(), variances * self._volumes() ** 2
        return float(values[bins].sum()), math.sqrt(variances[bins].sum())

    def _volumes(self) -> Array:
        return functools.reduce(np.multiply, self._mesh(TAxis.widths))

    def Integral(self, *arguments: Any) -> float:
        """Optionally the first and last bin of each axis, then optionally "width"."""
        *limits, option = arguments if arguments and isinstance(arguments[-1], str) else (*arguments, "")
        return self._integral(limits, option)[0]

    def IntegralAndError(self, *arguments: Any) -> float:
        *limits, error, option = arguments if isinstance(arguments[-1], str) else (*arguments, "")
        integral, spread = self._integral(limits, option)
        store(error, spread)
        return integral

    def GetMaximum(self, below: float = math.inf) -> float:
        values = self._grid(self._contents())[self._selected()]
        return self._maximum if self._maximum != NOT_SET else float(values.max(where=values < below, initial=-np.inf))

    def GetMinimum(self, above: float = -math.inf) -> float:
        values = self._grid(self._contents())[self._selected()]
        return self._minimum if self._minimum != NOT_SET else float(values.min(where=values > above, initial=np.inf))

    def _extreme_bin(self, sign: int, outputs: tuple[Any, ...]) -> int:
        numbers = self._selected_cells()
        bin = int(numbers[np.nan_to_num(sign * self._contents()[numbers], nan=-np.inf).argmax()])
        if outputs:
            self.GetBinXYZ(bin, *outputs)
        return bin

    def GetMaximumBin(self, *xyz: Any) -> int:
        return self._extreme_bin(1, xyz)

    def GetMinimumBin(self, *xyz: Any) -> int:
        return self._extreme_bin(-1, xyz)

    def _bins_above(self, threshold: float, axis: int, first: int, last: int) -> list[int]:
        above = np.unique(np.nonzero(self.values() > threshold)[axis - 1]) + 1
        return [int(bin) for bin in above if bin >= first and (last < 0 or bin <= last)] or [-1]

    def FindFirstBinAbove(self, threshold: float = 0.0, axis: int = 1, first: int = 1, last: int = -1) -> int:
        return self._bins_above(threshold, axis, first, last)[0]

    def FindLastBinAbove(self, threshold: float = 0.0, axis: int = 1, first: int = 1, last: int = -1) -> int:
        return self._bins_above(threshold, axis, first, last)[-1]

    def Interpolate(self, *point: float) -> float:
        """Linear between the bin centres along each axis."""
        values = self.values()
        for axis, x in zip(self._axes[: self.dimension], point, strict=True):
            place = float(np.interp(x, axis.centres()[1:-1], np.arange(axis.GetNbins())))
            low, share = int(place), place % 1
            values = values[low] + share * (values[low + 1] - values[low]) if share else values[low]
        return float(values)

    def _fractions(self) -> list[float]:
        """The share of the content below each edge, from 0 to 1; all zeros for an empty histogram."""
        store = self._settled()
        if store.cumulative is None:
            sums = np.concatenate([[0.0], self.values().ravel(order="F").cumsum()])
            store.cumulative = (sums / sums[-1] if sums[-1] else 0 * sums).tolist()
            self._has_negative_bins = bool((np.diff(sums) < 0).any())
        return store.cumulative

    def ComputeIntegral(self) -> float:
        self._store.cumulative = None
        return self._fractions()[-1]

    def GetIntegral(self) -> Array:
        return np.array([*self._fractions(), self.GetEntries()])

    def GetQuantiles(self, count: int, quantiles: Any, levels: Any = None) -> int:
        """Linear within a bin.

        As in ROOT, a level that is met exactly at a bin's end gives the middle of the empty bins that follow, or else
        of that bin.
        """
        if self.dimension > 1:
            raise InputError("GetQuantiles needs a one-dimensional histogram; project it first")
        fractions, edges = np.array(self._fractions()), self._axes[0].edges
        if not fractions[-1]:
            raise InputError(f"{self._name} is empty, so it has no quantiles")
        wanted = fractions if is_null(levels) else np.clip(doubles(levels, count), 0, 1)
        fractions = np.minimum(np.maximum.accumulate(fractions), 1)
        first, last = np.searchsorted(fractions, wanted), np.searchsorted(fractions, wanted, side="right") - 1
        middle = (edges[np.where(first == last, first - 1, first)] + edges[last]) / 2
        reached = np.where(wanted == 0, edges[last], np.where(wanted == 1, edges[first], middle))
        store_array(quantiles, np.where(first <= last, reached, np.interp(wanted, fractions, edges)).tolist())
        return len(wanted)
