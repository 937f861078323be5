"""A user's function of variables and parameters, made to take many parameter points at once."""

import inspect
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.errors import HepinferError, InputError
from hepinfer.models.parameters import Parameter


class TextFunction:
    """A formula such as "a*x + b", or one in the notation of TF1 such as "gaus(0) + pol1(3)"."""

    def __init__(self, text: str | ex.Node, variables: Sequence[str]) -> None:
        self.tree, numbered = ex.parse_tf1(text) if isinstance(text, str) else (text, ())
        named = [name for name in ex.names(self.tree) if name not in (*variables, *ex.CONSTANTS)]
        self.names = (*numbered, *named)
        self._keys = (*variables, *range(len(numbered)), *named)

    def __call__(self, *values: Any) -> Array:
        return ex.evaluate(self.tree, dict(zip(self._keys, values, strict=True)))


def as_function(given: Any, variables: Sequence[str]) -> Callable[..., Any]:
    return TextFunction(given, variables) if isinstance(given, str | ex.Node) else given


def signature(function: Callable[..., Any], variables: int, listed: Sequence[str]) -> dict[str, Parameter]:
    """The parameters after the variables, each starting at its default or else at 1. `*args` takes those `listed`."""
    if isinstance(function, TextFunction):
        return {name: Parameter(name, 1.0) for name in function.names}
    if not callable(function):
        raise InputError(f"expected a function or a formula, not {function!r}")
    try:
        items = list(inspect.signature(function).parameters.values())
    except ValueError:
        items = [inspect.Parameter("values", inspect.Parameter.VAR_POSITIONAL)]
    positional = [item for item in items if item.kind in (item.POSITIONAL_ONLY, item.POSITIONAL_OR_KEYWORD)]
    starts = {item.name: item.default if isinstance(item.default, Real) else 1.0 for item in positional[variables:]}
    if any(item.kind == item.VAR_POSITIONAL for item in items):
        starts |= {name: 1.0 for name in listed if name not in starts}
    return {name: Parameter(name, float(start)) for name, start in starts.items()}


class Curve:
    """Calls `function(*variables, *parameters)` in the fastest of three ways that gives the same numbers.

    It may take arrays for everything, arrays for the variables alone, or single numbers. An exception at the starting
    values is the caller's to see; later, an arithmetic one means that the function is not defined there.
    """

    def __init__(self, function: Callable[..., Any], variables: Sequence[Array], starts: Sequence[float]) -> None:
        self.function, self._count, self._call = function, len(variables), "_by_point"
        variables = [np.ravel(x)[:: max(np.size(x) // 64, 1)] for x in variables]
        with np.errstate(all="ignore"):
            try:
                np.broadcast_to(function(*variables, *starts), variables[0].shape)
            except HepinferError:
                raise
            except (TypeError, ValueError):
                float(function(*(x[len(x) // 2] for x in variables), *starts))
                self._call = "_by_number"
                return
            shifts = 1e-3 * np.arange(6.0).reshape(3, 2, 1)
            trial = [*(np.array([x, x[::-1]]) for x in variables), *(start * (1 + shifts) + shifts for start in starts)]
            wanted = self._by_point(*trial)
            try:
                if np.allclose(self._at_once(*trial), wanted, rtol=1e-12, atol=0, equal_nan=True):
                    self._call = "_at_once"
            except Exception:  # whatever the reason, it takes one parameter point at a time
                return

    def __call__(self, *values: Array) -> Array:
        return getattr(self, self._call)(*values)

    def _at_once(self, *values: Array) -> Array:
        found, shape = np.asarray(self.function(*values), dtype=float), np.broadcast_shapes(*map(np.shape, values))
        return found if found.shape == shape else np.broadcast_to(found, shape)

    def _guarded(self, *values: Any) -> Any:
        try:
            found = self.function(*values)
        except (ArithmeticError, ValueError):
            return np.nan
        return np.nan if isinstance(found, complex) else found

    def _by_point(self, *values: Array) -> Array:
        arrays = np.broadcast_arrays(*values)
        result = np.empty(arrays[0].shape)
        for row in np.ndindex(result.shape[:-1]):
            variables = (array[row].copy() for array in arrays[: self._count])
            result[row] = self._guarded(*variables, *(array[row][0] for array in arrays[self._count :]))
        return result

    def _by_number(self, *values: Array) -> Array:
        return np.vectorize(self._guarded, otypes=[float])(*values)
