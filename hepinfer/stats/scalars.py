"""Checks of arguments that are single numbers."""

from typing import Any

from hepinfer.arrays import as_floats
from hepinfer.errors import InputError


def as_number(value: Any, what: str) -> float:
    """One finite number; `what` names it in the error."""
    if (array := as_floats(value, what)).size != 1:
        raise InputError(f"{what} must be one number, not {array.size}")
    return array.item()


def as_count(value: Any, what: str, least: int, most: int) -> int:
    """A size, which may be written as 1e4."""
    if not (least <= (number := as_number(value, what)) <= most and number.is_integer()):
        raise InputError(f"{what} must be a whole number from {least:,} to {most:,}, not {number:g}")
    return int(number)
