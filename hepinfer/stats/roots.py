"""Finding many boundaries at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array


def bisect(holds: Callable[[Array], Array], inside: Any, outside: Any, steps: int = 52) -> Array:
    """For each element, the last point on the way from `inside` to `outside` at which `holds` is true."""
    inside, outside = np.broadcast_arrays(np.asarray(inside, dtype=float), outside)
    step = outside - inside
    for _ in range(steps if inside.size else 0):
        step = step / 2
        inside = inside + step * holds(inside + step)
    return inside
