"""Friedman's (1974) smoother "353QH, twice": running medians, parabolas through flat spots, and Hanning."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hepinfer.arrays import Array


def _running_median(values: Array, width: int) -> Array:
    """The ends stay as they are."""
    result, half = values.copy(), width // 2
    if len(values) >= width:
        result[half:-half] = np.median(sliding_window_view(values, width), axis=1)
    return result


def _medians(values: Array) -> Array:
    three = _running_median(values, 3)
    for end, near, far in ((0, 1, 2), (-1, -2, -3)):
        three[end] = np.median([three[end], three[near], 3 * three[near] - 2 * three[far]])
    five, beside_ends = _running_median(three, 5), [1, -2]
    five[beside_ends] = _running_median(three, 3)[beside_ends]
    return _running_median(five, 3)


def _once(values: Array) -> Array:
    z = _medians(values)
    y = z.copy()
    for i in range(2, len(z) - 2):
        left, right = z[i - 2] - z[i], z[i + 2] - z[i]
        if z[i - 1] == z[i] == z[i + 1] and left * right > 0:
            k = -1 if abs(right) > abs(left) else 1
            y[i] = -0.5 * z[i - 2 * k] + z[i] / 0.75 + z[i + 2 * k] / 6
            y[i + k] = 0.5 * (z[i + 2 * k] - z[i - 2 * k]) + z[i]
    y[1:-1] = np.convolve(y, [0.25, 0.5, 0.25], "valid")
    return y


def smooth_353qh(values: Array) -> Array:
    """Needs three values. The result is not negative if they are not."""
    first = _once(values)
    both = first + _once(values - first)
    return both if values.min() < 0 else np.maximum(both, 0)
