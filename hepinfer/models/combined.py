"""One joint likelihood from several models."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, ModelError, UnsupportedError
from hepinfer.models.binned.merging import merge, with_distinct_channels
from hepinfer.models.binned.model import BinnedModel
from hepinfer.models.model import Batch, Data, Minima, Model
from hepinfer.models.parameters import Parameter, Parameters, Point
from hepinfer.models.parametric.jets import Jet
from hepinfer.models.parametric.newton import TOLERANCES, fit_batch, follow_valley
from hepinfer.stats.covariance import sandwich

MOST_FOR_NEWTON = 400  # free parameters; its steps cost their cube


def combine(*models: Model) -> Model:
    """The product of the models' likelihoods, with parameters shared by name.

    Binned models merge into one, in which a shared parameter keeps one constraint. A repeated channel name gets a
    number, as does its `staterror_<channel>`.
    """
    if not models or not all(isinstance(model, Model) for model in models):
        raise InputError("combine takes one or more models, as separate arguments")
    models = with_distinct_channels(models)
    parameters = _shared_parameters(models)
    pois = tuple(dict.fromkeys(name for model in models for name in model.pois))
    parts = [model for model in models if not isinstance(model, BinnedModel)]
    if binned_parts := [model for model in models if isinstance(model, BinnedModel)]:
        position = next(index for index, model in enumerate(models) if model is binned_parts[0])
        parts.insert(position, merge(binned_parts, parameters))
    joint = parts[0] if len(parts) == 1 else CombinedModel(parts, Parameters(parameters.values()))
    chosen = [parameters[name] for model in models for name in model.parameters.chosen_bounds]
    return joint.configure(poi=pois, bounds={own.name: (own.lower, own.upper) for own in chosen})


def _shared_parameters(models: Sequence[Model]) -> dict[str, Parameter]:
    """A shared parameter gets the narrowest bounds, and is fixed if any model fixes it."""
    shared: dict[str, Parameter] = {}
    for new in (parameter for model in models for parameter in model.parameters.values()):
        old = shared.setdefault(new.name, new)
        lower, upper = max(old.lower, new.lower), min(old.upper, new.upper)
        fixed_at = {parameter.start for parameter in (old, new) if parameter.fixed}
        if lower > upper or len(fixed_at) > 1:
            raise ModelError(f"the models disagree on the parameter {new.name!r}: {old} and {new}")
        start = min(fixed_at, default=min(max(old.start, lower), upper))
        shared[new.name] = Parameter(new.name, start, lower, upper, bool(fixed_at))
    return shared


def _is_flat(part: Model) -> bool:
    """Whether every data set is an array of one length."""
    return isinstance(part.data, np.ndarray) and part.data.ndim == 1 and not getattr(part, "size_may_vary", False)


def _derivatives(part: Any, points: Array, batch: Batch, free: Array, barrier: float) -> Jet:
    if hasattr(part, "derivatives"):
        return part.derivatives(points, batch, free, barrier)
    pairs = list(zip(np.ascontiguousarray(points), batch, strict=True))
    if not len(free):
        return Jet(np.array([part.evaluate(*pair) for pair in pairs]), np.zeros((1, 0)), np.zeros((1, 0, 0)))
    if True:
        methods = part.evaluate, part.gradient, part.hessian
        value, gradient, hessian = (np.array([method(*pair) for pair in pairs]) for method in methods)
    return Jet(value, gradient[:, free], hessian[:, free][:, :, free])


class CombinedModel(Model):
    """A data set holds one for each part: joined into one array if they all are arrays, and otherwise in a tuple."""

    def __init__(self, parts: Sequence[Model], parameters: Parameters) -> None:
        self.parts, self.parameters, self.pois = tuple(parts), parameters, ()
        self.notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        self.profile_refusal = next(filter(None, (part.profile_refusal for part in parts)), "")
        self.likelihood_refusal = next(filter(None, (part.likelihood_refusal for part in parts)), "")
        if any(getattr(part, "errors_from_scatter", False) for part in parts):
            raise ModelError("points without errors cannot be weighed against other data; give them errors")
        self._indices = [np.array([parameters.index(name) for name in part.parameters], int) for part in parts]
        flat = all(_is_flat(part) for part in parts)
        self._splits = np.cumsum([len(part.data) for part in parts])[:-1] if flat else None
        self.data = self._join([part.data for part in parts])
        for first, second in itertools.combinations(parts, 2):
            if twice := sorted(first.prior_widths().keys() & second.prior_widths().keys()):
                raise ModelError(
                    f"two of the models constrain {twice[0]!r}; give separate parameters separate names, "
                    "and constrain a shared one in one model only"
                )

    def _join(self, pieces: Sequence[Data]) -> Data:
        return tuple(pieces) if self._splits is None else np.concatenate(pieces)

    def _join_batches(self, batches: Sequence[Batch]) -> Batch:
        return list(zip(*batches, strict=True)) if self._splits is None else np.hstack(batches)

    def _at(self, values: Array) -> Iterator[tuple[Model, Array]]:
        return ((part, values[indices]) for part, indices in zip(self.parts, self._indices, strict=True))

    def _each(self, method: str, values: Array, data: Data) -> list[Any]:
        pieces = data if self._splits is None else np.split(data, self._splits, axis=-1)
        return [getattr(part, method)(own, piece) for (part, own), piece in zip(self._at(values), pieces, strict=True)]

    def evaluate(self, values: Array, data: Data) -> float:
        return sum(self._each("evaluate", values, data))

    def evaluate_batch(self, values: Array, batch: Batch) -> Array:
        pairs = zip(self._at(values), self._split(batch), strict=True)
        return np.sum([part.evaluate_batch(own, piece) for (part, own), piece in pairs], axis=0)

    def _split(self, batch: Batch) -> list[Batch]:
        if self._splits is not None:
            return np.split(batch, self._splits, axis=-1)
        return [part.batch(*(data[k] for data in batch)) for k, part in enumerate(self.parts)]

    @property
    def derivatives(self) -> Callable[..., Jet]:
        """As that of a smooth model. The attribute is absent unless every part knows its derivatives."""
        if not self._is_smooth:
            raise AttributeError("derivatives")
        return self._joint_derivatives

    def _joint_derivatives(self, points: Array, batch: Batch, free: Array, barrier: float = 0.0) -> Jet:
        """-2 ln L of each data set at its own point, with the derivatives by the parameters at the indices `free`."""
        total = Jet(*(np.zeros((len(points), *[len(free)] * rank)) for rank in range(3)))
        for part, indices, piece in zip(self.parts, self._indices, self._split(batch), strict=True):
            own = np.flatnonzero(np.isin(indices, free))
            places, jet = (
                np.searchsorted(free, indices[own]),
                _derivatives(part, points[:, indices], piece, own, barrier),
            )
            total.value += jet.value
            total.gradient[:, places] += jet.gradient
            total.hessian[:, places[:, None], places] += jet.hessian
        return total

    @functools.cached_property
    def _is_smooth(self) -> bool:
        return self.hessian(self.parameters.start, self.data) is not None

    def warm_start(self, point: Array, data: Data, lower: Array, upper: Array) -> Array:
        def derivatives(points: Array, varied: Array) -> Jet:
            return self.derivatives(points, self.batch(*[data] * len(points)), varied)

        is_fast = (lower < upper).sum() <= MOST_FOR_NEWTON and self._is_smooth
        return follow_valley(derivatives, point, lower, upper) if is_fast else point

    def minimize(self, batch: Batch, starts: Array, lower: Array, upper: Array, thorough: bool) -> Minima | None:
        free, cold = np.flatnonzero(lower < upper), np.clip(self.parameters.start, lower, upper)
        if not (0 < len(free) <= MOST_FOR_NEWTON and self._is_smooth):
            return None

        def objective(points: Array, rows: Array, barrier: float) -> Jet:
            return self.derivatives(points, self.select(batch, rows), free, barrier)

        minima = fit_batch(objective, starts, lambda rows: cold, (lower, upper), TOLERANCES[thorough])
        if thorough and len(batch) == 1 and np.array_equal((lower, upper), self.parameters.box()):
            for part, indices, piece in zip(self.parts, self._indices, self._split(batch), strict=True):
                if hasattr(part, "rivals"):
                    minima = self._best_rival(self._configured(part), indices, piece[0], batch[0], minima)
        return minima

    @np.errstate(all="ignore")
    def _best_rival(self, part: Any, indices: Array, piece: Data, data: Data, minima: Minima) -> Minima:
        """Where its data contradict a part, fit again from the other starts that it suggests."""
        rows, margin, accepts = part.rivals(minima.values[0, indices], piece)
        if not len(rows):
            return minima
        starts, box = np.tile(minima.values, (len(rows), 1)), self.parameters.box()
        starts[:, indices] = rows
        found: Any = self.minimize(self.batch(*[data] * len(rows)), np.clip(starts, *box), *box, False)
        best = np.where(found.converged, found.twice_nll, np.inf).argmin()
        gain = minima.twice_nll[0] - found.twice_nll[best]
        convincing = (gain > margin or not minima.converged[0]) and accepts(found.values[best, indices])
        if not (found.converged[best] and gain > 1e-3 and convincing):
            return minima
        return self.minimize(self.batch(data), found.values[[best]], *box, True) or minima

    def excess_information(self, values: Array) -> Array | None:
        if not self.profile_refusal:
            return None
        total = np.zeros((len(values), len(values)))
        for part, indices in zip(self.parts, self._indices, strict=True):
            if part.profile_refusal:
                total[np.ix_(indices, indices)] += part.excess_information(values[indices])  # type: ignore[attr-defined]
        return total

    def corrected_covariance(self, values: Array, free: Array, covariance: Array) -> Array:
        return sandwich(covariance, self.excess_information(values), free)

    def _derivative(self, method: str, rank: int, values: Array, data: Data) -> Array | None:
        total = np.zeros((len(values),) * rank)
        for indices, derivative in zip(self._indices, self._each(method, values, data), strict=True):
            if derivative is None:
                return None
            total[np.ix_(*[indices] * rank)] += derivative
        return total

    def gradient(self, values: Array, data: Data) -> Array | None:
        return self._derivative("gradient", 1, values, data)

    def hessian(self, values: Array, data: Data) -> Array | None:
        return self._derivative("hessian", 2, values, data)

    def prior_widths(self) -> dict[str, tuple[float, float]]:
        return {name: prior for part in self.parts for name, prior in part.prior_widths().items()}

    def expected(self, point: Point = None) -> list[Any]:
        """What each part expects."""
        return [part.expected(own) for part, own in self._at(self.parameters.vector(point))]

    def with_data(self, data: Sequence[Any]) -> Self:
        """Other observations: one entry for each part."""
        if len(data) != len(self.parts):
            raise InputError(f"the model has {len(self.parts)} parts, but data for {len(data)} were given")
        parts = tuple(part.with_data(piece) for part, piece in zip(self.parts, data, strict=True))
        return type(self)(parts, self.parameters).replace(pois=self.pois)

    def expected_data(self, values: Array) -> Data:
        return self._join([part.expected_data(own) for part, own in self._at(values)])

    def generate(self, values: Array, rng: np.random.Generator, size: int) -> Batch:
        return self._join_batches([part.generate(own, rng, size) for part, own in self._at(values)])

    def _configured(self, part: Model) -> Model:
        """The part with the settings that its parameters have here."""
        parameters = Parameters(self.parameters[name] for name in part.parameters)
        return part.replace(parameters=parameters, pois=tuple(name for name in self.pois if name in parameters))

    def generate_from_priors(self, values: Array, rng: np.random.Generator, size: int) -> Batch:
        for name in self.free_nuisances:
            if sum(name in part.parameters for part in self.parts) > 1:
                raise UnsupportedError(
                    f"combined models draw their priors separately, so they cannot share the nuisance {name!r}"
                )
        pairs = self._at(values)
        return self._join_batches([self._configured(part).generate_from_priors(own, rng, size) for part, own in pairs])

    def enumerate(self, values: Array, tail: float, most: int) -> Batch | None:
        if self._splits is None:
            return None
        lists: list[Any] = [part.enumerate(own, tail / len(self.parts), most) for part, own in self._at(values)]
        if any(outcomes is None for outcomes in lists) or math.prod(map(len, lists)) > most:
            return None
        choices = np.indices([len(outcomes) for outcomes in lists]).reshape(len(lists), -1)
        return self._join_batches([outcomes[rows] for outcomes, rows in zip(lists, choices, strict=True)])

    def counts(self, values: Array, data: Data) -> tuple[Array, Array] | None:
        parts = [self._configured(part) if hasattr(part, "uniforms") else part for part in self.parts]
        pairs = self.replace(parts=parts)._each("counts", values, data)  # unbinned cells follow the starting values
        if any(pair is None for pair in pairs):
            return None
        return np.concatenate([pair[0] for pair in pairs]), np.concatenate([pair[1] for pair in pairs])
