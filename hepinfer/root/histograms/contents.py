"""The axes and the bins of a histogram: making, numbering, reading and setting them."""

import copy
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, unknown
from hepinfer.root.axis import TAxis, split_title
from hepinfer.root.base import NOT_SET, TList, WithFunctions, doubles, parse_options, store_each
from hepinfer.root.directories import Attached
from hepinfer.root.graphics.attributes import ShownRange, TAttBar, TAttFill, TAttLine, TAttMarker
from hepinfer.root.histograms.store import Store

_KEYWORDS = [key.format(axis) for axis in "xyz" for key in ("nbins{}", "{}low", "{}up", "{}bins")] + ["option"]
_NO_BINS = TAxis()


def read_axes(arguments: tuple[Any, ...], count: int) -> tuple[list[TAxis], tuple[Any, ...]]:
    """The axes at the start of a constructor's arguments, and the arguments that remain."""
    axes: list[TAxis] = []
    while len(axes) < count and len(arguments) >= 2:
        used = 2 if hasattr(arguments[1], "__len__") else 3
        if len(arguments) < used:
            break
        is_open = used == 3 and arguments[1] >= arguments[2]
        axes.append(TAxis(arguments[0], 0, arguments[0]) if is_open else TAxis(*arguments[:used]))
        axes[-1].can_extend = is_open
        arguments = arguments[used:]
    if len(axes) < count:
        raise InputError(f"this histogram needs a name, a title and {count} × (bins, low, high) or (bins, edges)")
    return axes, arguments


class Contents(Attached, WithFunctions, ShownRange, TAttLine, TAttFill, TAttMarker, TAttBar):
    kNormal, kPoisson, kPoisson2 = 0, 1, 2
    kNoAxis, kXaxis, kYaxis, kZaxis, kAllAxes = 0, 1, 2, 4, 7
    kNoStats, kNoTitle, kIsNotW = 1 << 9, 1 << 17, 1 << 19
    dimension = 1
    _default_sumw2 = False
    _is_profile = False
    _whole = False  # whether contents are integers
    _error_option: Any = kNormal
    _option = ""

    def __init__(self, name: Any = "", title: str = "", *binning: Any, **keywords: Any) -> None:
        """Limits that are equal or reversed are chosen from the first entries."""
        if isinstance(name, Contents):
            vars(self).update(vars(copy.deepcopy(name)))
            return
        binning += tuple(keywords.pop(key) for key in _KEYWORDS if key in keywords)
        for key in keywords:
            raise InputError(unknown("argument", key, _KEYWORDS))
        axes, rest = read_axes(binning or (1, 0.0, 1.0) * self.dimension, self.dimension)
        self._configure(*rest)
        self._name, self._functions = str(name), TList()
        self._pending: list[float] = []  # entries that have not reached the bins yet
        all_axes = axes + [_NO_BINS.copied() for _ in range(3 - self.dimension)]
        self._store = Store(all_axes, self.dimension, self._is_profile, self._whole, Contents._default_sumw2)
        self._store.open_axes = [at for at, axis in enumerate(axes) if axis.can_extend]
        self._store.allocate(axes)
        self.SetTitle(title)
        if binning:
            self._attach()

    def _configure(self, *rest: Any) -> None:
        if rest:
            raise InputError(f"a {self.ClassName()} has {self.dimension} axes, but more arguments follow: {rest!r}")

    def _settled(self) -> Store:
        """The store, with all entries in it."""
        if pending := self._pending:
            try:
                self._store.add_listed(pending)
            finally:
                pending.clear()
        return self._store

    @property
    def _axes(self) -> list[TAxis]:
        return self._settled().axes

    @property
    def _cells(self) -> Array:
        return self._settled().cells

    @property
    def _shape(self) -> tuple[int, ...]:
        return self._store.shape

    @property
    def has_sumw2(self) -> bool:
        return self._settled().has_sumw2

    def __getstate__(self) -> dict[str, Any]:
        self._settled()
        return super().__getstate__()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = type(self).__new__(type(self))
        vars(clone).update(self.__getstate__(), _pending=[], _store=copy.deepcopy(self._store))
        clone._functions = TList(copy.deepcopy(each, memo) for each in self._functions)
        return clone

    def _grid(self, flat: Array) -> Array:
        return flat.reshape(self._shape, order="F")

    def _contents(self) -> Array:
        return self._cells[0]

    def _variances(self) -> Array:
        return self._cells[1] if self.has_sumw2 else np.abs(self._cells[0])

    def is_weighted(self) -> bool:
        """Whether the errors differ from those of counts."""
        if not (self.has_sumw2 or self._is_profile):
            return False
        return bool((np.abs(self._contents() - (variances := self._variances())) > 1e-6 * variances).any())

    def entry_weights(self, cells: Any = slice(None)) -> Array:
        """Σw²/Σw, the weight that turns a content into its effective count. Empty cells take that of all the others."""
        contents, variances = self._contents()[cells], self._variances()[cells]
        if (contents < 0).any() or not variances[contents > 0].all():
            raise InputError(f"{self._name} has a bin that is negative, or filled but without an error")
        mean = variances.sum() / total if (total := contents.sum()) else 1.0
        return np.divide(variances, contents, out=np.full(len(contents), mean), where=contents > 0)

    def _changed(self) -> None:
        """Call after writing to the bins directly."""
        self._settled().moments_known, self._store.cumulative = False, None

    def _selected(self) -> tuple[slice, ...]:
        return tuple(axis.selected() for axis in self._axes[: self.dimension])

    def _mesh(self, values_of: Any = TAxis.centres) -> tuple[Array, ...]:
        """For each axis, an array that broadcasts against a grid."""
        return np.ix_(*map(values_of, self._axes[: self.dimension]))

    def _in_cells(self, values_of: Any = TAxis.centres) -> list[Array]:
        """For each axis, an array with an element for each cell."""
        if self.dimension == 1:
            return [values_of(self._axes[0])]
        return [grid.ravel(order="F") for grid in np.broadcast_arrays(*self._mesh(values_of))]

    def _selected_cells(self) -> Array:
        """The global numbers of the bins in the axes' ranges, rising."""
        numbers = np.arange(self._cells.shape[1])
        if self.dimension == 1:
            return numbers[self._store.axes[0].selected()]
        return self._grid(numbers)[self._selected()].ravel(order="F")

    def _trimmed(self, flat: Array, flow: bool) -> Array:
        return self._grid(flat)[(slice(None) if flow else slice(1, -1),) * self.dimension].copy()

    def values(self, flow: bool = False) -> Array:
        return self._trimmed(self._contents(), flow)

    def variances(self, flow: bool = False) -> Array:
        return self._trimmed(self._variances(), flow)

    def errors(self, flow: bool = False) -> Array:
        return np.sqrt(self.variances(flow))

    def error_bars(self) -> tuple[Array, Array]:
        return self._bars(self.values(), self.errors())

    def _bars(self, contents: Any, errors: Any) -> tuple[Array, Array]:
        if self._error_option not in (self.kPoisson, self.kPoisson2) or self.is_weighted():
            return errors, errors
        from hepinfer.stats.poisson import garwood

        counts = np.maximum(np.trunc(contents), 0)
        low, high = garwood(counts, 0.682689492 if self._error_option == self.kPoisson else 0.95)
        low = np.where(counts > 0, contents - low, 0.0)
        return np.where(contents < 0, errors, low), np.where(contents < 0, errors, high - contents)

    def SetTitle(self, title: str = "") -> None:
        self._title, *others = split_title(title)
        for axis, text in zip(self._axes, others, strict=False):
            axis.SetTitle(text)

    def GetDimension(self) -> int:
        return self.dimension

    def GetXaxis(self) -> TAxis:
        return self._settled().axes[0]

    def GetYaxis(self) -> TAxis:
        return self._axes[1]

    def GetZaxis(self) -> TAxis:
        return self._axes[2]

    def GetNbinsX(self) -> int:
        return self._settled().shape[0] - 2

    def GetNbinsY(self) -> int:
        return self._axes[1].GetNbins()

    def GetNbinsZ(self) -> int:
        return self._axes[2].GetNbins()

    def GetNcells(self) -> int:
        return self._cells.shape[1]

    GetSize = GetNcells

    def GetBinCenter(self, bin: int) -> float:
        return self._settled().axes[0].GetBinCenter(bin)

    def GetBinLowEdge(self, bin: int) -> float:
        return self._settled().axes[0].GetBinLowEdge(bin)

    def GetBinWidth(self, bin: int) -> float:
        return self._settled().axes[0].GetBinWidth(bin)

    def GetBin(self, *bins: int) -> int:
        """The global number, in which x runs fastest. Numbers outside an axis mean its flow bins."""
        return self._store.cell((*bins, 0))

    def GetBinXYZ(self, bin: int, x: Any, y: Any = None, z: Any = None) -> None:
        store_each((x, y, z), (*map(int, np.unravel_index(bin, self._shape, order="F")), 0, 0))

    def FindBin(self, *point: float) -> int:
        if len(point) == 1:
            return self._settled().axes[0].FindBin(point[0])
        return self.GetBin(*(axis.FindBin(x) for axis, x in zip(self._axes, point, strict=False)))

    FindFixBin = FindBin

    def GetBinContent(self, bin: int, *others: int) -> float:
        return self._shortcut(Contents.GetBinContent, self._getter)(bin, *others)

    def _getter(self) -> Callable[..., float]:
        store, pending = self._store, self._pending

        def get(bin: Any, y: Any = None, z: Any = 0) -> float:
            if pending:
                self._settled()
            values = store.views[0]
            if y is None:
                return values[bin if type(bin) is int and 0 <= bin < len(values) else store.cell((bin,))]
            return values[store.cell((bin, y, z))]

        return get

    def GetBinError(self, *bins: int) -> float:
        store = self._settled()
        return math.sqrt(abs(store.views[store.has_sumw2][store.cell(bins)]))

    def GetBinErrorLow(self, *bins: int) -> float:
        error = self.GetBinError(*bins)
        return float(self._bars(self.GetBinContent(*bins), error)[0]) if self._error_option else error

    def GetBinErrorUp(self, *bins: int) -> float:
        error = self.GetBinError(*bins)
        return float(self._bars(self.GetBinContent(*bins), error)[1]) if self._error_option else error

    def SetBinErrorOption(self, option: int) -> None:
        self._error_option = option

    def GetBinErrorOption(self) -> int:
        return self._error_option

    def _write(self, layer: int, bins: Any, value: float) -> None:
        """Like ROOT, pass over a global bin number that does not exist."""
        view = self._settled().views[layer]
        if len(bins) > 1 or 0 <= bins[0] < len(view):
            view[self._store.cell(bins)] = value

    def SetBinContent(self, bin: int, value: Any, *more: Any) -> None:
        """The bin numbers, then the content. As in ROOT, this counts as an entry."""
        self._shortcut(Contents.SetBinContent, self._setter)(bin, value, *more)

    def _setter(self) -> Callable[..., None]:
        store, pending, sums = self._store, self._pending, self._store.sums

        def put(bin: Any, value: Any, *more: Any) -> None:
            if pending:
                self._settled()
            if more:
                bin, value = store.cell((bin, value, *more[:-1])), more[-1]
            if 0 <= bin < len(values := store.views[0]):
                values[bin if type(bin) is int else int(bin)] = int(value) if store.whole else value
            sums[0] += 1
            store.moments_known, store.cumulative = False, None

        return put

    def AddBinContent(self, bin: int, weight: float = 1.0) -> None:
        self._write(0, (bin,), self.GetBinContent(bin) + (int(weight) if self._whole else weight))
        self._changed()

    def SetBinError(self, *arguments: Any) -> None:
        self._settled().keep_squares()
        self._write(1, arguments[:-1], float(arguments[-1]) ** 2)
        self._error_option = self.kNormal

    def SetContent(self, contents: Any) -> None:
        self._cells[0] = doubles(contents, self.GetNcells())
        self.SetEntries(self.GetNcells())
        self._changed()

    def SetError(self, errors: Any) -> None:
        self.Sumw2()
        self._cells[1] = doubles(errors, self.GetNcells()) ** 2

    def Sumw2(self, on: bool = True) -> None:
        self._settled().keep_squares(on)

    def GetSumw2N(self) -> int:
        return self.GetNcells() if self.has_sumw2 else 0

    def GetSumw2(self) -> Any:
        from hepinfer.root.matrices import TVectorD

        return TVectorD.view(self._cells[-1, : self.GetSumw2N()])

    def GetArray(self) -> Array:
        return self._cells[0]

    @staticmethod
    def SetDefaultSumw2(on: bool = True) -> None:
        Contents._default_sumw2 = bool(on)

    @staticmethod
    def GetDefaultSumw2() -> bool:
        return Contents._default_sumw2

    def GetEntries(self) -> float:
        return float(self._settled().sums[0])

    def SetEntries(self, entries: float) -> None:
        self._settled().sums[0] = float(entries)

    def Reset(self, option: str = "") -> None:
        options = parse_options(option, "I C E S M", "TH1::Reset")
        self._cells[:] = 0
        self._store.sums[:] = [0.0] * len(self._store.sums)
        self._store.moments_known, self._store.cumulative = True, None
        if "M" in options:
            self._minimum = self._maximum = NOT_SET
        if not options >= {"I", "C", "E"}:
            self._functions.Clear()

    def SetBins(self, *binning: Any) -> None:
        """The contents are lost."""
        axes, _ = read_axes(binning, self.dimension)
        self._settled().open_axes = [at for at, axis in enumerate(axes) if axis.can_extend]
        for axis, old in zip(axes, self._axes, strict=False):
            axis.SetTitle(old.GetTitle())
        self._store.allocate(axes)
        self.Reset("ICE")
