"""TTreeReader, for ported macros. A script in Python loops over the tree itself."""

from typing import Any

from hepinfer.errors import InputError


class TTreeReader:
    def __init__(self, tree: Any, directory: Any = None) -> None:
        """A tree, or its name and its directory."""
        import hepinfer.root as ROOT

        self._tree = (ROOT.gDirectory if directory is None else directory).Get(tree) if isinstance(tree, str) else tree
        if self._tree is None:
            raise InputError(f"TTreeReader finds no tree {tree!r}")
        self._buffers: dict[str, Any] = {}
        self.Restart()

    def bind(self, branch: str, buffer: Any) -> Any:
        """A TTreeReaderValue is a cell, and a TTreeReaderArray a vector, that each step fills."""
        if branch not in self._buffers:
            self._tree.SetBranchAddress(branch, buffer)
        return self._buffers.setdefault(branch, buffer)

    def Restart(self) -> None:
        self._entry = -1

    def Next(self) -> bool:
        self._entry += 1
        return self._tree.GetEntry(self._entry) > 0

    def GetCurrentEntry(self) -> int:
        return self._entry

    def GetEntries(self, force: bool = True) -> int:
        return self._tree.GetEntries()
