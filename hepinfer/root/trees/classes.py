"""TTree, with its friends and copies, and TChain and TNtuple."""

import copy
import functools
import os
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.io.rootfile import is_remote, split_location
from hepinfer.ntuple.sources import find_parts
from hepinfer.root.base import TList, TNamed, doubles
from hepinfer.root.directories import current
from hepinfer.root.trees.branches import Branches
from hepinfer.root.trees.queries import ALL
from hepinfer.root.trees.writing import Column, Entries


class TTree(Branches):
    def snapshot(self) -> "TTree":
        """The tree as it is now, to be written later."""
        if self._entries is None:
            return self._copied(np.arange(self.GetEntries()), attach=False)
        frozen = copy.copy(self)
        frozen._entries, frozen._cursor, frozen._buffers, frozen._saved = self._entries.snapshot(), None, {}, -1
        return frozen

    def AutoSave(self, option: str = "") -> int:
        return self._directory.WriteTObject(self) if self._directory else self.Write()

    def GetCurrentFile(self) -> Any:
        return getattr(self._directory, "_file", None)

    def AddFriend(self, friend: Any, other: Any = "") -> None:
        """A tree and optionally its alias, or "name" or "alias=name" and its file."""
        if isinstance(friend, TTree):
            self._friends[other or friend.GetName()] = friend
        else:
            alias, _, name = (part.strip() for part in str(friend).rpartition("="))
            own = split_location(self.sources()[0][0])[0] if not other else None
            self._friends[alias or name] = TChain(name)
            self._friends[alias or name].Add(own or (other.GetName() if isinstance(other, TNamed) else other))
        self._cursor = None

    def _copied_column(self, name: str, earlier: dict[str, Column]) -> Column:
        branch: Any = self._opened().find(name)
        *sizes, kind = str((array := branch.read(0, 0)).type.content).split(" * ")
        if array.fields or "var" in sizes[1:] or (sizes[:1] == ["var"] and (sizes[1:] or kind == "string")):
            raise UnsupportedError(f"cannot copy the branch {name}; leave it out with SetBranchStatus({name!r}, 0)")
        if sizes != ["var"]:
            return Column(np.dtype("U" if kind == "string" else kind), tuple(map(int, sizes)))
        counter = getattr(getattr(branch.tree.stored_branch(branch.key), "count_branch", None), "name", "")
        return Column(np.dtype(kind), is_list=True, counter=counter if counter in earlier else "")

    def _current_value(self, name: str, entries: Entries) -> Any:
        """For a clone: the value in this tree's buffer, where the user may have changed it, or else the stored one."""
        column, buffer = entries.columns[name], self._buffers.get(name)
        if buffer is None:
            return entries.reader(name, self.value_of(name))() if column.counter else self.value_of(name)
        if column.is_list and not column.counter and not hasattr(buffer, "push_back"):
            buffer = buffer[: len(self.value_of(name))]
        return entries.reader(name, buffer)()

    def _copied(self, kept: Array, attach: bool = True) -> "TTree":
        """A tree with the active branches of the entries with these rising numbers."""
        import awkward as ak

        clone, cursor = TTree(), self._opened()
        clone._name, clone._title, clone._aliases = self._name.rpartition("/")[2], self._title, dict(self._aliases)
        clone.SetDirectory(current() if attach else None)
        entries = clone._growing()
        for name in filter(self.GetBranchStatus, self._names()):
            entries.add(name, self._copied_column(name, entries.columns))
            entries.readers[name] = functools.partial(self._current_value, name, entries)
        while len(kept):
            cursor.move(int(kept[0]))
            inside, kept = np.split(kept, [np.searchsorted(kept, cursor.stop)])
            arrays = {name: cursor.read(cursor.find(name))[inside - cursor.start] for name in entries.columns}  # type: ignore[arg-type]
            lists = {
                name: ak.without_parameters(each) for name, each in arrays.items() if entries.columns[name].is_list
            }
            entries.extend({name: ak.to_packed(each) for name, each in (arrays | lists).items()})
        return clone

    def CloneTree(self, count: int = -1, option: str = "") -> "TTree":
        """Each later Fill of the clone copies the current entry of this tree."""
        return self._copied(np.arange(self.GetEntries())[: count if count >= 0 else None])

    def CopyTree(self, selection: Any, option: str = "", count: int = ALL, first: int = 0) -> "TTree":
        return self._copied(self._passing(selection, count, first))

    def Clone(self, name: str = "") -> Any:
        clone = self.CloneTree()
        clone.SetName(name or self._name)
        return clone


def _absolute(location: str) -> str:
    return location if is_remote(location) else os.path.abspath(os.path.expanduser(location))


def read_tree(location: str, name: str, stored: Any) -> TTree:
    tree = TNtuple() if stored.classname.startswith("TNtuple") else TTree()
    tree._name, tree._title = name, str(stored.member("fTitle", none_if_missing=True) or "")
    file, inner = split_location(location)
    tree._entries, tree._locations = None, [f"{_absolute(file)}:{inner}"]
    return tree


class TChain(TTree):
    _is_chain = True

    def __init__(self, name: str = "", title: str = "") -> None:
        super().__init__(name, title)
        self._entries = None

    def Add(self, files: Any, entries: int = ALL) -> int:
        """A file, a pattern, "file.root/tree", "file.root?#tree" or another chain. Returns the number of files."""
        if isinstance(files, TTree):
            added = files.sources()[0]
        else:
            text = os.fspath(files).replace(".root?#", ".root:")
            text = text if os.path.exists(text) else ".root:".join(text.rsplit(".root/", 1))
            added = [f"{_absolute(part.file)}:{part.tree}" for part in find_parts(text, self._name)]
        self._locations, self._cursor = [*self._locations, *added], None
        return len(added)

    AddFile = Add

    def GetNtrees(self) -> int:
        return len(self._locations)

    def GetListOfFiles(self) -> TList:
        return TList(TNamed(*reversed(split_location(location))) for location in self._locations)


class TNtuple(TTree):
    _CODE = "F"

    def __init__(self, name: str = "", title: str = "", variables: str = "", size: int = 32000) -> None:
        super().__init__(name, title)
        for variable in filter(None, map(str.strip, variables.split(":"))):
            self._growing().add_branch(variable, [0.0], f"{variable}/{self._CODE}")

    def Fill(self, *values: Any) -> int:
        """The values, or one array of them. Those left out are zero."""
        entries = self._growing()
        if len(values) != (count := len(entries.columns)) or count == 1:
            values = tuple(doubles(values[0], count)) if values and hasattr(values[0], "__len__") else values
            if len(values) > count:
                raise InputError(f"{self._name} has {count} variables, but {len(values)} values were given")
            values += (0.0,) * (count - len(values))
        return entries.fill(values)

    def GetNvar(self) -> int:
        return self.GetNbranches()

    def GetArgs(self) -> list[float]:
        return [self.value_of(name) for name in self._names()]


class TNtupleD(TNtuple):
    _CODE = "D"
