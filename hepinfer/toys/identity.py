"""How a checkpoint knows its model and its settings. A model is known by what it computes, however it was built."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import HepinferError
from hepinfer.models.model import Model
from hepinfer.toys.streams import stream

SHIFTS = (0.01, -0.02, 0.3, -0.4)  # of the probed points from the starting values, in units of those
FAR_SHIFTS = (1.1, -0.9)  # these reach the extrapolation of systematics
LARGEST = 1e300  # stands in for infinity


def _probed_points(model: Model, scales: Sequence[float]) -> list[Array]:
    start, phases = model.parameters.start, np.arange(len(model.parameters))
    shifts = (scale * (1.5 + np.sin(phases + scale)) * np.where(start, start, 1) for scale in scales)
    return [np.clip(start + shift, *model.parameters.box()) for shift in shifts]


def _finite(numbers: Any) -> list[float]:
    return np.nan_to_num(numbers, nan=LARGEST, posinf=LARGEST, neginf=-LARGEST).tolist()


def describe(
    model: Model, settings: Mapping[str, Any], measured: Sequence[float], first_edition: Mapping[str, Any]
) -> dict[str, Any]:
    """What a checkpoint shares with its run.

    `measured` holds values of the statistic for the observed data, which show whether its code has changed.
    `first_edition` holds the settings that the same call had in 0.2.0.
    """
    parameters, (lower, upper) = model.parameters, model.parameters.box()
    layout = repr((parameters.names, model.pois, parameters.start.tolist(), lower.tolist(), upper.tolist()))
    points = [parameters.vector(), *_probed_points(model, (*SHIFTS, *FAR_SHIFTS))]
    # The observed data say nothing of the bins in which they have no events.
    others: list[Any] = []
    for point in points[:2]:
        with suppress(HepinferError):
            others.append(model.expected_data(point))
        with suppress(HepinferError):
            others.append(model.generate(point, stream(0, "identity"), 1)[0])
    return {
        "settings": dict(settings),
        "first edition": dict(first_edition),
        "parameters": hashlib.sha256(layout.encode()).hexdigest(),
        "probes": _finite([model.evaluate(point, model.data) for point in points[: 1 + len(SHIFTS)]]),
        "other probes": _finite([model.evaluate(point, data) for point in points for data in others]),
        "measured": _finite(np.array(measured, float)),
    }


def is_first_edition(header: Mapping[str, Any]) -> bool:
    """Whether 0.2.0 or earlier wrote it, which probed a model on the observed data only."""
    return "other probes" not in header


def _differ(stored: Sequence[float], wanted: Sequence[float], relative: float, absolute: float) -> bool:
    return len(stored) != len(wanted) or not np.allclose(stored, wanted, relative, absolute)


def difference(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """What a stored description was made with that the wanted one lacks, or None if they agree."""
    settings = wanted["settings"] | (wanted.get("first edition", {}) if is_first_edition(stored) else {})
    for name, value in settings.items():
        if stored["settings"].get(name) != value:
            return f"other settings ({name} is {stored['settings'].get(name)!r} there and {value!r} here)"
    probes = [name for name in ("probes", "other probes") if name in stored and name in wanted]
    if stored["parameters"] != wanted["parameters"] or any(_differ(stored[n], wanted[n], 1e-11, 1e-9) for n in probes):
        return "another model, other data or other parameter settings"
    if (
        stored.get("measured")
        and wanted.get("measured")
        and _differ(stored["measured"], wanted["measured"], 1e-4, 1e-4)
    ):
        return "another statistic of the same name"
    return None
