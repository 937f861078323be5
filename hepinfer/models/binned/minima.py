"""Minima that the engine's restarts, which move one systematic at a time, do not reach."""

import itertools

import numpy as np

from hepinfer.arrays import Array
from hepinfer.engine.entry import MINIMUM, THOROUGH_MINIMUM, VALUE
from hepinfer.engine.layout import RESTARTS
from hepinfer.engine.runner import Engine

PULLED = 0.1  # a systematic nearer to zero than this is its own mirror image
MOST_MIRRORED = 5  # the most pulled ones; every combination of their signs is evaluated
GAIN = 1e-4  # in -ln L, by which another minimum must be lower
MOST_FITTED = 2  # the likeliest combinations


def lowest_minimum(engine: Engine, batch: Array, start: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """As `Engine.run`, for a batch of one. Systematics that may have two minima are also mirrored together."""
    values, outcome = engine.run(THOROUGH_MINIMUM, batch, start, lower, upper)
    while len(starts := _mirror_images(engine, values[0])) and outcome[0, 0] < np.inf:
        copies, starts = np.repeat(batch, len(starts), axis=0), np.clip(starts, lower, upper)
        if len(starts) > MOST_FITTED:
            starts = starts[engine.run(VALUE, copies, starts, lower, upper)[1][0].argsort()[:MOST_FITTED]]
        others, found = engine.run(MINIMUM, copies[: len(starts)], starts, lower, upper)
        best = np.where(found[1] > 0, found[0], np.inf).argmin()
        if not found[0, best] < outcome[0, 0] - GAIN:
            break
        polished, result = engine.run(THOROUGH_MINIMUM, batch, others[[best]], lower, upper)
        if not (result[1, 0] and result[0, 0] < outcome[0, 0] - GAIN):
            break
        values, outcome = polished, result
    return values, outcome


def _mirror_images(engine: Engine, values: Array) -> Array | tuple[()]:
    suggested = np.isfinite(engine.scratch[2].restarts[::RESTARTS]).nonzero()[0]
    if len(suggested) < 2:
        return ()
    doubtful = engine.layout.order[suggested]
    pulled = sorted(doubtful[np.abs(values[doubtful]) > PULLED], key=lambda index: -abs(values[index]))[:MOST_MIRRORED]
    signs = [own for own in itertools.product((1, -1), repeat=len(pulled)) if own.count(-1) > 1]
    if not signs:
        return ()
    starts = np.tile(values, (len(signs), 1))
    starts[:, pulled] *= signs
    return starts
