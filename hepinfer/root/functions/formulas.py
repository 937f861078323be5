"""What a TF1 computes: a formula turned once into a Python function, or the user's own."""

import ast
import functools
import inspect
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, unknown
from hepinfer.expressions import nodes
from hepinfer.expressions.functions import BINARY, CONSTANTS, UNARY, as_double, canonical, find_function
from hepinfer.root.tmath import on_numbers

Compiled = Callable[[Any, Any], Any]  # of the parameters and the variables
VARIABLES = ("x", "y", "z")
_OPERATORS = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div}
_PLAIN = ("exp", "log", "log10", "sqrt", "sin", "cos", "tan", "atan", "tanh", "pow")  # the same in math and numpy


class Formula:
    """A tree, and all that is derived from it on first use."""

    def __init__(self, tree: nodes.Node) -> None:
        self.tree, self.on_arrays, self.is_linear = tree, _compiled(tree), _is_linear(tree)

    def __reduce__(self) -> Any:
        return formula_of, (self.tree,)

    @functools.cached_property
    def on_numbers(self) -> Compiled:
        return _compiled(self.tree, scalar=True)

    @functools.cached_property
    def recorded(self) -> tuple[Any, list[Compiled]]:
        """The tape for compiled fits, which may be None, and what computes its inputs."""
        from hepinfer.fitting.curves.tape import record

        tape = record(self.tree)
        return tape, [_compiled(part) for part in tape.inputs] if tape else []


@functools.lru_cache(maxsize=1024)
def formula_of(tree: nodes.Node) -> Formula:
    return Formula(tree)


def _compiled(tree: nodes.Node, scalar: bool = False) -> Compiled:
    """What `evaluate` computes, as one Python function, since a fit calls it hundreds of times.

    It takes numpy's numbers or, if `scalar`, Python's, and then raises where numpy would give NaN or infinity. No text
    of the formula enters the code: only its numbers, and the functions that its names stand for.
    """
    known: dict[str, Any] = {"__builtins__": {}}

    def constant(value: Any) -> ast.expr:
        known[name := f"c{len(known)}"] = value
        return ast.Name(name, ast.Load())

    def element(array: str, index: int) -> ast.expr:
        return ast.Subscript(ast.Name(array, ast.Load()), ast.Constant(index), ast.Load())

    def build(node: nodes.Node) -> ast.expr:
        parts = [build(child) for child in nodes.children(node)]
        match node:
            case nodes.Slot(int(index)):
                return element("p", index)
            case nodes.Name(name) if name in VARIABLES:
                return element("x", VARIABLES.index(name))
            case nodes.Name(name) if name not in CONSTANTS:
                raise InputError(unknown("name", name, [*VARIABLES, *CONSTANTS]))
            case nodes.Number() | nodes.Name():
                value = node.value if isinstance(node, nodes.Number) else CONSTANTS[node.name]
                return ast.Constant(float(value)) if scalar else constant(np.float64(value))
            case nodes.Unary("-"):
                return ast.UnaryOp(ast.USub(), parts[0])
            case nodes.Binary("^", _, nodes.Number(2)):
                return ast.BinOp(parts[0], ast.Pow(), ast.Constant(2))
            case nodes.Binary(sign) if sign in _OPERATORS:
                return ast.BinOp(parts[0], _OPERATORS[sign](), parts[1])
        return ast.Call(constant(_function_of(node, scalar)), parts, [])

    arguments = ast.arguments([], [ast.arg("p"), ast.arg("x")], None, [], [], None, [])
    code = compile(ast.fix_missing_locations(ast.Expression(ast.Lambda(arguments, build(tree)))), "<formula>", "eval")
    return types.FunctionType(code, known)()


def _function_of(node: nodes.Node, scalar: bool) -> Callable[..., Any]:
    match node:
        case nodes.Binary("^"):
            return math.pow if scalar else np.power
        case nodes.Binary(sign):
            function = BINARY[sign]
        case nodes.Unary(sign):
            function = UNARY[sign]
        case nodes.Conditional():
            function = np.where
        case nodes.Call(name, arguments):
            function = find_function(name, len(arguments))
            if canonical(name) in _PLAIN:
                return getattr(math, canonical(name)) if scalar else function
        case _:
            raise InputError(f"a formula cannot use {nodes.unparse(node)}")
    return on_numbers(function) if scalar else lambda *values: as_double(function(*values))


def _is_linear(node: nodes.Node) -> bool:
    """Whether the formula is linear in its parameters."""

    def constant(part: nodes.Node) -> bool:
        return not any(isinstance(each, nodes.Slot) for each in nodes.walk(part))

    match node:
        case nodes.Binary("+" | "-", left, right):
            return _is_linear(left) and _is_linear(right)
        case nodes.Binary("*", left, right) if constant(left):
            return _is_linear(right)
        case nodes.Binary("*" | "/", left, right):
            return _is_linear(left) and constant(right)
        case nodes.Unary("-", operand):
            return _is_linear(operand)
    return isinstance(node, nodes.Slot) or constant(node)


class PythonFunction:
    """f(x, p) or f(x), called point by point with lists, as in PyROOT. Copies of a TF1 share it."""

    rejected = False  # set through TF1::RejectPoint

    def __init__(self, function: Callable[..., float]) -> None:
        self.function = function
        try:
            inspect.signature(function).bind(0, 0)
        except TypeError:
            self.function = lambda x, p: function(x)
        except ValueError:
            pass  # a compiled function may have no signature

    def __call__(self, parameters: Array, variables: Any) -> Array:
        points = np.stack(np.broadcast_arrays(*variables), axis=-1)
        function, listed = self.function, parameters.tolist()
        values = [function(point, listed) for point in points.reshape(-1, len(variables)).tolist()]
        return np.array(values, dtype=float).reshape(points.shape[:-1])

    def rejects(self, parameters: Array, point: list[float]) -> bool:
        PythonFunction.rejected = False
        self.function(point, parameters.tolist())
        return PythonFunction.rejected
