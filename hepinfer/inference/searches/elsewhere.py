"""A signal whose position is free, so that the background can fake it anywhere."""

import math

import numpy as np

from hepinfer.arrays import Array
from hepinfer.inference.searches.search import Search
from hepinfer.models.model import hessian_of

MOST_PLACES = 40  # on each side of the best one
FADED = 1e-4  # of the information on the signal at its best position: the end of the fitted range


def _is_idle(search: Search, name: str) -> bool:
    """Whether a parameter has no effect without a signal."""
    model, null = search.model, search.point(0.0)
    (_, start, lower, upper, _), moved, index = model.parameters[name], null.copy(), model.parameters.index(name)
    step = 1e-3 * min(upper - lower, max(abs(start), 1.0))
    moved[index] += step if null[index] + step <= upper else -step
    return abs(model.twice_nll(moved) - model.twice_nll(null)) < 1e-9


def searched_positions(search: Search) -> list[str]:
    """The free positions of peaks that only the signal has, and that no constraint holds."""
    names = sorted(search.model.peak_locations.intersection(search.model.free_nuisances))
    return [name for name in names if _is_idle(search, name)]


def signals_elsewhere(search: Search, name: str) -> list[Array]:
    """Points with a signal as significant as the observed one, at positions across the range of the parameter `name`.

    Toys from the observed position alone would weigh in only the fluctuations there, and give the local p-value.
    """
    model, best, null = search.model, search.observed.best.values[0], search.point(0.0)
    poi, index, allowed = search.observed.indices[0], model.parameters.index(name), model.parameters[name]

    shape = [model.parameters.index(own) for own in model.free_nuisances if _is_idle(search, own)]

    def signal(position: float, strength: float) -> Array:
        point = null.copy()
        point[shape] = best[shape]
        point[index], point[poi] = position, strength
        return point

    def information(position: float) -> float:
        point = signal(position, 0.5 * best[poi])
        return float(hessian_of(model, point, model.expected_data(point), np.array([poi]))[0, 0])

    bend = hessian_of(model, best, model.expected_data(best), np.array([index]))[0, 0]
    reach = max(best[index] - allowed.lower, allowed.upper - best[index]) / MOST_PLACES
    step = max(2 * math.sqrt(2 / bend) if bend > 0 else math.inf, reach if reach < math.inf else 0.0)
    points, own = [best], information(best[index])
    for side in (-1, 1):
        for position in best[index] + side * step * np.arange(1, 10 * MOST_PLACES):
            if not allowed.lower <= position <= allowed.upper or not (there := information(position)) > FADED * own:
                break
            points.append(signal(position, best[poi] * math.sqrt(own / there)))
    return points[:: -(-len(points) // (2 * MOST_PLACES + 1))]
