"""The box of statistics and fit results."""

from typing import Any

from hepinfer.root.graphics.attributes import Attributes
from hepinfer.root.graphics.boxes import TPaveText
from hepinfer.root.graphics.options import kind_of
from hepinfer.root.graphics.style import gStyle


class TPaveStats(TPaveText, Attributes, accessors=True):
    """Whatever a macro does not set on it follows gStyle."""

    fName = "stats"
    fOptStat: int | None = None
    fOptFit: int | None = None

    def __init__(self, owner: Any) -> None:
        top, right = gStyle.fStatY, gStyle.fStatX
        super().__init__(
            right - gStyle.fStatW * (1.8 if gStyle.fOptFit and _fit_of(owner) else 1), 0, right, top, "NDC"
        )
        self.fY1 = top - 0.04 * len(self.rows(owner))
        self.fBorderSize, self.fFillColor = gStyle.fStatBorderSize, gStyle.fStatColor
        self.fTextSize = gStyle.fStatFontSize

    def rows(self, owner: Any) -> list[tuple[str, str]]:
        stat = gStyle.fOptStat if self.fOptStat is None else self.fOptStat
        fit = gStyle.fOptFit if self.fOptFit is None else self.fOptFit
        rows = _summary(owner, stat) if kind_of(owner) in ("TH1", "TH2") else []
        return rows + (_fit_rows(function, fit) if (function := _fit_of(owner)) else [])


def _fit_of(owner: Any) -> Any:
    return next((each for each in owner.GetListOfFunctions() if each.InheritsFrom("TF1")), None)


def _digits(mode: int) -> list[int]:
    return [mode // 10**place % 10 for place in range(9)]


def _number(value: float, style: str, error: float | None = None) -> str:
    return (f"%{style}" % value).strip() + ("" if error is None else f" #pm {_number(error, style)}")


def _summary(histogram: Any, mode: int) -> list[tuple[str, str]]:
    name, entries, mean, deviation, under, over, integral, skewness, kurtosis = _digits(mode)
    rows = [(histogram.GetName(), "")] * bool(name) + [("Entries", f"{histogram.GetEntries():.7g}")] * bool(entries)
    axes = {1: ""} if histogram.dimension == 1 else {1: " x", 2: " y"}
    for title, digit in (("Mean", mean), ("Std Dev", deviation), ("Skewness", skewness), ("Kurtosis", kurtosis)):
        method = f"Get{title.replace(' ', '')}"
        for axis, suffix in axes.items() if digit else ():
            error = getattr(histogram, method)(axis + 10) if digit > 1 else None
            rows.append((title + suffix, _number(getattr(histogram, method)(axis), gStyle.fStatFormat, error)))
    flow = histogram.values(flow=True)
    totals = [("Underflow", under, flow[0].sum()), ("Overflow", over, flow[-1].sum())] * (histogram.dimension == 1)
    totals.append(("Integral", integral, histogram.Integral("width" if integral > 1 else "")))
    return rows + [(title, _number(value, gStyle.fStatFormat)) for title, digit, value in totals if digit]


def _fit_rows(function: Any, mode: int) -> list[tuple[str, str]]:
    values, errors, chi2, probability, *_ = _digits(mode)
    style = gStyle.fFitFormat
    rows = [("#chi^{2} / ndf", f"{_number(function.GetChisquare(), style)} / {function.GetNDF()}")] * bool(chi2)
    rows += [("Prob", _number(function.GetProb(), style))] * bool(probability)
    for index in range(function.GetNpar()) if values or errors else ():
        error = function.GetParError(index) if errors else None
        rows.append((function.GetParName(index), _number(function.GetParameter(index), style, error)))
    return rows


def box_of(owner: Any) -> TPaveStats:
    """The box that belongs to a histogram or graph, made when it is first asked for."""
    if "_statistics_box" not in vars(owner):
        owner._statistics_box = TPaveStats(owner)
    return owner._statistics_box


def shows_box(item: Any, options: set[str]) -> bool:
    kind = kind_of(item)
    if kind in ("TH1", "TH2"):
        return item.shows_stats and "AXIS" not in options and ("SAME" not in options or "SAMES" in options)
    return kind in ("TGraph", "TMultiGraph")
