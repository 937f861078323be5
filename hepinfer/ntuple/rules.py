"""Where TTree::Draw does not follow IEEE arithmetic. Each rule returns its values and the rows that it changed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.expressions.functions import BINARY

Rule = Callable[..., tuple[Any, Any]]


def _zero_outside(function: Callable[..., Any], outside: Callable[..., Any]) -> Rule:
    def rule(*operands: Any) -> tuple[Any, Any]:
        values, changed = function(*operands), outside(*operands)
        return (np.where(changed, 0.0, values) if changed.any() else values), changed

    return rule


def _exp(x: Any) -> tuple[Any, Any]:
    return np.where(x < -700, 0.0, np.exp(np.minimum(x, 700.0))), x > 700


def _atan2(y: Any, x: Any) -> tuple[Any, Any]:
    return np.arctan2(y, x + 0.0), np.False_  # adding 0 turns -0 into 0


# By the name as written: TMath::Sqrt and the like have no such rules.
RULES: dict[str, tuple[Rule, str]] = {
    "/": (_zero_outside(np.divide, lambda _, divisor: divisor == 0), "divides by zero, which gives 0"),
    "%": (_zero_outside(BINARY["%"], lambda _, divisor: np.abs(divisor) < 1), "divides by zero, which gives 0"),
    "sqrt": (lambda x: (np.sqrt(np.abs(x)), x < 0), "has a negative argument, whose sign is ignored"),
    "atan2": (_atan2, ""),
    "TMath::ATan2": (_atan2, ""),
    "exp": (_exp, "has an argument above 700, which is taken as 700"),
    **{
        name: (_zero_outside(getattr(np, name), outside), "has an argument outside its domain, which gives 0")
        for name, outside in {
            "log": lambda x: ~(x > 0),
            "log10": lambda x: ~(x > 0),
            "acos": lambda x: np.abs(x) > 1,
            "asin": lambda x: np.abs(x) > 1,
            "acosh": lambda x: x < 1,
            "atanh": lambda x: np.abs(x) > 1,
        }.items()
    },
}
