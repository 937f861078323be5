"""Rival starting points for a user's function, of which nothing is known."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.models.parameters import Parameters
from hepinfer.models.parametric.curves import Curve
from hepinfer.models.parametric.rivals import EVIDENCE, MARGIN, NONE, Rivals, is_contradicted

UNGUIDED_MARGIN = 9.0  # where the user gave no starting value at all
ROUNDS, GUESSES, PLACES, KEPT = 4, 500, 200, 4  # of the random search for a curve


def curve_rivals(
    curve: Curve,
    points: tuple[Array, Array, Array],
    misses: Callable[[Array], tuple[Array, Array]],
    parameters: Parameters,
    best: Array,
) -> Rivals:
    """`misses` gives the residuals in the order of x, and their variances.

    The user's own starting values give way only to a minimum that describes the data, also where `best` does: the
    lower one may have left a small peak for a large one. A slow function is searched only if it has no such values.
    """
    unguided = bool((parameters.start[~parameters.fixed] == 1).all())
    margin = UNGUIDED_MARGIN if unguided else MARGIN
    if not (unguided or curve.is_quick) or not is_contradicted(*(first := misses(best)), margin):
        return NONE

    def accepts(values: Array) -> bool:
        residuals, variances = misses(values)
        losses = np.append(0, np.nan_to_num((residuals**2 - first[0] ** 2) / variances, neginf=0, posinf=0))
        sums = losses.clip(-1e6).cumsum()
        worst_run = (sums - np.minimum.accumulate(sums)).max()
        return worst_run < EVIDENCE and not is_contradicted(residuals, variances, MARGIN)

    starts = _curve_starts(curve.lenient(), points, parameters, best)
    return Rivals(starts, margin) if unguided else Rivals(starts, margin, accepts)


def _curve_starts(curve: Curve, points: tuple[Array, Array, Array], parameters: Parameters, best: Array) -> Array:
    """A random search by least squares on the `points` (x, y, errors).

    The parameters on which the curve depends linearly are solved for. The others are tried as places, widths and rates.
    """
    x, y, errors = (part[..., :: -(-len(points[1]) // PLACES) if curve.pointwise else 1] for part in points)
    rng, (lower, upper) = np.random.default_rng(0), parameters.box()

    def heights(rows: Array) -> Array:
        return curve(*x, *rows.T[:, :, None]) / errors

    def guesses(count: int) -> Array:
        drawn = _guesses(x, np.abs(y - np.median(y)) / errors, parameters, (count, len(best)), rng)
        drawn = np.where(rng.random(drawn.shape) < 0.1, best, drawn)
        inside = np.where(np.isfinite(upper - lower), lower + (upper - lower) * rng.random(drawn.shape), best)
        return np.where((lower <= drawn) & (drawn <= upper), drawn, inside)

    linear = _linear(heights, guesses(64), np.flatnonzero(lower < upper), rng)

    def judged(rows: Array) -> tuple[Array, Array]:
        rows = np.clip(_solved(heights, rows, linear, y / errors), lower, upper)
        return rows, np.nan_to_num(((heights(rows) - y / errors) ** 2).sum(axis=1), nan=np.inf, posinf=np.inf)

    if len(linear) == np.count_nonzero(lower < upper):
        return judged(best[None])[0]
    leaders = np.array([best, parameters.start])
    for attempt in range(ROUNDS):
        rows = guesses(GUESSES if curve.is_quick else GUESSES // 4)
        if attempt:
            rows = np.where(rng.random(rows.shape) < 0.5, rows, leaders[rng.integers(len(leaders), size=len(rows))])
        rows, chi2 = judged(np.concatenate([leaders, rows]))
        leaders = rows[np.unique(chi2.astype(np.float32), return_index=True)[1][:KEPT]]
    for index in np.flatnonzero(parameters.start > 0):  # a width keeps its sign if that makes no difference
        mirrored, chi2 = judged(np.where(np.arange(len(best)) == index, abs(leaders), leaders))
        leaders = np.where((chi2 <= judged(leaders)[1] * (1 + 1e-9))[:, None], mirrored, leaders)
    return leaders


def _guesses(x: Array, prominence: Array, parameters: Parameters, shape: Any, rng: np.random.Generator) -> Array:
    axes, chances = rng.integers(len(x), size=shape), prominence**2 + 1e-300
    spans, signs = np.ptp(x, axis=1)[axes], rng.choice([-1, 1], shape)
    kinds = [
        x[axes, rng.choice(len(chances), shape, p=chances / chances.sum())],
        spans * 10 ** rng.uniform(-2.3, 0, shape),
        signs / spans * rng.uniform(0, 1, shape) ** 2 * min(100, 2 * len(chances)),
        np.where(rng.random(shape) < 0.5, 0.0, signs * 10 ** rng.uniform(-1, 1, shape)),
        parameters.start * 10 ** rng.normal(0, 0.5, shape),
    ]
    return np.choose(rng.integers(len(kinds), size=shape), kinds)


def _linear(heights: Callable[[Array], Array], rows: Array, free: Array, rng: np.random.Generator) -> list[int]:
    """Parameters in which the curve is linear, all together."""
    found: list[int] = []
    moves, middle = (np.abs(rows) + 1) * rng.uniform(0.3, 0.7, rows.shape), heights(rows)
    for index in free:
        move = moves * np.isin(np.arange(rows.shape[1]), [*found, index])
        up, down = heights(rows + move), heights(rows - move)
        bent = np.abs(up + down - 2 * middle) > 1e-9 * (np.abs(up) + np.abs(down)).max(axis=1, keepdims=True) + 1e-200
        if not bent.any() and (np.abs(up - down) > 0).any():
            found.append(index)
    return found


def _solved(heights: Callable[[Array], Array], rows: Array, linear: list[int], target: Array) -> Array:
    if not linear:
        return rows
    rows = rows.copy()
    rows[:, linear] = 0
    base = heights(rows)
    basis = np.stack([heights(rows + unit) - base for unit in np.eye(rows.shape[1])[linear]], axis=1)
    sizes = np.abs(basis).max(axis=2, keepdims=True)
    sizes[~(sizes > 1e-150)] = np.inf
    basis = np.nan_to_num(basis / sizes)
    found = np.linalg.solve(basis @ basis.mT + 1e-12 * np.eye(len(linear)), basis @ (target - base)[..., None])
    rows[:, linear] = (found / sizes)[..., 0]
    return rows
