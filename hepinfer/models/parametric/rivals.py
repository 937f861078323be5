"""Other starting points for a fit to observed data that contradict the minimum first found.

Toys get no such search. It therefore counts only where it gains far more than a fluctuation would.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.models.parameters import Parameters
from hepinfer.models.parametric.curves import Curve
from hepinfer.models.parametric.mixture import State
from hepinfer.models.parametric.peaks import Peak
from hepinfer.models.parametric.shape import Leaf
from hepinfer.models.parametric.spectra import Argus, Exponential

MARGIN = 25.0  # of -2 ln L: five standard deviations
UNGUIDED_MARGIN = 9.0  # where the user gave no starting value at all
ROUNDS, GUESSES, PLACES, KEPT = 4, 500, 200, 4  # of the random search for a curve


class Rivals(NamedTuple):
    starts: Array  # a row for each
    margin: float  # by how much their minimum must be lower
    accepts: Callable[[Array], bool] = lambda values: True  # a further test of it


NONE = Rivals(np.zeros((0, 0)), np.inf)


def _strongest_excess(residuals: Array, variances: Array, dips: bool = False) -> tuple[float, slice]:
    """The largest squared significance of a run of 1, 2, 4, ... neighbouring residuals, and that run."""
    size = len(residuals)
    firsts = np.arange(size)
    stops = np.minimum(firsts + (1 << np.arange(size.bit_length()))[:, None], size)
    sums = np.zeros((2, size + 1))
    sums[:, 1:] = residuals.cumsum(), variances.cumsum()
    excess, variance = sums[:, stops] - sums[:, None, :-1]
    scores = np.where(((excess > 0) | dips) & (variance > 0), excess * excess / variance, 0.0)
    level, first = divmod(int(scores.argmax()), size)
    return float(scores[level, first]), slice(first, stops[level, first])


def _is_contradicted(residuals: Array, variances: Array, margin: float) -> bool:
    """Whether a minimum that is lower by `margin` is plausible."""
    chi2, size = (residuals**2 / variances)[variances > 0].sum(), len(residuals)
    if not np.isfinite(residuals).all() or chi2 - size > (2 * margin * size) ** 0.5:
        return True
    return chi2 > margin and _strongest_excess(residuals, variances, dips=True)[0] > _threshold(margin, size)


def _threshold(margin: float, size: int) -> float:
    """A run of bins is a cruder test than a fit, and many of them fluctuate further."""
    return 0.8 * margin + 2 * math.log(max(size / 200, 1))


# Shapes, whose arguments have known meanings.


class Cells(NamedTuple):
    """The data along one observable."""

    low: Array
    high: Array
    observed: Array


def shape_rivals(model: Any, best: Array, cells: Callable[[int], Cells]) -> Rivals:
    """For a model with a `mixture`, whose data are the `cells` of each axis."""
    parameters, leaves = model.parameters, model.mixture.leaves
    rows = list(_other_endpoints(leaves, parameters, best))
    margin = 1e-3 if rows else MARGIN
    for axis in {axis for axis, leaf in leaves if (peak := _peak(leaf)) and _free(peak.placing(), parameters)}:
        if len((own := cells(axis)).observed):
            rows += _other_peaks(State(model.mixture, model.variables(best[None])), axis, own, model, best)
    return Rivals(np.array(rows), margin)


def _other_peaks(state: State, axis: int, cells: Cells, model: Any, best: Array) -> Iterator[Array]:
    """Each peak in turn on the strongest excess, except one that the data support where the user started it.

    An excess on such a peak is a flaw of its shape, and no place for another.
    """
    (low, high, observed), parameters = cells, model.parameters
    expected = state.project(axis, low, high)
    scale = observed.sum() / expected.sum()
    expected = np.nan_to_num(expected * scale)
    residuals, variances = observed - expected, 0.5 * model.unit * (np.abs(observed) + expected)
    if _strongest_excess(residuals, variances)[0] < (threshold := _threshold(MARGIN, len(observed))):
        return
    mild, fresh, peaks = best, parameters.start, []
    for number, (along, leaf) in enumerate(state.mixture.leaves):
        if along == axis and isinstance(leaf, Exponential):
            mild, fresh = (
                _aimed(point, leaf.nodes[0], -1 / (high[-1] - low[0]), parameters) for point in (mild, fresh)
            )
        elif along == axis and (peak := _peak(leaf)):
            (centre, *widths), (start, *_) = (_place(peak, parameters, point) for point in (best, parameters.start))
            terms = [term for term, (_, members) in enumerate(state.mixture.terms) if number in members]
            weight = np.nansum((scale * state.project(axis, low, high, terms)) ** 2 / variances)
            is_held = weight > MARGIN and abs(centre - start) < 3 * sum(widths) < 0.25 * (high[-1] - low[0])
            residuals[is_held & (high > centre - 6 * sum(widths)) & (low < centre + 6 * sum(widths))] = 0
            peaks.append((peak, centre if is_held else np.nan))
    yield mild
    score, run = _strongest_excess(residuals, variances)
    shares, edges = np.append(0, np.maximum(residuals[run], 0).cumsum()), np.append(low[run], high[run][-1])
    first, centre, last = np.interp(np.array([0.2, 0.5, 0.8]) * shares[-1], shares, edges)
    loose = [peak for peak, held in peaks if not abs(held - centre) > edges[-1] - edges[0]]  # it may still grow
    for peak, point in itertools.product(loose if score > threshold else (), (best, fresh)):
        for position, node in enumerate(peak.placing()):
            point = _aimed(point, node, 0.7 * (last - first) if position else centre, parameters)
        yield point


def _place(peak: Peak, parameters: Parameters, point: Array) -> list[float]:
    return [float(ex.evaluate(node, parameters.named(point))) for node in peak.placing()]


def _other_endpoints(leaves: Sequence[tuple[int, Leaf]], parameters: Parameters, best: Array) -> Iterator[Array]:
    """The likelihood has a kink wherever an endpoint passes an event, and so many minima close together."""
    for _, leaf in leaves:
        if isinstance(leaf, Argus) and _free(leaf.nodes[:1], parameters):
            endpoint = float(ex.evaluate(leaf.nodes[0], parameters.named(best)))
            for share in (-0.03, -0.01, -0.003, -0.001, 0.001, 0.003, 0.01, 0.03, 0.1):
                yield _aimed(best, leaf.nodes[0], endpoint + share * (endpoint - max(leaf.span[0], 0)), parameters)


def _peak(leaf: Leaf) -> Peak | None:
    return next((part for part in leaf.walk() if isinstance(part, Peak)), None)


def _free(nodes: Sequence[ex.Node], parameters: Parameters) -> list[str]:
    names = (name for node in nodes for name in ex.names(node) if name in parameters)
    return [name for name in names if not parameters.fixed[parameters.index(name)]]


def _aimed(point: Array, node: ex.Node, target: float, parameters: Parameters) -> Array:
    """The point with one parameter changed so that a formula, such as -1/tau or m + 5, comes near its target."""
    if not (names := _free([node], parameters)):
        return point
    index, values = parameters.index(names[0]), parameters.named(point)
    own, now = point[index], ex.evaluate(node, values)
    tried = np.array([own, own + target - now, own - target + now, own * target / now, own * now / target])
    tried = np.clip(tried, parameters.lower[index], parameters.upper[index])
    misses = np.abs(ex.evaluate(node, values | {names[0]: tried}) - target)
    return np.where(np.arange(len(point)) == index, tried[np.nan_to_num(misses, nan=np.inf).argmin()], point)


# Users' functions, of which nothing is known.


def curve_rivals(
    curve: Curve,
    points: tuple[Array, Array, Array],
    misses: Callable[[Array], tuple[Array, Array]],
    parameters: Parameters,
    best: Array,
) -> Rivals:
    """`misses` gives the residuals in the order of x, and their variances.

    The user's own starting values give way only to a minimum that describes the data: of two that do not, the lower
    one may have put a small peak to work as the tail of a large one.
    """
    unguided = bool((parameters.start[~parameters.fixed] == 1).all())
    margin = UNGUIDED_MARGIN if unguided else MARGIN
    if not _is_contradicted(*misses(best), margin):
        return NONE
    starts = _curve_starts(curve, points, parameters, best)
    return Rivals(starts, margin, lambda values: unguided or not _is_contradicted(*misses(values), MARGIN))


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
        rows = guesses(GUESSES)
        if attempt:
            rows = np.where(rng.random(rows.shape) < 0.5, rows, leaders[rng.integers(len(leaders), size=len(rows))])
        rows, chi2 = judged(np.concatenate([leaders, rows]))
        leaders = rows[np.unique(chi2.astype(np.float32), return_index=True)[1][:KEPT]]
    for index in np.flatnonzero(parameters.start > 0):  # a width keeps its sign if that makes no difference
        (mirrored, chi2), before = (
            judged(np.where(np.arange(len(best)) == index, abs(leaders), leaders)),
            judged(leaders)[1],
        )
        leaders = np.where((chi2 <= before * (1 + 1e-9))[:, None], mirrored, leaders)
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
