"""Checks of arguments that are single numbers, or a pair of them."""

from typing import Any

import numpy as np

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


def as_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"the seed must be a generator or a whole number that is not negative, not {seed!r}") from None


def check_range(given: Any, what: str = "the range") -> tuple[float, float]:
    """A pair (low, high); None stands for an endless side."""
    try:
        low, high = given
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a pair (low, high), not {given!r}") from None
    if not low < high:
        raise InputError(f"{what} must have its low end below its high end, not ({low:g}, {high:g})")
    return low, high
