"""`hi.mass_scan`: a search at each value of one parameter."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, check_level, unknown
from hepinfer.expressions import evaluate
from hepinfer.inference.scans.family import Family, columns, find_points
from hepinfer.inference.scans.results import MassScan
from hepinfer.inference.scans.runner import Answers
from hepinfer.inference.searches.verbs import Options

VERBS = ("fit", "significance", "limit")


def _curve(given: Any, label: str, masses: Array, what: str) -> Array:
    """A table is interpolated in the logarithm, and never extrapolated."""
    if isinstance(given, Mapping):
        table = as_floats(sorted(given.items()), what).reshape(-1, 2)
        if not len(table) or table[:, 1].min() <= 0 or masses[0] < table[0, 0] or masses[-1] > table[-1, 0]:
            raise InputError(f"{what} must be positive, and reach from {masses[0]:g} to {masses[-1]:g}")
        return np.exp(np.interp(masses, table[:, 0], np.log(table[:, 1])))
    if isinstance(given, str):
        given = evaluate(given, {"mass": masses, label: masses})
    elif callable(given):
        given = [given(mass) for mass in masses.tolist()]
    elif np.ndim(given):
        raise InputError(f"{what} must be a number, a function, a formula or a mapping from {label} to its value")
    curve = np.broadcast_to(as_floats(given, what), masses.shape).copy()
    if curve.min() <= 0:
        raise InputError(f"{what} must be positive, but is {curve.min():g} at {masses[curve.argmin()]:g}")
    return curve


def excluded_ranges(masses: Array, ratios: Array) -> tuple[tuple[float, float], ...]:
    """Where limit / theory, interpolated in its logarithm, is below 1. No range crosses a point without a limit."""
    below, logs = ratios < 1, np.log(np.maximum(ratios, 1e-300))
    changes = np.flatnonzero(np.diff(below, prepend=False, append=False))

    def end(inside: int, outside: int) -> float:
        if not 0 <= outside < len(masses) or not np.isfinite(logs[outside]):
            return float(masses[inside])
        return float(
            masses[inside] + (masses[outside] - masses[inside]) * logs[inside] / (logs[inside] - logs[outside])
        )

    return tuple((end(first, first - 1), end(stop - 1, stop)) for first, stop in changes.reshape(-1, 2))


def mass_scan(
    family: Family,
    values: Any = None,
    parameter: str | None = None,
    *,
    compute: str | Sequence[str] = VERBS,
    cl: float = 0.95,
    calculator: str = "auto",
    cross_section: Any = None,
    theory: Any = None,
    where: str | None = None,
    **options: Unpack[Options],
) -> MassScan:
    """The best-fit strength, the local significance and the limit at each mass, or each value of another parameter.

    `family` maps values to models, is a function of each of the `values`, is a model whose `parameter` is held at each
    of them, or is a loaded patchset, from which the formula `where` selects a line. `cross_section` is that of the
    signal at strength 1 and `theory` the one to exclude, by default the same. Each is a number, a function, a formula
    or a table by mass. `workers` share the points, and `checkpoint` is a folder; other options are those of `limit`.
    """
    verbs = (compute,) if isinstance(compute, str) else tuple(compute)
    for verb in set(verbs or [""]) - set(VERBS):
        raise InputError(unknown("quantity to compute", verb, VERBS))
    points, (label,) = find_points(family, values, parameter, where, 1)
    masses = columns(points)[label]
    unit = _curve(1.0 if cross_section is None else cross_section, label, masses, "the cross section")
    predicted = unit if theory is None else _curve(theory, label, masses, "the theory")
    answers = Answers(points, verbs, check_level(cl), calculator, options)
    upper, expected = answers.column("limit", "upper"), answers.column("limit", "expected", 5)
    return MassScan(
        method=f"scan of {label}",
        parameter=label,
        values=masses,
        strength=answers.column("fit", "value"),
        strength_interval=np.column_stack([answers.column("fit", end) for end in ("lower", "upper")]),
        p=answers.column("significance", "p"),
        p_error=answers.column("significance", "p_error"),
        z=answers.column("significance", "z"),
        is_bound=answers.column("significance", "is_bound") == 1,
        expected_z=answers.column("significance", "expected", 5),
        upper=upper,
        upper_error=answers.column("limit", "upper_error"),
        expected=expected,
        cross_section=None if cross_section is None else unit,
        theory=predicted,
        excluded=excluded_ranges(masses, upper * unit / predicted),
        expected_excluded=excluded_ranges(masses, expected[:, 2] * unit / predicted),
        **answers.common_fields(),
    )
