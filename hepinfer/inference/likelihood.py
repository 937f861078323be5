"""The scale of a profile likelihood, from which searches and integrals start."""

import math

from hepinfer.fitting.crossing import profile_crossing
from hepinfer.fitting.profile import Profile


def landmarks(profile: Profile) -> list[float]:
    """At least two finite values, in order: the best fit, and the ends of the one and two sigma intervals."""
    best = float(profile.best.values[0, profile.indices[0]])
    ends = [profile_crossing(profile, level, side) for side in (-1, 1) for level in (1.0, 4.0)]
    points = sorted({best, *filter(math.isfinite, ends)})
    if len(points) == 1:
        allowed, step = profile.model.parameters[profile.names[0]], max(1.0, abs(best))
        return sorted({max(best - step, allowed.lower), best, min(best + step, allowed.upper)})
    return points
