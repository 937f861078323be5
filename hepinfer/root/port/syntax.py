"""Reading tree-sitter's syntax tree."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import tree_sitter
import tree_sitter_cpp

Node = Any


class Untranslatable(Exception):
    """The message completes "line N: ..."."""


@cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_cpp.language()))


def parse(source: str) -> Node:
    return _parser().parse(source.encode()).root_node


def text(node: Node) -> str:
    return node.text.decode()


def child(node: Node, name: str) -> Node:
    return node.child_by_field_name(name)


def parts(node: Node) -> list[Node]:
    """The named children, without comments."""
    return [each for each in node.named_children if each.type != "comment"] if node else []


def has(node: Node, word: str) -> bool:
    """Whether a keyword such as `static` or `const` qualifies the node."""
    return any(each.child_count <= 1 and text(each) == word for each in node.children)


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(current.children)


def unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression":
        node = parts(node)[0]
    return node


def as_arguments(parameters: Node) -> list[Node]:
    """Read again as arguments what the parser took for parameters, as in `TGraph graph(n, x, y);`."""
    call = parse(f"int _ = _{text(parameters)};")
    if call.has_error:
        raise Untranslatable("these arguments are not valid C++")
    return parts(next(node for node in walk(call) if node.type == "argument_list"))


def path_of(node: Node) -> tuple[list[str], list[Node]]:
    """The parts of a name such as std::max<double>, and the last template arguments in it."""
    if node.type == "qualified_identifier":
        scope, name = (path_of(each) if each else ([""], []) for each in (child(node, "scope"), child(node, "name")))
        return scope[0] + name[0], name[1] or scope[1]
    if node.type.startswith("template_"):
        return [text(child(node, "name"))], parts(child(node, "arguments"))
    return [text(node)], []
