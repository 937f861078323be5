"""The full construction: the largest p-value over the nuisance parameters."""

import itertools
import math
from collections.abc import Callable, Mapping

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError, unknown
from hepinfer.fitting.crossing import profile_crossing
from hepinfer.fitting.profile import Profile
from hepinfer.models.model import Model
from hepinfer.stats.scalars import check_range

Box = dict[int, tuple[float, float]]
POINTS = {1: 41, 2: 11, 3: 5}  # on each axis of the first grid, by the number of nuisance parameters
POINTS_WITH_TOYS = {1: 9, 2: 5, 3: 3}


def nuisance_box(model: Model, values: Array, ranges: Mapping[str, tuple[float, float]]) -> Box:
    """The range of each nuisance parameter: as given, or five sigma around the fit at the tested value.

    Leaving out what lies beyond five sigma costs at most 6e-7 of coverage each (Berger & Boos 1994).
    """
    names = model.free_nuisances
    if len(names) not in POINTS:
        raise UnsupportedError(
            f"the full construction scans at most {max(POINTS)} nuisance parameters, not {len(names)}; profile them"
        )
    for name in ranges:
        if name not in names:
            raise InputError(unknown("nuisance parameter", name, names))
    held = model.configure(fix={poi: values[model.parameters.index(poi)] for poi in model.pois})
    box = {}
    for name in names:
        if name in ranges:
            low, high = np.clip(check_range(ranges[name], f"the range of {name!r}"), *model.parameters[name][2:4])
        else:
            profile = Profile(held, names=[name], start=values)
            low, high = (profile_crossing(profile, 25.0, direction) for direction in (-1, 1))
        if not math.isfinite(high - low):
            raise UnsupportedError(f"the data do not bound the nuisance parameter {name!r}; give it a range in ranges=")
        box[model.parameters.index(name)] = (low, high)
    return box


def grid(values: Array, box: Box, points: int) -> Array:
    """Rows of `values` with the nuisance parameters on a regular grid."""
    rows = np.tile(values, (points ** len(box), 1))
    rows[:, list(box)] = list(itertools.product(*(np.linspace(*ends, points) for ends in box.values())))
    return rows


def supremum(p_value: Callable[[Array], float], values: Array, box: Box, smooth: bool) -> float:
    """The largest p-value at `values` or on a grid; a `smooth` one is then followed to its peak."""
    points = (POINTS if smooth else POINTS_WITH_TOYS)[len(box)]
    rows = np.vstack([values, grid(values, box, points)])
    for zoom in range(9 if smooth else 1):
        found = [p_value(row) for row in rows]
        best = rows[int(np.argmax(found))]
        reach = 0.5 ** (zoom + 1) / (points - 1)
        near = {
            index: (max(low, best[index] - reach * (high - low)), min(high, best[index] + reach * (high - low)))
            for index, (low, high) in box.items()
        }
        rows = np.vstack([best, grid(values, near, 2 if len(box) == 1 else 3)])
    return max(found)
