"""The rows of a loop over entries and their arrays, and values on those rows."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array


class Note(NamedTuple):
    """One way in which ROOT's rules dropped or altered rows.

    Rows are "dropped" or "altered", and entries "shortened". "unknown" is the kind of "altered" that no condition may
    turn into a truth, and a selected row that is "refused" ends the pass.
    """

    effect: str
    reason: str

    def becoming(self, effect: str) -> "Note":
        return self if self.effect == "refused" else self._replace(effect=effect)

    def describe(self, count: int) -> str:
        things = ("entry", "entries") if self.effect == "shortened" else ("row", "rows")
        return f"{count} {things[count != 1]} {self.effect}: {self.reason}"


class Value(NamedTuple):
    """A term's values. A constant has no axis."""

    data: Any
    absent: Array | None = None  # the rows that a missing element removes
    marks: Mapping[Note, Array] = {}  # the rows whose value one of ROOT's rules decided
    bits: Array | None = None  # the exact value of integers, if `data` rounds any

    def mapped(self, function: Callable[[Array], Array]) -> "Value":
        def apply(array: Any) -> Any:
            return function(array) if np.ndim(array) else array

        marks = {note: apply(mask) for note, mask in self.marks.items()}
        return Value(apply(self.data), apply(self.absent), marks, apply(self.bits))


def either(*masks: Any) -> Any:
    """The union of masks, where None marks nothing."""
    present = [mask for mask in masks if mask is not None]
    return functools.reduce(np.logical_or, present) if present else None


def merged(*marks: Mapping[Note, Array]) -> dict[Note, Array]:
    union: dict[Note, Array] = {}
    for each in marks:
        for note, mask in each.items():
            union[note] = either(union.get(note), mask)
    return union


def settled_marks(name: str, operands: list[Value]) -> dict[Note, Array]:
    """The operands' marks, less the rows in which a guard such as `n>0 &&` makes them irrelevant."""
    if name == "?:":
        condition, *sides = operands
        chosen = (condition.data != 0, condition.data == 0)
        kept = [
            {note: mask & rows for note, mask in side.marks.items()} for side, rows in zip(sides, chosen, strict=True)
        ]
        return merged(condition.marks, *kept)
    marks = merged(*(operand.marks for operand in operands))
    for operand in operands if name in ("&&", "*", "||") else ():
        undecided = either((operand.data == 0) == (name == "||"), *operand.marks.values())
        marks = {note: mask & undecided for note, mask in marks.items()}
    return marks


class Rows:
    """The entries of a chunk or, with a parent, `offsets[i + 1] - offsets[i]` rows for the parent's row i."""

    def __init__(self, offsets: Array, parent: "Rows | None" = None) -> None:
        self.offsets, self.parent, self.size = offsets, parent, int(offsets[-1])
        self.depth: int = 0 if parent is None else parent.depth + 1
        self._children: list[Rows] = []

    def child(self, offsets: Array) -> "Rows":
        """One object for equal offsets, so that the arrays of one collection share their intermediate results."""
        for known in self._children:
            if np.array_equal(known.offsets, offsets):
                return known
        self._children.append(Rows(offsets, self))
        return self._children[-1]

    def release(self) -> None:
        """Break the reference cycles, so that the arrays are freed at once."""
        while self._children:
            self._children.pop().release()

    def at_depth(self, depth: float) -> "Rows":
        return self if self.parent is None or self.depth <= depth else self.parent.at_depth(depth)

    @functools.cached_property
    def owner(self) -> Array:
        """Each row's row in the parent."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @functools.cached_property
    def position(self) -> Array:
        """Each row's place among those with the same owner."""
        return np.arange(self.size) - self.offsets[self.owner]

    @functools.cached_property
    def entry(self) -> Array:
        return np.arange(self.size) if self.parent is None else self.parent.entry[self.owner]

    @functools.cached_property
    def entry_offsets(self) -> Array:
        """Where the rows of each entry start."""
        return self.offsets if self.parent is None else self.offsets[self.parent.entry_offsets]

    @functools.cached_property
    def iteration(self) -> Array:
        return np.arange(self.size) - self.entry_offsets[self.entry]

    def full(self, data: Any, dtype: Any = float) -> Array:
        """One value for each row, in the form that the kernels take."""
        return np.require(data, dtype, ["C", "W"]) if np.ndim(data) else np.full(self.size, data, dtype)


def offsets_of(counts: Array) -> Array:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def take(array: Array, places: Array | None) -> Array:
    """`array[places]`, or all of it for None. A place outside the array gives an arbitrary value."""
    if places is None:
        return array
    return array.take(places, mode="clip") if len(array) else np.zeros(len(places), array.dtype)
