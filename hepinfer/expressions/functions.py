"""The operators, functions and constants of formulas, over numpy arrays of doubles."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.errors import InputError, unknown

Function = Callable[..., Any]

CONSTANTS = {
    "pi": math.pi,
    "PI": math.pi,
    "M_PI": math.pi,
    "e": math.e,
    "EULER": math.e,
    "sqrt2": math.sqrt(2),
    "ln10": math.log(10),
    "true": 1.0,
    "false": 0.0,
    "kTRUE": 1.0,
    "kFALSE": 0.0,
}


def as_double(values: Any) -> Any:
    """The nodes of a graph pass as they are, so that evaluating a formula on them builds its graph."""
    return values if hasattr(values, "operands") else np.asarray(values, dtype=float)


def as_bits(values: Any) -> Any:
    """Truncate to 64 bits, with negative numbers in two's complement. What does not fit, or is NaN, gives 0."""
    values = as_double(values)
    size = np.where((values >= -(2.0**63)) & (values < 2.0**64), np.abs(values), 0).astype(np.uint64)
    return np.where(values < 0, np.negative(size), size)


def _bitwise(function: Function) -> Function:
    return lambda *operands: as_double(function(*map(as_bits, operands)))


UNARY: dict[str, Function] = {"-": np.negative, "!": np.logical_not, "~": lambda x: -np.trunc(x) - 1}
BINARY: dict[str, Function] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": lambda a, b: np.fmod(np.trunc(a), np.trunc(b)),
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&&": np.logical_and,
    "||": np.logical_or,
    "&": _bitwise(np.bitwise_and),
    "|": _bitwise(np.bitwise_or),
    "<<": _bitwise(np.left_shift),
    ">>": _bitwise(np.right_shift),
}


def _special(name: str) -> Function:
    def call(x: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(x)

    return call


def _constant(value: float) -> tuple[int, Function]:
    return 0, lambda: value


def _wrap_angle(angle: Any) -> Any:
    return angle - 2 * np.pi * np.floor((angle + np.pi) / (2 * np.pi))


# name: (number of arguments, function)
ELEMENTARY: dict[str, tuple[int, Function]] = {
    **{
        name: (1, getattr(np, name))
        for name in (
            *("sqrt", "cbrt", "exp", "expm1", "log", "log2", "log10", "log1p", "abs", "floor", "ceil", "trunc", "rint"),
            *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
            *("isnan", "isinf", "isfinite"),
        )
    },
    **{name: (2, getattr(np, name)) for name in ("pow", "atan2", "hypot", "fmod", "copysign")},
    "min": (2, lambda a, b: np.where(b < a, b, a)),
    "max": (2, lambda a, b: np.where(a < b, b, a)),
    "TMath::Min": (2, lambda a, b: np.where(a <= b, a, b)),  # these two treat NaN the other way round
    "TMath::Max": (2, lambda a, b: np.where(a >= b, a, b)),
    "sq": (1, np.square),
    "sign": (1, lambda x: np.where(x < 0, -1.0, 1.0)),
    "round": (1, lambda x: np.trunc(x) + np.trunc(2 * (x - np.trunc(x)))),
    "double": (1, as_double),
    "erf": (1, _special("erf")),
    "erfc": (1, _special("erfc")),
    "tgamma": (1, _special("gamma")),
    "lgamma": (1, _special("gammaln")),
    "TVector2::Phi_mpi_pi": (1, _wrap_angle),
    "TMath::Pi": _constant(math.pi),
    "TMath::TwoPi": _constant(2 * math.pi),
    "TMath::PiOver2": _constant(math.pi / 2),
    "TMath::PiOver4": _constant(math.pi / 4),
    "TMath::InvPi": _constant(1 / math.pi),
    "TMath::E": _constant(math.e),
    "TMath::Sqrt2": _constant(math.sqrt(2)),
    "TMath::Ln10": _constant(math.log(10)),
    "TMath::LogE": _constant(math.log10(math.e)),
    "TMath::RadToDeg": _constant(180 / math.pi),
    "TMath::DegToRad": _constant(math.pi / 180),
    "TMath::Infinity": _constant(math.inf),
    "TMath::QuietNaN": _constant(math.nan),
    "TMath::C": _constant(2.99792458e8),
}
_SYNONYMS = {
    "fabs": "abs",
    "int": "trunc",
    "fmin": "min",
    "fmax": "max",
    "TMath::Power": "pow",
    "TMath::Sign": "copysign",
    "TMath::Nint": "rint",
    "TMath::FloorNint": "floor",
    "TMath::CeilNint": "ceil",
    "TMath::Finite": "isfinite",
    **{
        f"TMath::{name}": name.lower()
        for name in (
            *("Sqrt", "Exp", "Log", "Log2", "Log10", "Abs", "Floor", "Ceil", "Sq", "Min", "Max", "Hypot", "IsNaN"),
            *("Sin", "Cos", "Tan", "ASin", "ACos", "ATan", "ATan2", "SinH", "CosH", "TanH", "ASinH", "ACosH", "ATanH"),
            *("Erf", "Erfc"),
        )
    },
}


def canonical(name: str) -> str:
    """One spelling per function: "TMath::Power" gives "pow", and "fabs" gives "abs"."""
    return _SYNONYMS.get(name, name)


def find_function(name: str, count: int) -> Function:
    """The function called `name`, which must take `count` arguments."""
    if canonical(name) in ELEMENTARY:
        needed, function = ELEMENTARY.get(name) or ELEMENTARY[canonical(name)]
        if count != needed:
            raise InputError(f"{name} takes {needed} argument{'s' * (needed != 1)}, not {count}")
        return function
    import inspect

    from hepinfer.expressions.tmath import TMATH

    special = {key if "::" in key else f"TMath::{key}": function for key, function in TMATH.items()}
    if name not in special:
        raise InputError(unknown("function", name, [*ELEMENTARY, *_SYNONYMS, *special]))
    try:
        inspect.signature(special[name]).bind(*range(count))
    except TypeError:
        raise InputError(f"{name} cannot take {count} argument{'s' * (count != 1)}") from None
    except ValueError:
        pass  # a ufunc may have no signature
    return special[name]
