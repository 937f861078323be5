"""RooUnfoldResponse. Bins in several dimensions are numbered with x running fastest."""

import copy
from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.root.axis import TAxis
from hepinfer.root.base import TNamed
from hepinfer.root.histograms.classes import TH1, TH1D, TH2D
from hepinfer.root.matrices import TMatrixD, TVectorD


def flat(histogram: TH1) -> Array:
    return histogram.values().ravel(order="F")


def shaped_like(like: TH1, name: str, values: Array, variances: Array | None = None) -> TH1:
    """A histogram with the bins of another. Bins that could not be measured are 0 ± 0, as in ROOT."""
    histogram = copy.deepcopy(like)
    histogram.Reset()
    histogram.SetName(name)
    histogram.Sumw2(variances is not None)
    for grid, layer in zip(histogram._store.grids(), (values, values if variances is None else variances), strict=True):
        inside = grid[(slice(1, -1),) * like.dimension]
        inside[...] = np.nan_to_num(layer).reshape(inside.shape, order="F")
    histogram.ResetStats()
    return histogram


def blank(*axes: TAxis) -> Any:
    histogram = (TH1D, TH2D)[len(axes) - 1]()
    histogram._store.allocate([axis.copied() for axis in axes])
    histogram.Sumw2()
    return histogram


def _flat_axis(histogram: TH1) -> TAxis:
    size = histogram.values().size
    return histogram.GetXaxis() if histogram.dimension == 1 else TAxis(size, 0, size)


class RooUnfoldResponse(TNamed):
    def __init__(self, *arguments: Any) -> None:
        """Takes the arguments of Setup, and then optionally a name and a title."""
        super().__init__(*[each for each in arguments if isinstance(each, str)] or ["response"])
        if others := [each for each in arguments if not isinstance(each, str)]:
            self.Setup(*others)

    def Setup(self, *arguments: Any) -> "RooUnfoldResponse":
        """(bins, low, high) once or for the measured and the true side; two histograms that give only their bins; or
        the filled measured, true and response histograms, of which the first two may be None or empty."""
        self._measured: TH1
        self._true: TH1
        if len(arguments) == 3 and isinstance(arguments[2], TH1):
            self._migrations = copy.deepcopy(arguments[2])
            self._measured, self._true = (self._side(at, arguments[at]) for at in (0, 1))
            return self
        if len(arguments) == 2 and all(isinstance(each, TH1) for each in arguments):
            self._measured, self._true = (shaped_like(each, each.GetName(), 0 * flat(each)) for each in arguments)
        elif len(arguments) in (3, 6):
            self._measured, self._true = blank(TAxis(*arguments[:3])), blank(TAxis(*arguments[-3:]))
        else:
            raise InputError("a RooUnfoldResponse takes (bins, low, high) once or twice, or two or three histograms")
        self._migrations = blank(_flat_axis(self._measured), _flat_axis(self._true))
        return self

    def _side(self, at: int, given: TH1 | None) -> TH1:
        projected = self._migrations.values().sum(axis=1 - at)
        if given and len(flat(given)) != len(projected):
            raise InputError(f"{given.GetName()} does not fit the response, whose x axis is measured and y axis true")
        if given and flat(given).any():
            return copy.deepcopy(given)
        like, variances = given or blank(self._migrations._axes[at]), self._migrations.variances().sum(axis=1 - at)
        return shaped_like(like, ("measured", "truth")[at], projected, variances)

    @staticmethod
    def _place(histogram: TH1, point: tuple[float, ...]) -> float:
        if histogram.dimension == 1:
            return point[0]
        bins, shape = [axis.FindBin(x) - 1 for axis, x in zip(histogram._axes, point, strict=False)], histogram._shape
        inside = all(0 <= bin < size - 2 for bin, size in zip(bins, shape, strict=True))
        return float(np.ravel_multi_index(bins, [size - 2 for size in shape], order="F")) + 0.5 if inside else -1.0

    def Fill(self, *arguments: float) -> int:
        """The measured coordinates, the true ones, and optionally a weight."""
        split, end = self._measured.dimension, self._measured.dimension + self._true.dimension
        seen, true, weight = arguments[:split], arguments[split:end], arguments[end:]
        self.Fake(*seen, *weight)
        self.Miss(*true, *weight)
        return self._migrations.Fill(self._place(self._measured, seen), self._place(self._true, true), *weight)

    def Miss(self, *arguments: float) -> int:
        return self._true.Fill(*arguments)

    def Fake(self, *arguments: float) -> int:
        return self._measured.Fill(*arguments)

    def Add(self, other: "RooUnfoldResponse") -> None:
        for part in ("_measured", "_true", "_migrations"):
            getattr(self, part).Add(getattr(other, part))

    def Reset(self) -> None:
        for part in (self._measured, self._true, self._migrations):
            part.Reset()

    def UseOverflow(self, on: bool = True) -> None:
        if on:
            raise UnsupportedError("flow bins are not unfolded; give them bins of their own")

    def to_response(self) -> Any:
        """The `hi.Response`."""
        cells = self._migrations
        return hi.Response(cells.values(), flat(self._true), flat(self._measured), variances=cells.variances())

    def Hmeasured(self) -> TH1:
        return self._measured

    def Htruth(self) -> TH1:
        return self._true

    def Hresponse(self) -> TH1:
        return self._migrations

    HresponseNoOverflow = Hresponse

    def Hfakes(self) -> TH1:
        return shaped_like(self._measured, "fakes", self.to_response().fakes)

    def Vmeasured(self) -> TVectorD:
        return TVectorD(flat(self._measured))

    def Vtruth(self) -> TVectorD:
        return TVectorD(flat(self._true))

    def Vfakes(self) -> TVectorD:
        return TVectorD(self.to_response().fakes)

    def Mresponse(self) -> TMatrixD:
        return TMatrixD(self.to_response().matrix)

    def GetNbinsMeasured(self) -> int:
        return self._migrations.GetNbinsX()

    def GetNbinsTruth(self) -> int:
        return self._migrations.GetNbinsY()

    def ApplyToTruth(self, truth: TH1 | None = None, name: str = "AppliedResponse") -> TH1:
        return shaped_like(self._measured, name, self.to_response().matrix @ flat(truth or self._true))
