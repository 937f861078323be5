"""`hi.grid_scan`: exclusion over a grid of two parameters."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, check_level
from hepinfer.inference.scans.family import Family, Labels, columns, find_points
from hepinfer.inference.scans.results import GridScan
from hepinfer.inference.scans.runner import Answers
from hepinfer.inference.searches.verbs import Options

LEAST_POINTS = 4  # that a plane adds
LEAST_COVERED = 0.8  # the share of all points that the planes must hold


def _spans_area(places: Array) -> bool:
    return np.linalg.matrix_rank(places - places[0]) == 2


def _slices(table: Mapping[str, Array], axes: tuple[str, ...], third: str) -> dict[str, Array]:
    """Planes that hold a third parameter, or its distance from an axis, constant: the fullest first."""
    places = np.column_stack([table[axis] for axis in axes])
    held = {third: table[third]} | {f"{axis} - {third}": table[axis] - table[third] for axis in axes}
    candidates = {
        f"{name} = {value:.8g}": rows
        for name, values in held.items()
        for value in np.unique(values.round(9))
        if (rows := values.round(9) == value).sum() >= LEAST_POINTS and _spans_area(places[rows])
    }
    planes, left = {}, np.ones(len(places), bool)
    while candidates:
        name = max(candidates, key=lambda name: (candidates[name] & left).sum())
        if (candidates[name] & left).sum() < LEAST_POINTS:
            break
        planes[name] = candidates.pop(name)
        left &= ~planes[name]
    return planes if 1 - left.mean() >= LEAST_COVERED else {}


def find_planes(table: Mapping[str, Array], axes: tuple[str, ...]) -> dict[str, tuple[int, ...]]:
    """A patchset often holds several planes of a space of three masses, which one contour must not mix."""
    places = np.column_stack([table[axis] for axis in axes])
    others = [label for label, values in table.items() if label not in axes and np.ptp(values) > 0]
    planes = _slices(table, axes, others[0]) if len(others) == 1 else {}
    planes = planes or {"": np.ones(len(places), bool)}
    for rows in planes.values():
        distinct, counts = np.unique(places[rows], axis=0, return_counts=True)
        if counts.max() > 1:
            place = ", ".join(
                f"{axis} = {value:g}" for axis, value in zip(axes, distinct[counts.argmax()], strict=True)
            )
            raise InputError(f"several points have {place}; choose one plane with where=")
    return {name: tuple(np.flatnonzero(rows).tolist()) for name, rows in planes.items()}


def grid_scan(
    family: Family,
    values: Any = None,
    parameters: Labels = None,
    *,
    cl: float = 0.95,
    calculator: str = "auto",
    limits: bool = False,
    where: str | None = None,
    **options: Unpack[Options],
) -> GridScan:
    """CLs at each point of a grid, for exclusion contours in the two `parameters`; with `limits`, upper limits too.

    The arguments are as for `mass_scan`, with a pair of values for each point.
    """
    points, axes = find_points(family, values, parameters, where, 2)
    table = columns(points)
    planes = find_planes(table, axes)
    answers = Answers(points, ("hypotest", "limit")[: 1 + limits], check_level(cl), calculator, options)
    fields = answers.common_fields()
    if outside := sorted(set(range(len(points))).difference(*planes.values())):
        names = ", ".join(points[index].name for index in outside)
        fields["notes"] += (f"in none of the planes, and so in no contour: {names}",)
    return GridScan(
        method=f"exclusion in {axes[0]} and {axes[1]}",
        axes=(axes[0], axes[1]),
        values=table,
        planes=planes,
        cls=answers.column("hypotest", "cls"),
        cls_error=answers.column("hypotest", "cls_error"),
        is_bound=answers.column("hypotest", "is_bound") == 1,
        expected_cls=answers.column("hypotest", "expected", 5),
        upper=answers.column("limit", "upper"),
        upper_error=answers.column("limit", "upper_error"),
        expected=answers.column("limit", "expected", 5),
        **fields,
    )
