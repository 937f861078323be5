"""Compiled code: how it is built and cached, and how its pieces exchange data and call each other."""

from hepinfer.jit.calls import Callback, call, failures
from hepinfer.jit.kernels import Routine, exact_kernel, inline_kernel, inner_kernel, kernel, lean_kernel, routine
from hepinfer.jit.records import Flags, Floats, Floats2, Floats3, Ints, Ints2, Record, Unsigned, address_of, floats_at

__all__ = [
    "Callback", "Flags", "Floats", "Floats2", "Floats3", "Ints", "Ints2", "Record", "Routine", "Unsigned",
    "address_of", "call", "exact_kernel", "failures", "floats_at", "inline_kernel", "inner_kernel", "kernel",
    "lean_kernel", "routine",
]  # fmt: skip
