"""An open TTree, TNtuple or RNTuple with its friends: finding branches by name, and reading them."""

import bisect
import dataclasses
import functools
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import awkward as ak

from hepinfer.errors import FileError, UnsupportedError
from hepinfer.io.rootfile import find_object, is_remote, open_root, open_root_again, reading
from hepinfer.ntuple.sources import Part

CHUNK_ENTRIES = 50_000  # small enough for a chunk's intermediate arrays to stay in the processor's cache
CHUNK_VALUES = 10_000_000  # entries × branches
_TREES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


class Branch(NamedTuple):
    """A branch or field of a tree, and the members to take from it if it holds records."""

    tree: "Tree"
    key: str
    members: tuple[str, ...] = ()

    def read(self, start: int, stop: int) -> Any:
        with reading(f"{self.key} in {self.tree.part}"):
            array = self.tree.stored_branch(self.key).array(entry_start=start, entry_stop=stop)
        if len(array) != stop - start:
            raise FileError(f"{self.tree.part}: the branch {self.key} has fewer entries than its tree")
        if ak.validity_error(array):  # the kernels trust its offsets
            raise FileError(f"{self.tree.part}: the branch {self.key} is damaged")
        for member in self.members:
            array = array[member]
        return array

    def empty(self) -> Any:
        """An array of its type. Past a TTree's last entry there is no basket to decompress."""
        end = 0 if self.tree.is_rntuple else self.tree.entries
        return self.read(end, end)


def _only_tree(directory: Any, file: str) -> str:
    names = list(dict.fromkeys(name for name, kind in directory.classnames(cycle=False).items() if kind in _TREES))
    if len(names) != 1:
        choice = f"the trees {', '.join(names[:12])}; name one, as in {file}:{names[0]}" if names else "no tree"
        raise FileError(f"{file} holds {choice}")
    return names[0]


class Tree:
    def __init__(self, part: Part, files: ExitStack, opened: list[str]) -> None:
        """`files` closes the files afterwards, and `opened` collects their paths."""
        directory = files.enter_context(open_root_again(part.file))
        with reading(part):
            self.part = dataclasses.replace(part, tree=part.tree or _only_tree(directory, part.file))
            self._stored = stored = find_object(directory, self.part.tree)
            if (kind := getattr(stored, "classname", "directory")) not in _TREES:
                raise FileError(f"{part} is a {kind}, not a tree")
            self.is_rntuple = kind == "ROOT::RNTuple"
            self.entries: int = stored.num_entries
            # A TNtuple keeps these in its TTree base.
            base = stored if kind in ("TTree", "ROOT::RNTuple") else stored.bases[0]
            self.weight = 1.0 if self.is_rntuple else float(base.member("fWeight"))
            self.aliases: dict[str, str] = {} if self.is_rntuple else dict(base.aliases)
        self._files, self.opened = files, opened
        opened.append(part.file)
        self._friends = [self._befriend(alias, friend) for alias, friend in part.friends]

    def _befriend(self, alias: str, part: Part) -> tuple[str, "Tree"]:
        friend = Tree(part, self._files, self.opened)
        if friend.entries != self.entries:
            raise FileError(
                f"the friend {friend.part} has {friend.entries} entries, but {self.part} has {self.entries}"
            )
        return alias or friend.part.tree.rpartition("/")[2], friend

    @functools.cached_property
    def _stored_friends(self) -> list[tuple[str, "Tree"]]:
        """Those that were attached when the tree was written. A relative path starts at the tree's own folder."""
        if self.is_rntuple:
            return []
        with open_root(self.part.file, minimal_ttree_metadata=False) as directory, reading(self.part):
            listed = directory[self.part.tree].member("fFriends", none_if_missing=True) or ()
        friends = []
        for element in listed:
            file, folder = str(element.member("fTitle")), os.path.dirname(self.part.file)
            file = self.part.file if not file else file if is_remote(file) else os.path.join(folder, file)
            friend = Part(file, str(element.member("fTreeName")))
            with open_root(file, minimal_ttree_metadata=False) as directory, reading(friend):
                if find_object(directory, friend.tree).member("fTreeIndex", none_if_missing=True) is not None:
                    raise UnsupportedError(f"{self.part} has the friend {friend}, which is matched by an index")
            friends.append(self._befriend(str(element.member("fName")), friend))
        return friends

    @functools.cached_property
    def _branches(self) -> dict[str, Any]:
        """uproot's branches by their dotted paths."""
        with reading(self.part):
            if self.is_rntuple:
                return dict.fromkeys(self._stored.keys())
            return {path.replace("/", "."): branch for path, branch in self._stored.iteritems(recursive=True)}

    def stored_branch(self, key: str) -> Any:
        if self._branches[key] is None:
            self._branches[key] = self._stored[key]
        return self._branches[key]

    @functools.cached_property
    def _short_names(self) -> dict[str, Branch]:
        """ROOT also finds a nested branch, or a leaf, by its own name."""
        names: dict[str, Branch] = {}
        for key, branch in () if self.is_rntuple else self._branches.items():
            names.setdefault(branch.name.partition("[")[0], Branch(self, key))
            leaves = [str(leaf.member("fName")) for leaf in branch.member("fLeaves")]
            for leaf in leaves:
                found = Branch(self, key, (leaf,) if len(leaves) > 1 else ())
                names.setdefault(leaf, found)
                if leaf != branch.name:
                    names.setdefault(f"{branch.name}.{leaf}", found)
        return names

    def _find_own(self, name: str) -> Branch | None:
        if name in self._branches:
            return Branch(self, name)
        if name in self._short_names:
            return self._short_names[name]
        owner, _, member = name.rpartition(".")
        owner += "." * (f"{owner}." in self._branches)  # a branch's name may end in a dot
        if owner and (found := self._find_own(owner)) and member in found.empty().fields:
            return found._replace(members=(*found.members, member))
        return None

    def _with_friends(self) -> Iterator[tuple[str, "Tree"]]:
        yield self.part.tree.rpartition("/")[2], self
        yield from self._friends
        yield from self._stored_friends

    def find(self, name: str) -> Branch | None:
        """The tree's own branches come before those of its friends. "friend.name" says whose is meant."""
        for alias, tree in self._with_friends():
            if found := tree._find_own(name) or tree._find_own(name.removeprefix(f"{alias}.")):
                return found
        return None

    def names(self) -> list[str]:
        trees = [tree for _, tree in self._with_friends()]
        return list(dict.fromkeys(name for tree in trees for name in (*tree._short_names, *tree._branches)))

    def block_ends(self, key: str) -> list[int]:
        """The entries at which a branch's compressed blocks end."""
        with reading(self.part):
            if self.is_rntuple:
                return [each.num_first_entry + each.num_entries for each in self._stored.cluster_summaries]
            return [int(end) for end in self.stored_branch(key).entry_offsets[1:]]

    def chunks(self, branches: Collection[Branch]) -> Iterator[tuple[int, int]]:
        """Ranges of entries of about one size. Where they can, they end with the blocks of the coarsest branch."""
        first, last = self.part.entries
        start = max(first - self.part.first, 0)
        stop = self.entries if last is None else min(last - self.part.first, self.entries)
        ends = min(filter(None, (branch.tree.block_ends(branch.key) for branch in branches)), key=len, default=[])
        size = min(CHUNK_ENTRIES, CHUNK_VALUES // max(len(branches), 1))
        while start < stop:
            end = _next_end(ends, start + size)
            end = min(end if end <= start + 2 * size else start + size, stop)
            yield start, end
            start = end


def _next_end(ends: list[int], entry: int) -> int:
    place = bisect.bisect_left(ends, entry)
    return ends[place] if place < len(ends) else entry


class Reader:
    """Reads ranges of entries in order. A block that reaches past one range is kept for the next."""

    def __init__(self) -> None:
        self._ends: dict[Branch, list[int]] = {}
        self._kept: dict[Branch, tuple[int, Any]] = {}

    def read(self, branch: Branch, start: int, stop: int) -> Any:
        if branch not in self._ends:
            self._ends[branch] = branch.tree.block_ends(branch.key)
        first, array = self._kept.pop(branch, (start, ()))
        if stop > first + len(array):
            end = min(_next_end(self._ends[branch], stop), branch.tree.entries)
            first, array = start, branch.read(start, end)
        if stop < first + len(array):
            self._kept[branch] = first, array
        return array if len(array) == stop - start else array[start - first : stop - first]


@contextmanager
def open_tree(part: Part) -> Iterator[Tree]:
    with ExitStack() as files:
        yield Tree(part, files, [])


def number_entries(parts: Sequence[Part], entries: tuple[int, int | None] = (0, None)) -> list[Part]:
    """The same parts, knowing their place in the list. This opens every file."""
    counts = []
    for part in parts:
        with open_tree(Part(part.file, part.tree)) as tree:
            counts.append(tree.entries)
    total, first, numbered = sum(counts), 0, []
    for part, count in zip(parts, counts, strict=True):
        numbered.append(dataclasses.replace(part, first=first, total=total, entries=entries))
        first += count
    return numbered
