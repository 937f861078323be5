"""Filling a histogram with numbers, arrays and labels.

Event loops spend their time in Fill. So it only notes the entry, and entries reach the bins together when the
histogram is next read. Each histogram gets a closure as its own Fill, which needs no attribute look-ups.
"""

import itertools
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.base import doubles, is_null, parse_options, with_defaults
from hepinfer.root.histograms.contents import Contents
from hepinfer.root.histograms.store import Store, boost_axis

WAITING = 12_000  # numbers that are noted before they go into the bins
_NUMBERS = frozenset({float, int, bool, np.float64, np.int64, np.int32})


class Filling(Contents):
    _y_limits = (-np.inf, np.inf)  # of the values that a profile accepts

    @staticmethod
    def StatOverflows(on: bool = True) -> None:
        Store.flow_in_moments = bool(on)

    def to_boost(self) -> Any:
        """A weighted boost histogram with the same bins, as the rest of hepinfer takes it."""
        import boost_histogram as bh

        histogram: Any = bh.Histogram(*map(boost_axis, self._axes[: self.dimension]), storage=bh.storage.Weight())
        view = histogram.view(flow=True)
        view.value, view.variance = self.values(flow=True), self.variances(flow=True)
        histogram.name, histogram.title = self._name, self._title
        return histogram

    @property
    def axes(self) -> Any:
        return self.to_boost().axes

    def Fill(self, *entry: Any) -> int:
        """The coordinates, a profile's value, and optionally a weight. Returns the bin, or -1 outside the range."""
        return self._shortcut(Filling.Fill, self._quickest_fill)(*entry)

    def _quickest_fill(self) -> Callable[..., int]:
        makers = {(1, False): self._line_fill, (2, False): self._plane_fill, (1, True): self._profile_fill}
        return makers.get((self.dimension, self._is_profile), self._space_fill)()

    def _line_fill(self) -> Callable[..., int]:
        edges, pending = self._store.axes[0].edge_list, self._pending

        def fill(x: Any, w: Any = 1.0, /) -> int:
            if type(x) is not float:
                if type(x) not in _NUMBERS:
                    return self._fill(x, w)
                x += 0.0  # floats compare faster with floats
            if type(w) is not float and type(w) not in _NUMBERS:
                return self._fill(x, w)
            pending.append(x)
            pending.append(w)
            if len(pending) > WAITING:
                self._settled()
            bin = bisect_right(edges, x)
            return bin if 0 < bin < len(edges) else -1

        return fill

    def _plane_fill(self) -> Callable[..., int]:
        (x_edges, y_edges, _), pending = (axis.edge_list for axis in self._store.axes), self._pending

        def fill(x: Any, y: Any, w: Any = 1.0, /) -> int:
            if not (type(x) is type(y) is type(w) is float or {type(x), type(y), type(w)} <= _NUMBERS):
                return self._fill(x, y, w)
            pending.extend((x, y, w))
            if len(pending) > WAITING:
                self._settled()
            i, j, overflow = bisect_right(x_edges, x), bisect_right(y_edges, y), len(x_edges)
            return i + j * (overflow + 1) if 0 < i < overflow and 0 < j < len(y_edges) else -1

        return fill

    def _profile_fill(self) -> Callable[..., int]:
        edges, pending, (low, high) = self._store.axes[0].edge_list, self._pending, self._y_limits

        def fill(x: Any, y: Any, w: Any = 1.0, /) -> int:
            are_numbers = type(x) is type(y) is type(w) is float or {type(x), type(y), type(w)} <= _NUMBERS
            if not (are_numbers and low <= y <= high):
                return self._fill(x, y, w)
            pending.extend((x, y, w))
            if len(pending) > WAITING:
                self._settled()
            bin = bisect_right(edges, x)
            return bin if 0 < bin < len(edges) else -1

        return fill

    def _space_fill(self) -> Callable[..., int]:
        edge_lists, pending = [axis.edge_list for axis in self._store.axes[: self.dimension]], self._pending
        width, (low, high) = self.dimension + self._is_profile, self._y_limits

        def fill(*entry: Any) -> int:
            are_numbers = len(entry) - width in (0, 1) and _NUMBERS.issuperset(map(type, entry))
            if not (are_numbers and low <= entry[width - 1] <= high):
                return self._fill(*entry)
            pending.extend(entry if len(entry) > width else (*entry, 1.0))
            if len(pending) > WAITING:
                self._settled()
            cell, stride = 0, 1
            for edges, bin in zip(edge_lists, map(bisect_right, edge_lists, entry), strict=True):
                if not 0 < bin < len(edges):
                    return -1
                cell, stride = cell + stride * bin, stride * (len(edges) + 1)
            return cell

        return fill

    def _fill(self, *entry: Any) -> int:
        """Any entry in any histogram: numbers of any type, labels or arrays."""
        width = self.dimension + self._is_profile
        if len(entry) - width not in (0, 1):
            raise InputError(
                f"{self.ClassName()}::Fill takes {width} coordinates and a weight, not {len(entry)} numbers"
            )
        *point, weight = (*entry, 1.0)[: width + 1]
        if any(x is None for x in entry) or isinstance(weight, str):
            raise InputError(f"cannot fill {self._name} with {entry!r}")
        if any(hasattr(x, "__len__") and not isinstance(x, str) for x in point):
            self.fill_arrays([doubles(x) for x in point], weight)
            return -1
        point = [self._place_label(at, x) if isinstance(x, str) else float(x) for at, x in enumerate(point)]
        if self._is_profile and not self._y_limits[0] <= point[-1] <= self._y_limits[1]:
            return -1
        self._pending.extend([*point, float(weight)])
        store = self._settled() if len(self._pending) > WAITING else self._store
        bins = [bisect_right(axis.edge_list, x) for axis, x in zip(store.axes[: self.dimension], point, strict=False)]
        inside = all(0 < bin < size - 1 for bin, size in zip(bins, store.shape, strict=True))
        return self.GetBin(*bins) if inside else -1

    def fill_arrays(self, columns: list[Array], weights: Any = None) -> None:
        """Fill with one array for each coordinate, x first."""
        weights = np.asarray(1.0 if weights is None else weights, dtype=float)
        if len({len(array) for array in (*columns, weights) if array.ndim}) > 1:
            raise InputError(f"cannot fill {self._name} from arrays of different lengths")
        weights = np.broadcast_to(weights, len(columns[0]))
        if self._is_profile:
            kept = (self._y_limits[0] <= columns[-1]) & (columns[-1] <= self._y_limits[1])
            columns, weights = [x[kept] for x in columns], weights[kept]
        self._settled().add_arrays(columns, weights)

    def FillN(self, count: int, *arrays: Any) -> None:
        """The coordinates, the weights or None, and optionally a stride."""
        width = self.dimension + self._is_profile
        weights, stride = with_defaults(arrays[width:], None, 1)
        size = (count - 1) * stride + 1 if count else 0
        columns = [doubles(array, size)[::stride] for array in arrays[:width]]
        self.fill_arrays(columns, None if is_null(weights) else doubles(weights, size)[::stride])

    def BufferEmpty(self, action: int = 0) -> None:
        self._settled()

    def SetCanExtend(self, axes: int) -> None:
        for at, axis in enumerate(self._axes):
            axis.SetCanExtend(bool(axes >> at & 1))

    def _resize(self, at: int, count: int) -> None:
        """Add or drop labelled bins at the upper end."""
        old = self._axes[at]
        axis = old.rebinned(count, old.GetXmin(), old.GetXmin() + count * old.GetBinWidth(1))
        axis.labels = old.labels
        self._store.regroup(at, axis)

    def _place_label(self, at: int, label: str) -> float:
        """The centre of the label's bin. A new label takes the next free bin, and a full axis doubles."""
        axis = self._store.axes[at]
        if (bin := axis.FindBin(label)) < 0:
            self._store.open_axes = [other for other in self._store.open_axes if other != at]
            bin = next(bin for bin in itertools.count(1) if bin not in axis.labels)
            if bin > axis.GetNbins():
                self._resize(at, 2 * (bin - 1))
            axis.SetBinLabel(bin, label)
        return axis.GetBinCenter(bin)

    def _axis_number(self, letter: str) -> int:
        if not 0 <= (at := "XYZ".find(letter[:1].upper())) < self.dimension:
            raise InputError(f"{self._name} has no bins along the axis {letter!r}")
        return at

    def LabelsDeflate(self, letter: str = "X") -> None:
        if labels := self._axes[at := self._axis_number(letter)].labels:
            self._resize(at, max(labels))

    def LabelsOption(self, option: str = "h", letter: str = "X") -> None:
        """Sort by label ("a") or by falling (">") or rising ("<") content; "h", "v", "u" and "d" turn the labels."""
        options, at = parse_options(option, "A > < H V U D", "TH1::LabelsOption"), self._axis_number(letter)
        axis = self._axes[at]
        for direction in options & set("HVUD"):
            axis.LabelsOption(direction.lower())
        if options & set("A><"):
            totals = np.moveaxis(self.values(flow=True), at, 0).reshape(axis.GetNbins() + 2, -1).sum(axis=1)
            key: Any = axis.labels.get if "A" in options else totals.__getitem__
            places, order = sorted(axis.labels), sorted(sorted(axis.labels), key=key, reverse=">" in options)
            targets = np.arange(len(totals))
            targets[order] = places
            axis.labels = {place: axis.labels[bin] for place, bin in zip(places, order, strict=True)}
            self._store.regroup(at, axis, targets)
            self._changed()
