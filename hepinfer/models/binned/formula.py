"""Formulas of parameters, compiled to the engine's nodes."""

import math
from collections.abc import Mapping, Sequence

from hepinfer.engine import formulas as op
from hepinfer.errors import HepinferError, ModelError
from hepinfer.models.binned.modifiers import Formula

Tree = tuple  # (operation, operands...), (PARAMETER, name) or (CONSTANT, value)
ONE: Tree = (op.CONSTANT, 1.0)

_OPERATORS = {"*": op.MULTIPLY, "+": op.ADD, "-": op.SUBTRACT, "/": op.DIVIDE, "<": op.LESS}
_FUNCTIONS = {
    ("exp", 1): op.EXP, ("log", 1): op.LOG, ("abs", 1): op.ABS, ("sin", 1): op.SIN, ("cos", 1): op.COS,
    ("atan", 1): op.ATAN, ("tanh", 1): op.TANH, ("erf", 1): op.ERF, ("min", 2): op.MINIMUM, ("max", 2): op.MAXIMUM,
}  # fmt: skip


def formula_tree(formula: Formula, where: str = "") -> Tree:
    from hepinfer import expressions  # the grammar takes time to load, and most models have no formula

    def convert(node: expressions.Node) -> Tree:
        if all(name in expressions.CONSTANTS for name in expressions.names(node)):
            return op.CONSTANT, float(expressions.evaluate(node, {}))
        match node:
            case expressions.Name(name):
                return op.PARAMETER, name
            case expressions.Index(name, (expressions.Number(index),)):
                if name != "x":
                    return op.PARAMETER, f"{name}[{int(index)}]"
                if not 0 <= index < len(formula.arguments):
                    raise ModelError(f"there is no argument number {index:g}")
                return op.PARAMETER, formula.arguments[int(index)]
            case expressions.Unary("-", operand):
                return op.MULTIPLY, (op.CONSTANT, -1.0), convert(operand)
            case expressions.Binary(operator, left, right):
                return _apply(operator, convert(left), convert(right))
            case expressions.Call(function, arguments):
                return _apply(expressions.canonical(function), *map(convert, arguments))
        raise ModelError(f"{expressions.unparse(node)!r} is not supported in a yield")

    try:
        return convert(expressions.parse(formula.expression))
    except HepinferError as error:
        raise ModelError(f"{where}, formula {formula.expression!r}: {error}") from None


def _apply(name: str, *operands: Tree) -> Tree:
    first = operands[0]
    match name, len(operands):
        case _, 2 if name in _OPERATORS:
            return _OPERATORS[name], *operands
        case key if key in _FUNCTIONS:
            return _FUNCTIONS[key], *operands
        case "^" | "pow", 2:
            return op.FIXED_POWER if operands[1][0] == op.CONSTANT else op.POWER, *operands
        case ">", 2:
            return op.LESS, operands[1], first
        case "<=" | ">=", 2:
            return op.SUBTRACT, ONE, _apply(">" if name == "<=" else "<", *operands)
        case "sqrt" | "sq", 1:
            return op.FIXED_POWER, first, (op.CONSTANT, 0.5 if name == "sqrt" else 2.0)
        case "log10", 1:
            return op.DIVIDE, (op.LOG, first), (op.CONSTANT, math.log(10))
        case "tan", 1:
            return op.DIVIDE, (op.SIN, first), (op.COS, first)
    raise ModelError(f"{name!r} with {len(operands)} operands is not supported in a yield")


def _leaves(tree: Tree) -> list[str]:
    if tree[0] in (op.PARAMETER, op.CONSTANT):
        return [tree[1]] if tree[0] == op.PARAMETER else []
    return [name for operand in tree[1:] for name in _leaves(operand)]


def formula_parameters(formula: Formula, where: str = "") -> list[str]:
    return _leaves(formula_tree(formula, where))


class Nodes:
    """All formulas of a model in one table. Terms with the same factors share their nodes."""

    def __init__(self, index_of: Mapping[str, int]) -> None:
        self.rows: list[tuple[int, int, int, int]] = []
        self.constants: list[float] = []
        self._index_of = index_of
        self._roots: dict[tuple[Tree, ...], int] = {}

    def product(self, factors: Sequence[Tree]) -> int:
        """The root node of a product."""
        key = tuple(factors) or (ONE,)
        if key not in self._roots:
            root = self._append(key[0])
            for factor in key[1:]:
                root = self._node(op.MULTIPLY, root, self._append(factor))
            self._roots[key] = root
        return self._roots[key]

    def _append(self, tree: Tree) -> int:
        if tree[0] not in (op.PARAMETER, op.CONSTANT):
            operands = [self._append(operand) for operand in tree[1:]]
            return self._node(tree[0], operands[0], operands[-1])
        is_parameter = tree[0] == op.PARAMETER
        self.rows.append((tree[0], self._index_of[tree[1]] if is_parameter else 0, 0, len(self.rows)))
        self.constants.append(0.0 if is_parameter else tree[1])
        return len(self.rows) - 1

    def _node(self, operation: int, left: int, right: int) -> int:
        self.rows.append((operation, left, right, self.rows[left][3]))
        self.constants.append(0.0)
        return len(self.rows) - 1
