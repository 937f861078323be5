"""Grids of bins, and how the bins of one histogram correspond to those of another."""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.stats.plottable import axis_edges

EDGE_ROUNDING = 1e-4  # of the narrowest bin; edges are often stored in single precision


class Categories(NamedTuple):
    """The labels of an axis's bins."""

    labels: tuple[str, ...]
    growing: bool  # a label is absent only if no event had it
    numeric: bool  # the bins also have edges of their own, as in ROOT


@dataclass(frozen=True, eq=False)
class Binning:
    """A grid of bins, flattened with the last axis running fastest.

    The other fields hold an entry for each axis. For bare arrays they are empty.
    """

    shape: tuple[int, ...]
    edges: tuple[Array, ...] = ()
    labels: tuple[str, ...] = ()
    categories: tuple[Categories | None, ...] = ()
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def axes(self) -> tuple[Array, ...]:
        """The edges along each axis; bins of unit width if there are none."""
        return self.edges or tuple(np.arange(count + 1.0) for count in self.shape)

    def volumes(self) -> Array:
        return functools.reduce(np.multiply.outer, map(np.diff, self.axes())).ravel()

    def places(self) -> Array:
        """Axes × bins: how far along each axis a bin lies, from 0 to 1, by its index."""
        return (np.indices(self.shape).reshape(len(self.shape), -1) + 0.5) / np.array(self.shape)[:, None]

    def label(self, axis: int) -> str:
        return (self.labels[axis] if self.labels else "") or ("bin" if len(self.shape) == 1 else f"axis {axis}")

    def part(self, axes: range | list[int]) -> "Binning":
        """Some of the axes, in that order."""
        if not self.edges:
            return Binning(tuple(self.shape[axis] for axis in axes))
        fields: Any = self.shape, self.edges, self.labels, self.categories, self.names
        picked: Any = (tuple(field[axis] for axis in axes) if field else () for field in fields)
        return Binning(*picked)

    def name(self, flat: int) -> str:
        """A bin's index, for messages."""
        index = tuple(map(int, np.unravel_index(flat, self.shape)))
        return str(index[0] if len(index) == 1 else index)

    def mismatch(self, other: "Binning") -> str:
        """How `other` differs, or nothing if it fits. Bare numbers in one row fit any grid of their size."""
        if self.shape != other.shape:
            bare = [each for each in (self, other) if not each.edges]
            long, other_long = ([count for count in each.shape if count > 1] for each in (self, other))
            fits = bare and (long == other_long or any(max(each.shape) == each.size for each in bare))
            return "" if fits and self.size == other.size else f"{other} bins against {self}"
        for axis, (mine, theirs) in enumerate(zip(self.edges, other.edges, strict=False)):
            first, second = (each.categories[axis] if each.categories else None for each in (self, other))
            if first and second:
                if first.labels != second.labels:
                    return f"the categories {list(second.labels)} against {list(first.labels)}"
            elif self.categories and other.categories and (only := first or second) and not only.numeric:
                return f"the categories {list(only.labels)} against an axis of numbers"
            elif (differs := np.abs(mine - theirs) > EDGE_ROUNDING * np.diff(mine).min()).any():
                first_edge = differs.argmax()
                return f"other bin edges, with an edge at {theirs[first_edge]:g} against one at {mine[first_edge]:g}"
        return ""

    def merged(self, other: "Binning") -> "Binning":
        """Of two binnings that fit, the one that says more; `other` if neither does."""

        def content(each: Binning) -> tuple[int, ...]:
            return len(each.shape), len(each.edges), any(each.categories), any(each.labels)

        return max(other, self, key=content)

    def widened(self, other: "Binning") -> "Binning":
        """With the categories that only `other` has, after its own."""
        other, wide = other.part(other.axis_order(self)), self
        for axis, mine, theirs in self._labelled_axes(other):
            labels = tuple(dict.fromkeys(mine.labels + theirs.labels))
            wide = wide._with_categories(axis, mine._replace(labels=labels))
        return wide

    def axis_order(self, wanted: "Binning") -> list[int]:
        """Which of the axes stands for each of `wanted`: by name if both have the same names, and else in turn."""
        if len(set(self.names)) == len(self.shape) and sorted(self.names) == sorted(wanted.names):
            return [self.names.index(name) for name in wanted.names]
        return list(range(len(self.shape)))

    def arranged(self, flat: Array, wanted: "Binning", what: str) -> tuple[Array, "Binning"]:
        """Contents of these bins with their named axes and their categories in the order of `wanted`."""
        if not (self.edges and wanted.edges):
            return flat, self
        order = self.axis_order(wanted)
        cells, binning = flat.reshape(self.shape).transpose(order), self.part(order)
        for axis, own, theirs in binning._labelled_axes(wanted):
            places = {label: place for place, label in enumerate(own.labels)}
            if extra := places.keys() - theirs.labels:
                raise InputError(f"{what} has the category {min(extra)!r}, which the other histograms lack")
            if not own.growing and (absent := set(theirs.labels) - places.keys()):
                raise InputError(f"{what} lacks the category {min(absent)!r}, which another histogram has")
            with_empty_bin = np.insert(cells, len(places), 0.0, axis=axis)
            cells = with_empty_bin.take([places.get(label, -1) for label in theirs.labels], axis=axis)
            binning = binning._with_categories(axis, own._replace(labels=theirs.labels))
        return cells.ravel(), binning

    def _labelled_axes(self, other: "Binning") -> list[tuple[int, Categories, Categories]]:
        if len(self.categories) != len(other.categories):
            return []
        pairs = enumerate(zip(self.categories, other.categories, strict=True))
        return [(axis, mine, theirs) for axis, (mine, theirs) in pairs if mine and theirs]

    def _with_categories(self, axis: int, categories: Categories) -> "Binning":
        def changed(field: tuple[Any, ...], entry: Any) -> tuple[Any, ...]:
            return (*field[:axis], entry, *field[axis + 1 :])

        count = len(categories.labels)
        edges = self.edges if count == self.shape[axis] else changed(self.edges, np.arange(count + 1.0))
        return replace(
            self, shape=changed(self.shape, count), edges=edges, categories=changed(self.categories, categories)
        )

    def __str__(self) -> str:
        return " × ".join(map(str, self.shape))


def _categories(axis: Any) -> Categories | None:
    texts = axis.labels() if callable(getattr(axis, "labels", None)) else getattr(axis, "bin_labels", None)
    if texts and any(texts):  # ROOT's. Its spare bins have no label, and are matched in turn.
        spare = itertools.count(1)
        labels = tuple(str(text) or f"unlabelled {next(spare)}" for text in texts)
        return Categories(labels, False, True) if len(set(labels)) == len(labels) else None
    traits = getattr(axis, "traits", None)
    if getattr(traits, "discrete", False) and not getattr(traits, "ordered", False):
        return Categories(tuple(str(axis[k]) for k in range(len(axis))), getattr(traits, "growth", False), False)
    return None


def binning_of(histogram: Any) -> Binning:
    axes = list(histogram.axes)
    categories = tuple(map(_categories, axes))
    edges = tuple(
        np.arange(len(axis) + 1.0) if named and not named.numeric else axis_edges(axis)
        for axis, named in zip(axes, categories, strict=True)
    )
    labels, names = (tuple(str(getattr(axis, key, "") or "") for axis in axes) for key in ("label", "name"))
    return Binning(tuple(len(each) - 1 for each in edges), edges, labels, categories, names)
