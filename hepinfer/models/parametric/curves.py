"""A user's function of variables and parameters, made to take many parameter points at once."""

import copy
import inspect
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.errors import HepinferError, InputError, ModelError
from hepinfer.models.parameters import Parameter
from hepinfer.models.parametric.arguments import names_in


class TextFunction:
    """A formula such as "a*x + b", or one in the notation of TF1 such as "gaus(0) + pol1(3)".

    The name of a constant is a parameter if it is `listed`.
    """

    def __init__(self, text: str | ex.Node, variables: Sequence[str], listed: Sequence[str]) -> None:
        self.tree, numbered = ex.parse_tf1(text) if isinstance(text, str) else (text, ())
        used = [name for name in names_in(self.tree) if name not in variables]
        named = [name for name in used if name in listed or name not in ex.CONSTANTS]
        if "e" in used and "e" not in listed and not numbered:
            raise ModelError("if e is a parameter, give it a starting value; for Euler's number write exp(1)")
        self.names = (*numbered, *named)
        self._keys = (*variables, *range(len(numbered)), *named)

    def __call__(self, *values: Any) -> Array:
        return ex.evaluate(self.tree, dict(zip(self._keys, values, strict=True)))


def as_function(given: Any, variables: Sequence[str], listed: Sequence[str]) -> Callable[..., Any]:
    return TextFunction(given, variables, listed) if isinstance(given, str | ex.Node) else given


def signature(function: Callable[..., Any], variables: int, listed: Sequence[str]) -> dict[str, Parameter]:
    """The parameters after the variables, each starting at its default or else at 1. `*args` takes those `listed`."""
    if isinstance(function, TextFunction):
        return {name: Parameter(name, 1.0) for name in function.names}
    if not callable(function):
        raise InputError(f"expected a function or a formula, not {type(function).__name__}")
    try:
        items = list(inspect.signature(function).parameters.values())
    except ValueError:
        items = [inspect.Parameter("values", inspect.Parameter.VAR_POSITIONAL)]
    positional = [item for item in items if item.kind in (item.POSITIONAL_ONLY, item.POSITIONAL_OR_KEYWORD)]
    starts = {item.name: item.default if isinstance(item.default, Real) else 1.0 for item in positional[variables:]}
    if any(item.kind == item.VAR_POSITIONAL for item in items):
        starts |= {name: 1.0 for name in listed if name not in starts}
    return {name: Parameter(name, float(start)) for name, start in starts.items()}


def first_call(function: Callable[..., Any], *arguments: Any) -> Any:
    """An exception here is the caller's to see, but the commonest one gets an explanation."""
    try:
        found = function(*arguments)
    except TypeError as error:
        if "'float' object is not" not in str(error):
            raise
        raise ModelError(f"the function must take each parameter as an argument of its own ({error})") from error
    if found is None:
        raise ModelError("the function returns nothing")
    return found


class Curve:
    """Calls `function(*variables, *parameters)` in the fastest of three ways that gives the same numbers.

    It may take arrays for everything, arrays for the variables alone, or single numbers. After the first call, an
    arithmetic exception means that the function is not defined there.
    """

    _undefined: tuple[type[Exception], ...] = (ArithmeticError, ValueError)

    @np.errstate(all="ignore")
    def __init__(self, function: Callable[..., Any], variables: Sequence[Array], starts: Sequence[float]) -> None:
        self.function, self._count, self.pointwise = function, len(variables), True
        self._call: Callable[..., Array] = Curve._at_once
        if isinstance(function, TextFunction):
            function(*variables, *starts)
            return
        try:
            first = np.asarray(first_call(function, *(x.copy() for x in variables), *starts))
        except HepinferError:
            raise
        except (TypeError, ValueError):
            first_call(function, *(x[len(x) // 2] for x in variables), *starts)
            self._call = Curve._by_number
            return
        if first.shape not in ((), (1,), variables[0].shape):
            raise ModelError(f"the function returns an array of shape {first.shape} for {len(variables[0])} places")
        some = slice(1, None, max(len(variables[0]) // 16, 2)) if len(variables[0]) > 1 else slice(None)
        few, moved = [x[some] for x in variables], [1.001 * start + 0.001 for start in starts]
        alone = _attempt(self._guarded, *(x.copy() for x in few), *starts)
        self.pointwise = _same(alone, first[some] if first.size > 1 else first)
        # Shifted points and data sets are the first two axes of the parameters, and the latter have their own x.
        trial = np.array([[starts, moved], [moved, moved], [moved, starts]]).transpose(2, 0, 1)[..., None]
        together = _attempt(self._at_once, *(np.array([x, x[::-1]]) for x in few), *trial) if self.pointwise else None
        if together is None or not (
            _same(together[0, 0], alone) and _same(together[1, 1, ::-1], _attempt(self._guarded, *few, *moved))
        ):
            self._call = Curve._by_point

    def check_pointwise(self, need: str) -> None:
        if not self.pointwise:
            raise ModelError(
                f"the function's value at one x depends on the other x that it is given, as in a sum over them; {need}"
            )

    @property
    def is_quick(self) -> bool:
        return self._call is Curve._at_once

    def lenient(self) -> "Curve":
        """For wild values of the parameters, at which any exception means that the function is not defined."""
        changed = copy.copy(self)
        changed._undefined = (Exception,)
        return changed

    def __call__(self, *values: Array) -> Array:
        try:
            return self._call(self, *values)
        except self._undefined:
            return self._by_point(*values)

    def _at_once(self, *values: Array) -> Array:
        found, shape = np.asarray(self.function(*values), dtype=float), np.broadcast_shapes(*map(np.shape, values))
        return found if found.shape == shape else np.broadcast_to(found, shape)

    def _guarded(self, *values: Any) -> Any:
        try:
            found = self.function(*values)
        except self._undefined:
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


def _attempt(call: Callable[..., Array], *values: Any) -> Array | None:
    try:
        return call(*values)
    except Exception:  # whatever the reason, the function cannot be called in this way
        return None


def _same(left: Array | None, right: Array | None) -> bool:
    if left is None or right is None:
        return False
    if np.size(left) != np.size(right) and 1 not in (np.size(left), np.size(right)):
        return False
    return bool(np.equal(left, right).all()) or np.allclose(left, right, rtol=1e-10, atol=0, equal_nan=True)
