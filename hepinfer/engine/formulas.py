"""Formulas of parameters, with exact first and second derivatives. A product of free factors is the commonest one."""

import math

from hepinfer.arrays import Array
from hepinfer.engine.algebra import add_outer, clear
from hepinfer.jit import inline_kernel, inner_kernel

PARAMETER, CONSTANT, MULTIPLY, ADD, SUBTRACT, DIVIDE, POWER, MINIMUM, MAXIMUM, LESS = range(10)
EXP, LOG, ABS, SIN, COS, ATAN, TANH, ERF, FIXED_POWER = range(10, 19)  # of one operand
ADJOINT = 6


@inner_kernel
def _operate(operation: int, a: float, b: float) -> tuple[float, float, float, float, float, float]:
    """The value and its derivatives by a, b, aa, ab and bb."""
    if operation == ADD:
        return a + b, 1.0, 1.0, 0.0, 0.0, 0.0
    if operation == SUBTRACT:
        return a - b, 1.0, -1.0, 0.0, 0.0, 0.0
    if operation == DIVIDE:
        return a / b, 1 / b, -a / (b * b), 0.0, -1 / (b * b), 2 * a / (b * b * b)
    if operation in (POWER, FIXED_POWER):
        value = a**b
        slope = b * a ** (b - 1) if b != 0 else 0.0
        curve = b * (b - 1) * a ** (b - 2) if b != 0 and b != 1 else 0.0
        if operation == FIXED_POWER:
            return value, slope, 0.0, curve, 0.0, 0.0
        log = math.log(a)
        return value, slope, value * log, curve, value / a + slope * log, value * log * log
    if operation in (MINIMUM, MAXIMUM):
        first = 1.0 if (a < b) == (operation == MINIMUM) else 0.0
        return (a if first else b), first, 1 - first, 0.0, 0.0, 0.0
    value = slope = curve = 0.0
    if operation == LESS:
        value = 1.0 if a < b else 0.0
    elif operation == EXP:
        value = slope = curve = math.exp(a)
    elif operation == LOG:
        value, slope, curve = math.log(a), 1 / a, -1 / (a * a)
    elif operation == ABS:
        value, slope = abs(a), math.copysign(1.0, a)
    elif operation == SIN:
        value, slope, curve = math.sin(a), math.cos(a), -math.sin(a)
    elif operation == COS:
        value, slope, curve = math.cos(a), -math.sin(a), -math.cos(a)
    elif operation == ATAN:
        value, slope = math.atan(a), 1 / (1 + a * a)
        curve = -2 * a * slope * slope
    elif operation == TANH:
        value = math.tanh(a)
        slope = 1 - value * value
        curve = -2 * value * slope
    elif operation == ERF:
        value, slope = math.erf(a), 2 / math.sqrt(math.pi) * math.exp(-a * a)
        curve = -2 * a * slope
    return value, slope, 0.0, curve, 0.0, 0.0


@inner_kernel
def evaluate_nodes(nodes: Array, constants: Array, x: Array, out: Array) -> None:
    for i in range(len(nodes)):
        operation = nodes[i, 0]
        if operation == PARAMETER:
            out[i, 0] = x[nodes[i, 1]]
        elif operation == CONSTANT:
            out[i, 0] = constants[i]
        else:
            a, b = out[nodes[i, 1], 0], out[nodes[i, 2], 0]
            result = (a * b, b, a, 0.0, 1.0, 0.0) if operation == MULTIPLY else _operate(operation, a, b)
            out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4], out[i, 5] = result


@inline_kernel
def add_node_gradient(nodes: Array, values: Array, root: int, scale: float, out: Array) -> None:
    """Add scale × the gradient of a subtree to `out`, and leave each of its nodes' adjoints in `values`."""
    values[root, ADJOINT] = scale
    for i in range(root, nodes[root, 3] - 1, -1):
        adjoint = values[i, ADJOINT]
        if nodes[i, 0] == PARAMETER:
            out[nodes[i, 1]] += adjoint
        elif nodes[i, 0] != CONSTANT:  # an operation of one operand names it twice, so the left one is written last
            values[nodes[i, 2], ADJOINT] = adjoint * values[i, 2]
            values[nodes[i, 1], ADJOINT] = adjoint * values[i, 1]


@inner_kernel
def add_node_hessian(nodes: Array, values: Array, root: int, scale: float, half: Array, a: Array, b: Array) -> None:
    """Add to `half` a matrix that with its transpose sums to scale × the formula's Hessian. `a`, `b` are scratch."""
    for i in range(nodes[root, 3], root + 1):
        if nodes[i, 0] > CONSTANT and (values[i, 3] != 0 or values[i, 4] != 0 or values[i, 5] != 0):
            add_node_gradient(nodes, values, root, scale, a)
            adjoint = values[i, ADJOINT]
            clear(a)
            clear(b)
            add_node_gradient(nodes, values, nodes[i, 1], 1.0, a)
            add_node_gradient(nodes, values, nodes[i, 2], 1.0, b)
            add_outer(half, 0.5 * adjoint * values[i, 3], a, a)
            add_outer(half, adjoint * values[i, 4], a, b)
            add_outer(half, 0.5 * adjoint * values[i, 5], b, b)
