"""The ends and the scale of a profile likelihood, also when its maximum lies at infinity in all but name."""

import math

from hepinfer.errors import UnsupportedError
from hepinfer.fitting.crossing import first_root, profile_crossing, rise
from hepinfer.fitting.profile import Profile
from hepinfer.models.model import Model

REMOTE = 100  # a best fit this many times farther from a bound than an end is no good origin for finding that end


def require_likelihood(model: Model) -> None:
    """Refuse a model whose fit minimises something else, such as a weighted sum."""
    if reason := getattr(model, "profile_refusal", "") or getattr(model, "likelihood_refusal", ""):
        raise UnsupportedError(reason)


def _best(profile: Profile) -> float:
    return float(profile.best.values[0, profile.indices[0]])


def profile_end(profile: Profile, level: float, side: int) -> float:
    """Like `profile_crossing`, but precise relative to the end's distance from the bound."""
    if reason := getattr(profile.model, "profile_refusal", ""):
        raise UnsupportedError(reason)
    allowed = profile.model.parameters[profile.names[0]]
    end, bound = profile_crossing(profile, level, side), allowed.upper if side > 0 else allowed.lower
    room = _best(profile) - bound
    if math.isinf(bound) or REMOTE * abs(end - bound) >= abs(room) or rise(profile, bound) <= level:
        return end

    def excess(folds: float) -> float:
        return math.sqrt(rise(profile, bound + room * math.exp(-folds))) - math.sqrt(level)

    folds = first_root(excess, (0.0, -math.sqrt(level)), math.log(REMOTE), 700, tolerance=1e-9)
    return bound if folds is None else bound + room * math.exp(-folds)


def landmarks(profile: Profile) -> list[float]:
    """At least two finite values, in order: the best fit, and the ends of the one and two sigma intervals."""
    allowed = profile.model.parameters[profile.names[0]]
    ends = [profile_end(profile, level, side) for side in (-1, 1) for level in (1.0, 4.0)]
    best = _best(profile)
    if math.isinf(ends[2]) and math.isfinite(allowed.lower) and (fall := min(rise(profile, allowed.lower), 0.1)) > 1e-6:
        near = profile_end(profile, fall / 4, -1)
        best = near if REMOTE * (near - allowed.lower) < best - allowed.lower else best
    points = sorted({best, *filter(math.isfinite, ends)})
    if len(points) == 1:
        step = max(1.0, abs(best))
        return sorted({max(best - step, allowed.lower), best, min(best + step, allowed.upper)})
    return points
