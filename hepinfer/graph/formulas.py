"""Formulas and Python functions as graphs: both are simply evaluated on nodes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hepinfer.errors import HepinferError
from hepinfer.graph.nodes import Node, as_node
from hepinfer.graph.operations import external


def traced(function: Callable[..., Any], *operands: Any) -> Any:
    """What the function returns for nodes, or None if it needs real numbers or arrays."""
    try:
        with np.errstate(all="ignore"):
            result = function(*operands)
        return [as_node(item) for item in result] if isinstance(result, list | tuple) else as_node(result)
    except HepinferError:
        raise
    except Exception:  # whatever the reason, it cannot be traced
        return None


def _applied(function: Callable[..., Any], *operands: Any) -> Any:
    if not any(isinstance(operand, Node) for operand in operands):
        return function(*operands)
    node = traced(function, *(own if isinstance(own, Node) else own[()] for own in operands))
    return external(function, *operands) if node is None else node


def formula(tree: Any, values: Mapping[Any, Any]) -> Node:
    """The graph of a parsed formula. `values` are as for `expressions.evaluate`, and may be nodes."""
    from hepinfer.expressions import evaluate

    return as_node(evaluate(tree, values, _applied))
