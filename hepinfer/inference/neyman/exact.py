"""The outcomes under one tested value, with exact probabilities: enumerated, or cells of a continuous estimator."""

from collections.abc import Callable

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.fitting.minimize import minimize
from hepinfer.fitting.profile import Profile, Value
from hepinfer.models.model import Minima, Model
from hepinfer.toys.outcomes import Outcomes

LEVELS = special.ndtr(np.linspace(-7.5, 7.5, 151))  # the first quantiles at which a continuous estimator is examined
SPLIT = np.linspace(0, 1, 129)[1:-1]
FINEST = 1e-12  # the probability of a cell that is split no further


def is_one_number(model: Model) -> bool:
    return getattr(model.data, "shape", None) == (1,)


def probabilities(model: Model, values: Array, batch: Array) -> Array:
    """For all the likely outcomes. They are normalised, as the likelihood can hold factors that do not fluctuate."""
    return special.softmax(-0.5 * model.evaluate_batch(values, batch))


class FreeFits:
    """The free fit to each outcome, which is the same under every tested value."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._rows: dict[bytes, int] = {}
        self._minima = Minima(np.empty((0, len(model.parameters))), np.empty(0), np.empty(0, bool), np.empty(0, bool))

    def of(self, batch: Array, start: Array) -> Minima:
        keys = [row.tobytes() for row in batch]
        if new := [index for index, key in enumerate(keys) if key not in self._rows]:
            fitted = minimize(self._model, batch[new], start, *self._model.parameters.box())
            self._rows |= {keys[index]: len(self._rows) + place for place, index in enumerate(new)}
            self._minima = Minima(*map(np.concatenate, zip(self._minima, fitted, strict=True)))
        rows = [self._rows[key] for key in keys]
        return Minima(*(array[rows] for array in self._minima))


def enumerated(
    model: Model, value: Value, values: Array, batch: Array, probability: Array, fits: FreeFits | None, data: Array
) -> Outcomes:
    """The outcomes of a discrete model, to which the observed `data` are added if they are too rare to be listed."""
    found = np.flatnonzero((batch == data).all(axis=1))
    if not found.size:
        batch, probability = np.vstack([batch, data]), np.append(probability, 0.0)
    best = fits.of(batch, values) if fits else None
    profile = Profile(model, batch, names=model.pois, start=values, best=best)
    if best is not None:
        profile.failed |= ~best.converged
    return Outcomes(profile, value, probability, int(found[0]) if found.size else len(batch) - 1)


@np.errstate(all="ignore")
def place(model: Model, values: Array) -> float:
    """The probability that a continuous estimator falls below its observed value."""
    return float(model.distribution(values).cdf(model.data[0]))


def continuous(model: Model, value: Value, values: Array, marks: Callable[[Outcomes], Array]) -> Outcomes:
    """Cells of a continuous estimator, split around the observation and wherever `marks` changes, until it is exact."""
    law = model.distribution(values)
    own = place(model, values)
    levels = np.unique(np.append(LEVELS, own))
    for _ in range(24):
        observed, x = int(np.searchsorted(levels, own)), np.array(law.ppf(levels), dtype=float)
        x[observed] = model.data[0]
        edges = np.concatenate([[0], (levels[1:] + levels[:-1]) / 2, [1]])
        outcomes = Outcomes(Profile(model, x[:, None], names=model.pois, start=values), value, np.diff(edges), observed)
        coarse = np.diff(marks(outcomes))
        coarse[max(observed - 1, 0) : observed + 1] = True
        gaps = np.diff(levels)
        coarse[1:] |= coarse[:-1] & (gaps[1:] > 4 * gaps[:-1])  # a point's cell reaches halfway to both neighbours
        coarse[:-1] |= coarse[1:] & (gaps[:-1] > 4 * gaps[1:])
        coarse &= gaps > FINEST
        if not coarse.any():
            break
        added = levels[:-1][coarse, None] + gaps[coarse, None] * SPLIT
        levels = np.unique(np.append(levels, added[:64]))
    return outcomes
