"""A family of signal hypotheses, however it is given, as a list of points."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, unknown
from hepinfer.expressions import evaluate
from hepinfer.models.loading import SignalPoint
from hepinfer.models.model import Model

Family = Model | Callable[..., Model] | Mapping[Any, Model] | Sequence[SignalPoint]
Labels = str | Sequence[str] | None

MOST_POINTS = 100_000


class Point(NamedTuple):
    """`build` makes the model on whichever worker needs it."""

    name: str
    values: Mapping[str, Any]
    build: Callable[[], Model]

    def model(self, settings: Mapping[str, Any]) -> Model:
        """`settings` are the arguments of `Model.configure`."""
        model = self.build()
        if not isinstance(model, Model):
            raise InputError(f"the family must give a model for each point, not {type(model).__name__}")
        return model.configure(**settings)


def _same(model: Model) -> Model:
    return model


def _held(model: Model, values: Mapping[str, float]) -> Model:
    if clash := values.keys() & set(model.pois[:1]):
        raise InputError(f"{clash.pop()} is the signal strength, so it cannot be the scanned parameter; set poi=")
    return model.configure(fix=values)


def _from_values(family: Any, values: Any, labels: tuple[str, ...], dimensions: int) -> list[Point]:
    if values is None and isinstance(family, Mapping):
        values = list(family)
    if values is None:
        raise InputError("give the values at which to scan")
    table = as_floats(values, "the values of the scan")
    table = table.reshape(-1, 1) if table.ndim == 1 else table
    if table.ndim != 2 or table.shape[1] < dimensions or not 0 < len(table) <= MOST_POINTS:
        each = "values" if dimensions == 1 else "pairs of values"
        raise InputError(f"a scan needs a list of 1 to {MOST_POINTS:,} {each}, not an array of shape {table.shape}")
    if isinstance(family, Model) and not labels:
        raise InputError("name the model's parameter that is to be scanned")
    labels = labels or (("mass",) if table.shape[1] == 1 else tuple(f"m{k + 1}" for k in range(table.shape[1])))
    if len(labels) != table.shape[1]:
        raise InputError(f"the scan has {table.shape[1]} values at each point, but {len(labels)} names")
    points = []
    for given, row in zip(values, table.tolist(), strict=True):
        named = dict(zip(labels, row, strict=True))
        if isinstance(family, Model):
            build = partial(_held, family, named)
        elif isinstance(family, Mapping):
            if (key := tuple(row) if np.ndim(given) else row[0]) not in family:
                raise InputError(f"the family has no model for {key}")
            build = partial(_same, family[key])
        else:
            build = partial(family, *(given if np.ndim(given) else [given]))
        points.append(Point(", ".join(f"{name} = {value:.10g}" for name, value in named.items()), named, build))
    return points


def columns(points: Sequence[Point]) -> dict[str, Array]:
    """The numerical values of the points, by label."""
    labels = [label for label in points[0].values if all(isinstance(p.values.get(label), Real) for p in points)]
    return {label: np.array([point.values[label] for point in points], dtype=float) for label in labels}


def find_points(
    family: Family, values: Any, labels: Labels, where: str | None, dimensions: int
) -> tuple[list[Point], tuple[str, ...]]:
    """The points that satisfy the formula `where`, in ascending order, and the labels of the axes."""
    labels = (labels,) if isinstance(labels, str) else tuple(labels or ())
    if isinstance(family, Model | Mapping) or callable(family):
        points, labels = _from_values(family, values, labels, dimensions), ()
    elif isinstance(family, Sequence) and family and all(hasattr(point, "model") for point in family):
        if values is not None:
            raise InputError("the points of a patchset bring their own values; choose among them with where=")
        points = [Point(point.name, point.values, point.model) for point in family]
    else:
        raise InputError("a family is a mapping of models, a function, a model with a parameter, or a loaded patchset")
    if where:
        kept = np.broadcast_to(evaluate(where, columns(points)), len(points))
        if not (points := [point for point, keep in zip(points, kept, strict=True) if keep]):
            raise InputError(f"no point satisfies {where}")
    table = columns(points)
    for label in labels:
        if label not in table:
            raise InputError(unknown("numerical label", label, table))
    axes = labels or tuple(sorted(table, key=lambda label: np.ptp(table[label]) == 0)[:dimensions])
    if len(set(axes)) != dimensions:
        raise InputError(f"this scan needs {dimensions} numerical label(s) for each point, not {list(axes)}")
    order = np.lexsort([table[label] for label in reversed([*axes, *table])])
    points = [points[index] for index in order]
    if dimensions == 1 and (repeated := np.diff(table[axes[0]][order]) == 0).any():
        first, second = points[repeated.argmax()], points[repeated.argmax() + 1]
        raise InputError(f"{first.name} and {second.name} have the same {axes[0]}; choose one of them with where=")
    return points, axes
