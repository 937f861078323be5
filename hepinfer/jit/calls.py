"""Calls from a kernel to a routine that is chosen at run time, which may be compiled or a Python function."""

import ctypes
import math
import threading
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)


@intrinsic
def _call(typing_context: Any, routine: Any, task: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.DoubleType(), [_WORD, _WORD])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return types.float64(types.int64, types.int64, types.unliteral(record)), generate


call: Any = _call  # in a kernel: `call(address of a routine, task, its record or the record's address)`


class _Failures(threading.local):
    """Exceptions from Python functions that this thread's kernels called. Kernels give up once `flag` is set."""

    poll: "Callback"

    def __init__(self) -> None:
        self.flag = np.zeros(1, bool)
        self.errors: list[BaseException] = []

    def raise_first(self) -> None:
        if self.errors:
            error, self.flag[0] = self.errors[0], False
            self.errors.clear()
            raise error


failures = _Failures()


def _serve(function: Callable[[int], float]) -> Generator[float, int, None]:
    """Ctrl-C is raised wherever Python next runs. A function would meet it before its `try`; a generator is inside."""
    result = math.nan
    while True:
        try:
            while True:
                task = yield result
                result = math.nan if failures.errors else function(task)
        except GeneratorExit:
            return
        except BaseException as error:
            failures.errors.append(error)
            failures.flag[0], result = True, math.nan


class Callback:
    """A Python function of a task, at an `address` where one thread's kernels can call it as a routine."""

    def __init__(self, function: Callable[[int], float]) -> None:
        server = _serve(function)
        next(server)
        self._pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)(server.send)
        self.address: int = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0
