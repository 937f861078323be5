"""Checks of the algorithms' options."""

import math
from collections.abc import Hashable
from numbers import Real
from typing import Any

from hepinfer.errors import InputError


def whole_number(name: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or not 1 <= float(value) <= most or value % 1:
        raise InputError(f"{name} must be a whole number from 1 to {most}, not {value!r}")
    return int(float(value))


def positive_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, Hashable) or value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return bool(value)
