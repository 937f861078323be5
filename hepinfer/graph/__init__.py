"""Expressions of parameters, observables and constants, with exact derivatives and one compiled evaluator.

Arithmetic, numpy's functions and scipy.special's all work on a `Node`, so a function written for arrays builds a graph
when it is called on nodes. Nothing here loads numba until a graph is evaluated.
"""

from hepinfer.graph.formulas import formula, traced
from hepinfer.graph.integrals import integral, tabulated
from hepinfer.graph.nodes import ONE, ZERO, Node, Operand, as_node, derivative, substitute, variable, walk, where
from hepinfer.graph.operations import external, held, look_up, lower_product, table
from hepinfer.graph.program import evaluate
from hepinfer.graph.special import landau, voigt
from hepinfer.graph.structure import peaks_of, scaled

__all__ = [
    "ONE", "ZERO", "Node", "Operand", "as_node", "derivative", "evaluate", "external", "formula", "held", "integral",
    "landau", "look_up", "lower_product", "peaks_of", "scaled", "substitute", "table", "tabulated", "traced",
    "variable", "voigt", "walk", "where",
]  # fmt: skip
