"""`hi.region`: the confidence region of two parameters of interest."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.fitting.crossing import profile_crossing
from hepinfer.fitting.profile import Profile
from hepinfer.inference.neyman.construction import Construction
from hepinfer.models.model import Model
from hepinfer.models.parameters import Bounds, Fixed
from hepinfer.parallel.tasks import Workers, map_tasks
from hepinfer.results.result import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Region(Result):
    """`p[i, j]` is the p-value at (`x[i]`, `y[j]`); the region is where it exceeds 1 - cl."""

    parameters: tuple[str, ...]
    estimate: tuple[float, ...]
    x: Array
    y: Array
    p: Array
    toys: int | None = None

    @property
    def accepted(self) -> Array:
        return self.p > 1 - (self.cl or 0)

    def contains(self, x: float, y: float) -> bool:
        """Whether a point lies in the region, with the p-value interpolated between the grid points."""
        from scipy.interpolate import interpn

        p = interpn((self.x, self.y), np.log(self.p + 1e-12), (x, y), bounds_error=False, fill_value=-np.inf)
        return bool(p[0] > math.log1p(-(self.cl or 0)))

    def rows(self) -> list[tuple[Any, ...]]:
        inside = self.x[self.accepted.any(axis=1)], self.y[self.accepted.any(axis=0)]
        spans = [(float(axis.min()), float(axis.max())) if axis.size else ("none", "") for axis in inside]
        rows = [(name, best, *span) for name, best, span in zip(self.parameters, self.estimate, spans, strict=True)]
        return [("parameter", "estimate", "accepted grid points from", "to"), *rows]

    def plot(self) -> Any:
        from hepinfer.plot.intervals import plot_region

        return plot_region(self.x, self.y, self.p, self.cl or 0, self.estimate, self.parameters)


def _axis(model: Model, name: str, level: float, points: int) -> Array:
    profile = Profile(model, names=[name])
    low, high = (profile_crossing(profile, level, side) for side in (-1, 1))
    if not math.isfinite(high - low):
        raise UnsupportedError(f"the data do not bound {name!r}; give the values to test in grid=")
    return np.linspace(low, high, points)


def _reaches_edge(model: Model, axes: list[Array], accepted: Array) -> bool:
    """Whether the grid ends, short of a bound, at an accepted point."""
    return any(
        np.take(accepted, end, number).any() and axis[end] != bound
        for number, (name, axis) in enumerate(zip(model.pois, axes, strict=True))
        for end, bound in ((0, model.parameters[name].lower), (-1, model.parameters[name].upper))
    )


def region(
    model: Model,
    cl: float = 0.95,
    ordering: str | Callable[..., Array] = "likelihood-ratio",
    grid: int | Sequence[Any] = 15,
    *,
    workers: Workers = None,
    poi: Sequence[str] | None = None,
    fix: Fixed | None = None,
    bounds: Bounds | None = None,
    start: Mapping[str, Any] | None = None,
    **options: Any,
) -> Region:
    """The Neyman construction in two parameters, by default that of Feldman & Cousins.

    `grid` is the number of points on each axis, or the two arrays of values. `options` are those of `Construction`.
    """
    model = model.configure(poi, fix, bounds, start)
    if len(model.pois) != 2:
        raise InputError(f"a region needs two parameters of interest, not {len(model.pois)}; name them with poi=")
    construction = Construction(model, cl, ordering, **options)
    level = (math.sqrt(-2 * math.log1p(-cl)) + 0.5) ** 2
    for widening in (1, 2, 4):
        if isinstance(grid, int):
            axes = [_axis(model, name, widening * level, grid) for name in model.pois]
        else:
            axes = [np.unique(as_floats(axis, "the grid")) for axis in grid]
        if len(axes) != 2 or min(map(len, axes)) < 2:
            raise InputError("the grid needs at least two values of each of the two parameters")
        # Each point starts from the same fits, so that the result does not depend on how the work is shared.
        found = map_tasks(lambda point: construction.fresh().p_value(point), itertools.product(*axes), workers)
        p = np.reshape(found, [len(axis) for axis in axes])
        if not (cut := _reaches_edge(model, axes, p > 1 - cl)) or not isinstance(grid, int):
            break
    return Region(
        method=f"region, {construction.ordering.name}",
        calculator=construction.calculator,
        cl=cl,
        seed=construction.seed if construction.toys else None,
        notes=(*model.notes, *(["The region goes on past the edge of the grid."] if cut else [])),
        parameters=model.pois,
        estimate=tuple(construction.profile.best.values[0, construction.profile.indices].tolist()),
        x=axes[0],
        y=axes[1],
        p=p,
        toys=construction.toys,
    )
