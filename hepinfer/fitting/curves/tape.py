"""A formula as a list of elementary operations, which one kernel evaluates and differentiates."""

import functools
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.expressions import nodes, parse_tf1
from hepinfer.expressions.evaluator import evaluate
from hepinfer.expressions.functions import CONSTANTS, canonical

INPUT, CONSTANT, PARAMETER, ADD, SUBTRACT, MULTIPLY, DIVIDE = range(7)
EXP, LOG, POWER, SIN, COS, ATAN, TANH, ERFC, LESS, IF, LANDAU = range(7, 18)
_OPERATIONS = {"+": ADD, "-": SUBTRACT, "*": MULTIPLY, "/": DIVIDE, "^": POWER, "pow": POWER, "<": LESS}
_OPERATIONS |= {"exp": EXP, "log": LOG, "sin": SIN, "cos": COS, "atan": ATAN, "tanh": TANH, "erfc": ERFC}
_OPERATIONS |= {"only_if": IF, "standard_landau": LANDAU}  # only_if(a, b) is b where a holds, and 0 elsewhere

# All else in terms of those operations: the formula in the arguments [0], [1], ... and the defaults of the last ones.
_REWRITTEN: dict[str, tuple[str, tuple[float, ...]]] = {
    "negative": ("0-[0]", ()),
    "?": ("only_if([0],[1])+only_if(1-only_if([0],1),[2])", ()),
    ">": ("[1]<[0]", ()),
    "<=": ("1-([1]<[0])", ()),
    ">=": ("1-([0]<[1])", ()),
    "&&": ("only_if([0],only_if([1],1))", ()),
    "sign": ("1-2*([0]<0)", ()),
    "abs": ("[0]*sign([0])", ()),
    "sq": ("[0]*[0]", ()),
    "sqrt": ("[0]^0.5", ()),
    "log10": ("log([0])/log(10)", ()),
    "erf": ("1-erfc([0])", ()),
    "TMath::Freq": ("erfc(-[0]/sqrt(2))/2", ()),
    "TMath::Gaus": ("exp(-0.5*(([0]-[1])/[2])^2)/([3] ? sqrt(2*pi)*[2] : 1)", (0, 1, 0)),
    "TMath::BreitWigner": ("[2]/(2*pi*(([0]-[1])^2+[2]^2/4))", (0, 1)),
    "TMath::Landau": ("only_if([2]>0, standard_landau(([0]-[1])/[2])/([3] ? [2] : 1))", (0, 1, 0)),
    "ROOT::Math::crystalball_function": ("only_if([3]>0, ball(([0]-[4])/[3]*sign([1]), abs([1]), [2]))", (0,)),
    "ball": ("[0]>-[1] ? exp(-0.5*[0]^2) : exp(-0.5*[1]^2)*(1-[1]*([1]+[0])/[2])^(-[2])", ()),
}
LANDAU_START, LANDAU_STEP = -2.6, 0.01  # of the knots, in asinh(x)


class Tape(NamedTuple):
    code: Array  # a row for each operation: its kind, then the rows of its two operands or twice its number
    inputs: tuple[nodes.Node, ...]  # the parts of the formula that depend on the variables alone
    constants: Array
    spline: Array


class _Unknown(Exception):
    pass


def _is_input(node: nodes.Node) -> bool:
    """Whether it holds neither a parameter nor a function that exists only here."""
    own = ("only_if", "standard_landau", "ball")
    return not any(isinstance(each, nodes.Slot) or getattr(each, "function", "") in own for each in nodes.walk(node))


def _name(node: nodes.Node) -> str:
    match node:
        case nodes.Binary("^", _, nodes.Number(2)):
            return "sq"
        case nodes.Binary(sign):
            return sign
        case nodes.Unary("-"):
            return "negative"
        case nodes.Conditional():
            return "?"
        case nodes.Call(name):
            return canonical(name)
    raise _Unknown


@functools.cache
def _landau_spline() -> Array:
    """Cubics in asinh(x) for ln Landau(x) + exp(-x - 1), which varies slowly. They are good to 1e-9."""
    from scipy.interpolate import CubicSpline

    from hepinfer.expressions.rootmath import ROOT_MATH

    x = np.sinh(knots := np.arange(LANDAU_START, 16, LANDAU_STEP))
    return CubicSpline(knots, np.log(ROOT_MATH["landau_pdf"](x)) + np.exp(-x - 1)).c.T.copy()


def record(formula: nodes.Node) -> Tape | None:
    """The parameters come first and the result last. None if the formula uses a function that the kernel lacks."""
    last = max((int(node.key) for node in nodes.walk(formula) if isinstance(node, nodes.Slot)), default=-1)
    rows = {(PARAMETER, k, k): k for k in range(last + 1)}
    leaves: dict[int, dict[nodes.Node, int]] = {INPUT: {}, CONSTANT: {}}

    def place(*row: int) -> int:
        return rows.setdefault(row, len(rows))  # type: ignore[arg-type]

    @functools.cache
    def visit(node: nodes.Node) -> int:
        if isinstance(node, nodes.Slot):
            return int(node.key)
        if _is_input(node):
            kind = INPUT if set(nodes.names(node)) - set(CONSTANTS) else CONSTANT
            return place(kind, *[leaves[kind].setdefault(node, len(leaves[kind]))] * 2)
        name, operands = _name(node), nodes.children(node)
        if name == "?" and isinstance(operands[0], nodes.Number):
            return visit(operands[1 if operands[0].value else 2])
        if name in _OPERATIONS:
            return place(_OPERATIONS[name], visit(operands[0]), visit(operands[-1]))
        if name not in _REWRITTEN:
            raise _Unknown
        text, defaults = _REWRITTEN[name]
        rewritten = parse_tf1(text)
        lacking = len(rewritten.parameters) - len(operands)
        arguments = *operands, *map(nodes.Number, defaults[len(defaults) - lacking :])
        return visit(nodes.substitute(rewritten.tree, {nodes.Slot(k): each for k, each in enumerate(arguments)}))

    try:
        if visit(formula) != len(rows) - 1:
            return None
    except _Unknown:
        return None
    code, constants = np.array(list(rows)), np.array([evaluate(node, {}) for node in leaves[CONSTANT]], dtype=float)
    return Tape(code, tuple(leaves[INPUT]), constants, _landau_spline() if LANDAU in code[:, 0] else np.zeros((1, 4)))
