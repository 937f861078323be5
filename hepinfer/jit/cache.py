"""The machine code of kernels on disk. Whatever goes wrong with it costs a compilation, and nothing else.

numba's own cache watches only a function's file, depends on where that is installed, and trusts what it reads.
"""

import functools
import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from hepinfer.cache import cache_folder

PACKAGE = Path(__file__).parent.parent
CHECKSUM_BYTES = 32
_log = logging.getLogger("hepinfer")
unsaved: list[str] = []  # why kernels could not be stored


def kernel_folder() -> Path:
    return cache_folder("kernels", os.environ.get("NUMBA_CACHE_DIR"), writable=False)  # type: ignore[return-value]


@functools.cache
def _source(module: str) -> bytes:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    if path.is_dir():
        return b"".join(file.read_bytes() for file in sorted(path.glob("*.py")))
    return path.with_suffix(".py").read_bytes()


@functools.cache
def _sources_digest(module: str) -> str:
    """Of a module and of all that it imports from hepinfer, since it may take kernels or constants from any of them."""
    found, pending = set[str](), [module]
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += [match.decode() for match in re.findall(rb"^from (hepinfer\.[\w.]+) ", _source(name), re.M)]
    return hashlib.sha256(b"".join(map(_source, sorted(found)))).hexdigest()


class _Serializer(caching.CompileResultCacheImpl):
    def __init__(self) -> None:
        pass  # the base would look for a folder beside the source


class KernelCache(caching.NullCache):
    """One checked file for each kernel, signature, version of the sources and kind of processor."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        key = _sources_digest(function.__module__), signature, codegen.magic_tuple(), numba.__version__, sys.version
        name = f"{function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"
        return kernel_folder() / name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            stored = self._path(sig, target_context.codegen()).read_bytes()
            if hashlib.sha256(stored[CHECKSUM_BYTES:]).digest() == stored[:CHECKSUM_BYTES]:
                return _Serializer().rebuild(target_context, pickle.loads(stored[CHECKSUM_BYTES:]))
        except Exception as error:
            _log.debug("%s was not in the cache: %s", self._function.__name__, error)
        _explain_the_wait()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        try:
            path, content = self._path(sig, cres.codegen), serialize.dumps(_Serializer().reduce(cres))
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                Path(scratch, path.name).write_bytes(hashlib.sha256(content).digest() + content)
                Path(scratch, path.name).replace(path)
        except Exception as error:
            unsaved.append(str(error))
            _log.debug("%s could not be cached: %s", self._function.__name__, error)


@functools.cache
def _explain_the_wait() -> None:
    _log.warning("hepinfer is compiling its kernels; later runs reuse them.")
