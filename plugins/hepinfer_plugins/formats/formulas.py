"""The formulas of RooFit: named functions of parameters and of each other, with the arithmetic of C++."""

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
            for argument in functions[used].arguments:
                if argument not in functions and not is_parameter(argument):
                    raise FileError(f"the function {used!r} uses {argument!r}, which is not defined")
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
            case expressions.Binary("/", left, right) if _is_integer(left) and _is_integer(right):
                if expressions.names(node) or float(expressions.evaluate(node, {})) % 1:
                    raise FileError(
                        f"the function {callers[-1]!r} divides integers in {expressions.unparse(node)[:40]}, "
                        "which ROOT rounds towards zero; write one of them with a decimal point"
                    )
        return expressions.map_children(lambda child: expanded(child, callers, depth + 1), node)

    return hi.Formula(expressions.unparse(named(name, (), 0)), tuple(parameters))


def _is_integer(node: expressions.Node) -> bool:
    match node:
        case expressions.Number(value):
            return isinstance(value, int)
        case expressions.Unary("-" | "~") | expressions.Binary("+" | "-" | "*" | "/"):
            return all(map(_is_integer, expressions.children(node)))
        case expressions.Conditional(_, then, otherwise):
            return _is_integer(then) and _is_integer(otherwise)
        case expressions.Unary(operator) | expressions.Binary(operator):
            return operator != "^"
    return False


def with_decimals(tree: expressions.Node) -> str:
    """The text in which ROOT, too, takes 1/2 to be 0.5."""

    def converted(node: expressions.Node) -> expressions.Node:
        if isinstance(node, expressions.Number):
            return expressions.Number(float(node.value))
        return node if isinstance(node, expressions.Index) else expressions.map_children(converted, node)

    return expressions.unparse(converted(tree))
