"""Central differences of a function that the caller has evaluated, and a verdict on their steps."""

import math

from hepinfer.arrays import Array
from hepinfer.jit import lean_kernel
from hepinfer.models.parametric.kernels.kinds import STEP


@lean_kernel
def take_changes(values: Array, steps: Array, beside: Array, slopes: Array, factors: Array) -> None:
    """Subtract the first row of `values` from the others, which are shifted up, down and in pairs."""
    size, count = len(steps), values.shape[2]
    for t in range(values.shape[1]):
        centre, height = values[0, t], beside[t]
        for i in range(count):
            height = max(height, abs(centre[i]))
        for k in range(size):
            ups, downs, slope, bend, whole = values[1 + k, t], values[1 + size + k, t], 0.0, 0.0, True
            inverse = 0.5 / steps[k, t, 0]
            for i in range(count):
                up, down = ups[i] - centre[i], downs[i] - centre[i]
                if not abs(up + down) < math.inf:  # at the edge of the function's domain, one side must do
                    up, down, whole = up if abs(up) < math.inf else -down, -up if abs(up) < math.inf else down, False
                ups[i], downs[i], slopes[k, t, i] = up, down, (up - down) * inverse
                slope, bend = max(slope, abs(up - down)), max(bend, abs(up + down))
            # Grow until the change stands clear of rounding, as long as the function stays nearly straight.
            straight = max(0.5 * STEP * slope / bend, math.sqrt(1e-11 * height / bend)) if bend else math.inf
            factor = min(max(min(max(2e-3 * height / slope, 1.0), straight), 1e-4), 1e6)
            factors[k, t, 0] = math.nan if not whole else factor if slope + bend else math.inf
        for row in range(1 + 2 * size, len(values)):
            for i in range(count):
                change = values[row, t, i] - centre[i]
                values[row, t, i] = change if abs(change) < math.inf else 0.0
