"""The Python side of the engine: it owns the scratch space and calls the kernel."""

import math
import threading
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.engine.entry import run
from hepinfer.engine.layout import Curvature, Layout, Search, State, allocate

# -ln L of a Poisson count at mean = count, for the counts that toys bring most often
_SATURATED = np.array([n - n * math.log(max(n, 1)) + math.lgamma(n + 1) for n in range(512)])


def _plain(array: Array) -> Array:
    """numba would compile again for a read-only or strided array."""
    ready = array.flags.carray and array.dtype == np.float64
    return array if ready else np.array(array, dtype=float, order="C")


class Engine:
    """A flattened likelihood. Threads may share one: each gets its own scratch space."""

    def __init__(self, layout: Layout) -> None:
        self.layout = Layout._make(np.array(part, order="C") if np.ndim(part) else part for part in layout)
        per_bin = np.diff(layout.local_start)
        self.local_bins = np.repeat(np.arange(len(per_bin)), per_bin)  # the bin of each local parameter
        self._threads = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.layout,)

    @property
    def scratch(self) -> tuple[State, Curvature, Search]:
        """What this thread's last `run` left behind."""
        if not hasattr(self._threads, "scratch"):
            self._threads.scratch = allocate(self.layout)
        return self._threads.scratch

    def run(self, task: int, batch: Array, values: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Returns the updated values and the outcome; see `entry.run`."""
        values, outcome = np.array(values, dtype=float, order="C"), np.zeros((3, len(batch)))
        run(task, self.layout, self.scratch, _SATURATED, _plain(batch), values, _plain(lower), _plain(upper), outcome)
        return values, outcome
