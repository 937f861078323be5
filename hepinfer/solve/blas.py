"""scipy's BLAS and LAPACK, for the kernels."""

import ctypes
import functools
import threading
from typing import Any

ROUTINES = ("blas", "dsyrk"), ("lapack", "dpotrf"), ("blas", "dtrsm")
THREAD_COUNTS = (  # the functions that get and set it, in scipy's wheels and in other builds
    ("scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
)


@functools.cache
def addresses() -> list[int]:
    from numba.extending import get_cython_function_address as address

    return [address(f"scipy.linalg.cython_{module}", name) for module, name in ROUTINES]


class _OneThread:
    """While any fit is inside, BLAS starts no threads.

    Those would wait for each other at each of many short calls, which on a busy machine or beside threaded toys takes a
    hundred times longer, and results would depend on the number of cores.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._before = threading.Lock(), 0, 1

    @functools.cached_property
    def _functions(self) -> list[Any]:
        from scipy.linalg import cython_blas

        library = ctypes.PyDLL(cython_blas.__file__)
        found = [[library[name] for name in names] for names in THREAD_COUNTS if hasattr(library, names[0])]
        return found[0] if found else [int, int]

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._before = self._functions[0]()
                self._functions[1](1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._functions[1](self._before)


one_thread = _OneThread()
