"""Rival starting points for shapes, whose arguments have known meanings."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepinfer import expressions as ex
from hepinfer.arrays import Array
from hepinfer.models.parameters import Parameters
from hepinfer.models.parametric.mixture import State
from hepinfer.models.parametric.peaks import Peak
from hepinfer.models.parametric.rivals import EVIDENCE, MARGIN, Rivals, least_score, strongest_excess
from hepinfer.models.parametric.shape import Leaf
from hepinfer.models.parametric.spectra import Argus, Exponential


class Cells(NamedTuple):
    """The data along one observable."""

    low: Array
    high: Array
    observed: Array


def shape_rivals(model: Any, best: Array, cells: Callable[[int], Cells]) -> Rivals:
    """For a model with a `mixture`, whose data are the `cells` of each axis."""
    leaves, movable = model.mixture.leaves, model.searched_parameters
    axes = {axis for axis, leaf in leaves if (peak := _peak(leaf)) and _free(peak.placing(), movable)}
    spectra = [_Spectrum(model, axis, own) for axis in axes if len((own := cells(axis)).observed)]
    endpoints = list(_other_endpoints(leaves, model.parameters, best))
    starts = endpoints + [row for spectrum in spectra for row in spectrum.other_peaks(best)]

    def accepts(values: Array) -> bool:
        return not any(spectrum.abandons_a_peak(values) for spectrum in spectra)

    return Rivals(np.array(starts), 1e-3 if endpoints else MARGIN, accepts)


class _Spectrum:
    """A model's data along one observable."""

    def __init__(self, model: Any, axis: int, cells: Cells) -> None:
        self._model, self._axis, self._parameters = model, axis, model.searched_parameters
        self._low, self._high, self._observed = cells
        self._length = self._high[-1] - self._low[0]
        self._leaves = {number: leaf for number, (along, leaf) in enumerate(model.mixture.leaves) if along == axis}
        self._peaks = {number: peak for number, leaf in self._leaves.items() if (peak := _peak(leaf))}

    def _compared(self, values: Array) -> tuple[Array, Array, Callable[[int], Array]]:
        """The residuals, their variances, and a function that gives what one leaf adds to the expectation."""
        state = State(self._model.mixture, self._model.variables(values[None]))
        expected = state.project(self._axis, self._low, self._high)
        scale = self._observed.sum() / expected.sum()
        expected = np.nan_to_num(expected * scale)

        def share(leaf: int) -> Array:
            terms = [term for term, (_, members) in enumerate(state.mixture.terms) if leaf in members]
            return scale * state.project(self._axis, self._low, self._high, terms)

        return self._observed - expected, 0.5 * self._model.unit * (np.abs(self._observed) + expected), share

    def _place(self, peak: Peak, values: Array) -> tuple[float, float]:
        """Its centre and its width."""
        centre, *widths = (float(ex.evaluate(node, self._parameters.named(values))) for node in peak.placing())
        return centre, sum(widths)

    def _near(self, centre: float, reach: float) -> Array:
        return (self._high > centre - reach) & (self._low < centre + reach)

    def _with_mild_slopes(self, values: Array) -> Array:
        for leaf in self._leaves.values():
            if isinstance(leaf, Exponential):
                values = _aimed(values, leaf.nodes[0], -1 / self._length, self._parameters)
        return values

    def other_peaks(self, best: Array) -> Iterator[Array]:
        """Each peak in turn on the strongest excess, except one that the data support where the user started it.

        An excess on such a peak is a flaw of its shape, and no place for another.
        """
        residuals, variances, share = self._compared(best)
        if strongest_excess(residuals, variances)[0] < (threshold := least_score(MARGIN, len(residuals))):
            return
        yield self._with_mild_slopes(best)
        held = {}
        for number, peak in self._peaks.items():
            (centre, width), start = self._place(peak, best), self._place(peak, self._parameters.start)[0]
            is_clear = np.nansum(share(number) ** 2 / variances) > MARGIN
            if is_clear and abs(centre - start) < 3 * width < 0.25 * self._length:
                held[number] = centre
                residuals[self._near(centre, 6 * width)] = 0
        score, run = strongest_excess(residuals, variances)
        if not score > threshold:
            return
        sums, edges = np.append(0, residuals[run].clip(0).cumsum()), np.append(self._low[run], self._high[run][-1])
        first, centre, last = np.interp(np.array([0.2, 0.5, 0.8]) * sums[-1], sums, edges)
        extent, fresh = edges[-1] - edges[0], self._with_mild_slopes(self._parameters.start)
        for (number, peak), point in itertools.product(self._peaks.items(), (best, fresh)):
            for position, node in enumerate(peak.placing()):
                point = _aimed(point, node, 0.7 * (last - first) if position else centre, self._parameters)
            if abs(held.get(number, self._place(peak, point)[0]) - centre) <= extent:  # a held one may still grow
                yield point

    def abandons_a_peak(self, values: Array) -> bool:
        """Whether a fit leaves an excess unexplained at the place where the user started a peak."""
        residuals, variances, _ = self._compared(values)
        for peak in self._peaks.values():
            (start, reach), (centre, width) = self._place(peak, self._parameters.start), self._place(peak, values)
            left = self._near(start, 3 * reach) & ~self._near(centre, 6 * width)
            if left.any():
                threshold = EVIDENCE + 2 * math.log(max(np.count_nonzero(left) / 8, 1))
                if strongest_excess(residuals[left], variances[left])[0] > threshold:
                    return True
        return False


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
