"""What a histogram of boost-histogram, hist, uproot or ROOT says about its bins and its errors."""

from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError


def is_histogram(given: Any) -> bool:
    return hasattr(given, "axes") and hasattr(given, "variances")


def axis_edges(axis: Any) -> Array:
    edges = getattr(axis, "edges", None)
    if edges is None:  # the least that a plottable histogram offers: a (low, high) pair for each bin
        edges = [*(axis[k][0] for k in range(len(axis))), axis[len(axis) - 1][1]]
    return np.array(edges() if callable(edges) else edges, dtype=float)


def are_whole(contents: Array) -> bool:
    return bool((np.abs(contents - np.rint(contents)) < 1e-6).all())


def own_variances(given: Any) -> Array | None:
    """None for bare numbers, and for fractions that were set by hand, which a histogram reports as their variances."""
    variances = given.variances() if is_histogram(given) else None
    if variances is None or (np.array_equal(variances, np.abs(given.values())) and not are_whole(variances)):
        return None
    return variances


def has_lost_variances(given: Any) -> bool:
    """Weights, scaling or subtraction do that to a histogram without the Weight storage."""
    return is_histogram(given) and given.variances() is None


def refuse_lost_variances(given: Any, what: str) -> None:
    if has_lost_variances(given):
        raise InputError(f"{what} is weighted or scaled, and has lost its variances; use the Weight storage")
