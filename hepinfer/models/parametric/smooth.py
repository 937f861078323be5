"""The base of models that know their own derivatives: constraints, corrected errors and batched Newton fits."""

import functools
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.likelihood.constraints import AuxiliaryMeasurements, Constraint, GaussianConstraint, PoissonConstraint
from hepinfer.models.model import Batch, Data, Minima, Model
from hepinfer.models.parameters import Parameter, Parameters, Point
from hepinfer.models.parametric import jets, rivals
from hepinfer.models.parametric.arguments import Declared, Variables, declared, gather
from hepinfer.models.parametric.jets import Jet
from hepinfer.models.parametric.newton import TOLERANCES, fit_batch, follow_valley
from hepinfer.models.parametric.rivals import Rivals
from hepinfer.stats import costs
from hepinfer.stats.covariance import sandwich

Constraints = Mapping[str, Constraint | tuple[float, float]] | None  # a pair is (value, sigma)

GROUP = 2**15  # events or bins of all the data sets that are fitted together
MOST_SEARCHES = 4  # each can find one more peak
UNEQUAL_WEIGHTS = (
    "with unequal weights the likelihood ratio does not follow the chi-square law and toys cannot be thrown; "
    "use the fit's symmetric errors, which are corrected for the weights"
)


class SmoothModel(Model):
    """By default the data are an array: the main measurement, then the constraints' observed values."""

    constraints: dict[str, Constraint]

    @abstractmethod
    def _main(self, variables: Variables, data: Any, barrier: float) -> jets.Number:
        """-2 ln L of the main measurement for stacked data, less `barrier` × the logs of what must stay positive."""

    @abstractmethod
    def _expectation(self, values: Array) -> Any: ...

    @abstractmethod
    def _draw(self, values: Array, rng: np.random.Generator, size: int) -> Any: ...

    def _declare(
        self, names: Iterable[str], defaults: Mapping[str, Parameter], given: Declared, constraints: Constraints
    ) -> Array:
        """Set the parameters and constraints, and return the constraints' observed values."""
        if not isinstance(constraints, Mapping | None):
            raise InputError("constraints must map the names of parameters to (value, sigma)")
        self.constraints = {name: _constraint(name, item) for name, item in (constraints or {}).items()}
        measured = {
            name: Parameter(name, item.observed / item.rate, 0.0)
            if isinstance(item, PoissonConstraint)
            else Parameter(name, item.observed)
            for name, item in self.constraints.items()
        }
        self.parameters = gather(names, {**defaults, **measured}, declared(given))
        self._auxiliary = AuxiliaryMeasurements(self.constraints, list(map(self.parameters.index, self.constraints)))
        self.pois = (min(self.parameters.values(), key=lambda item: (item.fixed, item.name in measured)).name,)
        return self._auxiliary.observed.copy()

    @property
    def unconstrained(self) -> int:
        """How many free parameters the main measurement alone must determine."""
        return sum(not item.fixed and item.name not in self.constraints for item in self.parameters.values())

    # How data sets are held.

    def _stack(self, batch: Batch) -> tuple[Any, Array]:
        """The main measurements, in a form that an array of row numbers can index, and the auxiliary ones."""
        rows = np.asarray(batch)
        split = rows.shape[1] - len(self.constraints)
        return rows[:, :split], rows[:, split:]

    def _join(self, main: Any, auxiliary: Array) -> Batch:
        return np.hstack([main, auxiliary], dtype=float)

    def _size(self, data: Data) -> int:
        return len(data)

    def _groups(self, batch: Batch) -> list[slice]:
        step = max(GROUP // max(self._size(batch[0]), 8), 1) if len(batch) else 1
        return [slice(first, first + step) for first in range(0, len(batch), step)]

    def with_data(self, data: Any) -> Self:
        """Takes the main measurement alone, or followed by the constraints' observed values."""
        given, split = as_floats(data, "the data").ravel(), len(self.data) - len(self.constraints)
        if len(given) not in (split, len(self.data)):
            raise InputError(f"the model takes {split} observations, not {len(given)}")
        return self.replace(data=np.concatenate([given, self.data[len(given) :]]))

    # The likelihood.

    def variables(self, points: Array, free: Sequence[int] | Array = ()) -> dict[str, jets.Number]:
        """The parameters by name at the rows of `points`, with derivatives by those at the indices `free`."""
        found = dict(zip(self.parameters.names, points.T, strict=True))
        if len(free):
            units, flat = _seeds(len(points), len(free))
            for k, name in enumerate(self.parameters.names[index] for index in free):
                found[name] = jets.Variable(found[name], units[k], flat, k)
        return found

    @np.errstate(all="ignore")
    def _objective(self, points: Array, stacked: tuple[Any, Array], free: Array, barrier: float = 0.0) -> Jet:
        variables, auxiliary = self.variables(points, free), self._auxiliary
        total = self._main(variables, stacked[0], barrier)
        for k, (name, observed) in enumerate(zip(self.constraints, stacked[1].T, strict=True)):
            if auxiliary.is_count[k]:
                mean = variables[name] * auxiliary.rate[k]
                terms = (part[:, 0] for part in costs.deviance(observed[:, None], jets.plain(mean)[:, None]))
                total = total + jets.through(mean, *terms) + costs.saturated(observed)
            else:
                offset = variables[name] - observed
                sigma = np.where(jets.plain(offset) < 0, auxiliary.below[k], auxiliary.above[k])
                total = total + offset * offset / sigma**2
        if not isinstance(total, Jet):
            total = Jet(total, np.zeros((len(points), len(free))), np.zeros((len(points), len(free), len(free))))
        total.value = np.where(np.isfinite(total.value), total.value + auxiliary.twice_normalisation, np.inf)
        return total

    def derivatives(self, points: Array, batch: Batch, free: Array, barrier: float = 0.0) -> Jet:
        """-2 ln L of each data set at its own point, with the derivatives by the parameters at the indices `free`."""
        parts = [
            self._objective(points[group], self._stack(batch[group]), free, barrier) for group in self._groups(batch)
        ]
        return Jet(
            *(np.concatenate([getattr(part, key) for part in parts]) for key in ("value", "gradient", "hessian"))
        )

    def evaluate(self, values: Array, data: Data) -> float:
        return float(self._objective(values[None], self._stack([data]), np.arange(0)).value[0])

    def evaluate_batch(self, values: Array, batch: Batch) -> Array:
        return self.derivatives(np.broadcast_to(values, (len(batch), values.shape[-1])), batch, np.arange(0)).value

    def gradient(self, values: Array, data: Data) -> Array:
        return self._objective(values[None], self._stack([data]), np.arange(len(values))).gradient[0]

    def hessian(self, values: Array, data: Data) -> Array:
        return self._objective(values[None], self._stack([data]), np.arange(len(values))).hessian[0]

    def _excess_from_weights(self, values: Array) -> Array | None:
        return None

    def excess_information(self, values: Array) -> Array | None:
        """For unequal weights or noisy templates: the covariance of the gradient of ln L, less -ln L's curvature."""
        return self._excess_from_weights(values)

    def corrected_covariance(self, values: Array, free: Array, covariance: Array) -> Array:
        return sandwich(covariance, self.excess_information(values), free)

    def prior_widths(self) -> dict[str, tuple[float, float]]:
        centres = self._stack([self.data])[1][0] / self._auxiliary.rate
        pairs = zip(centres.tolist(), self._auxiliary.widths().tolist(), strict=True)
        return dict(zip(self.constraints, pairs, strict=True))

    # Fits.

    def minimize(self, batch: Batch, starts: Array, lower: Array, upper: Array, thorough: bool) -> Minima:
        if not (thorough and len(batch) == 1 and np.array_equal((lower, upper), self.parameters.box())):
            return self._descend(batch, starts, lower, upper, thorough)
        minima = self._descend(batch, starts, lower, upper, True, persist=False)
        for _ in range(MOST_SEARCHES):
            if (better := self._lower_minimum(batch, minima, lower, upper)) is None:
                break
            minima = better
        return minima if minima.converged[0] else self._descend(batch, starts, lower, upper, True)

    def warm_start(self, point: Array, data: Data, lower: Array, upper: Array) -> Array:
        """Where to start a fit in a box that leaves out `point`, an earlier minimum."""
        summary = self._summary(data)

        def derivatives(points: Array, varied: Array) -> Jet:
            return self.derivatives(points, self.batch(*[summary] * len(points)), varied)

        return follow_valley(derivatives, point, lower, upper)

    def _descend(
        self, batch: Batch, starts: Array, lower: Array, upper: Array, thorough: bool, persist: bool = True
    ) -> Minima:
        size, free = len(batch), np.flatnonzero(lower < upper)
        minima = Minima(starts.copy(), np.empty(size), np.ones(size, bool), np.zeros(size, bool))
        if not len(free):
            minima.twice_nll[:] = self.derivatives(starts, batch, free).value
            return minima
        for group in self._groups(batch):
            tolerance = self._tolerance(batch[group][0], thorough)
            points = self._prefit(batch[group], starts[group], lower, upper)
            fitted = self._fit(self._stack(batch[group]), points, lower, upper, tolerance, persist)
            for kept, found in zip(minima, fitted, strict=True):
                kept[group] = found
        return minima

    @np.errstate(all="ignore")
    def _lower_minimum(self, batch: Batch, minima: Minima, lower: Array, upper: Array) -> Minima | None:
        starts, margin, accepts = self.rivals(minima.values[0], batch[0]) if (lower < upper).any() else rivals.NONE
        if not len(starts):
            return None
        summary, margin = self._summary(batch[0]), margin if minima.converged[0] else 0.0
        rough = self._fit(self._stack([summary] * len(starts)), starts, lower, upper, 1e-4, persist=False)
        promising = np.flatnonzero(rough.twice_nll < self.evaluate(minima.values[0], summary) - 0.5 * margin)
        for row in sorted(promising, key=lambda row: (not rough.converged[row], rough.twice_nll[row]))[:2]:
            found = self._descend(batch, rough.values[[row]], lower, upper, True)
            is_lower = found.converged[0] and found.twice_nll[0] < minima.twice_nll[0] - margin
            if is_lower and accepts(found.values[0]):
                return found
        return None

    @property
    def searched_parameters(self) -> Parameters:
        """For the rivals, a constraint says where its parameter is, just as if that were fixed."""
        return self.parameters.updated(fix=list(self.constraints)) if self.constraints else self.parameters

    def rivals(self, best: Array, data: Data) -> Rivals:
        """Other starting points, if the data contradict the model at the minimum `best`."""
        return rivals.NONE

    def _summary(self, data: Data) -> Data:
        """Data with nearly the same best fit, which may be cheaper."""
        return data

    def _tolerance(self, data: Data, thorough: bool) -> float:
        return TOLERANCES[thorough]

    def _prefit(self, batch: Batch, starts: Array, lower: Array, upper: Array) -> Array:
        """Better starting points, if they are cheap to find."""
        return starts

    def _other_starts(self, stacked: tuple[Any, Array], starts: Array, lower: Array, upper: Array) -> Array:
        """Points to start from where the model is not defined at `starts`."""
        return np.tile(np.clip(self.parameters.start, lower, upper), (len(starts), 1))

    def _fit(
        self,
        stacked: tuple[Any, Array],
        starts: Array,
        lower: Array,
        upper: Array,
        tolerance: float,
        persist: bool = True,
    ) -> Minima:
        free = np.flatnonzero(lower < upper)

        def select(rows: Array) -> tuple[Any, Array]:
            return stacked if len(rows) == len(starts) else (stacked[0][rows], stacked[1][rows])

        return fit_batch(
            lambda points, rows, barrier: self._objective(points, select(rows), free, barrier),
            starts,
            lambda rows: self._other_starts(select(rows), starts[rows], lower, upper),
            (lower, upper),
            tolerance,
            persist,
        )

    # Expected data and toys.

    def _refuse_weights(self) -> None:
        if self.profile_refusal:
            raise UnsupportedError(self.profile_refusal)

    @np.errstate(all="ignore")
    def expected_data(self, values: Array) -> Data:
        self._refuse_weights()
        return self._join([self._expectation(values)], self._auxiliary.expected(values)[None])[0]

    @np.errstate(all="ignore")
    def expected(self, point: Point = None) -> Any:
        return self._expectation(self.parameters.vector(point))

    @np.errstate(all="ignore")
    def generate(self, values: Array, rng: np.random.Generator, size: int) -> Batch:
        self._refuse_weights()
        auxiliary = np.empty((size, len(self.constraints)))
        self._auxiliary.generate(values, rng, auxiliary)
        return self._join(self._draw(values, rng, size), auxiliary)

    @np.errstate(all="ignore")
    def generate_from_priors(self, values: Array, rng: np.random.Generator, size: int) -> Batch:
        if not self.free_nuisances or not set(self.free_nuisances) <= set(self.constraints):
            return super().generate_from_priors(values, rng, size)
        self._refuse_weights()
        observed, indices = self._stack([self.data])[1], self._auxiliary.indices
        moving = np.isin(list(self.constraints), self.free_nuisances)
        points, rows = np.tile(values, (size, 1)), np.arange(size)
        while len(rows):  # the priors are cut at the bounds
            drawn = self._auxiliary.draw_parameters(observed[0], rng, len(rows))
            points[np.ix_(rows, indices[moving])] = drawn[:, moving]
            outside = (points < self.parameters.lower) | (points > self.parameters.upper)
            rows = np.flatnonzero(outside[:, indices[moving]].any(axis=1))
        return self._join([self._draw(point, rng, 1)[0] for point in points], observed.repeat(size, axis=0))


@functools.lru_cache(maxsize=16)
def _seeds(points: int, free: int) -> tuple[list[Array], Array]:
    """The gradient of each free parameter, and their Hessian."""
    units = np.broadcast_to(np.eye(free)[:, None], (free, points, free))
    return list(units), np.broadcast_to(0.0, (points, free, free))


def _constraint(name: str, given: Any) -> Constraint:
    if isinstance(given, GaussianConstraint | PoissonConstraint):
        return given
    numbers = as_floats(given, f"the constraint on {name!r}")
    if numbers.shape != (2,):
        raise InputError(
            f"the constraint on {name!r} must be (value, sigma), a GaussianConstraint or a PoissonConstraint"
        )
    return GaussianConstraint(*numbers.tolist())
