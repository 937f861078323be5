"""The likelihood of a sum of templates that are Poisson counts themselves (Barlow & Beeston 1993).

Each bin's true template yields follow from one number t, at which the deviance below has its maximum.
"""

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.jit import Floats, Floats2, lean_kernel


@lean_kernel
def _maximise(data: Floats, counts: Floats2, strengths: Floats2, found: Floats) -> None:
    """Newton's steps in each bin, and bisection where they would leave the bracket."""
    for bin in range(len(data)):
        strongest, weakest, t = 1e-6, -1.0, 0.0
        for row in range(len(counts)):
            strongest, weakest = max(strongest, strengths[row, bin]), min(weakest, strengths[row, bin])
        low, high = -1 / strongest, -1 / weakest
        for _ in range(100):
            slope, curvature = -data[bin] / (1 - t), data[bin] / (1 - t) ** 2
            for row in range(len(counts)):
                share = strengths[row, bin] / (1 + strengths[row, bin] * t)
                slope, curvature = slope + counts[row, bin] * share, curvature + counts[row, bin] * share * share
            low, high = (t, high) if slope > 0 else (low, t)
            step = slope / curvature
            if abs(step) < 1e-13 * min(1, 1 / strongest) or high - low < 1e-13 * abs(t):
                break
            t = t + step if low < t + step < high else (low + high) / 2
        found[bin] = t


def _solve(data: Array, counts: Array, strengths: Array) -> Array:
    _maximise(data, counts, strengths, found := np.empty(len(data)))
    return found


def deviance(data: Array, counts: Array, strengths: Array) -> float:
    """-2 ln of the ratio to the saturated model. `counts` and `strengths` have a row for each template."""
    t = _solve(data, counts, strengths)
    return 2 * float(special.xlog1py(data, -t).sum() + special.xlog1py(counts, strengths * t).sum())


def template_yields(data: Array, counts: Array, strengths: Array) -> Array:
    """The fitted means of the templates. The strongest one may fill a bin in which it has no count."""
    return _yields(data, counts, strengths, _solve(data, counts, strengths))


def slopes(data: Array, counts: Array, strengths: Array) -> Array:
    """Of half the deviance, by each strength."""
    t = _solve(data, counts, strengths)
    return t * _yields(data, counts, strengths, t)


def _yields(data: Array, counts: Array, strengths: Array, t: Array) -> Array:
    yields = np.divide(counts, 1 + strengths * t, out=np.zeros(counts.shape), where=counts > 0)
    strongest = strengths.argmax(axis=0), np.arange(len(data))
    lacking = data / (1 - t) - (strengths * yields).sum(axis=0)
    yields[strongest] += np.where((counts[strongest] == 0) & (lacking > 0), lacking / strengths[strongest], 0.0)
    return yields
