"""Where a profile likelihood crosses a level."""

import math

import numpy as np

from hepinfer.arrays import Array
from hepinfer.fitting.profile import Profile, UndefinedError
from hepinfer.solve.crossing import first_root

REMOTE = 100.0  # a crossing this many times closer to a bound than the best fit is solved in the logarithm
FLAT = 1e-8  # a rise of -2 ln λ that is only the noise of the fits
CANCELLED = 1e5  # a rise with the other parameters held: if they undo all of it, they undo any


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
        if math.isinf(bound) and runs_flat(profile, side * guess):
            return bound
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


def runs_flat(profile: Profile, step: float, origin: Array | None = None) -> bool:
    """Whether unbounded parameters make up for any move in the direction of `step`, from the best fit or `origin`.

    Far enough out the fits would lose their digits, and the profile would seem to rise.
    """
    model, index = profile.model, profile.indices[0]
    origin = profile.best.values[0] if origin is None else origin
    for distance in step * 10.0 ** np.arange(19):
        held = origin.copy()
        held[index] += distance
        if rise(profile, held[index]) > FLAT:
            return False
        if model.evaluate(held, profile.batch[0]) - profile.best.twice_nll[0] > CANCELLED:
            moved = profile.at(held[index]).values[0] - held
            ahead = np.where(moved > 0, model.parameters.upper, model.parameters.lower)
            return bool(np.isinf(ahead[np.abs(moved) > 1e-3 * (1 + np.abs(origin))]).all())
    return False


def rise(profile: Profile, value: float | tuple[float, ...]) -> float:
    """-2 ln λ of one data set; infinite where no values of the other parameters make the model defined."""
    try:
        return float(profile.delta(value)[0])
    except UndefinedError:
        return math.inf
