"""The formula grammar: TTree::Draw strings, TF1 formulas, formula yields and generic functions.

`parse(text)` gives a tree of the nodes in `nodes`, and `evaluate(tree, values)` computes it with numpy.
"""

from hepinfer.expressions.evaluator import evaluate
from hepinfer.expressions.functions import CONSTANTS, canonical
from hepinfer.expressions.grammar import parse, parse_axes
from hepinfer.expressions.nodes import (
    Binary,
    Call,
    Conditional,
    Index,
    Name,
    Node,
    Number,
    Slot,
    Text,
    Unary,
    children,
    map_children,
    names,
    substitute,
    unparse,
    walk,
)
from hepinfer.expressions.tf1 import Tf1, parse_tf1

__all__ = [
    "CONSTANTS", "Binary", "Call", "Conditional", "Index", "Name", "Node", "Number", "Slot", "Text", "Tf1", "Unary",
    "canonical", "children", "evaluate", "map_children", "names", "parse", "parse_axes", "parse_tf1", "substitute",
    "unparse", "walk",
]  # fmt: skip
