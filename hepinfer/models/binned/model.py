"""Poisson counts in channels of bins, with constrained nuisance parameters."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.engine.entry import GRADIENT, HESSIAN, MINIMUM, THOROUGH_MINIMUM, VALUE, YIELDS
from hepinfer.engine.runner import Engine
from hepinfer.errors import HepinferWarning, InputError, ModelError, unknown
from hepinfer.models.binned import checks
from hepinfer.models.binned.constraints import AuxiliaryMeasurements
from hepinfer.models.binned.declare import declare
from hepinfer.models.binned.derivatives import derivatives, last_gradient
from hepinfer.models.binned.flatten import flatten
from hepinfer.models.binned.inputs import bin_contents, place, plain_channels
from hepinfer.models.binned.minima import lowest_minimum
from hepinfer.models.binned.reduction import BinnedReduction
from hepinfer.models.binned.spec import Channel, Constraint
from hepinfer.models.model import Minima, Model
from hepinfer.models.parameters import Parameter, Parameters, Point
from hepinfer.stats.enumeration import poisson_outcomes

_DEFAULT_POI: Any = object()
NO_DATA = "no data were given, so the expectation at the starting values, signal included, stands in for"


def binned(
    channels: Iterable[Channel],
    poi: str | Sequence[str] | None = _DEFAULT_POI,
    parameters: Iterable[Parameter] = (),
    constraints: Mapping[str, Constraint | None] | None = None,
    auxiliary: Mapping[str, float] | None = None,
) -> "BinnedModel":
    """A binned model. The parameter of interest is `mu`, if there is one and `poi` names no other.

    By full name, `parameters` and `constraints` replace or add to what the modifiers imply (None removes a
    constraint), and `auxiliary` sets a constraint's observed value.
    """
    parameters = list(parameters)
    if not all(isinstance(item, Parameter) for item in parameters):
        raise InputError("parameters must be a list of hepinfer.Parameter; to change some by name, use .configure")
    model = BinnedModel(channels, parameters, constraints or {}, auxiliary or {})
    if poi is _DEFAULT_POI:
        poi = "mu" if "mu" in model.parameters else None
    return model.configure(poi=poi)


class BinnedModel(Model):
    """A data set is the counts of all bins, channel by channel, followed by the auxiliary measurements."""

    releases_gil = True

    def __init__(
        self,
        channels: Iterable[Channel],
        parameters: Iterable[Parameter],
        constraints: Mapping[str, Constraint | None],
        auxiliary: Mapping[str, float],
    ) -> None:
        self._channels = plain_channels(channels)
        checks.check_variations(self._channels)
        declared = declare(self._channels)
        self.parameters = Parameters((declared.parameters | {item.name: item for item in parameters}).values())
        self._constraints = {name: c for name, c in {**declared.constraints, **constraints}.items() if c is not None}
        for name, observed in auxiliary.items():
            if name not in self._constraints:
                raise ModelError(unknown("constrained parameter", name, self._constraints))
            self._constraints[name] = replace(self._constraints[name], observed=observed)
        self._auxiliary = AuxiliaryMeasurements(self._constraints, self.parameters)
        self._engine = Engine(flatten(self._channels, self.parameters, self._constraints, declared.bin_names))
        self.pois = ()

        ends = np.cumsum([0, *(len(channel.samples[0].nominal) for channel in self._channels)]).tolist()
        self.bins = {channel.name: slice(*ends[k : k + 2]) for k, channel in enumerate(self._channels)}
        self.n_bins: int = ends[-1]
        self._possible = np.concatenate([np.any([s.nominal for s in c.samples], axis=0) for c in self._channels])
        self.data = np.concatenate([np.zeros(self.n_bins), self._auxiliary.observed])
        nominal = self._yields(self.parameters.start)
        checks.check_yields(self.bins, nominal, "at the starting values")
        counts = [nominal[self.bins[c.name]] if c.data is None else c.data for c in self._channels]
        self.data = self._checked(np.concatenate(counts))
        if declared.notes:
            more = f" (and {len(declared.notes) - 1} more such bins)" if len(declared.notes) > 1 else ""
            self.notes = (declared.notes[0] + more,)
            warnings.warn(self.notes[0], HepinferWarning, stacklevel=3)
        if missing := [place(channel.name) for channel in self._channels if channel.data is None]:
            self.notes += (f"{NO_DATA} {', '.join(missing)}",)

    def __repr__(self) -> str:
        return f"BinnedModel({len(self.bins)} channels, {self.n_bins} bins, {len(self.parameters)} parameters)"

    @property
    def channels(self) -> tuple[Channel, ...]:
        """The channels, with plain arrays and the present data."""
        return tuple(replace(channel, data=self.data[self.bins[channel.name]]) for channel in self._channels)

    @property
    def constraints(self) -> dict[str, Constraint]:
        """The constraints by parameter, with the present auxiliary data."""
        pairs = zip(self._constraints.items(), self.data[self.n_bins :].tolist(), strict=True)
        return {name: replace(constraint, observed=observed) for (name, constraint), observed in pairs}

    def prior_widths(self) -> dict[str, tuple[float, float]]:
        centres = self.data[self.n_bins :] / self._auxiliary.rate
        pairs = zip(centres.tolist(), self._auxiliary.widths().tolist(), strict=True)
        return dict(zip(self._constraints, pairs, strict=True))

    def configure(self, poi: Any = None, fix: Any = None, bounds: Any = None, start: Any = None) -> Self:
        model = super().configure(poi, fix, bounds, start)
        if poi and any(sample.nominal.min() < 0 for channel in self._channels for sample in channel.samples):
            background = model._yields(model.parameters.vector(dict.fromkeys(model.pois, 0.0)))
            checks.check_yields(self.bins, np.nan_to_num(background, posinf=0.0), "without signal")
        return model

    def replace(self, **attributes: Any) -> Self:
        if "data" in attributes:
            attributes.setdefault("notes", tuple(note for note in self.notes if not note.startswith(NO_DATA)))
        return super().replace(**attributes)

    def with_data(self, data: Any) -> Self:
        """Other counts: for some channels by name, or for all bins in one array, which auxiliary data may follow."""
        if not isinstance(data, Mapping):
            return self.replace(data=self._checked(as_floats(data, "the data").ravel()))
        counts = self.data[: self.n_bins].copy()
        for name, given in data.items():
            if name not in self.bins:
                raise InputError(unknown("channel", name, self.bins))
            counts[self.bins[name]] = bin_contents(given, f"the data of {place(name)}", len(counts[self.bins[name]]))
        return self.replace(data=self._checked(counts))

    def _checked(self, data: Array) -> Array:
        if len(data) not in (self.n_bins, len(self.data)):
            raise InputError(f"the model has {self.n_bins} bins, but {len(data)} counts were given")
        checks.check_counts(self.bins, data[: self.n_bins], self._possible)
        whole = np.concatenate([data, self.data[len(data) :]])
        if (whole[self.n_bins :][self._auxiliary.is_count] < 0).any():
            raise ModelError("an auxiliary count is negative")
        whole.flags.writeable = False
        return whole

    # The likelihood

    def _twice_nll(self, task: int, values: Array, batch: Array) -> Array:
        """With every parameter held, the local ones too."""
        starts = values[None] if len(batch) == 1 else np.broadcast_to(values, (len(batch), len(values)))
        return 2 * self._engine.run(task, batch, starts, values, values)[1][0] + self._auxiliary.twice_normalisation

    def evaluate(self, values: Array, data: Array) -> float:
        return float(self._twice_nll(VALUE, values, data[None])[0])

    def evaluate_batch(self, values: Array, batch: Array) -> Array:
        return self._twice_nll(VALUE, values, batch)

    def gradient(self, values: Array, data: Array) -> Array:
        self._twice_nll(GRADIENT, values, data[None])
        return last_gradient(self._engine)

    def hessian(self, values: Array, data: Array) -> Array:
        return self.batch_derivatives(values[None], data[None])[2][0]

    def batch_derivatives(self, points: Array, batch: Array) -> tuple[Array, Array, Array]:
        """`evaluate`, `gradient` and `hessian` of each data set at its own point."""
        return derivatives(self._engine, self._auxiliary, points, batch)

    def minimize(self, batch: Array, starts: Array, lower: Array, upper: Array, thorough: bool) -> Minima:
        if thorough and len(batch) == 1:
            values, outcome = lowest_minimum(self._engine, batch, starts, lower, upper)
        else:
            values, outcome = self._engine.run(THOROUGH_MINIMUM if thorough else MINIMUM, batch, starts, lower, upper)
        flags = outcome[1:].astype(bool)
        return Minima(values, 2 * outcome[0] + self._auxiliary.twice_normalisation, flags[0], flags[1])

    def reduced(self, data: Array, lower: Array, upper: Array) -> BinnedReduction:
        return BinnedReduction(self._engine, self._auxiliary.twice_normalisation, data, lower, upper)

    # Predictions

    def _yields(self, values: Array) -> Array:
        self._twice_nll(VALUE, values, self.data[None])
        return self._engine.scratch[0].expected.copy()

    def expected(self, point: Point = None) -> Array:
        """The expected yield of every bin, channel by channel."""
        return self._yields(self.parameters.vector(point))

    def expected_batch(self, points: Array) -> Array:
        """`expected` for each row of parameter values."""
        yields = np.tile(self.data, (len(points), 1))
        self._engine.run(YIELDS, yields, points, *self.parameters.box())
        return yields[:, : self.n_bins]

    def expected_data(self, values: Array) -> Array:
        return np.concatenate([np.maximum(self._yields(values), 0.0), self._auxiliary.expected(values)])

    def counts(self, values: Array, data: Array) -> tuple[Array, Array]:
        return data[: self.n_bins], self._yields(values)

    def yields(self, point: Point = None) -> dict[str, dict[str, Array]]:
        """The expected yields by channel and sample."""
        self.expected(point)
        layout, state = self._engine.layout, self._engine.scratch[0]
        norm = np.repeat(state.norm, layout.term[:, 1])
        cells = norm * state.template * np.append(state.x, 1.0)[layout.cell_factor]
        if len(layout.cell_shift):  # each sample takes the share of a shift that it has of the variance
            per_variance = np.divide(state.x, state.lever, out=np.zeros(len(state.x)), where=state.lever > 0)
            cells += (norm * layout.cell_error) ** 2 * np.append(per_variance, 0.0)[layout.cell_shift]
        sizes = [len(sample.nominal) for channel in self._channels for sample in channel.samples]
        parts = iter(np.split(cells, np.cumsum(sizes)[:-1]))
        return {channel.name: {sample.name: next(parts) for sample in channel.samples} for channel in self._channels}

    def yield_jacobian(self, point: Point = None) -> Array:
        """The derivatives of `expected`, as bins × parameters."""
        self._twice_nll(HESSIAN, self.parameters.vector(point), self.data[None])
        layout, (state, curvature, _) = self._engine.layout, self._engine.scratch
        jacobian = np.zeros((self.n_bins, len(self.parameters)))
        jacobian[:, layout.order[: layout.n_global]] = curvature.jacobian
        jacobian[self._engine.local_bins, layout.order[layout.n_global :]] = state.lever[layout.n_global :]
        return jacobian

    def yield_errors(self, point: Point = None, covariance: Array | None = None) -> dict[str, Array]:
        """Each channel's errors on its total yields, propagated linearly; by default from the constraints alone."""
        jacobian = self.yield_jacobian(point)
        if covariance is None:
            widths = self._auxiliary.widths() * ~self.parameters.fixed[self._auxiliary.indices]
            variances = ((jacobian[:, self._auxiliary.indices] * widths) ** 2).sum(axis=1)
        else:
            if np.shape(covariance) != (len(self.parameters),) * 2:
                raise InputError("the covariance must have a row for each parameter, as a fit's .covariance has")
            variances = ((jacobian @ covariance) * jacobian).sum(axis=1)
        return {name: np.sqrt(np.maximum(variances[span], 0.0)) for name, span in self.bins.items()}

    # Pseudo-data

    def _means(self, values: Array) -> Array:
        yields = self._yields(values)
        checks.check_yields(self.bins, yields + 1e-6, "at the values chosen for pseudo-data")
        return np.maximum(yields, 0.0)

    def generate(self, values: Array, rng: np.random.Generator, size: int) -> Array:
        batch = np.empty((size, len(self.data)))
        batch[:, : self.n_bins] = rng.poisson(self._means(values), (size, self.n_bins))
        self._auxiliary.generate(values, rng, batch[:, self.n_bins :])
        idle = self.n_bins + np.flatnonzero(self.parameters.fixed[self._auxiliary.indices])
        batch[:, idle] = self.data[idle]
        return batch

    def generate_from_priors(self, values: Array, rng: np.random.Generator, size: int) -> Array:
        """Priors are truncated to the parameters' bounds and to positive yields. Free factors stay at `values`."""
        indices, (lower, upper) = self._auxiliary.indices, self.parameters.box()
        varied = ~self.parameters.fixed[indices] & ~np.isin(indices, [self.parameters.index(p) for p in self.pois])
        means = np.zeros((0, self.n_bins))
        for _ in range(100):
            points = np.tile(values, (size, 1))
            points[:, indices[varied]] = self._auxiliary.draw_parameters(self.data[self.n_bins :], rng, size)[:, varied]
            allowed = ((lower <= points) & (points <= upper))[:, indices[varied]].all(axis=1)
            yields = self.expected_batch(points[allowed])
            means = np.vstack([means, yields[yields.min(axis=1) >= 0]])
            if len(means) >= size:
                auxiliary = np.tile(self.data[self.n_bins :], (size, 1))
                return np.hstack([rng.poisson(means[:size]), auxiliary], dtype=float)
        raise ModelError("over 99% of the draws from the nuisance parameters' priors are outside the model's domain")

    def enumerate(self, values: Array, tail: float, most: int) -> Array | None:
        active = ~self.parameters.fixed[self._auxiliary.indices]
        if (active & ~self._auxiliary.is_count).any():
            return None
        columns = np.flatnonzero(np.concatenate([np.ones(self.n_bins, bool), active]))
        counts = poisson_outcomes(self.expected_data(values)[columns], tail, most)
        if counts is None:
            return None
        batch = np.tile(self.data, (len(counts), 1))
        batch[:, columns] = counts
        return batch
