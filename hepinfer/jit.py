"""The one place where numba's options and its cache are chosen.

numba watches only a function's own file, so the cache folder is keyed on all the sources beside it.
A kernel may therefore call only kernels of its own folder.
"""

import functools
import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import entrypoints, event
from numba.core.compiler_lock import global_compiler_lock

from hepinfer.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


class _CompileNotice(event.Listener):
    """Explains the wait when the cache is cold."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("hepinfer"):
            self.said = True
            logging.getLogger("hepinfer").warning("hepinfer is compiling its kernels; later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@functools.cache
def _cache_folder(sources: Path) -> Path | None:
    """A writable folder for the kernels in `sources`, or None if they must compile in every process."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in [Path(__file__), *sorted(sources.glob("*.py"))]:
        digest.update(path.read_bytes())
    return cache_folder(f"kernels/{digest.hexdigest()[:16]}", os.environ.get("NUMBA_CACHE_DIR"))


def _without_extensions(compile_for: Callable[..., Any], *arguments: Any) -> Any:
    """Put off numba's loading of other packages' extensions, which imports awkward and vector and doubles start-up."""
    with global_compiler_lock:
        loaded, entrypoints._already_initialized = getattr(entrypoints, "_already_initialized", True), True
        try:
            return compile_for(*arguments)
        finally:
            entrypoints._already_initialized = loaded


def _compile(function: Function, **options: Any) -> Function:
    folder = _cache_folder(Path(inspect.getfile(function)).parent)
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, str(folder or "")
    try:
        compiled = numba.njit(cache=folder is not None, **_OPTIONS, **options)(function)  # type: ignore[call-overload]
    finally:
        config.CACHE_DIR = previous
    if hasattr(compiled, "_compile_for_args"):
        compiled._compile_for_args = functools.partial(_without_extensions, compiled._compile_for_args)
    return compiled


def kernel(function: Function) -> Function:
    """Compile a function on first call and cache the machine code."""
    return _compile(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and so skips reference counting: slices cost nothing."""
    return _compile(function, _nrt=False)


def _inner(function: Function, **options: Any) -> Function:
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(**bare, **_OPTIONS, **options)(function)  # type: ignore[call-overload]


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only other kernels call. Leaving out its Python wrapper shortens compilation."""
    return _inner(function)


def inline_kernel(function: Function) -> Function:
    """An inner kernel small enough to be copied into its callers."""
    return _inner(function, forceinline=True)


def section(function: Function) -> Function:
    """A part of a kernel with one caller. Pasting it in spares LLVM another pass over its callees."""
    return _inner(function, inline="always")
