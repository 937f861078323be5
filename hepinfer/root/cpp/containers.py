"""std::vector, std::set, std::pair and std::map."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Self

from hepinfer.root.cpp.arithmetic import CONVERSIONS
from hepinfer.root.cpp.memory import Pointer, View, between, copy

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
        return _holding(cls, getattr(element, "__name__", element))

    def __new__(cls, *arguments: Any) -> Any:
        if cls is vector and len(arguments) == 1 and isinstance(arguments[0], str):
            return _holding(cls, arguments[0])  # PyROOT's older spelling, vector("double")()
        return super().__new__(cls)

    def __init__(self, *arguments: Any) -> None:
        if arguments:
            self.assign(*arguments)

    def _own(self, value: Any) -> Any:
        if self.typecode:
            return bool(value) if self.element == "bool" else CONVERSIONS[self.typecode](value)
        return value if self.element.endswith("*") else copy(value)

    def __copy__(self) -> Self:
        other = type(self)()
        other[:] = self if self.typecode else map(self._own, self)
        return other

    def assign(self, first: Any, second: Any = None) -> None:
        if hasattr(first, "__getitem__"):
            self[:] = map(self._own, first if second is None else between(first, second))
        else:
            self.clear()
            self.resize(first, second)

    def resize(self, size: int, value: Any = None) -> None:
        if self.typecode:
            self[size:] = [self._own(value or 0)] * (size - len(self))
        else:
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

    @cached_property
    def _reversed(self) -> View:
        return View(self.__len__, lambda index: (self, len(self) - 1 - index))

    def rbegin(self) -> Pointer:
        return Pointer(self._reversed)

    def rend(self) -> Pointer:
        return Pointer(self._reversed, len(self))

    def erase(self, first: Pointer, last: Pointer | None = None) -> Pointer:
        del self[first.start : first.start + 1 if last is None else last.start]
        return first

    def insert(self, place: Any, *what: Any) -> Any:
        self[place.start : place.start] = what if len(what) == 1 else type(self)(*what)
        return place

    def swap(self, other: Self) -> None:
        self[:], other[:] = other[:], self[:]


class ordered_set(vector):
    """A sorted vector without repeats."""

    def assign(self, first: Any, second: Any = None) -> None:
        values = sorted(vector[self.element](first, second))  # type: ignore[misc]
        self[:] = [value for index, value in enumerate(values) if not index or values[index - 1] < value]

    def count(self, value: Any) -> int:
        place = bisect_left(self, value)
        return int(place < len(self) and not value < self[place])

    def find(self, value: Any) -> Pointer:
        return Pointer(self, bisect_left(self, value) if self.count(value) else len(self))

    def insert(self, value: Any) -> Any:  # type: ignore[override]
        if is_new := not self.count(value):
            list.insert(self, bisect_left(self, value), value)
        return pair(self.find(value), is_new, (False, False))

    def discard(self, value: Any) -> None:
        if self.count(value):
            self.erase(self.find(value))


@cache
def _holding(kind: type, element: str) -> type:
    return type(f"{kind.__name__}<{element}>", (kind,), {"element": element, "typecode": TYPECODES.get(element)})


@dataclass(order=True, unsafe_hash=True)
class pair:
    """`owns` says which members a copy duplicates. By default that is all but ROOT's objects, taken as pointers."""

    first: Any
    second: Any
    owns: tuple[bool, bool] | None = field(default=None, compare=False, repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.first, self.second))

    def __copy__(self) -> "pair":
        owns = self.owns or [not hasattr(each, "ClassName") for each in self]
        first, second = (copy(each) if is_own else each for each, is_own in zip(self, owns, strict=True))
        return pair(first, second, self.owns)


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
            self[entry.first] = entry.second

    def discard(self, key: Any) -> None:
        if self._entries.pairs.pop(key, None):
            del self._entries.keys[bisect_left(self._entries.keys, key)]

    def __getitem__(self, key: Any) -> Any:
        if key not in self._entries.pairs:
            self[key] = copy(self._default)
        return self._entries.pairs[key].second

    def __setitem__(self, key: Any, value: Any) -> None:
        if key in self._entries.pairs:
            self._entries.pairs[key].second = value
        else:
            insort(self._entries.keys, key := copy(key))
            self._entries.pairs[key] = pair(key, value, (True, self._default is not None))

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
