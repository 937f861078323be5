"""One-sided significances and p-values: a change of units that assumes nothing Gaussian about the data.

Every function takes arrays. A float cannot hold the p-value beyond 38 sigma; its logarithm has no such limit.
"""

from typing import Any

import numpy as np
from scipy import special

from hepinfer.errors import InputError


def check_p(p: Any) -> Any:
    """Refuse anything but probabilities."""
    try:
        values = np.asarray(p, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"a p-value must be a number, not {p!r}") from None
    inside = (values >= 0) & (values <= 1)
    if not inside.all():
        raise InputError(f"a p-value must lie between 0 and 1, not {values.flat[inside.argmin()]:g}")
    return values


def z_to_p(z: Any) -> Any:
    """The probability of a standard Gaussian above z."""
    return special.ndtr(np.negative(z))


def p_to_z(p: Any) -> Any:
    """The inverse of `z_to_p`; negative for p above one half."""
    return 0.0 - special.ndtri(check_p(p))


def z_to_log_p(z: Any) -> Any:
    """The natural logarithm of `z_to_p`."""
    return special.log_ndtr(np.negative(z))


def log_p_to_z(log_p: Any) -> Any:
    """The inverse of `z_to_log_p`."""
    if np.any(np.greater(log_p, 0)):
        raise InputError(f"the logarithm of a p-value cannot be positive, but is {np.max(log_p):g}")
    return 0.0 - special.ndtri_exp(log_p)
