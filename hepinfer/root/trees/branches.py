"""A tree's branches, and their values entry by entry."""

import fnmatch
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from hepinfer.errors import InputError, unknown
from hepinfer.ntuple.sources import find_parts
from hepinfer.root.base import TList, TNamed, is_null, missing, store
from hepinfer.root.trees.filling import Filling
from hepinfer.root.trees.reading import Cursor, copier


class TBranch(TNamed):
    """Also serves as its leaf."""

    def __init__(self, tree: "Branches", name: str) -> None:
        super().__init__(name, name)
        self._tree = tree

    def SetAddress(self, target: Any) -> None:
        self._tree.SetBranchAddress(self._name, target)

    def GetEntry(self, entry: int = 0) -> int:
        return self._tree.GetEntry(entry)

    def GetEntries(self) -> int:
        return self._tree.GetEntries()

    def GetLen(self) -> int:
        return int(np.size(self._tree.value_of(self._name)))

    def GetValue(self, index: int = 0) -> float:
        return float(np.ravel(self._tree.value_of(self._name))[index])


class Branches(Filling):
    _entry = -1

    def Branch(self, name: str, target: Any, leaves: Any = "", *sizes: Any) -> TBranch:
        """The buffer is an array, a vector, a ctypes number or a Ref."""
        if isinstance(target, str):  # a class name, and then the buffer
            target, leaves = leaves, ""
        self._growing().add_branch(str(name), target, leaves if isinstance(leaves, str) else "")
        for key in self._growing().columns:
            if key.startswith(f"{name}."):
                self._aliases.setdefault(key.removeprefix(f"{name}."), key)
        if name in self._growing().columns:
            self._aliases.pop(name, None)
            self._buffers = self._buffers | {name: target}
        return TBranch(self, name)

    def _opened(self) -> Cursor:
        locations, options = self.sources()
        if self._cursor is None:
            self._cursor = Cursor(find_parts(locations, friends=options["friends"]) if locations else [])
        return self._cursor

    def GetEntries(self, selection: Any = "") -> int:
        if selection:
            return len(self._passing(selection))
        return self._opened().total if self._entries is None else self._entries.count

    GetEntriesFast = GetEntries

    def LoadTree(self, entry: int) -> int:
        """Go to an entry without touching the buffers; -2 if there is none."""
        cursor = self._cursor
        if cursor is None or not cursor.start <= entry < cursor.stop:
            if not 0 <= entry < (cursor := self._opened()).total:
                return -2
            cursor.move(int(entry))
        self._entry = entry
        return entry

    def GetEntry(self, entry: int = 0, getall: int = 0) -> int:
        """Returns 0 if there is no such entry."""
        return self._shortcut(Branches.GetEntry, self._entry_getter)(entry)

    def _entry_getter(self) -> Callable[..., int]:
        state, start, stop, copiers = vars(self), 0, 0, list[tuple[str, Any, list[Any]]]()
        source: Any = None

        def get(entry: int = 0, getall: int = 0) -> int:
            nonlocal start, stop, copiers, source
            cursor, buffers = state.get("_cursor"), state["_buffers"]
            if not (start <= entry < stop and cursor and cursor.blocks is source[0] and buffers is source[1]):
                if self.LoadTree(entry) < 0:
                    return 0
                cursor = state["_cursor"]
                copiers = [(key, copier(each, self.value_of(key)), cursor.blocks[key]) for key, each in buffers.items()]
                start, stop, source = cursor.start, cursor.stop, (cursor.blocks, buffers)
            state["_entry"] = entry = int(entry)
            for name, put, values in copiers:
                try:
                    put(values[entry - start])
                except (IndexError, TypeError, OverflowError) as error:
                    raise InputError(f"the buffer of {name} cannot hold its value in entry {entry}: {error}") from None
            return 1

        return get

    GetEvent = GetEntry

    def GetTreeNumber(self) -> int:
        return max(self._opened().file_number, 0)

    def GetReadEntry(self) -> int:
        return self._entry

    def __iter__(self) -> Iterator[Self]:
        for entry in range(self.GetEntries()):
            self.GetEntry(entry)
            yield self

    def value_of(self, name: str) -> Any:
        """A branch in the current entry."""
        cursor: Any = self._cursor
        if cursor is None or not cursor.start <= self._entry < cursor.stop:
            if self.LoadTree(max(self._entry, 0)) < 0:
                raise missing(self.ClassName(), name, lambda: dir(self))
            cursor = self._cursor
        if (values := cursor.blocks.get(name) or cursor.load(name)) is None:
            raise missing(self.ClassName(), name, lambda: [*self._names(), *dir(self)])
        return values[self._entry - cursor.start]

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_":
            raise AttributeError(name)
        return self.value_of(name)

    def _names(self) -> list[str]:
        if self._entries is not None:
            return list(self._entries.columns)
        return list(self._opened().tree()._branches) if self._locations else []

    def _has(self, name: str) -> bool:
        is_listed = any(key == name or key.startswith(f"{name}.") for key in self._names())
        return is_listed or (self._entries is None and self._opened().find(name) is not None)

    def SetBranchAddress(self, name: str, target: Any, branch: Any = None) -> int:
        if not self._has(name := str(name)):
            raise InputError(f"{self._name}: {unknown('branch', name, self._names())}")
        self._buffers = self._buffers | {name: target}
        if self._entries is not None:
            self._entries.set_buffer(name, target)
        if not is_null(branch):
            store(branch, TBranch(self, name))
        return 0

    def SetMakeClass(self, on: int = 1) -> None:
        """Branches are always read one by one."""

    def ResetBranchAddresses(self) -> None:
        self._buffers = {}

    def SetBranchStatus(self, pattern: str, active: bool = True) -> None:
        """Chooses what CloneTree and CopyTree copy. Reading touches only the branches that are used anyway."""
        if not fnmatch.filter(self._names(), pattern):
            raise InputError(f"{self._name}: {unknown('branch', pattern, self._names())}")
        self._statuses.append((pattern, bool(active)))

    def GetBranchStatus(self, name: str) -> bool:
        return next(
            (active for pattern, active in reversed(self._statuses) if fnmatch.fnmatchcase(name, pattern)), True
        )

    def GetBranch(self, name: str) -> TBranch | None:
        return TBranch(self, name) if self._has(name) else None

    def GetListOfBranches(self) -> TList:
        return TList(TBranch(self, name) for name in self._names())

    GetLeaf, FindBranch, GetListOfLeaves = GetBranch, GetBranch, GetListOfBranches

    def GetNbranches(self) -> int:
        return len(self._names())

    def SetAlias(self, name: str, expression: str) -> bool:
        self._aliases[str(name)] = str(expression)
        return True

    def GetAlias(self, name: str) -> str | None:
        return self._aliases.get(name) or (self._opened().tree().aliases.get(name) if self._locations else None)

    def Show(self, entry: int = -1) -> None:
        self.LoadTree(max(entry if entry >= 0 else self._entry, 0))
        print(f"======> EVENT:{self._entry}")
        for name in self._names():
            print(f" {name:<15} = {self.value_of(name)}")

    def Print(self, option: str = "") -> None:
        print(f"*Tree    :{self._name:<10}: {self._title}\n*Entries : {self.GetEntries()}")
        for number, name in enumerate(self._names()):
            print(f"*Br {number:4} :{name}")
