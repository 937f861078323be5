"""std::vector, std::pair and std::map."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from hepinfer.root.cpp.memory import Pointer, between, copy

TYPECODES = {
    "bool": "B",
    "signed char": "b",
    "unsigned char": "B",
    "short": "h",
    "unsigned short": "H",
    "int": "i",
    "unsigned int": "I",
    "long": "q",
    "unsigned long": "Q",
    "float": "f",
    "double": "d",
}


class vector(list[Any]):
    """`vector["double"](n, value)`; also built from a list, or from two pointers."""

    element = ""
    typecode: str | None = None

    def __class_getitem__(cls, element: Any) -> Any:
        return _vector_of(getattr(element, "__name__", element))

    def __new__(cls, *arguments: Any) -> Any:
        if cls is vector and len(arguments) == 1 and isinstance(arguments[0], str):
            return _vector_of(arguments[0])  # PyROOT's older spelling, vector("double")()
        return super().__new__(cls)

    def __init__(self, *arguments: Any) -> None:
        if arguments:
            self.assign(*arguments)

    def _own(self, value: Any) -> Any:
        return value if self.typecode or self.element.endswith("*") else copy(value)

    def __copy__(self) -> Self:
        return type(self)(self)

    def assign(self, first: Any, second: Any = None) -> None:
        if hasattr(first, "__getitem__"):
            self[:] = map(self._own, first if second is None else between(first, second))
        else:
            self.clear()
            self.resize(first, second)

    def resize(self, size: int, value: Any = None) -> None:
        if value is None and self.typecode:
            value = 0.0 if self.typecode in "fd" else 0
        self[size:] = [self._own(value) for _ in range(size - len(self))]

    push_back = emplace_back = list.append
    size = list.__len__

    def at(self, index: int) -> Any:
        return self[index if index >= 0 else len(self)]

    def empty(self) -> bool:
        return len(self) == 0

    def front(self) -> Any:
        return self[0]

    def back(self) -> Any:
        return self[-1]

    def pop_back(self) -> None:
        self.pop()

    def reserve(self, size: int) -> None:
        """A list grows by itself."""

    def data(self) -> Self:
        return self

    def begin(self) -> Pointer:
        return Pointer(self)

    def end(self) -> Pointer:
        return Pointer(self, len(self))

    def erase(self, first: Pointer, last: Pointer | None = None) -> Pointer:
        del self[first.start : first.start + 1 if last is None else last.start]
        return first

    def insert(self, place: Any, *what: Any) -> Any:
        self[place.start : place.start] = what if len(what) == 1 else type(self)(*what)
        return place

    def swap(self, other: Self) -> None:
        self[:], other[:] = other[:], self[:]


@cache
def _vector_of(element: str) -> type[vector]:
    return type(f"vector<{element}>", (vector,), {"element": element, "typecode": TYPECODES.get(element)})


def _copy_unless_root_object(value: Any) -> Any:
    """Pairs and maps hold ROOT objects through pointers only."""
    return value if hasattr(value, "ClassName") else copy(value)


@dataclass(order=True)
class pair:
    first: Any
    second: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.first, self.second))

    def __copy__(self) -> "pair":
        return pair(*map(_copy_unless_root_object, self))


class _Entries:
    """The pairs of a map in the order of their keys, for its iterators."""

    def __init__(self) -> None:
        self.keys: list[Any] = []
        self.pairs: dict[Any, pair] = {}

    def __getitem__(self, index: int) -> pair:
        return self.pairs[self.keys[index]]

    def __len__(self) -> int:
        return len(self.keys)


class ordered_map:
    """Reading a missing key inserts a copy of `default`. Iteration gives pairs, by rising key."""

    def __init__(self, default: Any, items: Any = ()) -> None:
        self._default, self._entries = default, _Entries()
        for key, value in items:
            self.insert(pair(key, value))

    def __copy__(self) -> "ordered_map":
        return ordered_map(self._default, map(copy, self))

    def insert(self, entry: pair) -> None:
        if entry.first not in self._entries.pairs:
            insort(self._entries.keys, entry.first)
            self._entries.pairs[entry.first] = entry

    def __getitem__(self, key: Any) -> Any:
        if key not in self._entries.pairs:
            self.insert(pair(key, copy(self._default)))
        return self.at(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.insert(pair(key, value))
        self._entries.pairs[key].second = value

    def __iter__(self) -> Iterator[pair]:
        return iter(self.begin())

    def at(self, key: Any) -> Any:
        return self._entries.pairs[key].second

    def count(self, key: Any) -> int:
        return int(key in self._entries.pairs)

    def size(self) -> int:
        return len(self._entries)

    def empty(self) -> bool:
        return self.size() == 0

    def clear(self) -> None:
        self._entries = _Entries()

    def begin(self) -> Pointer:
        return Pointer(self._entries)

    def end(self) -> Pointer:
        return Pointer(self._entries, self.size())

    def find(self, key: Any) -> Pointer:
        return Pointer(self._entries, bisect_left(self._entries.keys, key)) if self.count(key) else self.end()
