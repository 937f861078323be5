"""What the methods on a likelihood need first: that it is one, and its scale."""

import math

from hepinfer.errors import UnsupportedError
from hepinfer.fitting.crossing import profile_crossing, rise
from hepinfer.fitting.profile import Profile
from hepinfer.models.model import Model

REMOTE = 100  # a best fit this many times beyond a value that fits as well lies at infinity in all but name


def require_likelihood(model: Model) -> None:
    """Refuse a model whose fit minimises something else, such as a weighted sum."""
    if reason := getattr(model, "profile_refusal", "") or getattr(model, "likelihood_refusal", ""):
        raise UnsupportedError(reason)


def landmarks(profile: Profile) -> list[float]:
    """At least two finite values, in order: the best fit, and the ends of the one and two sigma intervals."""
    allowed = profile.model.parameters[profile.names[0]]
    ends = [profile_crossing(profile, level, side) for side in (-1, 1) for level in (1.0, 4.0)]
    best = float(profile.best.values[0, profile.indices[0]])
    if math.isinf(ends[2]) and math.isfinite(allowed.lower) and (fall := min(rise(profile, allowed.lower), 0.1)) > 1e-6:
        near = profile_crossing(profile, fall / 4, -1)
        best = near if REMOTE * (near - allowed.lower) < best - allowed.lower else best
    points = sorted({best, *filter(math.isfinite, ends)})
    if len(points) == 1:
        step = max(1.0, abs(best))
        return sorted({max(best - step, allowed.lower), best, min(best + step, allowed.upper)})
    return points
