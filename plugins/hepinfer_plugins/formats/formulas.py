"""Named functions of parameters and of each other, written out as one formula."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import hepinfer as hi
from hepinfer import expressions
from hepinfer.errors import FileError

MAX_NODES = 10_000
MAX_DEPTH = 100


class Function(NamedTuple):
    """`arguments` are the names that @0, @1, ... stand for; the expression may also spell names out."""

    expression: str
    arguments: Sequence[str] = ()


def expand(name: str, functions: Mapping[str, Function], is_parameter: Callable[[str], bool]) -> "hi.Formula":
    """The function `name` in terms of parameters alone."""
    parameters: dict[str, int] = {}
    size = 0

    def named(used: str, callers: tuple[str, ...], depth: int) -> expressions.Node:
        if used in callers:
            raise FileError(f"the function {used!r} depends on itself")
        if used in functions:
            return expanded(expressions.parse(functions[used].expression), (*callers, used), depth + 1)
        if is_parameter(used):
            return expressions.Index("x", (expressions.Number(parameters.setdefault(used, len(parameters))),))
        if used in expressions.CONSTANTS:
            return expressions.Number(expressions.CONSTANTS[used])
        raise FileError(f"the function {(callers or (name,))[-1]!r} uses {used!r}, which is not defined")

    def expanded(node: expressions.Node, callers: tuple[str, ...], depth: int) -> expressions.Node:
        nonlocal size
        size += 1
        if size > MAX_NODES or depth > MAX_DEPTH:
            raise FileError(f"the function {name!r} is past the limit of {MAX_NODES} terms or {MAX_DEPTH} levels")
        match node:
            case expressions.Name(used):
                return named(used, callers, depth)
            case expressions.Index("x", (expressions.Number(int(position)),)):
                arguments = functions[callers[-1]].arguments
                if position >= len(arguments):
                    raise FileError(f"the function {callers[-1]!r} uses @{position} but has {len(arguments)} arguments")
                return named(arguments[position], callers, depth)
        return expressions.map_children(lambda child: expanded(child, callers, depth + 1), node)

    return hi.Formula(expressions.unparse(named(name, (), 0)), tuple(parameters))
