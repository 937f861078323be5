"""A checked sample, with what flattening needs of its systematics. Models that share it do not redo that work."""

import math
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.likelihood.poisson.layout import KINKED, LINEAR, PARABOLIC, SMOOTH
from hepinfer.models.binned.modifiers import HistoSys, Modifier, NormSys
from hepinfer.models.binned.spec import Sample

Slot = tuple[str, int, float]  # parameter, kind and width

_EVEN_PART = {"code4p": SMOOTH, "code0": KINKED, "code2": PARABOLIC}
_EVEN_LOG_PART = {"code1": (KINKED, 1.0), "combine": (SMOOTH, 0.5)}
_LOG_ZERO = -700.0


class Prepared(NamedTuple):
    """Systematics without an effect appear only in `systematics`."""

    systematics: tuple[str, ...]  # the names of all NormSys and HistoSys
    others: tuple[Modifier, ...]
    logs: list[tuple[Slot, float]]
    polynomials: list[NormSys]
    morphed: Array  # the nominal template, or its logarithm
    slots: list[Slot]
    weights: Array  # bins × slots
    lowest_variation: tuple[float, str, str]  # its sum, its systematic, and "up" or "down"


def prepare(sample: Sample) -> Prepared:
    """For a sample of plain arrays."""
    norms = [modifier for modifier in sample.modifiers if isinstance(modifier, NormSys)]
    shapes = [modifier for modifier in sample.modifiers if isinstance(modifier, HistoSys)]
    others = tuple(modifier for modifier in sample.modifiers if not isinstance(modifier, NormSys | HistoSys))
    logs, polynomials = [], []
    for norm in norms:
        if norm.hi == norm.lo == 1:
            continue
        if norm.interpolation == "code4":
            polynomials.append(norm)
            continue
        up, down = math.log(norm.hi), math.log(norm.lo)
        logs.append(((norm.name, LINEAR, 1.0), (up - down) / 2))
        if abs(up + down) > 1e-15:
            logs.append(((norm.name, *_EVEN_LOG_PART[norm.interpolation]), (up + down) / 2))
    names = (*(norm.name for norm in norms), *(shape.name for shape in shapes))
    return Prepared(names, others, logs, polynomials, *_morphing(sample, shapes))


def _morphing(sample: Sample, shapes: list[HistoSys]) -> tuple[Array, list[Slot], Array, tuple[float, str, str]]:
    nominal = sample.nominal
    if sample.log_morph:
        empty = math.log(sample.floor) if sample.floor else _LOG_ZERO
        nominal = np.log(nominal, out=np.full(len(nominal), empty), where=nominal > 0)
    if not shapes:
        return nominal, [], np.zeros((len(nominal), 0)), (math.inf, "", "")
    sides = np.array([[shape.hi for shape in shapes], [shape.lo for shape in shapes]])
    sums = sides.sum(axis=2)
    side, row = divmod(int(sums.argmin()), len(shapes))
    if sample.log_morph:
        both = (sides > 0) & (sample.nominal > 0)
        sides = np.log(sides, out=np.broadcast_to(nominal, sides.shape).copy(), where=both)
    sides -= nominal
    sides *= np.array([0.5 * shape.scale for shape in shapes])[:, None]
    sides[:] = sides[0] - sides[1], sides[0] + sides[1]
    weights = sides.reshape(-1, len(nominal))
    slots = [(shape.name, LINEAR, 1.0) for shape in shapes]
    slots += [(shape.name, _EVEN_PART[shape.interpolation], shape.width) for shape in shapes]
    kept = np.flatnonzero((np.abs(weights) > 1e-15 * np.abs(nominal)).any(axis=1))
    lowest = float(sums[side, row]), shapes[row].name, ("up", "down")[side]
    return nominal, [slots[index] for index in kept.tolist()], np.ascontiguousarray(weights[kept].T), lowest
