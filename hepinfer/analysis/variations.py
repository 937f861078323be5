"""From a systematic's raw templates to modifiers: mirroring, symmetrising, smoothing and pruning."""

import numpy as np

from hepinfer.analysis.schema import Pruning, Systematic
from hepinfer.analysis.templates import Template
from hepinfer.arrays import Array
from hepinfer.models.binned.modifiers import HistoSys, Modifier, NormSys

ROUNDING = 1e-9  # a relative change below this is none


def symmetrised(nominal: Array, up: Array | None, down: Array | None, method: str) -> tuple[Array, Array]:
    """Both sides. A missing one is the other mirrored about the nominal template."""
    if up is not None and down is not None:
        if method == "none":
            return up, down
        larger = np.maximum(np.abs(up - nominal), np.abs(down - nominal)) * np.where(up >= down, 1, -1)
        shift = (up - down) / 2 if method == "average" else larger
    else:
        shift = nominal - down if up is None else up - nominal
    return nominal + shift, nominal - shift


def _local_line(values: Array, weights: Array, width: float) -> Array:
    """Along the last axis, the value at each bin of a straight line fitted with Gaussian weights around it."""
    reach = int(min(values.shape[-1] - 1, 39 * width))  # beyond which the Gaussian is zero in double precision
    distance = np.arange(-reach, reach + 1.0)
    moments = np.exp(-0.5 * (distance / width) ** 2) * distance ** np.arange(3)[:, None]
    padded = np.pad([weights, weights * values], [(0, 0)] * values.ndim + [(reach, reach)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(distance), axis=-1)
    (w0, w1, w2), (v0, v1, _) = np.einsum("k...d,md->km...", windows, moments)
    determinant = w0 * w2 - w1**2
    return np.divide(w2 * v0 - w1 * v1, determinant, out=values.copy(), where=determinant > 1e-9 * w0 * w2)


def smoothed(nominal: Template, varied: Array, shape: tuple[int, ...], width: float) -> Array:
    """Smooth the ratio to the nominal template, trusting each bin by its effective entries. The sum is kept."""
    usable = nominal.values > 0
    ratio = np.divide(varied, nominal.values, out=np.ones(len(varied)), where=usable).reshape(shape, order="F")
    entries = np.divide(nominal.values**2, nominal.variances, out=nominal.values.copy(), where=nominal.variances > 0)
    weights = (entries * usable).reshape(shape, order="F")
    for axis in range(len(shape)):
        ratio = _local_line(ratio.swapaxes(axis, -1), weights.swapaxes(axis, -1), width).swapaxes(axis, -1)
    result = np.where(usable, nominal.values * np.maximum(ratio.ravel(order="F"), 0), varied)
    return result * (varied.sum() / result.sum()) if result.sum() > 0 else varied


def can_split(nominal: Array, up: Array, down: Array) -> bool:
    """Whether both sides are positive multiples of the nominal sum, as exponential interpolation needs."""
    return bool(nominal.sum() * up.sum() > 0 and nominal.sum() * down.sum() > 0)


def largest_change(nominal: Array, *sides: Array) -> float:
    changes = np.abs(np.array(sides) - nominal)
    return float(np.divide(changes, np.abs(nominal), out=np.where(changes > 0, np.inf, 0), where=nominal != 0).max())


def modifiers_of(
    parameter: str, systematic: Systematic, pruning: Pruning, nominal: Array, up: Array, down: Array
) -> tuple[list[Modifier], list[str]]:
    """A factor for the change of the sum and a morphing for the rest, as in HistFactory; and the parts pruned."""
    if not can_split(nominal, up, down):
        if systematic.keep != "both":  # an empty template has no shape, and none can be scaled
            scalable = systematic.keep == "normalisation" and nominal.sum() != 0
            up, down = (nominal * (side.sum() / nominal.sum() if scalable else 1) for side in (up, down))
        return [HistoSys(parameter, up, down)] * (largest_change(nominal, up, down) > ROUNDING), []
    high, low = (float(side.sum() / nominal.sum()) for side in (up, down))
    parts: dict[str, tuple[Modifier, float]] = {
        "normalisation": (NormSys(parameter, high, low), max(abs(high - 1), abs(low - 1))),
        "shape": (HistoSys(parameter, up / high, down / low), largest_change(nominal, up / high, down / low)),
    }
    present = [name for name, (_, size) in parts.items() if size > ROUNDING and systematic.keep in ("both", name)]
    pruned = [name for name in present if parts[name][1] < getattr(pruning, name)]
    return [parts[name][0] for name in present if name not in pruned], pruned
