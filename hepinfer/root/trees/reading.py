"""Reading a tree entry by entry: each branch is read in blocks, on first use."""

import bisect
import itertools
import operator
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from hepinfer.ntuple.sources import Part
from hepinfer.ntuple.trees import Branch, Tree, number_entries

BLOCK = 20_000


class Elements(list):
    """An array or vector in one entry, with std::vector's ways to read it."""

    size, at = list.__len__, list.__getitem__

    def empty(self) -> bool:
        return not self

    def front(self) -> Any:
        return self[0]

    def back(self) -> Any:
        return self[-1]


class Leaves(dict):
    """The leaves of one branch, which are also its attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def _wrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return Leaves(value)
    if isinstance(value, list):
        return Elements(map(_wrapped, value) if value and isinstance(value[0], list | dict) else value)
    return value


class Cursor:
    """A place in a list of files, of which one is open."""

    def __init__(self, parts: list[Part]) -> None:
        self._parts = number_entries(parts)
        self.total: int = self._parts[0].total or 0 if parts else 0
        self._files, self._tree = ExitStack(), None
        weakref.finalize(self, self._files.close)
        self.file_number = -1
        self.start = self.stop = 0  # of the block, counted through all files
        self.blocks: dict[str, list[Any]] = {}

    def tree(self) -> Tree:
        if self._tree is None:
            self.move(0)
        return self._tree  # type: ignore[return-value]

    def move(self, entry: int) -> None:
        """Go to the block that holds an entry."""
        number = max(bisect.bisect_right([part.first for part in self._parts], entry) - 1, 0)
        if number != self.file_number:
            self._files.close()
            self._tree, self.file_number = Tree(self._parts[number], self._files, []), number  # type: ignore[assignment]
        first = self._parts[number].first
        self.start = entry - (entry - first) % BLOCK
        self.stop, self.blocks = min(self.start + BLOCK, first + self.tree().entries), {}

    def find(self, name: str) -> Branch | None:
        return self.tree().find(name) if self._parts else None

    def read(self, branch: Branch) -> Any:
        """A branch's array in the current block."""
        first = self._parts[self.file_number].first
        return branch.read(self.start - first, self.stop - first)

    def load(self, name: str) -> list[Any] | None:
        """A branch's values in the current block. Branches named "name.leaf" also come together as its leaves."""
        if (branch := self.find(name)) is None:
            leaves = {
                key.removeprefix(f"{name}."): self.load(key)
                for key in self.tree().names()
                if key.startswith(f"{name}.")
            }
            self.blocks[name] = [Leaves(zip(leaves, row, strict=True)) for row in zip(*leaves.values(), strict=True)]  # type: ignore[arg-type]
            return self.blocks[name] or None
        array = self.read(branch)
        values = array.tolist()
        self.blocks[name] = values if array.ndim == 1 and not array.fields else list(map(_wrapped, values))
        return self.blocks[name]


def copier(target: Any, example: Any) -> Callable[[Any], None]:
    """`copy_into` for values like this one, without its questions where they are plain numbers."""
    if not isinstance(example, int | float):
        return partial(copy_into, target)
    return partial(setattr, target, "value") if hasattr(target, "value") else partial(operator.setitem, target, 0)


def copy_into(target: Any, value: Any) -> None:
    """Put a branch's value into the user's buffer."""
    if isinstance(value, Leaves):
        for place, (leaf, each) in enumerate(value.items()):
            setattr(target, leaf, each) if hasattr(target, leaf) else target.__setitem__(place, each)
    elif hasattr(target, "value"):
        target.value = value.encode() if isinstance(value, str) and isinstance(target.value, bytes) else value
    elif not isinstance(value, list):
        target[0] = value
    elif hasattr(target, "push_back"):
        target[:] = value
    else:
        nested = bool(value) and isinstance(value[0], list) and not hasattr(target[0], "__len__")
        for place, each in enumerate(itertools.chain.from_iterable(value) if nested else value):
            copy_into(target[place], each) if isinstance(each, list) else target.__setitem__(place, each)
