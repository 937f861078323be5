"""Dataclasses to plain JSON values and back, guided by their type annotations."""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def stored_fields(record: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(record) if not field.name.startswith("_")]


def encode(value: Any) -> Any:
    """Strict JSON has no non-finite numbers: they become "inf", "-inf" and "nan"."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f" and np.isfinite(value).all():
            return value.tolist()
        return encode(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if dataclasses.is_dataclass(value):
        return {name: encode(getattr(value, name)) for name in stored_fields(value)}
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    return value


def decode(hint: Any, plain: Any) -> Any:
    """The inverse of `encode` for a value annotated as `hint`."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if plain is None:
        return None
    if origin in (types.UnionType, typing.Union):
        return decode(next((option for option in arguments if _fits(option, plain)), arguments[0]), plain)
    if _is_array(origin):
        array = np.array(plain)
        return array.astype(float) if array.dtype.kind == "U" else array
    if hint is float:
        return float(plain)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints = typing.get_type_hints(hint)
        return hint(**{name: decode(hints[name], item) for name, item in plain.items()})
    if hasattr(hint, "_fields"):  # a NamedTuple
        return hint(*map(decode, typing.get_type_hints(hint).values(), plain))
    if origin in (dict, Mapping):
        return {key: decode(arguments[1], item) for key, item in plain.items()}
    if origin is tuple and arguments[-1] is not Ellipsis:
        return tuple(decode(part, item) for part, item in zip(arguments, plain, strict=True))
    if origin in (tuple, list, Sequence):
        items = [decode(arguments[0], item) for item in plain]
        return items if origin is list else tuple(items)
    return plain


def _is_array(origin: Any) -> bool:
    return origin is np.ndarray or getattr(origin, "__name__", "") == "NDArray"


def _fits(hint: Any, plain: Any) -> bool:
    """Whether one option of a union has the JSON shape of `plain`."""
    origin = typing.get_origin(hint) or hint
    if isinstance(plain, list):
        return _is_array(origin) or origin in (tuple, list, Sequence)
    if isinstance(plain, dict):
        return origin in (dict, Mapping) or dataclasses.is_dataclass(origin)
    return origin is type(plain) or (origin is float and (isinstance(plain, int) or plain in ("inf", "-inf", "nan")))
