"""Unbinned likelihoods, plain and extended."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, ModelError
from hepinfer.models.model import Batch
from hepinfer.models.parameters import Point
from hepinfer.models.parametric import jets
from hepinfer.models.parametric.arguments import Declared, Variables, declared
from hepinfer.models.parametric.compiled import CompiledSum
from hepinfer.models.parametric.composite import Sum
from hepinfer.models.parametric.drawing import draw_events, expected_events
from hepinfer.models.parametric.events import Events, Stack, WeightNoise, column_names, noise_of, read_events
from hepinfer.models.parametric.mixture import Mixture, State, grid_bins, is_allowed
from hepinfer.models.parametric.peaks import Peak
from hepinfer.models.parametric.region import Region
from hepinfer.models.parametric.rivals import NONE, Rivals
from hepinfer.models.parametric.shape import CHUNK, Shape
from hepinfer.models.parametric.shape_search import Cells, shape_rivals
from hepinfer.models.parametric.shaped import ShapedModel
from hepinfer.models.parametric.smooth import UNEQUAL_WEIGHTS, Constraints

PREFIT = 20_000  # events beyond which a fit starts on a summary of them
TINY = 1e-150  # an intensity below this has lost digits or soon will


class UnbinnedModel(ShapedModel):
    """`unit` is the weight of one event: the likelihood counts weights in that unit."""

    data: Events
    _weight_noise: WeightNoise | None

    def __init__(
        self, shape: Shape, events: Any, region: Region, weights: Any, counts: Any, given: Declared, constraints: Any
    ) -> None:
        if not isinstance(shape, Shape):
            raise ModelError(
                f"an unbinned model needs a shape, such as shapes.Gaussian('mean', 'sigma') or shapes.Function(f), "
                f"not {type(shape).__name__}"
            )
        self.shape, self.region = shape, region
        self._take(events, weights, counts)
        settings = shape.declared() | declared(given)
        auxiliary = self._declare(shape.names(), shape.defaults(self.data.total), settings, constraints)
        self.data = Events(self.data.x, self.data.weights, auxiliary)
        thinned = self.data.x[:, :: max(len(self.data) // 4000, 1)]
        hints = np.sort(thinned, axis=1)[:, :: max(thinned.shape[1] // 24, 1)]
        self.mixture = Mixture(shape, region, self.variables(self.parameters.start[None]), list(hints))
        self._compiled = CompiledSum.of(self.mixture)
        if not all(leaf.logarithmic for _, leaf in self.mixture.leaves) and not self._compiled:
            self._check_start(len(self.data))
        elif self.evaluate(self.parameters.start, Events(self.data.x[:, :0], None, auxiliary)) == np.inf:
            self._check_start(0)  # a quick look without events found a fault; this names it
        self._judge_templates()

    @np.errstate(all="ignore")
    def _check_start(self, events: int) -> None:
        state = self.state(self.parameters.start)
        for first in range(0, events, CHUNK):
            x = self.data.x[:, first : first + CHUNK]
            if not (possible := state.lifted(x[:, None])[0].value[0] > 0).all():
                raise ModelError(
                    f"at the starting values the density is not positive at the event with "
                    f"{self.region.place(x[:, possible.argmin()])}; change them, the shape or the range"
                )

    def _take(self, events: Any, weights: Any, counts: Any) -> None:
        selection = read_events(events, self.region, weights, counts)
        self.data, self.used, outside, self.unit, self.has_unequal_weights = selection
        self._weight_noise = noise.of(self.used) if (noise := noise_of(weights)) else None
        if not len(self.data) and not self.shape.extended:
            raise ModelError(f"no events lie in the fitted range, {self.region.describe(self.region.pieces)}")
        self.profile_refusal = UNEQUAL_WEIGHTS if self.has_unequal_weights else ""
        notes = [
            self.region.note(self.shape.extended) if any(isinstance(part, Sum) for part in self.shape.walk()) else "",
            f"{outside:,} of {len(self.used):,} events lie outside {self.region.describe(self.region.ranges)} "
            "and are left out" * bool(outside),
            "the errors are corrected for the events' weights" * (self.has_unequal_weights or self.unit != 1),
        ]
        self.notes = tuple(filter(None, notes))

    def __repr__(self) -> str:
        return f"UnbinnedModel({self.shape!r}, {len(self.data)} events, {self.region.describe(self.region.pieces)})"

    def with_data(self, data: Any, weights: Any = None) -> Self:
        """Takes events as `unbinned` does, or what `expected` or `generate` returns."""
        if isinstance(data, Events):
            auxiliary = data.auxiliary if len(data.auxiliary) else self.data.auxiliary
            if not self.has_unequal_weights:
                notes = tuple(note for note in self.notes if "left out" not in note)
                events = Events(data.x, data.weights, auxiliary)
                return self.replace(data=events, used=np.ones(len(data), bool), notes=notes)
            changed = self.replace()
            changed._take(dict(zip(self.region.names, data.x, strict=True)), None, data.weights)
        else:
            changed, auxiliary = self.replace(), self.data.auxiliary
            changed._take(data, weights, None)
        changed.data = Events(changed.data.x, changed.data.weights, auxiliary)
        changed._judge_templates()
        return changed

    def state(self, values: Array) -> State:
        """The mixture at one point, which must give a density."""
        return self.mixture.checked(self.variables(values[None]))

    def _stack(self, batch: Batch) -> tuple[Stack, Array]:
        return Stack.of(batch), np.array([events.auxiliary for events in batch])

    def _size(self, data: Events) -> int:
        return len(data) + self.mixture.cost

    def _join(self, main: Any, auxiliary: Array) -> Batch:
        return [Events(events.x, events.weights, row) for events, row in zip(main, auxiliary, strict=True)]

    # The likelihood.

    def _main(self, variables: Variables, data: Stack, barrier: float) -> jets.Number:
        extended, factor, events = self.shape.extended, -2 / self.unit, data.totals / self.unit
        total = self._compiled.evaluate(variables, data, factor, extended) if self._compiled and not barrier else None
        total = self._general(variables, data, barrier) if total is None else total
        return total + 2 * (gammaln(events + 1) + events * np.log(self.unit)) if extended else total

    def _general(self, variables: Variables, data: Stack, barrier: float) -> jets.Number:
        state = State(self.mixture, variables)
        norm = state.visible if self.shape.extended else jets.log(state.visible) * data.totals
        total, valid = (_sum_of_logs(state, data.x, data.weights) - norm) * (-2 / self.unit), state.valid
        if barrier or state.may_be_negative():
            places = state.watched()
            watched = state.intensity(places).value
            valid = valid & is_allowed(watched).all(axis=-1)
            if barrier:
                total = total - _sum_of_logs(state, places, 0.1 * barrier * (watched > TINY))
        return total + np.where(valid, 0.0, np.inf)

    def _tolerance(self, data: Events, thorough: bool) -> float:
        """The more events, the closer the likelihood is to a parabola, and the more exact the last step."""
        return min(super()._tolerance(data, thorough) * max(len(data) / (1 if len(data) > PREFIT else 100), 1), 1e-3)

    @np.errstate(all="ignore")
    def _prefit(self, batch: Batch, starts: Array, lower: Array, upper: Array) -> Array:
        if len(batch) > 1 or len(batch[0]) < PREFIT:
            return starts
        summary = batch[0].summary
        found = self._fit(self._stack([summary]), starts, lower, upper, 1e-4)
        if not found.twice_nll[0] < np.inf:
            return starts
        for use in State(self.mixture, self.variables(found.values)).uses:
            if isinstance(use.leaf, Peak):  # one that is narrower than the cells may have collapsed onto one of them
                near = np.abs(summary.x[use.axis] - use.values[0]) < 2 * use.leaf.scales(*use.values)[0]
                if 0 < np.count_nonzero(near) < 3:
                    return starts
        return found.values

    def _summary(self, data: Events) -> Events:
        return data if len(data) < PREFIT else data.summary

    def rivals(self, best: Array, data: Events) -> Rivals:
        def cells(axis: int) -> Cells:
            x, weights = (self._summary(data) if len(data.x) == 1 else data).ordered(axis)
            pieces, step = self.region.pieces[axis], max(len(x) // 256, 4)
            ends = np.clip(pieces.ravel(), 2 * x[0] - x[-1], 2 * x[-1] - x[0])
            edges = np.union1d(ends, 0.5 * (x[step - 1 : -1 : step] + x[step::step]))
            stops = np.append(np.searchsorted(x, edges[:-1]), len(x))
            observed = np.diff(stops if weights is None else np.append(0, weights.cumsum())[stops])
            kept = self.region.covers(axis, edges)
            return Cells(edges[:-1][kept], edges[1:][kept], observed[kept])

        return shape_rivals(self, best, cells) if len(data) > 8 else NONE

    @np.errstate(all="ignore")
    def event_scores(self, values: Array) -> Array:
        """For each event, the gradient of the logarithm of its intensity, or of its density if there are no yields."""
        state = State(self.mixture, self.variables(values[None], range(len(values))))
        jacobian = np.array([jet.gradient[0] for jet in state.inner]).reshape(-1, len(values))
        norm = 0.0 if self.shape.extended else getattr(jets.log(state.visible), "gradient", 0.0)
        scores = np.empty((len(self.data), len(values)))
        for first in range(0, len(self.data), CHUNK):
            intensity = state.lifted(self.data.x[:, None, first : first + CHUNK])[0]
            scores[first : first + CHUNK] = (intensity.slopes[:, 0] / intensity.value).T @ jacobian - norm
        return scores

    @np.errstate(all="ignore")
    def _excess_from_weights(self, values: Array) -> Array | None:
        """This makes the covariance a sandwich."""
        if not self.has_unequal_weights:
            return None
        scores, weights = self.event_scores(values), np.asarray(self.data.weights) / self.unit
        spread = scores.T * weights**2 @ scores
        if self._weight_noise is not None:
            spread += self._weight_noise.added_covariance(scores / self.unit)
        variables = self.variables(values[None], range(len(values)))
        return spread - 0.5 * self._main(variables, Stack.of([self.data]), 0.0).hessian[0]

    # Expected data and toys.

    def expected_total(self, state: State, data: Events) -> float:
        return float(state.visible[0]) if self.shape.extended else data.total

    def _expectation(self, values: Array) -> Events:
        state = self.state(values)
        x, weights = expected_events(state)
        return Events(x, weights * (self.expected_total(state, self.data) / weights.sum() if len(weights) else 1))

    def _draw(self, values: Array, rng: np.random.Generator, size: int) -> list[Events]:
        state = self.state(values)
        mean = max(self.expected_total(state, self.data), 0.0) / self.unit
        sizes = rng.poisson(mean, size) if self.shape.extended else np.full(size, round(mean))
        parts = np.split(draw_events(state, int(sizes.sum()), rng), sizes.cumsum()[:-1], axis=1)
        return [Events(x, None if self.unit == 1 else np.full(x.shape[1], self.unit)) for x in parts]

    # Summaries.

    def _cells(self) -> list[tuple[Array, Array]]:
        """For each observable, intervals that resolve every term at the starting values."""
        state, cells = State(self.mixture, self.variables(self.parameters.start[None])), []
        levels = np.linspace(0, 1, (10, 5, 2)[min(len(self.region.names), 3) - 1] + 1)[1:-1]
        for axis, pieces in enumerate(self.region.pieces):
            edges, found = state.edges(axis, 32), [pieces.ravel()]
            for use in (use for use in state.uses if use.axis == axis):
                masses = np.abs(np.ravel(use.leaf.integral(edges[:-1], edges[1:], *use.values)))
                found.append(np.interp(levels * masses.sum(), np.append(0, masses.cumsum()), edges))
            edges = np.unique(np.concatenate(found))
            kept = self.region.covers(axis, edges)
            cells.append((edges[:-1][kept], edges[1:][kept]))
        return cells

    @np.errstate(all="ignore")
    def counts(self, values: Array, data: Events) -> tuple[Array, Array]:
        state, cells = State(self.mixture, self.variables(values[None])), self._cells()
        expected = state.integrals(grid_bins(cells)).value[0]
        places = [np.searchsorted(low, x, side="right") - 1 for (low, _), x in zip(cells, data.x, strict=True)]
        cell = np.ravel_multi_index(places, [len(low) for low, _ in cells], mode="clip")
        scale = 1.0 if self.shape.extended else data.total / state.visible[0]
        return np.bincount(cell, data.weights, len(expected)) / self.unit, expected * scale / self.unit

    @np.errstate(all="ignore")
    def cdf(self, x: Any, point: Point = None) -> Array:
        """The share of the fitted events of one observable that is expected below `x`."""
        if len(self.region.names) > 1:
            raise InputError("a cumulative distribution needs a model of one observable")
        state, given = self.state(self.parameters.vector(point)), as_floats(x, "x")
        edges = np.union1d(self.region.pieces[0], np.clip(given, *self.region.ranges[0]))
        masses = state.integrals(grid_bins([(edges[:-1], edges[1:])])).value[0]
        masses[~self.region.covers(0, edges)] = 0
        below = np.append(0, masses.cumsum())
        return below[np.searchsorted(edges, np.clip(given, *self.region.ranges[0]))] / below[-1]

    @np.errstate(all="ignore")
    def component_densities(self, values: Array) -> Array:
        """For each part of a Sum, its density at each event, normalised over what is fitted."""
        variables, rows = self.variables(values[None]), []
        for part in self.shape.parts:
            state = Mixture(part, self.region, variables, self.mixture.hints).checked(variables)
            rows.append(state.intensity(self.data.x[:, None]).value[0] / state.visible)
        return np.array(rows)

    def uniforms(self, values: Array, data: Events) -> tuple[Array, Array | None] | None:
        """The cumulative distribution at each event, and the weights in units of one event."""
        if len(self.region.names) > 1:
            return None
        equal = data.weights is None or (data.weights == self.unit).all()
        return self.cdf(data.x[0], values), None if equal else np.asarray(data.weights) / self.unit

    def plot(
        self,
        fit: Any = None,
        bins: Any = 50,
        observable: str | None = None,
        label: str | None = None,
        log: bool = False,
    ) -> Any:
        """The events with the fitted curve, its components and the pulls."""
        from hepinfer.models.parametric.pictures import unbinned_figure

        return unbinned_figure(self, fit, bins, observable, label, log)


def _sum_of_logs(state: State, x: Array, weights: Array | None) -> jets.Number:
    """The derivatives are summed by `state.inner` first, so that the chain rule is applied once."""
    size, step = len(state.inner), max(CHUNK // state.size, 256)
    value, gradient, hessian = np.zeros(state.size), np.zeros((state.size, size)), np.zeros((state.size, size, size))
    for start in range(0, x.shape[-1], step):
        part, own = x[..., start : start + step], None if weights is None else weights[:, start : start + step]
        intensity = state.intensity(part)
        if intensity.value.min() < TINY:
            intensity, shifts = state.lifted(part)
            value += (shifts if own is None else shifts * own).sum(axis=-1)
        density = intensity.value if own is None else np.where(own == 0, 1.0, intensity.value)
        value += np.log(density).sum(axis=-1) if own is None else np.vecdot(np.log(density), own)
        if size:
            inverse = 1 / density
            first = inverse if own is None else inverse * own
            gradient += jets.sums(intensity.slopes, first)
            hessian += intensity.curvature(first) - jets.gram(intensity.slopes * (first * inverse), intensity.slopes)
    return jets.compose(value, gradient, hessian, state.inner)


def unbinned(
    shape: Shape,
    events: Any,
    range: Any,
    *,
    weights: Any = None,
    counts: Any = None,
    exclude: Any = None,
    yield_range: Any = None,
    parameters: Declared = None,
    constraints: Constraints = None,
    poi: str | Sequence[str] | None = None,
) -> UnbinnedModel:
    """The likelihood of `events` in `range`; extended if the shape is a Sum with yields.

    `exclude` lists windows that are blinded or otherwise left out. Yields and fractions refer to `yield_range`, which
    is the whole range by default. `weights` are event weights, for which the errors are corrected; `counts` instead say
    how many events each entry stands for. With several observables, `events` and the ranges are mappings by name.
    """
    names = () if isinstance(range, Mapping) else column_names(events)
    region = Region.of(range, exclude, yield_range, names)
    return UnbinnedModel(shape, events, region, weights, counts, parameters, constraints).configure(poi)
