"""The likelihood of a sum of templates that are Poisson counts themselves (Barlow & Beeston 1993).

Each bin's true template yields follow from one number t, at which the deviance below has its maximum.
"""

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.stats.roots import bisect


def _solve(data: Array, counts: Array, strengths: Array) -> Array:
    def rising(t: Array) -> Array:
        return (counts * strengths / (1 + strengths * t)).sum(axis=0) > data / (1 - t)

    lowest, highest = -1 / np.maximum(strengths.max(axis=0), 1e-6), 1 / np.maximum(-strengths.min(axis=0), 1)
    return bisect(rising, lowest * (1 - 1e-15), highest, steps=44)


def deviance(data: Array, counts: Array, strengths: Array) -> float:
    """-2 ln of the ratio to the saturated model. `counts` and `strengths` have a row for each template."""
    t = _solve(data, counts, strengths)
    return 2 * float(special.xlog1py(data, -t).sum() + special.xlog1py(counts, strengths * t).sum())


def template_yields(data: Array, counts: Array, strengths: Array) -> Array:
    """The fitted means of the templates. The strongest one may fill a bin in which it has no count."""
    t = _solve(data, counts, strengths)
    yields = np.divide(counts, 1 + strengths * t, out=np.zeros(counts.shape), where=counts > 0)
    strongest = strengths.argmax(axis=0), np.arange(len(data))
    lacking = data / (1 - t) - (strengths * yields).sum(axis=0)
    yields[strongest] += np.where((counts[strongest] == 0) & (lacking > 0), lacking / strengths[strongest], 0.0)
    return yields
