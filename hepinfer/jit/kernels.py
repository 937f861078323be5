"""The one place where numba's options are chosen."""

import ctypes
import functools
import gc
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import entrypoints, types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from hepinfer.arrays import Array
from hepinfer.jit.cache import KernelCache
from hepinfer.jit.calls import failures
from hepinfer.jit.pipeline import Inner, Outer
from hepinfer.jit.records import Record, numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_njit: Any = numba.njit
_INNER = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": Inner}
FIRST_USES: list[Callable[[], Any]] = []  # each compiles or loads a kernel

# Python keeps its frames in blocks of 16 kB, and asks the system for a new one whenever a call crosses an end. For the
# compiler that can cost seconds, so it runs below a frame whose block leaves it half a megabyte.
ROOMY_STACK = 2**16


def _signature(function: Callable[..., Any]) -> tuple[Any, ...]:
    hints = typing.get_type_hints(function, include_extras=True)
    return tuple(numba_type(hint) for name, hint in hints.items() if name != "return")


def _without_extensions(compile_for: Callable[..., Any], *arguments: Any) -> Any:
    """Put off numba's loading of other packages' extensions, which imports awkward and vector and doubles start-up.

    Collecting garbage is put off too: the compiler makes millions of objects.
    """
    with global_compiler_lock:
        loaded, entrypoints._already_initialized = getattr(entrypoints, "_already_initialized", True), True
        collects = gc.isenabled()
        gc.disable()
        try:
            return compile_for(*arguments)
        finally:
            entrypoints._already_initialized = loaded
            if collects:
                gc.enable()


_without_extensions.__code__ = _without_extensions.__code__.replace(co_stacksize=ROOMY_STACK)


def _for_python(function: Function, **options: Any) -> Function:
    compiled: Any = _njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=Outer, **_OPTIONS, **options)(function)
    compiled._cache = KernelCache(function)
    if hasattr(compiled, "_compile_for_args"):
        compiled._compile_for_args = functools.partial(_without_extensions, compiled._compile_for_args)
    if Array not in typing.get_type_hints(function, include_extras=True).values():
        FIRST_USES.append(lambda: _without_extensions(compiled.compile, _signature(function)))
    return compiled


def _inner(function: Function, **options: Any) -> Function:
    """numba would compile it once more for each constant that it is called with."""
    compiled: Any = _njit(**_INNER, **options)(function)
    if template := getattr(compiled, "get_call_template", None):
        compiled.get_call_template = lambda given, named: template(tuple(map(types.unliteral, given)), named)
    return compiled


def kernel(function: Function) -> Function:
    """Compile a function on first call and cache the machine code."""
    return _for_python(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and so skips reference counting: slices cost nothing.

    It is compiled ahead of use if its annotations are those of `records.py`.
    """
    return _for_python(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only other kernels call. Leaving out its Python wrapper shortens compilation."""
    return _inner(function, **_OPTIONS)


def inline_kernel(function: Function) -> Function:
    """An inner kernel small enough to be copied into its callers."""
    return _inner(function, forceinline=True, **_OPTIONS)


def exact_kernel(function: Function) -> Function:
    """An inline kernel whose sums keep their order, for arithmetic that relies on rounding."""
    return _inner(function, forceinline=True, error_model="numpy", fastmath={"contract"})


class Routine:
    """A kernel `(task: int, record) -> float` that Python calls directly, and other kernels by its `address`.

    Routines are compiled separately and on first use, so a model pays only for those that it needs. They run without
    the GIL.
    """

    def __init__(self, function: Callable[[int, Any], float]) -> None:
        self._function = function
        FIRST_USES.append(lambda: self.address)

    @functools.cached_property
    def _compiled(self) -> Any:
        signature = _signature(self._function), types.float64
        compiled: Any = CFunc(self._function, signature, {}, _OPTIONS | {"_nrt": False}, Outer)
        compiled._cache = KernelCache(self._function)
        _without_extensions(compiled.compile)
        return compiled

    @functools.cached_property
    def address(self) -> int:
        return self._compiled.address

    @functools.cached_property
    def _call(self) -> Callable[[int, int], float]:
        return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)(self.address)

    def __call__(self, task: int, record: Record) -> float:
        try:
            return self._call(task, record.address)
        finally:
            failures.raise_first()


routine = Routine
