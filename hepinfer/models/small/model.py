"""One measurement of `mu * signal * efficiency + background`."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.models.model import Batch, Minima, Model
from hepinfer.models.parameters import Parameter, Parameters, Point
from hepinfer.models.parametric.jets import Jet
from hepinfer.models.small.measured import Gaussian, LogNormal, Measurement, Poisson, common_shape, require
from hepinfer.models.small.penalty import KNOWN, penalty
from hepinfer.stats.quadrature import tanh_sinh
from hepinfer.stats.sides import ONE_SIGMA

UNSET = math.ulp(0.0)  # the start of a nuisance parameter that each experiment takes from its own measurement
LEAST_EFFICIENCY = 1e-13  # stands in for a best efficiency of zero, where the best mu is infinite


class SmallModel(Model):
    """The background and the efficiency are known numbers, or measured and then parameters.

    The data are the main observation followed by those of the measured parts. With a `shape`, the model holds an array
    of separate experiments, which `experiments` yields one by one; the likelihood is then not defined.
    """

    releases_gil = True

    def __init__(
        self, measurement: Measurement, signal: Any, background: Any, efficiency: Any, parameters: list[Parameter]
    ) -> None:
        """`parameters` are mu and the measured ones of the background and the efficiency."""
        self._parts: tuple[Any, ...] = (measurement, background, efficiency)
        self._slots = [slot for slot, part in enumerate(self._parts) if isinstance(part, Measurement)]
        self._laws = [self._parts[slot] for slot in self._slots]
        self.signal = signal
        known = [part for part in self._parts if not isinstance(part, Measurement)]
        self.shape = common_shape(signal, *known, *(array for law in self._laws for array in law.arrays))
        self.data = np.stack([np.broadcast_to(law.observed, self.shape) for law in self._laws], axis=-1)
        self.pois = (parameters[0].name,)
        self.parameters = Parameters(parameters)
        if not self.shape:
            self.parameters = self._started_at_estimates()

    def _started_at_estimates(self, kept: Any = ()) -> Parameters:
        items = list(self.parameters.values())
        for index, item in list(enumerate(items))[1:]:
            if item.name not in kept:
                estimate = float(self._laws[index].estimate(self.data[index]))
                items[index] = item._replace(start=min(max(estimate, item.lower), item.upper))
        return Parameters(items)

    def __repr__(self) -> str:
        parts = f"signal={self.signal}, background={self.background}, efficiency={self.efficiency}"
        return f"SmallModel({self.measurement}, {parts})"

    # What closed-form methods read.

    def _part(self, slot: int) -> Any:
        part = self._parts[slot]
        return part.with_observed(self.data[..., self._slots.index(slot)]) if slot in self._slots else part

    @property
    def measurement(self) -> Any:
        """The main measurement."""
        return self._part(0)

    @property
    def background(self) -> Any:
        """A `Measurement` or the known value."""
        return self._part(1)

    @property
    def efficiency(self) -> Any:
        """A `Measurement` or the known value."""
        return self._part(2)

    def line(self) -> tuple[Array, Array] | None:
        """The slope and intercept of the measured quantity in mu; None if a nuisance parameter moves them."""
        free = ~self.parameters.fixed
        if self.pois != self.parameters.names[:1] or not free[0] or free[1:].any() or (self.shape and len(free) > 1):
            return None
        _, background, efficiency = self._unpack(self.parameters.start)
        return self.signal * efficiency, background

    def experiments(self) -> Iterator[Self]:
        """Each separate experiment as a model of its own, with the last index running fastest."""
        started = [name for name, start in self.parameters.named(self.parameters.start).items() if start != UNSET]
        for index in np.ndindex(self.shape):

            def pick(array: Any, index: tuple[int, ...] = index) -> Array:
                return np.broadcast_to(array, self.shape)[index] if np.ndim(array) else array

            parts = tuple(part.mapped(pick) if isinstance(part, Measurement) else pick(part) for part in self._parts)
            laws = [parts[slot] for slot in self._slots]
            one = self.replace(_parts=parts, _laws=laws, signal=pick(self.signal), data=self.data[index], shape=())
            yield one.replace(parameters=one._started_at_estimates(started)) if self.shape and len(laws) > 1 else one

    def with_experiments(self, batch: Batch) -> Self:
        """One separate experiment for each data set."""
        return self.replace(data=batch, shape=(len(batch),))

    # The Model protocol.

    def _refuse_arrays(self) -> None:
        if self.shape:
            raise UnsupportedError(
                f"this model holds {math.prod(self.shape)} separate experiments; loop over model.experiments(), "
                "or join them with hi.combine(*model.experiments())"
            )

    def _unpack(self, values: Array) -> list[Any]:
        """mu, the background and the efficiency, from one point or from rows of them."""
        unpacked = list(self._parts)
        for index, slot in enumerate(self._slots):
            unpacked[slot] = values[..., index]
        return unpacked

    def _thetas(self, values: Array) -> list[Any]:
        """The quantity that each column of the data measures."""
        self._refuse_arrays()
        mu, background, efficiency = self._unpack(values)
        mean = mu * self.signal * efficiency + background
        mean = mean * (np.abs(mean) > 1e-15 * np.abs(background))  # a cancellation must not round to below zero
        return [mean, *(values[..., index] for index in range(1, len(self._laws)))]

    def evaluate(self, values: Array, data: Array) -> float:
        return float(self.evaluate_batch(values, data))

    def evaluate_batch(self, values: Array, batch: Batch) -> Array:
        """Also takes a row of `values` for each data set, or rows of them for one data set."""
        terms = zip(self._laws, self._thetas(values), np.asarray(batch).T, strict=True)
        return -2 * np.asarray(sum(law.log_likelihood(theta, y) for law, theta, y in terms))

    @np.errstate(all="ignore")
    def _slopes(self, points: Array, batch: Batch) -> tuple[Array, Array]:
        """The gradient and the Hessian of each data set at its own point."""
        terms = zip((law.law for law in self._laws), self._thetas(points), batch.T, strict=True)
        _, slopes, curvatures = 2 * np.array([list(map(penalty, repeat(law), *rest)) for law, *rest in terms]).T
        mu, _, efficiency = self._unpack(points)
        jacobian = np.tile(np.eye(len(self._laws)), (len(points), 1, 1))
        for index, slot in enumerate(self._slots):
            jacobian[:, 0, index] = (self.signal * efficiency, 1.0, self.signal * mu)[slot]
        hessian = jacobian.mT * curvatures[:, None] @ jacobian
        if 2 in self._slots:
            hessian[:, [0, -1], [-1, 0]] += slopes[:, :1] * self.signal
        return (slopes[:, None] @ jacobian)[:, 0], hessian

    def gradient(self, values: Array, data: Array) -> Array:
        return self._slopes(values[None], data[None])[0][0]

    def hessian(self, values: Array, data: Array) -> Array:
        return self._slopes(values[None], data[None])[1][0]

    def derivatives(self, points: Array, batch: Batch, free: Array, barrier: float = 0.0) -> Jet:
        """For the batched Newton fit of a combination: all three, by the parameters at the indices `free`."""
        gradient, hessian = self._slopes(points, np.asarray(batch)) if len(free) else (points, points[..., None])
        return Jet(self.evaluate_batch(points, batch), gradient[:, free], hessian[:, free][:, :, free])

    def minimize(self, batch: Batch, starts: Array, lower: Array, upper: Array, thorough: bool) -> Minima:
        """Every term is at its own minimum unless mu is held or reaches a bound; then the kernel shares the strain."""
        self._refuse_arrays()
        box = np.array([lower, upper])
        preferred = np.empty_like(batch)
        for index, law in enumerate(self._laws):
            preferred[:, index] = law.estimate(batch[:, index])
            if index:
                box[:, index] = np.clip(box[:, index], *law.domain)
        preferred = np.where(np.isnan(preferred), starts, preferred)
        values = np.clip(preferred, *box)
        if 2 in self._slots and lower[0] < upper[0] and box[1, -1] > 0:
            values[values[:, -1] == 0, -1] = LEAST_EFFICIENCY
        _, background, efficiency = self._unpack(values)
        slope = self.signal * efficiency
        wanted = np.divide(preferred[:, 0] - background, slope, out=starts[:, 0].copy(), where=slope != 0)
        values[:, 0] = np.clip(wanted, lower[0], upper[0])
        strained = (values[:, 0] != wanted) | (slope == 0)
        if len(self._laws) > 1 and strained.any():
            values[strained, 1:] = self._profile(values[strained], batch[strained], preferred[strained, 0], box)
        twice_nll = self.evaluate_batch(values, batch)
        on_edge = (self._thetas(values)[0] == 0) & isinstance(self._laws[0], Poisson)
        return Minima(values, twice_nll, ~np.isnan(twice_nll), on_edge)

    def _profile(self, values: Array, batch: Array, preferred_mean: Array, box: Array) -> Array:
        from hepinfer.models.small.profiling import profile  # a model without nuisance parameters never loads numba

        laws, data, preferred, limits = np.zeros((3, 3)), *np.zeros((2, len(batch), 3)), np.zeros((2, 3))
        for slot, part in enumerate(self._parts):
            if slot in self._slots:
                index = self._slots.index(slot)
                laws[slot], data[:, slot], limits[:, slot] = part.law, batch[:, index], box[:, index]
                preferred[:, slot] = values[:, index] if slot else preferred_mean
            else:
                laws[slot, 0], preferred[:, slot], limits[:, slot] = KNOWN, part, part
        fitted = np.empty((len(batch), 2))
        profile(values[:, 0] * self.signal, laws, data, preferred, limits, fitted)
        return fitted[:, [slot - 1 for slot in self._slots[1:]]]

    def expected_data(self, values: Array) -> Array:
        return np.array([law.expectation(theta) for law, theta in zip(self._laws, self._thetas(values), strict=True)])

    def expected(self, point: Point = None) -> Array:
        return super().expected(point)[:1]

    def with_data(self, data: Any) -> Self:
        """Takes the main observation alone, or followed by those of the background and the efficiency."""
        given, data = as_floats(data, "the data"), self.data.copy()
        if given.shape in (self.shape, (*self.shape, 1)):
            data[..., 0] = given.reshape(self.shape)
        elif given.shape == data.shape:
            data = given
        else:
            raise InputError(f"the model takes data of shape {self.shape} or {data.shape}, not {given.shape}")
        for law, y in zip(self._laws, np.moveaxis(data, -1, 0), strict=True):
            with np.errstate(all="ignore"):
                possible = np.isfinite(law.log_likelihood(np.nan_to_num(law.estimate(y)), y))
            require(y, possible, f"a {type(law).__name__} measurement cannot give the value {{}}")
        return self.replace(data=data)

    def batch(self, *datasets: Array) -> Batch:
        self._refuse_arrays()
        return super().batch(*datasets)

    def generate(self, values: Array, rng: np.random.Generator, size: int) -> Batch:
        terms = zip(self._laws, self._thetas(values), strict=True)
        return np.stack([law.sample(theta, rng, size) for law, theta in terms], axis=-1, dtype=float)

    def _with_observed_aux(self, observations: Array) -> Batch:
        batch = np.tile(self.data, (len(observations), 1))
        batch[:, 0] = observations
        return batch

    def _means_from_priors(self, values: Array, levels: Array) -> Array:
        """The measured quantity with each free nuisance parameter at a quantile of its prior, cut at its bounds."""
        rows = np.tile(values, (len(levels), 1))
        for column, name in enumerate(self.free_nuisances):
            index, item = self.parameters.index(name), self.parameters[name]
            if index == 0:
                raise UnsupportedError(f"{name} has no prior over which to average")
            law = self._laws[index].with_observed(self.data[index])
            low, high = law.prior_cdf(item.lower), law.prior_cdf(item.upper)
            level = np.clip(low + levels[:, column] * (high - low), 1e-300, 1 - 1e-16)
            rows[:, index] = np.clip(law.prior_quantile(level), item.lower, item.upper)
        return self._thetas(rows)[0]

    def generate_from_priors(self, values: Array, rng: np.random.Generator, size: int) -> Batch:
        means = self._means_from_priors(values, rng.random((size, len(self.free_nuisances))))
        return self._with_observed_aux(self._laws[0].sample(means, rng, size))

    def enumerate_from_priors(self, values: Array, tail: float, most: int) -> tuple[Batch, Array] | None:
        """The outcomes of `generate_from_priors` with their probabilities, if that takes at most `most` terms."""
        law, count = self._laws[0], len(self.free_nuisances)
        if not isinstance(law, Poisson):
            return None
        middle, far = self._means_from_priors(values, np.outer([0.5, 1 - 1e-5], np.ones(count)))
        low, high = (self._means_from_priors(values, 0.5 + shift * np.eye(count)) for shift in (-0.34, 0.34))
        steps = 1 / np.maximum((high - low) / (0.3 * math.sqrt(middle + 1)), 10)  # they must resolve the Poisson law
        if np.prod(6 / steps) > most:
            return None
        levels, weights = tanh_sinh(steps)
        means = self._means_from_priors(values, levels)
        first, last = law.support(np.minimum(means, max(far, self.data[0])), tail)
        if (last - first + 1) * len(means) > most:
            return None
        counts = np.arange(first, last + 1.0)
        probability = np.exp(law.log_likelihood(means, counts[:, None])) @ weights
        probability[-1] += max(0.0, 1 - probability.sum())  # a heavy tail of the prior ends in the last count
        return self._with_observed_aux(counts), probability

    @property
    def flat_in_logarithm(self) -> list[str]:
        """The nuisance parameters whose prior is their likelihood with a flat measure in the logarithm."""
        return [name for name, law in zip(self.parameters, self._laws, strict=True) if isinstance(law, LogNormal)]

    def enumerate(self, values: Array, tail: float, most: int) -> Batch | None:
        if not all(law.discrete for law in self._laws):
            return None
        axes, share = [], tail / len(self._laws)
        for law, theta in zip(self._laws, self._thetas(values), strict=True):
            first, last = law.support(theta, share / 2)
            if last - first > 2 * most + 100:
                return None
            counts = np.arange(first, last + 1.0)
            chance = np.exp(law.log_likelihood(theta, counts))
            axes.append(counts[(chance.cumsum() > share / 4) & (chance[::-1].cumsum()[::-1] > share / 4)])
        if math.prod(map(len, axes)) > most:
            return None
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))

    def prior_widths(self) -> dict[str, tuple[float, float]]:
        widths = {}
        for index in range(1, len(self._laws)):
            law = self._laws[index].with_observed(self.data[index])
            low, high = law.prior_quantile(np.array([1 - ONE_SIGMA, 1 + ONE_SIGMA]) / 2)
            widths[self.parameters.names[index]] = float(law.estimate(law.observed)), float(high - low) / 2
        return widths

    def counts(self, values: Array, data: Array) -> tuple[Array, Array] | None:
        return (data[:1], self.expected_data(values)[:1]) if isinstance(self._laws[0], Poisson) else None

    def distribution(self, values: Array) -> Any:
        """The law of the data, if they are one continuous number."""
        law = self._laws[0]
        if len(self._laws) > 1 or not isinstance(law, Gaussian):
            return None
        return _Located(law.with_observed(self._thetas(values)[0]))


class _Located:
    """A Gaussian with the methods of a frozen scipy distribution, which takes a millisecond to build."""

    def __init__(self, law: Gaussian) -> None:
        self.cdf, self.ppf = law.prior_cdf, law.prior_quantile
