"""Keeping the outcomes that tie with the data in the tail, although nuisance parameters blur the tie.

With few events, much of a p-value is the probability of the observed counts themselves. Fluctuating auxiliary data
spread those outcomes around the observed statistic, so that half of them leave the tail however small the
uncertainty is. The tail therefore starts at counts that are eased towards the tested value, by a fraction of an event
that takes in the blurred tie and vanishes both with the blur and once the blur fills the gaps between counts.
"""

import math
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError, unknown
from hepinfer.fitting.profile import Profile, Value
from hepinfer.models.model import Model

PLAIN, DISCRETE = "lhc", "lhc-discrete"  # the conventions without and with this
LEAST_BLUR = 0.003  # in events; the fits do not resolve less
FILLING_BLUR = 0.5  # with this much, the density of the statistic ripples by under 2% from count to count
PROBE = 0.5  # events, over which the effect of one event is measured


class Eased(NamedTuple):
    """For each data set: the eased data, and by how many events they were moved, which is zero if there is no tie."""

    batch: Array
    events: Array


def check_convention(convention: str | None, known: tuple[str, ...] = (DISCRETE, PLAIN)) -> str:
    name = DISCRETE if convention is None else str(convention).lower()
    if name not in known:
        raise InputError(unknown("convention", convention, known))
    return name


def has_blurred_ties(model: Model) -> bool:
    if not model.free_nuisances or not isinstance(model.data, np.ndarray):
        return False
    try:
        model.expected_data(model.parameters.vector())
    except UnsupportedError:
        return False
    return model.counts(model.parameters.vector(), model.data) is not None


def _easing(blur: Array) -> Array:
    """In events, at most a third of one. It leaves out a share of the tie that is about a sixth of a small blur."""
    blur = np.clip(blur, LEAST_BLUR, FILLING_BLUR)
    return blur * (1 - (blur / FILLING_BLUR) ** 2) * np.sqrt(-2 * np.log(blur))


def _towards(model: Model, data: Array, best: Array, tested: Array) -> tuple[Array, float]:
    """The change of the data by one event in all, from the expectation at `best` to that at `tested`; and how far."""
    change = model.expected_data(tested) - model.expected_data(best)
    change[(data == 0) & (change < 0)] = 0.0
    after, before = (model.counts(best, own) for own in (data + change, data))
    events = float(np.abs(after[0] - before[0]).sum()) if after and before else 0.0
    return (change / events, events) if 0 < events < math.inf else (np.zeros(len(data)), 0.0)


def _noise(model: Model, data: Array, best: Array, conditional: Array, indices: list[int]) -> float:
    """The standard deviation that the nuisance parameters give to ln λ, from how far the two fits pull them apart."""
    rises = []
    for own, other in ((best, conditional), (conditional, best)):
        mixed = other.copy()
        mixed[indices] = own[indices]
        rises.append(model.evaluate(mixed, data) - model.evaluate(own, data))
    return math.sqrt(max(min(rises), 0.0))


def _moved(batch: Array, directions: Array, events: Array) -> Array:
    moved = batch + events[:, None] * directions
    return np.where(batch >= 0, np.maximum(moved, 0.0), moved)


def ease(profile: Profile, value: Value) -> Eased:
    """The profile's data sets, moved so far towards `value` that the outcomes with their counts lie beyond them."""
    model, batch, indices = profile.model, np.asarray(profile.batch), profile.indices
    rise = profile.delta(value)
    best, conditional = profile.best.values, profile.at(value).values
    directions, distances, noise = np.zeros(batch.shape), np.zeros(len(batch)), np.zeros(len(batch))
    for row in np.flatnonzero(np.isfinite(rise) & ~profile.failed):
        tested = best[row].copy()
        tested[indices] = value
        directions[row], distances[row] = _towards(model, batch[row], best[row], tested)
        noise[row] = _noise(model, batch[row], best[row], conditional[row], indices)
    steps = np.minimum(PROBE, distances / 2)
    probed = Profile(model, _moved(batch, directions, steps), names=profile.names, start=conditional)
    with np.errstate(all="ignore"):
        per_event = (rise - probed.delta(value)) / (2 * steps)
        blur = np.where((per_event > 0) & (steps > 0) & ~probed.failed, noise / per_event, np.inf)
    events = np.minimum(_easing(blur), steps)
    return Eased(_moved(batch, directions, events), events)
