"""The histogram classes by ROOT's names. All keep doubles; those for integers truncate what they are given."""

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hepinfer.errors import InputError
from hepinfer.root.base import NOT_SET, parse_options
from hepinfer.root.histograms.comparisons import Comparisons

if TYPE_CHECKING:
    from hepinfer.root.histograms.profiles import TProfile


class TH1(Comparisons):
    @property
    def shows_stats(self) -> bool:
        return not self.TestBit(self.kNoStats)

    def SetStats(self, show: bool = True) -> None:
        self.SetBit(self.kNoStats, not show)

    def SetOption(self, option: str = "") -> None:
        self._option = str(option)

    def GetOption(self) -> str:
        return self._option

    def SetXTitle(self, title: str) -> None:
        self._axes[0].SetTitle(title)

    def SetYTitle(self, title: str) -> None:
        self._axes[1].SetTitle(title)

    def SetZTitle(self, title: str) -> None:
        self._axes[2].SetTitle(title)

    def SetAxisRange(self, low: float, high: float, letter: str = "X") -> None:
        if "XYZ".find(letter.upper()) == self.dimension:
            self.SetMinimum(low)
            self.SetMaximum(high)
        else:
            axis = self._axes[self._axis_number(letter)]
            axis.SetRange(axis.FindBin(low), axis.FindBin(high))

    def DrawCopy(self, option: str = "", suffix: str = "_copy") -> Self:
        drawn = self.DrawClone(option)
        drawn.SetName(self._name + suffix)
        return drawn

    def DrawNormalized(self, option: str = "", total: float = 1.0) -> Self:
        if not self.GetSumOfWeights():
            raise InputError(f"cannot normalise {self._name}, whose weights add up to zero")
        drawn, factor = copy.deepcopy(self), total / self.GetSumOfWeights()
        drawn.Scale(factor, "" if self.has_sumw2 or "E" in option.upper() else "nosw2")
        drawn._minimum, drawn._maximum = (x if x == NOT_SET else x * factor for x in (self._minimum, self._maximum))
        drawn.Draw(option)
        return drawn

    def Print(self, option: str = "") -> None:
        options = parse_options(option, "ALL RANGE BASE", "TH1::Print")
        print(
            f"TH1.Print Name  = {self._name}, Entries= {int(self.GetEntries())}, Total sum= {self.GetSumOfWeights():g}"
        )
        if "BASE" in options:
            print(f"          Title = {self._title}")
        numbers = self._grid(np.arange(self.GetNcells()))[self._selected() if "RANGE" in options else ...]
        for cell in numbers.ravel(order="F").tolist() if options - {"BASE"} else ():
            bins = np.unravel_index(cell, self._shape, order="F")
            centres = (f"{'xyz'[at]}={self._axes[at].GetBinCenter(int(bin)):g}" for at, bin in enumerate(bins))
            error = f", error={self.GetBinError(cell):g}" if self.has_sumw2 else ""
            print(
                f" fSumw{''.join(f'[{bin}]' for bin in bins)}={self.GetBinContent(cell):g}, {', '.join(centres)}{error}"
            )

    def __getitem__(self, bin: int) -> float:
        if not 0 <= bin < self.GetNcells():
            raise IndexError(f"{self._name} has no bin {bin}")
        return self.GetBinContent(bin)


def _axis_setter(method: str) -> Any:
    def set_on_axes(self: TH1, value: Any, letters: str = "X") -> None:
        for at in (at for at, letter in enumerate("XYZ") if letter in letters.upper()):
            getattr(self._axes[at], method)(value)

    return set_on_axes


_AXIS_STYLES = (
    "AxisColor LabelColor LabelFont LabelOffset LabelSize Ndivisions TickLength TitleFont TitleOffset TitleSize"
)
for _style in _AXIS_STYLES.split():
    setattr(TH1, f"Set{_style}", _axis_setter(f"Set{_style}"))


class TH2(TH1):
    dimension = 2

    def _project(self, at: int, name: str, first: int, last: int, option: str) -> "TH1D":
        name = self._name + name if name in ("_px", "_py") else name
        return self._projection(TH1D, name, (at,), {1 - at: self._summed_span(1 - at, first, last)}, option)

    def ProjectionX(self, name: str = "_px", first: int = 0, last: int = -1, option: str = "") -> "TH1D":
        return self._project(0, name, first, last, option)

    def ProjectionY(self, name: str = "_py", first: int = 0, last: int = -1, option: str = "") -> "TH1D":
        return self._project(1, name, first, last, option)

    def _profile(self, at: int, name: str, first: int, last: int, option: str) -> "TProfile":
        from hepinfer.root.histograms.profiles import TProfile

        options = parse_options(option, "S I G O", "a profile")
        result = self._made_from(
            TProfile, self._name + name if name in ("_pfx", "_pfy") else name, (at,), "O" in options
        )
        result.SetErrorOption("".join(options - {"O"}))
        result.Sumw2(self.has_sumw2)
        weights, y = self.values(flow=True), self._mesh()[1 - at]
        span = self._summed_span(1 - at, first, last)
        span = (
            slice(span.start, self._shape[1 - at] - 1) if last < first and not self._axes[1 - at].has_range() else span
        )
        layers = np.array([weights * y, weights * y * y, weights, self.variances(flow=True)])
        self._sum_onto(result, layers, (at,), {1 - at: span})
        result.SetEntries(result.GetEffectiveEntries())
        return result

    def ProfileX(self, name: str = "_pfx", first: int = 1, last: int = -1, option: str = "") -> "TProfile":
        return self._profile(0, name, first, last, option)

    def ProfileY(self, name: str = "_pfy", first: int = 1, last: int = -1, option: str = "") -> "TProfile":
        return self._profile(1, name, first, last, option)

    def _fit_slices(self, at: int, *arguments: Any) -> None:
        from hepinfer.root.fits.slices import fit_slices

        fit_slices(self, at, *arguments)

    def FitSlicesX(self, *arguments: Any) -> None:
        self._fit_slices(0, *arguments)

    def FitSlicesY(self, *arguments: Any) -> None:
        self._fit_slices(1, *arguments)

    def RebinY(self, group: int = 2, name: str = "") -> Self:
        return self._rebinned({1: group}, name)

    def Rebin2D(self, x_group: int = 2, y_group: int = 2, name: str = "") -> Self:
        return self._rebinned({0: x_group, 1: y_group}, name)


class TH3(TH1):
    dimension = 3

    def Project3D(self, option: str = "x") -> TH1:
        """ "x" gives a TH1D, and "yx" a TH2D of y against x."""
        parse_options(option, "X Y Z E O", "TH3::Project3D")
        kept = tuple("xyz".index(letter) for letter in reversed(option.lower()) if letter in "xyz")
        if len(set(kept)) != len(kept) or len(kept) not in (1, 2):
            raise InputError(f"Project3D needs one or two axes, such as 'x' or 'yx', not {option!r}")
        spans = {at: self._summed_span(at, 0, -1) for at in range(3) if at not in kept}
        others = "".join(letter for letter in option.lower() if letter in "eo")
        return self._projection(TH1D if len(kept) == 1 else TH2D, f"{self._name}_{option}", kept, spans, others)


class TH1D(TH1): ...


class TH1F(TH1): ...


class TH1I(TH1):
    _whole = True


class TH2D(TH2): ...


class TH2F(TH2): ...


class TH2I(TH2):
    _whole = True


class TH3D(TH3): ...


class TH3F(TH3): ...


class TH3I(TH3):
    _whole = True


TH1C = TH1S = TH1L = TH1I
TH2C = TH2S = TH2L = TH2I
TH3C = TH3S = TH3L = TH3I
