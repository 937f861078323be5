"""Filling a tree. While it is being filled, it is read back through a temporary file."""

import os
import tempfile
import weakref
from typing import Any

import numpy as np

from hepinfer.errors import FileError, InputError, UnsupportedError
from hepinfer.root.directories import current
from hepinfer.root.trees.queries import Queries
from hepinfer.root.trees.reading import Cursor
from hepinfer.root.trees.writing import Entries

_TO_BLANKS = str.maketrans(':,;|"', "     ")


class Filling(Queries):
    _is_chain = False
    _cursor: Cursor | None = None

    def __init__(self, name: str = "", title: str = "", split: int = 99) -> None:
        super().__init__(name, title)
        self._entries: Entries | None = Entries()  # None for a tree in files
        self._locations: list[str] = []
        self._saved = -1  # the number of entries in the temporary file
        self._friends: dict[str, Filling] = {}
        self._aliases: dict[str, str] = {}
        self._buffers: dict[str, Any] = {}  # replaced, and never changed
        self._statuses: list[tuple[str, bool]] = []
        if name and not self._is_chain:
            self.SetDirectory(current())

    @property
    def is_being_filled(self) -> bool:
        return self._entries is not None

    def _growing(self) -> Entries:
        if self._entries is None:
            raise UnsupportedError(f"{self._name} was read from a file and cannot grow; fill its CloneTree() instead")
        return self._entries

    def Fill(self) -> int:
        return self._shortcut(Filling.Fill, lambda: self._growing().fill)()

    def ReadFile(self, path: Any, descriptor: str = "", delimiter: str = " ") -> int:
        """Numbers in columns, named by `descriptor` ("x/D:n/I"), by the file's heading or by the existing branches."""
        from hepinfer.root.textfiles import read_numbers

        entries, (heading, table) = self._growing(), read_numbers(path)
        leaves = [] if entries.columns else (descriptor or heading).translate(_TO_BLANKS).split()
        if (count := len(leaves or entries.columns)) != table.shape[1]:
            raise InputError(
                f"{path} has {table.shape[1]} columns, but {self._name} has {count} branches; name them as in 'x:y'"
            )
        code = "F"
        for name, _, own in (leaf.partition("/") for leaf in leaves):
            entries.add_branch(name, [0], f"{name}/{(code := own or code)}")
        block = {}
        for (name, column), values in zip(entries.columns.items(), table.T, strict=True):
            if column.dtype.kind == "U" or column.shape or column.is_list:
                raise UnsupportedError(f"ReadFile fills branches of single numbers, which {name} is not")
            with np.errstate(all="ignore"):
                block[name] = values.astype(column.dtype)
            if column.dtype.kind != "f" and (wrong := (block[name] != values) | (np.abs(values) >= 2**53)).any():
                raise FileError(f"{path}: the whole-number branch {name} cannot take {values[wrong][0]:g} exactly")
        entries.extend(block)
        return len(table)

    def write_into(self, directory: Any, name: str) -> None:
        self._growing().write_into(directory, name, self._title)

    def sources(self) -> tuple[list[str], dict[str, Any]]:
        if self._entries is not None and self._entries.columns and self._saved != self._entries.count:
            import uproot

            descriptor, path = tempfile.mkstemp(suffix=".root")
            os.close(descriptor)
            weakref.finalize(self, os.unlink, path)
            with uproot.recreate(path, compression=None) as file:
                self.write_into(file, name := self._name or "tree")
            self._locations, self._saved, self._cursor = [f"{path}:{name}"], self._entries.count, None
        friends = {alias: friend.sources()[0] for alias, friend in self._friends.items()}
        return self._locations, {"friends": friends, "aliases": self._aliases}
