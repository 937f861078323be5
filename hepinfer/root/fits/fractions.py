"""TFractionFitter."""

import copy
import functools
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.likelihood.joint import Likelihood, Located, Observations
from hepinfer.likelihood.opaque import OpaqueTerm
from hepinfer.root.base import TObject, parse_options, store_each
from hepinfer.root.fits.costs import NO_CONSTRAINTS, Cost
from hepinfer.root.fits.minimum import find_minimum
from hepinfer.root.fits.result import TFitResult
from hepinfer.root.fits.starts import start_and_bounds
from hepinfer.root.functions.classes import TF1
from hepinfer.root.histograms.classes import TH1
from hepinfer.stats import barlow_beeston

CORNER = 1e-7  # empty bins put a corner in the likelihood at a fraction of zero; one this small has ended in it
STEP = 1e-7  # of a fraction, for the curvature. It leads away from that corner


class _TemplateCost(Cost):
    """Its columns "counts" and "strengths" have a row for each template. The strengths are those at fractions of 1."""

    def likelihood(self, start: Array) -> Likelihood:
        return _likelihood(len(start))

    def located(self, likelihood: Likelihood, unit: float, weighted: bool = False) -> Located:
        data = self.observed, self.columns["counts"], self.columns["strengths"]
        return likelihood.locate(Observations([[data]], NO_CONSTRAINTS))


@functools.cache
def _likelihood(count: int) -> Likelihood:
    names = [f"frac{k}" for k in range(count)]
    return Likelihood(names, [OpaqueTerm(names, _derivative)], {})


def _derivative(fractions: Array, data: tuple[Array, Array, Array], order: int, bounds: Array) -> Any:
    observed, counts, strengths = data

    def gradient(point: Array) -> Array:
        return np.vecdot(barlow_beeston.slopes(observed, counts, point[:, None] * strengths), strengths)

    if order == 0:
        return barlow_beeston.deviance(observed, counts, fractions[:, None] * strengths) / 2
    slopes = gradient(point := np.where(fractions, fractions, 1e-3 * STEP))
    if order == 1:
        return slopes
    steps = np.copysign(STEP, point)
    return (np.array([gradient(point + step) for step in np.diag(steps)]) - slopes) / steps[:, None]


class TFractionFitter(TObject):
    """The fractions of templates in data. As in ROOT they need not add up to 1."""

    def __init__(self, data: TH1, templates: Any, option: str = "") -> None:
        self._quiet = "Q" in parse_options(option, "Q V", "TFractionFitter")
        self._data, self._templates = data, list(templates)
        data._check_bins("TFractionFitter", *self._templates)
        if not (count := len(self._templates)):
            raise InputError("TFractionFitter needs templates, but the list is empty")
        self._weights: dict[int, TH1] = {}
        self._ranges = [(1, size - 2) for size in data._shape]
        self._excluded: set[int] = set()
        self._function = TF1("fractions", "+".join(f"[{k}]" for k in range(count)))
        self._function.SetParNames(*(f"frac{k}" for k in range(count)))
        self._result: TFitResult | None = None

    def Constrain(self, index: int, low: float, high: float) -> None:
        self._function.SetParLimits(index, low, high)
        if low == high:
            self._function.FixParameter(index, low)

    def UnConstrain(self, index: int) -> None:
        self._function.ReleaseParameter(index)

    def SetData(self, data: TH1) -> None:
        self._data._check_bins("TFractionFitter", data)
        self._data = data

    def SetMC(self, index: int, template: TH1) -> None:
        self._data._check_bins("TFractionFitter", template)
        self._templates[index] = template

    def SetWeight(self, index: int, weights: TH1) -> None:
        self._data._check_bins("TFractionFitter", weights)
        self._weights[index] = weights

    def SetRangeX(self, first: int, last: int) -> None:
        self._ranges[0] = first, last

    def SetRangeY(self, first: int, last: int) -> None:
        self._ranges[1] = first, last

    def ReleaseRangeX(self) -> None:
        self.SetRangeX(1, self._data.GetNbinsX())

    def ExcludeBin(self, bin: int) -> None:
        self._excluded.add(bin)

    def IncludeBin(self, bin: int) -> None:
        self._excluded.discard(bin)

    def _cost(self) -> _TemplateCost:
        numbers = self._data._grid(np.arange(self._data.GetNcells()))
        inside = tuple(
            slice(max(a, 1), min(b, size - 2) + 1) for (a, b), size in zip(self._ranges, numbers.shape, strict=True)
        )
        self._bins = bins = np.setdiff1d(numbers[inside], list(self._excluded))
        data, counts = self._data._contents()[bins], np.array([each._contents()[bins] for each in self._templates])
        for histogram, values in zip((self._data, *self._templates), (data, *counts), strict=True):
            if not values.any() or (values < 0).any():
                raise InputError(
                    f"TFractionFitter needs counts, but {histogram.GetName()} is empty or has negative bins"
                )
        if self._data.is_weighted():
            raise InputError(f"TFractionFitter needs the data as counts, but {self._data.GetName()} is weighted")
        self._entry_weights = np.array([each.entry_weights(bins) for each in self._templates])
        counts, weights = counts / self._entry_weights, self._entry_weights.copy()
        for index, histogram in self._weights.items():
            weights[index] *= histogram._contents()[bins]
        strengths = weights * data.sum() / (weights * counts).sum(axis=1, keepdims=True)
        return _TemplateCost(self._function, "templates", [bins], data, {"counts": counts, "strengths": strengths})

    def Fit(self) -> TFitResult:
        self._fitted = cost = self._cost()
        start, bounds = start_and_bounds(cost, automatic=False)
        start = np.where(self._function.fixed, start, 1 / len(start))
        start = np.where((bounds[0] < start) & (start < bounds[1]), start, self._function.limits.mean(axis=1))
        found = find_minimum(cost, start, bounds)
        if (cornered := (np.abs(found.values) < CORNER) & (bounds[0] < 0)).any():  # it acts as a limit, so make it one
            found = find_minimum(cost, found.values, np.array([np.where(cornered, 0.0, bounds[0]), bounds[1]]))
        self._result = TFitResult(cost, found, bounds)
        if not self._quiet:
            self._result.Print()
        return self._result

    def _finished(self) -> TFitResult:
        if self._result is None:
            raise InputError("TFractionFitter has no result yet; call Fit first")
        return self._result

    def ErrorAnalysis(self, up: float = 0.5) -> None:
        """Adds MINOS errors of one sigma to the result that Fit returned."""
        self._finished().add_minos()

    def GetResult(self, index: int, value: Any, error: Any) -> None:
        store_each((value, error), (self._finished().Parameter(index), self._finished().ParError(index)))

    def GetChisquare(self) -> float:
        return self._finished().Chi2()

    def GetNDF(self) -> int:
        return self._finished().Ndf()

    def GetProb(self) -> float:
        return self._finished().Prob()

    def _yields(self) -> tuple[Array, Array]:
        fractions, columns = self._finished().Parameters(), self._fitted.columns
        strengths = fractions[:, None] * columns["strengths"]
        with np.errstate(all="ignore"):
            return strengths, barlow_beeston.template_yields(self._fitted.observed, columns["counts"], strengths)

    def _as_histogram(self, like: TH1, title: str, values: Array) -> TH1:
        histogram = copy.deepcopy(like)
        histogram.Reset()
        histogram.SetTitle(title)
        histogram._cells[0, self._bins] = values
        histogram.ResetStats()
        return histogram

    def GetPlot(self) -> TH1:
        strengths, yields = self._yields()
        return self._as_histogram(
            self._data, f"Fraction fit to hist: {self._data.GetName()}", (strengths * yields).sum(0)
        )

    def GetMCPrediction(self, index: int) -> TH1:
        template = self._templates[index]
        return self._as_histogram(
            template, f"Prediction for MC sample {index}", (self._yields()[1] * self._entry_weights)[index]
        )
