"""TTree::Draw and its relatives, on `hi.columns`."""

import re
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.ntuple import drawing
from hepinfer.root.directories import Attached, current
from hepinfer.root.graphics.attributes import STYLES, TAttFill, TAttLine, TAttMarker
from hepinfer.root.histograms.classes import TH1, TH1F, TH2F, TH3F
from hepinfer.root.histograms.profiles import TProfile, TProfile2D
from hepinfer.root.limits import automatic_binning

ALL = 2**63 - 1
_TARGET = re.compile(r"(.*)>>\s*(\+?)\s*([A-Za-z_][\w.-]*)\s*(?:\((.*)\))?\s*", re.DOTALL)
_PLAIN = re.compile(r"\s*[\w.$]+(\[\d*\])*\s*")  # a branch as it is, which keeps its type


class Queries(Attached, TAttLine, TAttFill, TAttMarker):
    kMaxEntries = ALL
    _weight = 1.0
    _rows: tuple[list[Array], Array] = ([], np.zeros(0))  # of the last Draw, as written: y before x
    _histogram: TH1 | None = None

    def sources(self) -> tuple[list[str], dict[str, Any]]:
        """The locations of the entries, and the options of `hi.columns` that go with them."""
        raise NotImplementedError

    def _select(self, expressions: Any, selection: Any, count: int = ALL, first: int = 0) -> tuple[list[Array], Array]:
        locations, options = self.sources()
        if not locations:
            return [np.zeros(0) for _ in expressions], np.zeros(0)
        entries = None if count >= ALL and not first else (int(first), min(int(first + count), ALL))
        named = {str(at): text for at, text in enumerate(expressions)}
        columns, weights = drawing.columns(locations, named, str(selection or ""), entries=entries, **options)
        return list(columns.values()), weights * self._weight

    def _new_histogram(self, name: str, binning: str, texts: Any, columns: list[Array], profile: str | None) -> TH1:
        """`binning` may give the number of bins and then the limits of each axis; the rest follows the values."""
        try:
            given = [float(number) if number.strip() else None for number in binning.split(",")] + [None] * 9
        except ValueError:
            raise InputError(f"cannot read the binning ({binning}) of {name}") from None
        axes, arguments = columns if profile is None else columns[:-1], list[Any]()
        for at, column in enumerate(axes):
            count, low, high = given[3 * at : 3 * at + 3]
            if count is None or low is None or high is None or low >= high:
                usual = drawing.AUTOMATIC_BINS[len(axes) - 1]
                count, low, high = automatic_binning(
                    column, int(count or usual), whole_bins=bool(_PLAIN.fullmatch(texts[at]))
                )
            arguments += [int(count), low, high]
        if profile is None:
            return (TH1F, TH2F, TH3F)[len(axes) - 1](name, "", *arguments)
        return (TProfile, TProfile2D)[len(axes) - 1](name, "", *arguments, profile)

    def Draw(  # type: ignore[override]
        self, expression: str = "", selection: Any = "", option: str = "", count: int = ALL, first: int = 0
    ) -> int:
        """Returns the number of rows. "y:x>>h(10, 0, 1, 10, 0, 1)" makes a histogram, and ">>+h" adds to one."""
        match = _TARGET.fullmatch(expression := str(expression))
        text, adding, name, binning = match.groups("") if match else (expression, "", "htemp", "")
        if not text.strip():
            raise UnsupportedError("there are no entry lists; draw Entry$ with the selection and take GetV1()")
        variables, option = drawing.split_axes(text), str(option or "").lower()
        columns, weights = self._select(variables, selection, count, first)
        self._rows, self._histogram = (columns[::-1], weights), None
        if len(columns) > 3:
            if "goff" not in option or match:
                raise UnsupportedError(f"cannot draw {len(columns)} variables; use the option goff and GetVal")
            return len(weights)
        profile = found[1] if len(columns) > 1 and (found := re.search("prof([sig]?)", option)) else None
        histogram = current().Get(name) if match and not binning else None
        if histogram is None:
            histogram = self._new_histogram(name, binning, variables, columns, profile)
            histogram._title = text.strip() + (f" {{{selection}}}" if selection else "")
            for axis, variable in zip(histogram._axes, variables if not match else (), strict=False):
                axis.SetTitle(str(variable))
            for style in STYLES:
                getattr(histogram, f"Set{style}")(getattr(self, f"Get{style}")())
        elif not isinstance(histogram, TH1) or histogram.dimension + isinstance(histogram, TProfile) != len(columns):
            raise InputError(f"{name} is a {histogram.ClassName()}, which cannot take {len(columns)} variables")
        elif not adding:
            histogram.Reset()
        histogram.fill_arrays(columns, weights)
        self._histogram = histogram
        if "norm" in option and histogram.GetSumOfWeights():
            histogram.Scale(1 / histogram.GetSumOfWeights())
        if "goff" not in option:
            histogram.Draw(re.sub("prof[sig]?|norm", "", option))
        return len(weights)

    def Project(
        self, name: str, expression: str, selection: Any = "", option: str = "", count: int = ALL, first: int = 0
    ) -> int:
        return self.Draw(f"{expression}>>{name}", selection, f"{option or ''} goff", count, first)

    def _passing(self, selection: Any, count: int = ALL, first: int = 0) -> Array:
        """The entries in which any row passes."""
        return np.unique(self._select(["Entry$"], selection, count, first)[0][0]).astype(int)

    def Scan(self, expression: str, selection: Any = "", option: str = "", count: int = ALL, first: int = 0) -> int:
        if option or expression.strip() in ("", "*"):
            raise UnsupportedError('Scan needs its columns, as in "x:y", and takes no option')
        variables = drawing.split_axes(expression)[::-1]
        columns, weights = self._select(["Entry$", *variables], selection, count, first)
        rule = "*" * (12 * len(columns))
        print(f"{rule}\n*    Row   * " + " * ".join(f"{str(name)[:9]:>9}" for name in variables) + f" *\n{rule}")
        for entry, *values in zip(*columns, strict=True):
            print(f"* {int(entry):8} * " + " * ".join(f"{value:9.8g}"[:9] for value in values) + " *")
        print(rule)
        return len(weights)

    def GetMaximum(self, expression: str) -> float:
        return float(np.nanmax(self._select([expression], "")[0][0], initial=-np.inf))

    def GetMinimum(self, expression: str) -> float:
        return float(np.nanmin(self._select([expression], "")[0][0], initial=np.inf))

    def GetHistogram(self) -> TH1 | None:
        return self._histogram

    def GetSelectedRows(self) -> int:
        return len(self._rows[1])

    def GetVal(self, index: int) -> Array | None:
        return self._rows[0][index] if index < len(self._rows[0]) else None

    def GetV1(self) -> Array | None:
        return self.GetVal(0)

    def GetV2(self) -> Array | None:
        return self.GetVal(1)

    def GetV3(self) -> Array | None:
        return self.GetVal(2)

    def GetV4(self) -> Array | None:
        return self.GetVal(3)

    def GetW(self) -> Array:
        return self._rows[1]

    def SetEstimate(self, rows: int = 0) -> None:
        """All rows are always kept."""

    def SetWeight(self, weight: float = 1.0, option: str = "") -> None:
        """A factor in Draw, on top of any weight that is stored with the tree."""
        self._weight = float(weight)

    def GetWeight(self) -> float:
        return self._weight
