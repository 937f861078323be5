"""Filling a histogram from arrays and labels, and growing its axes. The quick single fills are in `classes`."""

import itertools
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.axis import TAxis
from hepinfer.root.base import doubles, is_null, parse_options
from hepinfer.root.histograms.contents import Contents


def moment_terms(point: Any) -> list[Any]:
    """What ROOT sums with each weight: x, x², then y, y², xy, then z, z², xz, yz."""
    return [term for at, x in enumerate(point) for term in (x, x * x, *(other * x for other in point[:at]))]


def boost_axis(axis: TAxis, regular: bool = True) -> Any:
    import boost_histogram as bh

    if regular and axis.is_regular:
        made: Any = bh.axis.Regular(axis.GetNbins(), axis.GetXmin(), axis.GetXmax())
    else:
        made = bh.axis.Variable(axis.edges)
    made.label = axis.GetTitle()
    if axis.labels:
        made.bin_labels = tuple(axis.GetBinLabel(bin + 1) for bin in range(axis.GetNbins()))
    return made


class Filling(Contents):
    _flow_in_moments = False

    @staticmethod
    def StatOverflows(on: bool = True) -> None:
        Filling._flow_in_moments = bool(on)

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

    def _increments(self, point: Any, weight: Any) -> tuple[Any, ...]:
        """What one entry adds to each layer."""
        return np.trunc(weight) if self._whole else weight, weight * weight

    def _moment_terms(self, point: Any) -> list[Any]:
        return moment_terms(point)

    def _fill(self, point: Any, weight: Any) -> int:
        """One entry in any histogram, with numbers or labels."""
        if not all(isinstance(x, str) or np.ndim(x) == 0 for x in point):
            self.fill_arrays([doubles(x) for x in point], None if np.ndim(weight) == 0 == weight - 1 else weight)
            return -1
        point = [self._place_label(at, x) if isinstance(x, str) else float(x) for at, x in enumerate(point)]
        if (weight := float(weight)) != 1:
            self.Sumw2()
        for at in range(self.dimension):
            self._extend(at, point[at], point[at])
        bins = [axis.FindBin(x) for axis, x in zip(self._axes[: self.dimension], point, strict=False)]
        cell, sums = self.GetBin(*bins), self._sums
        for view, increment in zip(self._views, self._increments(point, weight), strict=True):
            view[cell] += increment
        sums[0] += 1
        if not (self._flow_in_moments or all(0 < bin < size - 1 for bin, size in zip(bins, self._shape, strict=True))):
            return -1
        for at, term in enumerate((1.0, weight, *self._moment_terms(point)), start=1):
            sums[at] += weight * term
        return cell

    def fill_arrays(self, columns: list[Array], weights: Any = None) -> None:
        """Fill with one array for each coordinate, x first."""
        import boost_histogram as bh

        weights = np.broadcast_to(1.0 if weights is None else np.asarray(weights, dtype=float), len(columns[0]))
        if (weights != 1).any():
            self.Sumw2()
        inside = np.ones(len(weights), dtype=bool)
        for at, x in enumerate(columns[: self.dimension]):
            if self._axes[at].can_extend and len(finite := x[np.isfinite(x)]):
                self._extend(at, finite.min(), finite.max())
            inside &= self._flow_in_moments | ((x >= self._axes[at].GetXmin()) & (x < self._axes[at].GetXmax()))
        axes = [boost_axis(axis, regular=False) for axis in self._axes[: self.dimension]]  # exactly ROOT's edges
        for grid, increments in zip(self._grids(), self._increments(columns, weights), strict=True):
            grid += bh.Histogram(*axes).fill(*columns[: self.dimension], weight=increments).values(flow=True)
        self._sums[0] += len(weights)
        weights = weights[inside]
        for at, term in enumerate((1.0, weights, *self._moment_terms([x[inside] for x in columns])), start=1):
            self._sums[at] += float((weights * term).sum())

    def FillN(self, count: int, *arrays: Any) -> None:
        """The coordinates, the weights or None, and optionally a stride."""
        width = self.dimension + (self._layers > 2)
        weights, stride = (*arrays[width:], *(None, 1)[len(arrays) - width :])
        size = (count - 1) * stride + 1 if count else 0
        columns = [doubles(array, size)[::stride] for array in arrays[:width]]
        self.fill_arrays(columns, None if is_null(weights) else doubles(weights, size)[::stride])

    def _regroup(self, at: int, axis: TAxis, targets: Any) -> None:
        """Replace an axis, adding each old bin (flow bins included) to the new bin that `targets` names."""
        old = np.moveaxis(self._grids(), at + 1, 0)
        new = np.zeros((axis.GetNbins() + 2, *old.shape[1:]))
        np.add.at(new, targets, old)
        axes = self._axes[: self.dimension]
        axes[at] = axis
        self._allocate(axes, np.moveaxis(new, 0, at + 1))

    def _move_to(self, at: int, axis: TAxis) -> None:
        """Each old bin goes where its centre lies."""
        inside = np.searchsorted(axis.edges, self._axes[at].centres()[1:-1], side="right")
        self._regroup(at, axis, [0, *inside, axis.GetNbins() + 1])

    def SetCanExtend(self, axes: int) -> None:
        for at, axis in enumerate(self._axes):
            axis.SetCanExtend(bool(axes >> at & 1))

    def _extend(self, at: int, smallest: float, largest: float) -> None:
        """Double the range of an axis that can extend until it holds these values."""
        axis = self._axes[at]
        low, high = axis.GetXmin(), axis.GetXmax()
        if axis.can_extend and np.isfinite(largest) and (smallest < low or largest >= high):
            while smallest < low:
                low -= high - low
            while largest >= high:
                high += high - low
            self._move_to(at, axis.rebinned(axis.GetNbins(), low, high))

    def _resize(self, at: int, count: int) -> None:
        """Add or drop labelled bins at the upper end."""
        old = self._axes[at]
        axis = old.rebinned(count, old.GetXmin(), old.GetXmin() + count * old.GetBinWidth(1))
        axis.labels = old.labels
        self._move_to(at, axis)

    def _place_label(self, at: int, label: str) -> float:
        """The centre of the label's bin. A new label takes the next free bin, and a full axis doubles."""
        if (bin := self._axes[at].FindBin(label)) < 0:
            bin = next(bin for bin in itertools.count(1) if bin not in self._axes[at].labels)
            if bin > self._axes[at].GetNbins():
                self._resize(at, 2 * (bin - 1))
            self._axes[at].SetBinLabel(bin, label)
        return self._axes[at].GetBinCenter(bin)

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
            self._regroup(at, axis, targets)
            self._changed()
