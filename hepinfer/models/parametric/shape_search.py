"""Rival starting points for shapes, whose arguments have known meanings."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.models.parameters import Parameters
from hepinfer.models.parametric.mixture import State
from hepinfer.models.parametric.peaks import Peak
from hepinfer.models.parametric.rivals import MARGIN, Rivals, least_score, strongest_excess
from hepinfer.models.parametric.shape import Leaf
from hepinfer.models.parametric.spectra import Argus, Exponential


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
    if strongest_excess(residuals, variances)[0] < (threshold := least_score(MARGIN, len(observed))):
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
    score, run = strongest_excess(residuals, variances)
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
