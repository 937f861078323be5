"""The array type used throughout, and conversion of users' numbers to it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepinfer.errors import InputError

Array = NDArray[Any]


def as_floats(values: Any, what: str) -> Array:
    """A fresh float array of finite numbers; `what` names the input in the error."""
    if isinstance(values, np.ndarray) and (values.dtype.kind == "c" or (hasattr(values, "mask") and values.mask.any())):
        fault = "complex" if values.dtype.kind == "c" else "partly masked; fill or drop those entries"
        raise InputError(f"{what} must be plain real numbers, but the array is {fault}")
    try:
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be numbers ({error})") from None
    finite = np.isfinite(array)
    if not finite.all():
        first = int(finite.argmin())
        place = f" at index {first}" if array.ndim else ""
        raise InputError(f"{what} must be finite, but found {array.flat[first]}{place}")
    return array
