"""Adding, multiplying, scaling, rebinning and projecting histograms."""

import copy
from numbers import Real
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.root.axis import TAxis
from hepinfer.root.base import NOT_SET, doubles, parse_options, with_defaults
from hepinfer.root.histograms.summaries import Summaries


def _weighted(moments: list[float], factor: float) -> Array:
    """The moments after all weights are multiplied by a factor."""
    return np.array(moments) * factor * np.where(np.arange(len(moments)) == 1, factor, 1)


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom != 0)


def _variances_of_factors(*factors: Summaries) -> list[Array]:
    """If no factor has errors of its own, only counts have any: fractions, such as corrections, are exact."""
    if any(each.has_sumw2 or each._is_profile for each in factors):
        return [each._variances() for each in factors]
    return [each._variances() * (each._contents() % 1 == 0).all() for each in factors]


class Arithmetic(Summaries):
    def _check_bins(self, operation: str, *others: Any) -> None:
        for other in others:
            if not isinstance(other, Summaries):
                raise InputError(f"{operation} needs a histogram, not {other!r}")
            pairs = list(zip(self._axes[: self.dimension], other._axes, strict=False))
            if other.dimension != self.dimension or not all(own.same_bins(axis) for own, axis in pairs):
                raise InputError(f"{operation} needs the same bins, but those of {self._name} and {other._name} differ")
            if any(own.labels.get(bin, text) != text for own, axis in pairs for bin, text in axis.labels.items()):
                raise InputError(f"{operation} needs the same labels, but {self._name} and {other._name} differ")

    def _assign(self, operation: str, contents: Array, variances: Array, *inputs: "Arithmetic") -> None:
        """Unlike ROOT, keep the errors without Sumw2 too, unless they are those of counts or there are none."""
        if self._is_profile:
            raise UnsupportedError(f"a profile has no {operation}; use it on the histogram from ProjectionX")
        self._cells[:] = np.trunc(contents) if self._whole else contents, variances
        are_needed = bool(variances.any()) and not np.array_equal(np.abs(contents), variances)
        self._store.has_sumw2 = are_needed or any(each.has_sumw2 for each in (self, *inputs))
        self._minimum = self._maximum = NOT_SET
        self._changed()

    def _at_centres(self, function: Any) -> tuple[Array, Array]:
        """A function's value in each cell, and whether the cell lies in its range."""
        centres = self._in_cells()
        return function.sample(*centres), function.holds(*centres)

    def Add(self, first: Any, *rest: Any) -> bool:
        """Add(h, c), Add(h1, h2, c1, c2) in place of the contents, or Add(function, c, option)."""
        if hasattr(first, "sample"):
            factor, option = with_defaults(rest, 1.0, "")
            parse_options(option, "", "TH1::Add")
            values, inside = self._at_centres(first)
            self._assign("Add", self._contents() + np.where(inside, factor * values, 0), self._variances())
            self.ResetStats()
        elif rest and not isinstance(rest[0], Real):
            self._add([first, rest[0]], list(with_defaults(rest[1:], 1.0, 1.0)))
        else:
            self._add([self, first], [1.0, *with_defaults(rest, 1.0)])
        return True

    def _add(self, terms: list[Any], factors: list[float]) -> None:
        self._check_bins("Add", *terms)
        pairs = list(zip(terms, factors, strict=True))
        moments = sum(_weighted(each._whole_moments(), factor) for each, factor in pairs)
        entries = abs(sum(each.GetEntries() * factor for each, factor in pairs))
        self._add_cells(pairs)
        if min(factors) < 0:
            self.ResetStats()
        else:
            self._put_moments(moments)
            self.SetEntries(entries)

    def _add_cells(self, pairs: list[tuple[Any, float]]) -> None:
        contents: Any = sum(each._contents() * factor for each, factor in pairs)
        variances: Any = sum(each._variances() * factor**2 for each, factor in pairs)
        self._assign("Add", contents, variances, *(each for each, _ in pairs))

    def Merge(self, others: Any) -> int:
        for other in others:
            self.Add(other)
        return int(self.GetEntries())

    def _scale_by_function(self, operation: str, function: Any, factor: float) -> bool:
        values, inside = self._at_centres(function)
        values = factor * values if operation == "Multiply" else _ratio(np.ones(len(values)), factor * values)
        factors = np.where(inside, values, 1.0)
        self._assign(operation, self._contents() * factors, self._variances() * factors**2)
        self.ResetStats()
        return True

    def Multiply(self, first: Any, second: Any = None, c1: float = 1.0, c2: float = 1.0, option: str = "") -> bool:
        """Multiply(h), Multiply(h1, h2, c1, c2) in place of the contents, or Multiply(function, c)."""
        if hasattr(first, "sample"):
            return self._scale_by_function("Multiply", first, 1.0 if second is None else second)
        parse_options(option, "", "TH1::Multiply")
        first, second = (self, first) if second is None else (first, second)
        self._check_bins("Multiply", first, second)
        a, b = first._contents(), second._contents()
        of_a, of_b = _variances_of_factors(first, second)
        variances = (c1 * c2) ** 2 * (of_a * b**2 + of_b * a**2)
        self._assign("Multiply", c1 * c2 * a * b, variances, first, second)
        self.ResetStats()
        return True

    def Divide(self, first: Any, second: Any = None, c1: float = 1.0, c2: float = 1.0, option: str = "") -> bool:
        """Called like Multiply; "B" gives binomial errors. A division by zero gives 0 ± 0."""
        if hasattr(first, "sample"):
            return self._scale_by_function("Divide", first, 1.0 if second is None else second)
        binomial = parse_options(option, "B", "TH1::Divide")
        first, second = (self, first) if second is None else (first, second)
        self._check_bins("Divide", first, second)
        if not c2:
            raise InputError("the factor of the denominator cannot be zero")
        ratio, entries = _ratio(first._contents(), second._contents()), second.GetEntries()
        top, bottom = (first._variances(), second._variances()) if binomial else _variances_of_factors(first, second)
        spread = top * (1 - 2 * ratio if binomial else 1) + bottom * ratio**2
        variances = _ratio(np.abs(spread), second._contents() ** 2) * (c1 / c2) ** 2
        if binomial:
            variances[ratio == 1] = 0
            self.Sumw2()
        self._assign("Divide", ratio * (c1 / c2), variances, first, second)
        self.ResetStats()
        if binomial:
            self.SetEntries(entries)
        return True

    def Scale(self, factor: float = 1.0, option: str = "") -> None:
        options = parse_options(option, "WIDTH NOSW2", "TH1::Scale")
        moments = _weighted(self._whole_moments(), factor)
        keeps_errors = self.has_sumw2 or "NOSW2" not in options
        factors = factor / self._volumes().ravel(order="F") if "WIDTH" in options else factor
        self._assign("Scale", self._contents() * factors, self._variances() * factors**2)
        self._store.has_sumw2 = keeps_errors
        if "WIDTH" in options:
            self.ResetStats()
        else:
            self._put_moments(moments)

    def _combined(self, method: Any, *arguments: Any) -> Self:
        result = copy.deepcopy(self)
        getattr(result, method)(*arguments)
        return result

    def __add__(self, other: Self) -> Self:
        return self._combined("Add", other)

    def __sub__(self, other: Self) -> Self:
        return self._combined("Add", other, -1.0)

    def __mul__(self, other: Any) -> Self:
        return self._combined("Scale" if isinstance(other, Real) else "Multiply", other)

    __rmul__ = __mul__

    def __truediv__(self, other: Self) -> Self:
        return self._combined("Divide", other)

    def __iadd__(self, other: Self) -> Self:
        self.Add(other)
        return self

    def __imul__(self, factor: Any) -> Self:
        getattr(self, "Scale" if isinstance(factor, Real) else "Multiply")(factor)
        return self

    def GetCumulative(self, forward: bool = True, suffix: str = "_cumulative") -> Self:
        result = self.Clone(self._name + suffix)
        result.Reset()
        order = (slice(None, None, 1 if forward else -1),) * self.dimension
        for source, target in zip((self._contents(), self._variances()), result._store.grids(), strict=False):
            sums = self._grid(source)[self._selected()][order]
            for at in range(self.dimension):
                sums = sums.cumsum(axis=at)
            target[self._selected()] = sums[order]
        result._changed()
        result.SetEntries(sums.size)
        return result

    def Smooth(self, times: int = 1, option: str = "") -> None:
        """With "R", only the range of the axis. As in ROOT, the errors and the moments stay as they were."""
        from hepinfer.stats.smoothing import smooth_353qh

        bins = self._selected()[0] if parse_options(option, "R", "TH1::Smooth") else slice(1, -1)
        if self.dimension > 1 or self._is_profile or len(self._cells[0, bins]) < 3:
            raise UnsupportedError("Smooth needs a plain histogram with one axis and at least three bins")
        for _ in range(times):
            self._cells[0, bins] = smooth_353qh(self._cells[0, bins])
        self._store.cumulative = None

    def _rebinned(self, groups: dict[int, int], name: str | None) -> Self:
        """Bins that are left over at the upper end join the overflow."""
        for at, group in groups.items():
            if not 1 <= group <= self._axes[at].GetNbins():
                raise InputError(f"cannot merge {group} of the {self._axes[at].GetNbins()} bins of {self._name}")
        result = self.Clone(name) if name else self
        result._put_moments(self._whole_moments())
        for at, group in groups.items():
            old = result._axes[at].copied()
            edges = old.edges[:: int(group)]
            result._store.regroup(at, old.rebinned(len(edges) - 1, *(edges[[0, -1]] if old.is_regular else [edges])))
            if old.GetNbins() % group:
                result._changed()
        return result

    def Rebin(self, group: int = 2, name: str | None = "", edges: Any = None) -> Self:
        """In place, unless a name is given. With `edges`, `group` is the new number of bins."""
        if edges is None:
            return self._rebinned({0: group}, name)
        old, edges = self._axes[0].copied(), doubles(edges, group + 1)
        inside = edges[(edges > old.GetXmin()) & (edges < old.GetXmax())]
        places = np.interp(inside, old.edges, np.arange(len(old.edges)))
        strays = inside[np.abs(places - np.rint(places)) > 1e-4]
        if len(strays):
            raise InputError(f"the new edge {strays[0]:g} lies inside a bin of {self._name}, which cannot be split")
        result = self.Clone(name or "")
        result._put_moments(self._whole_moments())
        result._store.regroup(0, old.rebinned(group, edges))
        return result

    def RebinX(self, group: int = 2, name: str = "") -> Self:
        return self._rebinned({0: group}, name)

    def _made_from(self, kind: Any, name: str, kept: tuple[int, ...], whole_axes: bool) -> Any:
        """An empty histogram with some of these axes, cut to their ranges."""
        binning: list[Any] = []
        for axis in (self._axes[at] for at in kept):
            edges = axis.edges if whole_axes else axis.edges[max(axis.GetFirst(), 1) - 1 : axis.GetLast() + 1]
            binning += [len(edges) - 1, *(edges[[0, -1]] if axis.is_regular else [edges])]
        result = kind(name, "", *binning)
        result._title = self._title
        for axis, at in zip(result._axes, kept, strict=False):
            axis.SetTitle(self._axes[at].GetTitle())
            shift = 0 if whole_axes else max(self._axes[at].GetFirst(), 1) - 1
            labels = self._axes[at].labels.items()
            axis.labels = {bin - shift: text for bin, text in labels if 0 < bin - shift <= axis.GetNbins()}
        return result

    def _sum_onto(self, result: Any, grids: Any, kept: tuple[int, ...], spans: dict[int, slice]) -> None:
        """Set the layers of `result` to the sums of `grids` over the spans of the other axes."""
        inside = np.ones(self._shape, dtype=bool)
        for at, bins in enumerate(self._mesh(lambda axis: np.arange(axis.GetNbins() + 2))):
            span = spans.get(at, self._axes[at].selected() if self._axes[at].has_range() else slice(0, self._shape[at]))
            inside &= (bins >= span.start) & (bins < span.stop)
        sums = np.einsum(np.where(inside, grids, 0), [3, *range(self.dimension)], [3, *kept])
        axes = [axis.copied() for axis in result._axes[: len(kept)]]
        result._store.allocate([self._axes[at].copied() for at in kept], sums)
        for at, axis in enumerate(axes):
            result._store.regroup(at, axis)
        result._changed()

    def _projection(self, kind: Any, name: str, kept: tuple[int, ...], spans: dict[int, slice], option: str) -> Any:
        options = parse_options(option, "E O", "a projection")
        result = self._made_from(kind, name, kept, "O" in options)
        result.Sumw2(self.has_sumw2 or "E" in options)
        self._sum_onto(result, np.array([self.values(flow=True), self.variances(flow=True)]), kept, spans)
        total, moments = float(result._contents().sum()), self._moments()
        complete = np.isclose(total, moments[0], rtol=1e-12, atol=0) and total != 0
        if len(kept) == 1 and (complete or all(span == slice(1, self._shape[at] - 1) for at, span in spans.items())):
            place = (2, 4, 7)[kept[0]]
            result._put_moments(moments[:2] + moments[place : place + 2])
        is_cut = any(axis.has_range() for axis in self._axes)
        if complete and not is_cut and all(span == slice(0, self._shape[at]) for at, span in spans.items()):
            result.SetEntries(self.GetEntries())
        else:
            result.SetEntries(result.GetEffectiveEntries() if result.has_sumw2 else np.floor(total + 0.5))
        return result

    def _summed_span(self, at: int, first: int, last: int) -> slice:
        """Without a last bin: the axis's range if it has one, and otherwise everything from `first` on."""
        axis: TAxis = self._axes[at]
        return axis.selected() if last < first and axis.has_range() else self._span(at, first, last)
