"""The nodes of a graph, their arithmetic and their derivatives. Equal expressions are one node."""

import math
import operator
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Union

import numpy as np

Operand = Union["Node", float]


@dataclass(frozen=True, eq=False)
class Operation:
    """What a node does. The kernel has a branch for each, under its `name`.

    `partials(node, *operands)` gives the derivative by each operand. An operation that they do not describe has
    `slope(node, variable)` instead. `fold` computes it on constants. One that `binds` its first operand, as an integral
    does its variable, does not depend on that.
    """

    name: str
    fold: Callable[..., Any] | None = None
    partials: Callable[..., Sequence[Operand]] | None = None
    slope: Callable[["Node", "Node"], "Node"] | None = None
    binds: bool = False
    by_name: ClassVar[dict[str, "Operation"]] = {}

    def __post_init__(self) -> None:
        self.by_name[self.name] = self

    def __call__(self, *operands: Operand, payload: Any = None) -> "Node":
        nodes = tuple(map(as_node, operands))
        if self.fold and all(node.operation is CONSTANT for node in nodes):
            with np.errstate(all="ignore"):
                return constant(self.fold(*(np.float64(node.payload) for node in nodes)))
        return _interned(self, nodes, payload)


NUMPY: dict[Any, Callable[..., Any]] = {}  # numpy's and scipy's functions, by name, as functions of nodes


class Node:
    """An expression. `inputs` are the variables that it depends on. Comparisons give nodes that are 0 or 1."""

    __slots__ = ("__weakref__", "inputs", "operands", "operation", "payload", "slopes")
    operation: Operation
    operands: tuple["Node", ...]
    payload: Any  # a constant's value, a variable's name, or what else the operation needs
    inputs: frozenset["Node"]
    slopes: dict["Node", "Node"]  # the derivatives that were asked for

    def __repr__(self) -> str:
        return repr(self.payload) if not self.operands else f"<{self.operation.name} of {len(self.inputs)} variables>"

    def __reduce__(self) -> tuple[Any, ...]:
        """As a flat list, since a long sum would be too deep for pickle."""
        place = {node: index for index, node in enumerate(walk([self]))}
        return _rebuilt, ([(node.operation.name, [place[o] for o in node.operands], node.payload) for node in place],)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1:
            return NotImplemented
        return NUMPY[ufunc.__name__](*operands) if ufunc.__name__ in NUMPY else NUMPY[None](ufunc, *operands)

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, options: Any) -> Any:
        return NUMPY[function.__name__](*arguments, **options) if function.__name__ in NUMPY else NotImplemented

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a node is not an array")

    def __bool__(self) -> bool:
        raise TypeError("a node has no truth value")

    __hash__ = object.__hash__

    def __add__(self, other: Operand) -> "Node":
        return add(self, other)

    def __sub__(self, other: Operand) -> "Node":
        return subtract(self, other)

    def __rsub__(self, other: Operand) -> "Node":
        return subtract(other, self)

    def __mul__(self, other: Operand) -> "Node":
        return multiply(self, other)

    def __truediv__(self, other: Operand) -> "Node":
        return divide(self, other)

    def __rtruediv__(self, other: Operand) -> "Node":
        return divide(other, self)

    def __pow__(self, other: Operand) -> "Node":
        return NUMPY["power"](self, other)

    def __rpow__(self, other: Operand) -> "Node":
        return NUMPY["power"](other, self)

    def __neg__(self) -> "Node":
        return multiply(self, -1.0)

    def __pos__(self) -> "Node":
        return self

    def __abs__(self) -> "Node":
        return NUMPY["absolute"](self)

    def __lt__(self, other: Operand) -> "Node":
        return NUMPY["less"](self, other)

    def __gt__(self, other: Operand) -> "Node":
        return NUMPY["less"](other, self)

    def __le__(self, other: Operand) -> "Node":
        return NUMPY["less_equal"](self, other)

    def __ge__(self, other: Operand) -> "Node":
        return NUMPY["less_equal"](other, self)

    def __eq__(self, other: Any) -> "Node":  # type: ignore[override]
        return NUMPY["equal"](self, other)

    def __ne__(self, other: Any) -> "Node":  # type: ignore[override]
        return 1 - (self == other)

    def __or__(self, other: Operand) -> "Node":
        return where(self, 1.0, other)

    def __and__(self, other: Operand) -> "Node":
        return where(self, other, 0.0)

    def __invert__(self) -> "Node":
        return 1 - self

    __radd__, __rmul__, __ror__, __rand__ = __add__, __mul__, __or__, __and__


_NODES: "weakref.WeakValueDictionary[Hashable, Node]" = weakref.WeakValueDictionary()


def _interned(operation: Operation, operands: tuple[Node, ...], payload: Any = None) -> Node:
    key = operation, payload, *map(id, operands)
    if (node := _NODES.get(key)) is None:
        node = Node()
        node.operation, node.operands, node.payload, node.slopes = operation, operands, payload, {}
        node.inputs = operands[0].inputs if operands else frozenset([node] if operation is VARIABLE else ())
        for operand in operands[1:]:
            if not operand.inputs <= node.inputs:
                node.inputs |= operand.inputs
        if operation.binds:
            node.inputs -= operands[0].inputs
        node = _NODES.setdefault(key, node)
    return node


def _rebuilt(rows: list[tuple[str, list[int], Any]]) -> Node:
    nodes: list[Node] = []
    for name, operands, payload in rows:
        nodes.append(_interned(Operation.by_name[name], tuple(nodes[index] for index in operands), payload))
    return nodes[-1]


def constant(value: Any) -> Node:
    return _interned(CONSTANT, (), math.nan if value != value else float(value))


def variable(name: Hashable) -> Node:
    """An input of a graph. Parameters are named by text, and everything else by tuples, so the two never clash."""
    return _interned(VARIABLE, (), name)


def as_node(value: Any) -> Node:
    if type(value) is Node:
        return value
    if not isinstance(value, float | int) and np.ndim(value):
        raise TypeError("a graph takes single numbers, not arrays")
    return constant(value)


CONSTANT, VARIABLE = Operation("constant"), Operation("variable")
ZERO, ONE = constant(0.0), constant(1.0)
ADD = Operation("add", operator.add, lambda node, a, b: (ONE, ONE))
MULTIPLY = Operation("multiply", operator.mul, lambda node, a, b: (b, a))
SUBTRACT = Operation("subtract", operator.sub, slope=lambda node, by: subtract(*_slopes(node.operands, by)))
DIVIDE = Operation("divide", operator.truediv, lambda node, a, b: (1 / b, node * (-1 / b)))
WHERE = Operation("where", slope=lambda node, by: where(node.operands[0], *_slopes(node.operands[1:], by)))


def add(a: Operand, b: Operand) -> Node:
    a, b = as_node(a), as_node(b)
    return b if a is ZERO else a if b is ZERO else ADD(a, b)


def subtract(a: Operand, b: Operand) -> Node:
    a, b = as_node(a), as_node(b)
    return a if b is ZERO else -b if a is ZERO else SUBTRACT(a, b)


def multiply(a: Operand, b: Operand) -> Node:
    a, b = as_node(a), as_node(b)
    if a is ZERO or b is ZERO:
        return ZERO
    return b if a is ONE else a if b is ONE else MULTIPLY(a, b)


def divide(a: Operand, b: Operand) -> Node:
    a, b = as_node(a), as_node(b)
    return a if b is ONE or (a is ZERO and b is not ZERO) else DIVIDE(a, b)


def where(condition: Operand, then: Operand, otherwise: Operand) -> Node:
    """`then` where the condition is not zero. The other branch may be NaN, and so may its derivatives."""
    condition, then, otherwise = as_node(condition), as_node(then), as_node(otherwise)
    if condition.operation is CONSTANT:
        return then if condition.payload else otherwise
    return then if then is otherwise else WHERE(condition, then, otherwise)


def walk(roots: Iterable[Node], below: Callable[[Node], Iterable[Node]] = lambda node: node.operands) -> Iterator[Node]:
    """Each node once, after all those `below` it."""
    seen = set[Node]()
    pending: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while pending:
        for operand in pending[-1][1]:
            if operand not in seen:
                seen.add(operand)
                pending.append((operand, iter(below(operand))))
                break
        else:
            if (node := pending.pop()[0]) is not None:
                yield node


def _slopes(nodes: Iterable[Node], by: Node) -> list[Node]:
    return [derivative(node, by) for node in nodes]


def derivative(root: Node, by: Node) -> Node:
    """The exact derivative by a variable, as a further node."""
    if by not in root.inputs:
        return ZERO

    def unknown(node: Node) -> list[Node]:
        operands = node.operands if node.operation.partials or node.operation in (SUBTRACT, WHERE) else ()
        return [operand for operand in operands if by in operand.inputs and by not in operand.slopes]

    for node in walk([root], unknown) if by not in root.slopes else ():
        operation, slope = node.operation, ONE if node is by else ZERO
        if operation.slope:
            slope = operation.slope(node, by)
        elif operation.partials:
            for operand, partial in zip(node.operands, operation.partials(node, *node.operands), strict=True):
                slope = slope + operand.slopes.get(by, ZERO) * partial
        node.slopes[by] = slope
    return root.slopes[by]


_SIMPLIFYING: dict[Operation, Any] = {ADD: add, SUBTRACT: subtract, MULTIPLY: multiply, DIVIDE: divide, WHERE: where}


def substitute(root: Node, replacements: Mapping[Node, Operand]) -> Node:
    """The expression with others in place of some of its nodes."""
    done = {old: as_node(new) for old, new in replacements.items()}

    def affected(node: Node) -> list[Node]:
        operands = () if node in done else node.operands
        return [operand for operand in operands if any(old.inputs <= operand.inputs for old in replacements)]

    for node in walk([root], affected):
        if node not in done and node.operands:
            operands = [done.get(operand, operand) for operand in node.operands]
            simplify = _SIMPLIFYING.get(node.operation)
            done[node] = simplify(*operands) if simplify else node.operation(*operands, payload=node.payload)
    return done.get(root, root)
