"""Finding where a rising curve crosses a level, with no range given and few evaluations."""

import math
from collections.abc import Callable

from hepinfer.errors import FitError
from hepinfer.fitting.profile import Profile, UndefinedError

REMOTE = 100.0  # a crossing this many times closer to a bound than the best fit is solved in the logarithm
FARTHEST = 1e18  # times the first step: a curve still below the level there is taken never to reach it


def first_root(
    function: Callable[[float], float],
    below: tuple[float, float],
    guess: float,
    bound: float = math.inf,
    tolerance: float = 1e-6,
) -> float | None:
    """The x > below[0] at which `function` rises through zero, or None if it stays below up to `bound`, or for ever.

    `below` is a known point (x, negative value). Secant steps, with bisection whenever they leave the bracket or stall,
    suit curves that are nearly straight. `tolerance` is relative to x.
    """
    low, high = below[0], math.inf
    last, x = below, min(guess, bound)
    widths, gain = [math.inf] * 3, 0.0
    for _ in range(200):
        value = function(x)
        if value == 0:
            return x
        gain, earlier_gain = value - last[1], gain
        risen = value - below[1]  # a curve that has hardly risen may be far from its scale, not level
        slows = abs(gain) < min(0.5 * abs(earlier_gain) + 1e-5 * risen, -1e-3 * value)
        levels_off = x > 100 * guess and slows and risen > -1e-3 * below[1]
        if value < 0 and (x >= bound or x > FARTHEST * guess or (levels_off and high == math.inf)):
            return None
        low, high = (x, high) if value < 0 else (low, x)
        slope = (value - last[1]) / (x - last[0])
        step = -value / slope if 0 < slope < math.inf else math.nan
        if abs(step) <= tolerance * x and abs(x - last[0]) < 0.1 * x:
            return min(max(x + step, low), high)
        if high - low <= tolerance * x or high < guess / FARTHEST**2:
            return 0.5 * (low + high)
        last, trial = (x, value), x + step
        widths.append(high - low)
        if high == math.inf:
            trial = min(trial if low < trial < 10 * x else 10 * x, bound)
        elif not low < trial < high or widths[-1] > 0.5 * widths[-4]:
            trial = 0.5 * (low + high) if low > 0 else 0.2 * high
        x = trial
    raise FitError("the search for a crossing did not converge")


def profile_crossing(profile: Profile, level: float, side: int, step: float | None = None) -> float:
    """The value above (`side` = 1) or below (-1) the best fit at which -2 ln λ reaches `level`.

    If it never does, this is the parameter's bound, which may be infinite. `step` is a guess of the distance.
    """
    index = profile.indices[0]
    bound = float((profile.model.parameters.upper if side > 0 else profile.model.parameters.lower)[index])
    for _ in range(10):
        lowest, best = float(profile.best.twice_nll[0]), float(profile.best.values[0, index])
        if best == bound:
            return bound

        def excess(distance: float, best: float = best) -> float:
            value = bound if distance == abs(bound - best) else best + side * distance
            return math.sqrt(rise(profile, value)) - math.sqrt(level)

        guess = step if step and 0 < step < math.inf else 0.1 * abs(best) or 1.0
        distance = first_root(excess, (0.0, -math.sqrt(level)), guess, abs(bound - best))
        if profile.best.twice_nll[0] > lowest - 1e-6:  # otherwise the search met a lower minimum: start again there
            break
    if distance is None:
        return bound
    room = best - bound
    if math.isinf(bound) or distance < (1 - 1 / REMOTE) * abs(room):
        return best + side * distance

    def excess_near_bound(folds: float) -> float:
        return math.sqrt(rise(profile, bound + room * math.exp(-folds))) - math.sqrt(level)

    folds = first_root(excess_near_bound, (0.0, -math.sqrt(level)), math.log(REMOTE), 700, tolerance=1e-9)
    return bound if folds is None else bound + room * math.exp(-folds)


def rise(profile: Profile, value: float | tuple[float, ...]) -> float:
    """-2 ln λ of one data set; infinite where no values of the other parameters make the model defined."""
    try:
        return float(profile.delta(value)[0])
    except UndefinedError:
        return math.inf
