"""The entries of a tree that is being filled: where each branch takes its value from, and the values so far."""

import copy
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepinfer.errors import InputError, UnsupportedError
from hepinfer.root.base import load

BLOCK = 20_000  # entries that are kept as Python objects before they are packed into arrays
_TYPES = dict(zip("BbSsIiLlGgFfDdOC", "i1 u1 i2 u2 i4 u4 i8 u8 i8 u8 f4 f4 f8 f8 ? U".split(), strict=True))  # noqa: SIM905


@dataclass
class Column:
    read: Callable[[], Any]  # the value for the next entry, as a fresh object
    dtype: np.dtype
    shape: tuple[int, ...] = ()  # of the fixed dimensions
    is_list: bool = False
    counter: str = ""  # the branch that holds a list's length

    def pack(self, values: list[Any]) -> Any:
        import awkward as ak

        if self.dtype.kind == "U":
            return ak.Array(values or [""])[: len(values)]
        if not self.is_list:
            return np.array(values).astype(self.dtype).reshape(len(values), *self.shape)
        flat = np.array([value for entry in values for value in entry]).astype(self.dtype)
        return ak.unflatten(flat, np.array([len(entry) for entry in values], dtype=np.int64))


def _text(target: Any) -> str:
    value = getattr(target, "value", target)
    value = value.tobytes() if hasattr(value, "tobytes") else value
    return value.partition(b"\0")[0].decode() if isinstance(value, bytes | bytearray) else str(value)


def _reader(target: Any) -> Callable[[], Any]:
    return (lambda: target.value) if hasattr(target, "value") else (lambda: target[0])


class Entries:
    def __init__(self) -> None:
        self.columns: dict[str, Column] = {}
        self.count = 0
        self._readers: list[Callable[[], Any]] = []
        self._rows: list[Any] = []
        self._blocks: list[dict[str, Any]] = []

    def add(self, name: str, column: Column) -> None:
        if self.count or name in self.columns:
            reason = (
                "it exists already" if name in self.columns else "the tree has entries; write a friend tree instead"
            )
            raise InputError(f"cannot add the branch {name}: {reason}")
        self.columns[name] = column
        self._readers.append(column.read)

    def add_branch(self, name: str, target: Any, leaves: str) -> None:
        """`leaves` is ROOT's list, such as "x/D", "pt[n]/F" or "x/F:y:z". Without it the buffer gives the type."""
        if isinstance(target, int | float | str):
            raise InputError(f"the branch {name} needs a buffer that can change, such as array('d', [0]) or ROOT.Ref()")
        if not leaves:
            self.add(name, _deduced(name, target))
            return
        code, listed = "F", leaves.split(":")
        for place, leaf in enumerate(listed):
            if not (match := re.fullmatch(r"([\w.]+)((?:\[\w+\])*)(?:/([A-Za-z]))?", leaf.strip())):
                raise InputError(f"cannot read the leaf {leaf!r} of the branch {name}")
            if (code := match[3] or code) not in _TYPES:
                raise InputError(f"the leaf {leaf!r} has an unknown type; choose from {' '.join(_TYPES)}")
            dtype, sizes = np.dtype(_TYPES[code]), re.findall(r"\w+", match[2])
            if len(listed) == 1:
                self.add(name, self._leaf(target, dtype, sizes))
            elif sizes:
                raise UnsupportedError(f"the branch {name} has an array among several leaves; give it its own branch")
            else:
                self.add(f"{name}.{match[1]}", Column(_member(target, match[1], place), dtype))

    def _leaf(self, target: Any, dtype: np.dtype, sizes: list[str]) -> Column:
        if dtype.kind == "U":
            return Column(lambda: _text(target), dtype)
        if not sizes:
            return Column(_reader(target), dtype)
        if all(size.isdigit() for size in sizes):
            shape = tuple(map(int, sizes))
            return Column(lambda: np.array(target).ravel()[: math.prod(shape)], dtype, shape)
        if len(sizes) > 1 or sizes[0] not in self.columns:
            raise UnsupportedError(
                f"the length [{']['.join(sizes)}] must be numbers, or the name of one earlier branch"
            )
        length = self.columns[sizes[0]].read
        return Column(lambda: [target[at] for at in range(length())], dtype, is_list=True, counter=sizes[0])

    def fill(self, row: Any = None) -> None:
        """Take the buffers' values, or those given."""
        self._rows.append([read() for read in self._readers] if row is None else row)
        self.count += 1
        if len(self._rows) >= BLOCK:
            self._pack()

    def _pack(self) -> None:
        named = enumerate(self.columns.items())
        self._blocks.append({name: column.pack([row[at] for row in self._rows]) for at, (name, column) in named})
        self._rows = []

    def snapshot(self) -> "Entries":
        if self._rows or not self._blocks:
            self._pack()
        frozen = copy.copy(self)
        frozen._blocks, frozen._rows = list(self._blocks), []
        if not self.count:
            self._blocks = []  # branches may still be added
        return frozen

    def write_into(self, directory: Any, name: str, title: str) -> None:
        import awkward as ak

        if not self.columns:
            raise InputError(f"the tree {name} has no branches")
        blocks = self.snapshot()._blocks
        counters = {key: column.counter or f"n{key}" for key, column in self.columns.items() if column.is_list}
        for key, counter in counters.items():
            if counter in self.columns and not self.columns[key].counter:
                counters[key] = f"{key}_size"  # the name is taken by a branch that may mean something else
        kept = [key for key in self.columns if key not in counters.values()]
        types = {key: ak.Array(blocks[0][key]).type.content for key in kept}
        tree = directory.mktree(name, types, title=title, counter_name=counters.__getitem__)
        for block in blocks if self.count else ():
            tree.extend({key: block[key] for key in kept})


def _member(target: Any, leaf: str, place: int) -> Callable[[], Any]:
    """Several leaves read the attributes of a structure, or the elements of an array."""
    return (lambda: getattr(target, leaf)) if hasattr(target, leaf) else (lambda: target[place])


def _deduced(name: str, target: Any) -> Column:
    if hasattr(target, "push_back") or type(target) is list:
        code = getattr(target, "typecode", "d")
        if code and code in "bBhHiIlLqQfd?":
            return Column(lambda: list(target), np.dtype(code), is_list=True)
    elif isinstance(getattr(target, "value", None), str | bytes):
        return Column(lambda: _text(target), np.dtype("U"))
    elif hasattr(target, "value") or hasattr(target, "itemsize"):
        array = np.asarray(load(target) if hasattr(target, "value") and not hasattr(target, "_type_") else target)
        if array.size == 1:
            return Column(_reader(target), array.dtype)
        return Column(lambda: np.array(target), array.dtype, array.shape)
    raise UnsupportedError(f"the branch {name} cannot hold a {type(target).__name__}; use numbers, arrays and vectors")
