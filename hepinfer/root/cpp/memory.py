"""Arrays, pointers into them, and the copies that C++ makes of values."""

import array as arrays
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import total_ordering
from typing import Any


def array(typecode: str, length: int, first: Iterable[Any] = ()) -> Any:
    """A C array of numbers, with the type codes of Python's array module. What is not given is zero."""
    values = arrays.array(typecode, first)
    values.frombytes(bytes(values.itemsize * (length - len(values))))
    return values


def cell(typecode: str, value: Any = 0) -> Any:
    """A variable whose address is taken: an array of one number."""
    return arrays.array(typecode, [value])


@total_ordering
class Pointer:
    """A place in an array or container: `&a[i]`, `a + i`, or an iterator."""

    __slots__ = ("items", "start")

    def __init__(self, items: Any, start: int = 0) -> None:
        nested = isinstance(items, Pointer)
        self.items: Any = items.items if nested else items
        self.start: int = items.start + start if nested else start

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index] if isinstance(index, slice) else self.items[self.start + index]

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            for place, each in zip(range(len(self))[index], value, strict=True):
                self[place] = each
        else:
            self.items[self.start + index] = value

    def __len__(self) -> int:
        return len(self.items) - self.start

    def __iter__(self) -> Iterator[Any]:
        return map(self.items.__getitem__, range(self.start, len(self.items)))

    def __add__(self, step: int) -> "Pointer":
        return Pointer(self, step)

    def __sub__(self, other: Any) -> Any:
        return Pointer(self, -other) if isinstance(other, int) else self.start - Pointer(other).start

    def __eq__(self, other: object) -> bool:
        other = Pointer(other)
        return self.items is other.items and self.start == other.start

    def __lt__(self, other: Any) -> bool:
        return self.start < Pointer(other).start

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        return np.array(np.asarray(self.items)[self.start :], dtype=dtype, copy=copy)


def between(first: Any, last: Any) -> list[Any]:
    """The values from one pointer up to another."""
    start = Pointer(first)
    return [start[index] for index in range(Pointer(last) - start)]


class Struct:
    """The base of a ported struct or class. A copy shares what its pointers point to."""

    _pointers: tuple[str, ...] = ()
    _arrays_of_pointers: tuple[str, ...] = ()


def copy(value: Any) -> Any:
    """What C++ makes when it passes or assigns by value."""
    if isinstance(value, Struct):
        other = object.__new__(type(value))
        for name, each in vars(value).items():
            keep = list if name in value._arrays_of_pointers else copy
            vars(other)[name] = each if name in value._pointers else keep(each)
        return other
    if type(value) is list:
        return [copy(each) for each in value]
    return value.__copy__() if hasattr(value, "__copy__") else deepcopy(value)


def assign(target: Any, source: Any) -> None:
    """Overwrite an object in place, so that references to it see the new value."""
    if isinstance(target, list | arrays.array):
        target[:] = copy(source)
        return
    for name, value in vars(copy(source)).items():
        if isinstance(value, arrays.array) and isinstance(target, Struct) and name not in target._pointers:
            assign(vars(target)[name], value)  # a branch may hold its address
        else:
            vars(target)[name] = value


def store(items: Any, index: Any, value: Any) -> Any:
    """An assignment to an element, inside an expression."""
    items[index] = value
    return value


def increment(items: Any, index: Any, step: int = 1) -> Any:
    """`items[index]++` inside an expression."""
    value = items[index]
    items[index] = value + step
    return value


def pointee(pointer: Any) -> Any:
    """`*pointer`, where only running tells whether it points to numbers or to an object."""
    return pointer if hasattr(pointer, "ClassName") or not hasattr(pointer, "__getitem__") else pointer[0]


def delete(item: Any) -> None:
    """Deleting a file or a canvas closes it."""
    if item is not None:
        getattr(item, "Close", getattr(item, "Delete", lambda: None))()


def dynamic_cast(item: Any, kind: type) -> Any:
    return item if isinstance(item, kind) else None
