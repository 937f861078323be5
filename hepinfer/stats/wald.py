"""The law of the discovery statistic when the estimate is Gaussian."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from hepinfer.arrays import Array, as_floats


class Q0Distribution(NamedTuple):
    mass_at_zero: float
    pdf: Array  # of the continuous part
    cdf: Array


def q0_distribution(q: Any, mu_over_sigma: float = 0.0) -> Q0Distribution:
    """The asymptotic distribution of q0 at `q`, for a true strength of `mu_over_sigma` standard deviations."""
    q = as_floats(q, "q")
    root = np.sqrt(np.maximum(q, 0.0))
    density = np.exp(-0.5 * (root - mu_over_sigma) ** 2) / np.sqrt(8 * np.pi)
    pdf = np.divide(density, root, out=np.zeros_like(root), where=q > 0)
    return Q0Distribution(float(ndtr(-mu_over_sigma)), pdf, np.where(q < 0, 0.0, ndtr(root - mu_over_sigma)))
