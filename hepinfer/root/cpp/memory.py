"""Arrays, pointers into them, and the copies that C++ makes of values."""

import array as arrays
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import total_ordering
from types import FunctionType
from typing import Any

from hepinfer.errors import InputError
from hepinfer.root.cpp.arithmetic import CONVERSIONS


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


class View:
    """Elements that lie elsewhere: `place(index)` gives the container and the index in it."""

    def __init__(self, length: Callable[[], int], place: Callable[[int], tuple[Any, int]]) -> None:
        self._length, self._place = length, place

    def __len__(self) -> int:
        return self._length()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        items, at = self._place(range(len(self))[index])
        return items[at]

    def __setitem__(self, index: int, value: Any) -> None:
        items, at = self._place(index)
        items[at] = conversion_for(items)(value)


def flat(rows: list[Any]) -> View:
    """The rows of an array, or the cells of a struct, one after the other as they lie in memory."""
    rows = [flat(row) if isinstance(row, list) else row for row in rows]
    width = len(rows[0])
    return View(lambda: width * len(rows), lambda index: (rows[index // width], index % width))


def conversion_for(place: Any) -> Callable[[Any], Any]:
    """What turns a value into an element of this array or vector."""
    items = Pointer(place).items
    return getattr(items, "_own", None) or CONVERSIONS.get(getattr(items, "typecode", ""), lambda value: value)


def between(first: Any, last: Any) -> list[Any]:
    """The values from one pointer up to another."""
    start = Pointer(first)
    return list(map(start.items.__getitem__, range(start.start, Pointer(last).start)))


def overwrite(first: Any, values: list[Any]) -> Pointer:
    """Put values from this place on, and point past them."""
    start = Pointer(first)
    for index, value in enumerate(values, start.start):
        start.items[index] = value
    return start + len(values)


def memset(target: Any, size: int, item_size: int) -> None:
    """Set `size` bytes to zero."""
    overwrite(target, [conversion_for(target)(0)] * _whole_items(size, item_size))


def memcpy(target: Any, source: Any, size: int, item_size: int) -> None:
    overwrite(target, between(source, Pointer(source, _whole_items(size, item_size))))


def _whole_items(size: int, item_size: int) -> int:
    if size % item_size:
        raise InputError(f"{size} bytes are not a whole number of elements of {item_size} bytes")
    return size // item_size


class Struct:
    """The base of a ported struct or class. A copy shares what its pointers point to."""

    _pointers: tuple[str, ...] = ()
    _arrays_of_pointers: tuple[str, ...] = ()


def constructor(initialise: Callable[..., None]) -> Any:
    """Marks a further constructor of a class, which is then called as `Jet.init_2(pt, eta)`."""

    def make(kind: type, *arguments: Any) -> Any:
        made: Any = object.__new__(kind)
        initialise(made, *arguments)
        return made

    return classmethod(make)


def copy(value: Any) -> Any:
    """What C++ makes when it passes or assigns by value."""
    if isinstance(value, Struct):
        other = object.__new__(type(value))
        for name, each in vars(value).items():
            keep = list if name in value._arrays_of_pointers else copy
            vars(other)[name] = each if name in value._pointers else keep(each)
        return other
    if isinstance(value, int | float | str | None):
        return value
    if type(value) is list:
        return [copy(each) for each in value]
    return value.__copy__() if hasattr(value, "__copy__") else deepcopy(value)


def assign(target: Any, source: Any) -> None:
    """Overwrite an object in place, so that references and branches that lead into it see the new value."""
    _take_over(target, copy(source))


def _take_over(target: Any, source: Any) -> Any:
    """Returns what is to stand in the target's place: itself, unless it cannot change."""
    if isinstance(target, Struct):
        for name, value in vars(source).items():
            if name in target._arrays_of_pointers:
                vars(target)[name][:] = value
            else:
                vars(target)[name] = value if name in target._pointers else _take_over(vars(target)[name], value)
    elif type(target) is list:
        target[:] = map(_take_over, target, source)
    elif isinstance(target, list | arrays.array):
        target[:] = source
    elif hasattr(target, "__dict__") and not isinstance(target, str | FunctionType):
        target.__dict__ = vars(source)
    else:
        return source
    return target


def exchange(first: Any, second: Any) -> None:
    """std::swap of two objects."""
    kept = copy(first)
    assign(first, second)
    _take_over(second, kept)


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
