"""Estimators of a location that numpy lacks."""

import math
from typing import Any

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError
from hepinfer.stats.scalars import as_count, as_number


def _sample(x: Any, axis: int) -> Array:
    values = np.atleast_1d(as_floats(x, "the sample"))
    values = np.moveaxis(values, as_count(axis, "the axis", -values.ndim, values.ndim - 1), -1)
    if not values.shape[-1]:
        raise InputError("the sample is empty")
    return values


def trimmed_mean(x: Any, keep: float, axis: int = -1) -> Any:
    """The mean of the central share `keep` of the sorted values: 1 gives the mean and 0 the median.

    scipy's `trim_mean` would keep one value too many at each end whenever its product rounds to just below an integer.
    """
    if not 0 <= (keep := as_number(keep, "the share to keep")) <= 1:
        raise InputError(f"the share to keep must lie between 0 and 1, not {keep:g}")
    values = np.sort(_sample(x, axis))
    size = values.shape[-1]
    dropped = min(math.floor(size * (1 - keep) / 2 * (1 + 1e-12)), (size - 1) // 2)
    return values[..., dropped : size - dropped].mean(axis=-1)


def mid_range(x: Any, axis: int = -1) -> Any:
    """Halfway between the smallest and the largest value."""
    values = _sample(x, axis)
    return (values.min(axis=-1) + values.max(axis=-1)) / 2
