"""What a TF1 computes: a formula turned once into nested numpy calls, or a Python function."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, unknown
from hepinfer.expressions import nodes
from hepinfer.expressions.functions import BINARY, CONSTANTS, UNARY, as_double, find_function

Compiled = Callable[[Any, Any], Any]  # of the parameters and the variables
VARIABLES = ("x", "y", "z")
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}


@functools.lru_cache(maxsize=4096)
def compiled(node: nodes.Node) -> Compiled:
    """The same as `evaluate` on numpy numbers, without walking the tree in each of a fit's many calls."""
    match node:
        case nodes.Slot(int(index)):
            return lambda p, x: p[index]
        case nodes.Name(name) if name in VARIABLES:
            axis = VARIABLES.index(name)
            return lambda p, x: x[axis]
        case nodes.Name(name) if name not in CONSTANTS:
            raise InputError(unknown("name", name, [*VARIABLES, *CONSTANTS]))
        case nodes.Number() | nodes.Name():
            value = np.float64(node.value if isinstance(node, nodes.Number) else CONSTANTS[node.name])
            return lambda p, x: value
        case nodes.Binary(sign, left, right) if sign in _ARITHMETIC:
            apply, a, b = _ARITHMETIC[sign], compiled(left), compiled(right)
            return lambda p, x: apply(a(p, x), b(p, x))
        case nodes.Binary(sign):
            function = BINARY[sign]
        case nodes.Unary(sign):
            function = UNARY[sign]
        case nodes.Conditional():
            function = np.where
        case nodes.Call(name, arguments):
            function = find_function(name, len(arguments))
        case _:
            raise InputError(f"a formula cannot use {nodes.unparse(node)}")
    parts = [compiled(child) for child in nodes.children(node)]
    if len(parts) == 1 and function in (np.exp, np.negative, np.sqrt, np.log, np.sin, np.cos):
        only = parts[0]
        return lambda p, x: function(only(p, x))
    return lambda p, x: as_double(function(*[part(p, x) for part in parts]))


def shifted(tree: nodes.Node, offset: int) -> nodes.Node:
    """The formula with its parameters numbered from `offset`."""
    if isinstance(tree, nodes.Slot):
        return nodes.Slot(int(tree.key) + offset)
    return nodes.map_children(lambda child: shifted(child, offset), tree)


def is_linear(node: nodes.Node) -> bool:
    """Whether the formula is linear in its parameters."""

    def constant(part: nodes.Node) -> bool:
        return not any(isinstance(each, nodes.Slot) for each in nodes.walk(part))

    match node:
        case nodes.Binary("+" | "-", left, right):
            return is_linear(left) and is_linear(right)
        case nodes.Binary("*", left, right) if constant(left):
            return is_linear(right)
        case nodes.Binary("*" | "/", left, right):
            return is_linear(left) and constant(right)
        case nodes.Unary("-", operand):
            return is_linear(operand)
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

    def __deepcopy__(self, memo: Any) -> "PythonFunction":
        return self

    def __call__(self, parameters: Array, variables: Any) -> Array:
        points, function, listed = (
            np.stack(np.broadcast_arrays(*variables), axis=-1),
            self.function,
            parameters.tolist(),
        )
        values = [function(point, listed) for point in points.reshape(-1, len(variables)).tolist()]
        return np.array(values, dtype=float).reshape(points.shape[:-1])

    def rejects(self, parameters: Array, point: list[float]) -> bool:
        PythonFunction.rejected = False
        self.function(point, parameters.tolist())
        return PythonFunction.rejected
