"""Closed-form significances of one count over a background. Every function takes arrays."""

from typing import Any

import numpy as np
from scipy import special

from hepinfer.arrays import Array


def _half_deviance(count: Any, excess: Any) -> Array:
    """n ln(n / mean) - (n - mean), given n - mean, by a series where its terms would cancel."""
    mean = count - excess
    x = excess / mean
    series = mean * x**2 * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x * (1 / 20 - x / 30))))
    return np.where(np.abs(x) < 1e-3, series, special.kl_div(count, mean))


@np.errstate(divide="ignore", invalid="ignore")
def asimov_significance(signal: Any, background: Any, error: Any = 0.0) -> Array:
    """The median significance of a signal, without sign, over a background that a sideband measures to ± `error`."""
    s, b = np.asarray(signal, dtype=float), np.asarray(background, dtype=float)
    tau = b / np.square(error)
    absorbed = np.where(np.isfinite(tau), s / (1 + tau), 0.0)  # by the fitted background
    sideband = np.where(np.isfinite(tau), _half_deviance(tau * b, -tau * absorbed), 0.0)
    return np.sqrt(2 * (_half_deviance(s + b, s - absorbed) + sideband))[()]


def sideband_p_value(n_on: Any, n_off: Any, tau: Any) -> Array:
    """The exact p-value of an excess, given the total count: its significance is known as Z_Bi.

    The sideband expects `tau` times the background. For b ± σ, put tau = b / σ² and n_off = tau × b.
    """
    some = np.greater(n_on, 0)
    return np.where(some, special.betainc(np.where(some, n_on, 1), np.add(n_off, 1), 1 / np.add(tau, 1)), 1.0)[()]
