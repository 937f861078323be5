"""Python functions of the arrays, which serve wherever an expression does."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from hepinfer.errors import InputError, unknown
from hepinfer.ntuple.columns import Column, as_column
from hepinfer.ntuple.terms import ExpressionError, Term
from hepinfer.ntuple.trees import Branch, Tree


class Varied(NamedTuple):
    """A function that gets some branches replaced, as in a systematic."""

    function: Callable[[Any], Any]
    replaced: tuple[tuple[Branch, Term], ...]


class Arrays(Mapping[str, Any]):
    """What a Python function receives: each branch as an awkward array, by key or attribute, read on first use."""

    def __init__(self, tree: Tree, read: Callable[[Branch], Any]) -> None:
        self._tree, self._read = tree, read

    def __getitem__(self, name: str) -> Any:
        if (branch := self._tree.find(name)) is None:
            raise ExpressionError(f"{self._tree.part}: {unknown('branch', name, self)}")
        return self._read(branch)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def __contains__(self, name: object) -> bool:
        return self._tree.find(str(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._tree.names())

    def __len__(self) -> int:
        return len(self._tree.names())


def call_function(function: Callable[[Any], Any], arrays: Arrays, entries: int) -> Column:
    result = function(arrays)
    if np.isscalar(result):
        result = np.full(entries, result)
    if not hasattr(result, "__len__") or len(result) != entries:
        raise InputError(f"the function {name_of(function)} must return an array with one item for each entry")
    try:
        return as_column(result)
    except (TypeError, ValueError):
        raise InputError(f"the function {name_of(function)} must return numbers, or lists of numbers") from None


def name_of(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)
