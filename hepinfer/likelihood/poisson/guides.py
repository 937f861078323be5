"""Where else the minimum of a binned likelihood may lie, beyond the restarts that move one systematic at a time."""

import itertools
from collections.abc import Iterator

import numpy as np

from hepinfer.arrays import Array
from hepinfer.solve.search import Fits, Guide, Starts, lowest_per_row
from hepinfer.solve.solver import Found
from hepinfer.solve.workspace import RESTARTS

PULLED = 0.1  # a systematic nearer to zero than this is its own mirror image
MOST_MIRRORED = 5  # the most pulled ones; every combination of their signs is evaluated
MOST_FITTED = 2  # the likeliest combinations
_SIGNS = np.array([own for own in itertools.product((1, -1), repeat=MOST_MIRRORED) if own.count(-1) > 1])


class MirrorGuide(Guide):
    """Systematics whose variations go the same way fit about as well with the other sign, sometimes only together."""

    follows_restarts = True

    def starts(self, fits: Fits, best: Found, rows: Array, turn: int) -> Iterator[Starts]:
        if best.restarts is None:
            return
        outer = fits.solver.order[: fits.solver.work.size]
        pulls = np.abs(best.values[rows][:, outer]) * ~np.isnan(best.restarts[rows, ::RESTARTS])
        counts = np.minimum((pulls > PULLED).sum(axis=1), MOST_MIRRORED)
        for count in set(counts.tolist()) - {0, 1}:
            signs = _SIGNS[(_SIGNS[:, count:] == 1).all(axis=1), :count]
            mirrored = outer[np.argsort(-pulls[counts == count], axis=1)[:, :count]].repeat(len(signs), axis=0)
            own = rows[counts == count].repeat(len(signs))
            points = best.values[own]
            points[np.arange(len(own))[:, None], mirrored] *= np.resize(signs, mirrored.shape)
            kept = lowest_per_row(own, fits.evaluate(Starts(own, points)), MOST_FITTED) if count > 2 else slice(None)
            yield Starts(own[kept], points[kept])
