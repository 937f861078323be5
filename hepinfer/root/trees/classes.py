"""TTree, TChain and TNtuple. A tree that is being filled is read back through a temporary file."""

import copy
import fnmatch
import functools
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FileError, InputError, UnsupportedError, unknown
from hepinfer.io.rootfile import is_remote, split_location
from hepinfer.ntuple.sources import find_parts
from hepinfer.root.base import TList, TNamed, doubles, is_null, missing, store
from hepinfer.root.directories import current
from hepinfer.root.trees.queries import ALL, Queries
from hepinfer.root.trees.reading import Cursor, copier
from hepinfer.root.trees.writing import Column, Entries


class TBranch(TNamed):
    """Also serves as its leaf."""

    def __init__(self, tree: "TTree", name: str) -> None:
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


class TTree(Queries):
    _entry = -1
    _cursor: Cursor | None = None

    def __init__(self, name: str = "", title: str = "", split: int = 99) -> None:
        super().__init__(name, title)
        self._entries: Entries | None = Entries()  # None for a tree in files
        self._locations: list[str] = []
        self._saved = -1  # the number of entries in the temporary file
        self._friends: dict[str, TTree] = {}
        self._aliases: dict[str, str] = {}
        self._buffers: dict[str, Any] = {}  # replaced, and never changed
        self._statuses: list[tuple[str, bool]] = []
        if name and type(self) is not TChain:
            self.SetDirectory(current())

    @property
    def is_being_filled(self) -> bool:
        return self._entries is not None

    def _growing(self) -> Entries:
        if self._entries is None:
            raise UnsupportedError(f"{self._name} was read from a file and cannot grow; fill its CloneTree() instead")
        return self._entries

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

    def Fill(self) -> int:
        return self._shortcut(TTree.Fill, lambda: self._growing().fill)()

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

    def snapshot(self) -> "TTree":
        """The tree as it is now, to be written later."""
        if self._entries is None:
            return self._copied(np.arange(self.GetEntries()), attach=False)
        frozen = copy.copy(self)
        frozen._entries, frozen._cursor, frozen._buffers, frozen._saved = self._entries.snapshot(), None, {}, -1
        return frozen

    def write_into(self, directory: Any, name: str) -> None:
        self._growing().write_into(directory, name, self._title)

    def AutoSave(self, option: str = "") -> int:
        return self._directory.WriteTObject(self) if self._directory else self.Write()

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
        return self._shortcut(TTree.GetEntry, self._entry_getter)(entry)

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

    def GetCurrentFile(self) -> Any:
        return getattr(self._directory, "_file", None)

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
            entries.extend(
                {
                    name: ak.to_packed(ak.without_parameters(each) if entries.columns[name].is_list else each)
                    for name, each in arrays.items()
                }
            )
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

    def Show(self, entry: int = -1) -> None:
        self.LoadTree(max(entry if entry >= 0 else self._entry, 0))
        print(f"======> EVENT:{self._entry}")
        for name in self._names():
            print(f" {name:<15} = {self.value_of(name)}")

    def Print(self, option: str = "") -> None:
        print(f"*Tree    :{self._name:<10}: {self._title}\n*Entries : {self.GetEntries()}")
        for number, name in enumerate(self._names()):
            print(f"*Br {number:4} :{name}")


_TO_BLANKS = str.maketrans(':,;|"', "     ")


def _absolute(location: str) -> str:
    return location if is_remote(location) else os.path.abspath(os.path.expanduser(location))


def read_tree(location: str, name: str, stored: Any) -> TTree:
    tree = TNtuple() if stored.classname.startswith("TNtuple") else TTree()
    tree._name, tree._title = name, str(stored.member("fTitle", none_if_missing=True) or "")
    file, inner = split_location(location)
    tree._entries, tree._locations = None, [f"{_absolute(file)}:{inner}"]
    return tree


class TChain(TTree):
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
