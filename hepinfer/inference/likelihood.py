"""What the methods on a likelihood need first: that it is one, its valleys, and its scale."""

import contextlib
import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FitError, HepinferError, UnsupportedError
from hepinfer.fitting.crossing import profile_crossing, rise
from hepinfer.fitting.profile import Profile
from hepinfer.models.model import Model
from hepinfer.models.small.model import SmallModel

REMOTE = 100  # a best fit this many times beyond a value that fits as well lies at infinity in all but name
LADDER = 1.4 ** np.arange(-2, 19)  # where other valleys are sought, in units of the distance to a crossing
NEGLIGIBLE = 25.0  # a rise of -2 ln λ above which a valley plays no part
MOST_VALLEYS = 4  # of an unbounded parameter; more are taken to go on for ever
Piece = tuple[float, float]


def require_likelihood(model: Model) -> None:
    """Refuse a model whose fit minimises something else, such as a weighted sum."""
    if reason := model.profile_refusal or model.likelihood_refusal:
        raise UnsupportedError(reason)


def best_value(profile: Profile) -> float:
    return float(profile.best.values[0, profile.indices[0]])


@np.errstate(all="ignore")
def _section(profile: Profile, points: Array) -> Array:
    """-2 ln L at these values, with the other parameters held at the best fit."""
    values, heights = profile.best.values[0].copy(), np.full(len(points), np.inf)
    for place, point in enumerate(points):
        values[profile.indices[0]] = point
        with contextlib.suppress(ArithmeticError, ValueError, HepinferError):  # a user's function, far from home
            heights[place] = profile.model.evaluate(values, profile.model.data)
    return np.nan_to_num(heights, nan=np.inf)


def _floors_and_ridges(heights: Array) -> tuple[list[int], list[int]]:
    """The places of the local minima, and of the maxima between them, ignoring ripples."""
    floors, ridges, ridge = [0], list[int](), 0
    for place, here in enumerate(heights):
        if heights[ridge] > max(here, heights[floors[-1]]) + 0.1:
            floors, ridges, ridge = [*floors, place], [*ridges, ridge], place
        elif here < heights[floors[-1]]:
            floors[-1] = ridge = place
        elif here > heights[ridge]:
            ridge = place
    return floors, ridges


def _is_curve(model: Model) -> bool:
    from hepinfer.models.parametric.histogram import HistogramModel
    from hepinfer.models.parametric.xy import XyModel

    return isinstance(model, HistogramModel | XyModel)


def valleys(profile: Profile, ends: Sequence[float]) -> list[Profile]:
    """The profile split at its ridges, in order, as between the two solutions for a yield quadratic in a coupling.

    Ridges are sought, at no cost in fits, along a section through the best fit; the crossings `ends` set its scale.
    A lower minimum that turns up becomes the profile's best fit.
    """
    model, name, best = profile.model, profile.names[0], best_value(profile)
    if isinstance(model, SmallModel):  # it has only one
        return [profile]
    lower, upper = model.parameters[name][2:4]
    bounded = math.isfinite(upper - lower)
    ladder = best + np.outer([end - best for end in (*ends, best) if math.isfinite(end)], LADDER)
    points = np.unique(np.clip(np.append(ladder, np.linspace(lower, upper, 21) if bounded else []), lower, upper))
    floors, ridges = _floors_and_ridges(_section(profile, points))
    if not ridges:
        return [profile]
    found, without_copies = [], not bounded and _is_curve(model)  # as with the sign of a width, or a phase plus 2π
    for floor, (low, high) in zip(floors, pairwise([lower, *points[ridges], upper]), strict=True):
        start, is_own = profile.best.values[0].copy(), low <= best <= high
        start[profile.indices[0]] = best if is_own else points[floor]
        part = model.configure(bounds={name: (low, high)})
        valley = Profile(part, names=[name], start=start, minimizer=profile.minimizer)
        with contextlib.suppress(FitError):
            above = valley.best.twice_nll[0] - profile.best.twice_nll[0]
            if is_own or (above < NEGLIGIBLE and not (without_copies and abs(above) < 1e-4)):
                found.append(valley)
    if len(found) > MOST_VALLEYS and not bounded:
        raise UnsupportedError(f"the likelihood has many maxima in {name}, as if it were periodic; give it bounds")
    lowest = min(found, key=lambda valley: valley.best.twice_nll[0], default=profile)
    if lowest.best.twice_nll[0] < profile.best.twice_nll[0] - 1e-6:
        for kept, better in zip(profile.best, lowest.best, strict=True):
            kept[:] = better
    return found or [profile]


def _height(valley: Profile, profile: Profile) -> float:
    """The rise of -2 ln λ at the floor of one of a profile's valleys."""
    return max(float(valley.best.twice_nll[0] - profile.best.twice_nll[0]), 0.0)


def pieces_below(profile: Profile, level: float) -> list[Piece]:
    """The stretches, in order, on which -2 ln λ is below `level`."""
    ends = (profile_crossing(profile, level, -1), profile_crossing(profile, level, +1))
    pieces: list[Piece] = []
    for valley in valleys(profile, ends):
        if valley is profile:
            return [ends]
        if (rest := level - _height(valley, profile)) > 0:
            low, high = (profile_crossing(valley, rest, side) for side in (-1, 1))
            pieces.append((pieces.pop()[0] if pieces and pieces[-1][1] == low else low, high))
    return pieces or [ends]


def landmarks(profile: Profile) -> list[float]:
    """At least two finite values, in order: in each valley, the best fit and the ends of one and two sigma."""
    ends = [profile_crossing(profile, 1.0, side) for side in (-1, 1)]
    points = sorted({point for valley in valleys(profile, ends) for point in _marks(valley)})
    if len(points) == 1:
        allowed, step = profile.model.parameters[profile.names[0]], max(1.0, abs(points[0]))
        return sorted({max(points[0] - step, allowed.lower), *points, min(points[0] + step, allowed.upper)})
    return points


def _marks(valley: Profile) -> list[float]:
    lowest = valley.model.parameters[valley.names[0]].lower
    ends = [profile_crossing(valley, level, side) for side in (-1, 1) for level in (1.0, 4.0)]
    best = best_value(valley)
    if math.isinf(ends[2]) and math.isfinite(lowest) and (fall := min(rise(valley, lowest), 0.1)) > 1e-6:
        near = profile_crossing(valley, fall / 4, -1)
        best = near if REMOTE * (near - lowest) < best - lowest else best
    return [best, *filter(math.isfinite, ends)]
