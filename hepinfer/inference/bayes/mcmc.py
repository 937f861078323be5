"""Sampling a posterior with mici's no-U-turn sampler, and judging the chains with ArviZ."""

import logging
import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.errors import FitError, InputError, UnsupportedError
from hepinfer.fitting.pieces import pieces_below
from hepinfer.fitting.profile import Profile
from hepinfer.inference.bayes.priors import Priors
from hepinfer.models.model import Model
from hepinfer.parallel.tasks import Workers, map_tasks
from hepinfer.stats.scalars import as_count
from hepinfer.toys.streams import stream

CHAINS = 4
WARM_UP = 300
MOST_NUMBERS = 50_000_000  # draws times parameters
DEEP = 16.0  # a rise of -2 ln λ that chains do not climb
WORST_RHAT, WORST_NUISANCE_RHAT, LEAST_ESS = 1.01, 1.05, 400  # as Vehtari et al. (2021) advise


class Target:
    """-ln(posterior) in coordinates without bounds, in which it is roughly a unit Gaussian."""

    def __init__(self, model: Model, priors: Priors, best: Array) -> None:
        from scipy.optimize import minimize

        self._model, self._priors, self._best = model, priors, best
        self._free = np.flatnonzero(~model.parameters.fixed)
        lower, upper = model.parameters.lower[self._free], model.parameters.upper[self._free]
        self._two_sided = np.isfinite(lower) & np.isfinite(upper)
        self._unbounded = np.isinf(lower) & np.isinf(upper)
        self._origin = np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, 0))
        self._unit = np.array([self._width(index) for index in self._free.tolist()])
        self._span = np.where(self._two_sided, upper - lower, np.where(np.isinf(lower), -self._unit, self._unit))
        inside = np.maximum(
            (best[self._free] - self._origin) / self._span, np.minimum(self._unit / abs(self._span), 0.25)
        )
        start = np.where(self._two_sided, special.logit(np.minimum(inside, 0.99)), inside + np.log(-np.expm1(-inside)))
        self._centre = np.where(self._unbounded, best[self._free] / self._span, start)
        self._mixing = np.eye(len(self._free))
        self._mixing = np.diag(np.minimum(self._unit / np.abs(self._transform(self._zero)[1]), 1))
        self._centre = (
            self._centre + self._mixing @ minimize(self.with_gradient, self._zero, jac=True, method="L-BFGS-B").x
        )
        steps = 1e-2 * np.eye(len(self._free))
        curvature = np.array([self.with_gradient(step)[1] - self.with_gradient(-step)[1] for step in steps]) / 2e-2
        strengths, directions = np.linalg.eigh((curvature + curvature.T) / 2)
        self._mixing = self._mixing @ directions / np.sqrt(np.maximum(np.abs(strengths), 1e-4))

    @property
    def _zero(self) -> Array:
        return np.zeros(len(self._free))

    def _width(self, index: int) -> float:
        """Roughly the distance over which the likelihood falls by a half along one axis."""
        model, item = self._model, self._model.parameters[self._model.parameters.names[index]]
        top, step = model.evaluate(self._best, model.data), 1e-9 * (abs(self._best[index]) or 1.0)
        sign = 1 if item.upper - self._best[index] >= self._best[index] - item.lower else -1
        for _ in range(64):
            moved = self._best.copy()
            moved[index] += sign * 2 * step
            if not item.lower < moved[index] < item.upper or model.evaluate(moved, model.data) > top + 2:
                return step
            step *= 2
        raise InputError(f"the posterior cannot be normalised: bound or fix {item.name!r}")

    def _transform(self, position: Array) -> tuple[Array, Array, Array]:
        """The parameters, their derivatives by the unmixed coordinates, and those of the derivatives' logarithms."""
        u = self._centre + self._mixing @ position
        rising = special.expit(u)
        shape = np.where(self._unbounded, u, np.where(self._two_sided, rising, np.logaddexp(0, u)))
        slope = np.where(self._unbounded, 1, np.where(self._two_sided, rising * (1 - rising), rising))
        values = self._best.copy()
        values[self._free] = self._origin + self._span * shape
        return values, self._span * slope, np.where(self._unbounded, 0, 1 - rising * (1 + self._two_sided))

    def values(self, position: Array) -> Array:
        return self._transform(position)[0]

    def _twice_nll_gradient(self, values: Array, steps: Array) -> Array:
        model = self._model
        if (exact := model.gradient(values, model.data)) is not None:
            return exact[self._free]
        shifts = np.eye(len(values))[self._free] * steps[:, None]
        rises = [
            model.evaluate(values + shift, model.data) - model.evaluate(values - shift, model.data) for shift in shifts
        ]
        return rises / (2 * steps)

    @np.errstate(all="ignore")
    def with_gradient(self, position: Array) -> tuple[float, Array]:
        values, slopes, bends = self._transform(position)
        value = 0.5 * self._model.evaluate(values, self._model.data) - np.log(np.abs(slopes)).sum()
        gradient = 0.5 * self._twice_nll_gradient(values, 1e-5 * slopes) * slopes - bends
        for index, term in self._priors.terms.items():
            place = np.searchsorted(self._free, index)
            below, centre, above = term(values[index] + 1e-4 * slopes[place] * np.array([-1, 0, 1]))
            value -= centre
            gradient[place] -= (above - below) / 2e-4
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return 1e30, self._zero
        return float(value), gradient @ self._mixing

    def start(self, rng: np.random.Generator) -> Array:
        """A random position at which the posterior does not vanish."""
        for shrink in 0.8 ** np.arange(60):
            position = shrink * rng.normal(size=len(self._free))
            if self.with_gradient(position)[0] < 1e30:
                return position
        raise FitError("the posterior is zero around the best fit; check the prior, and match the bounds to it")


def _chain(target: Target, draws: int, seed: int, number: int) -> Array:
    import mici

    logging.getLogger("mici").setLevel(logging.ERROR)
    rng = np.random.default_rng(stream(seed, "chain", number).integers(2**63))
    system = mici.systems.EuclideanMetricSystem(
        lambda position: target.with_gradient(position)[0],
        grad_neg_log_dens=lambda position: target.with_gradient(position)[::-1],
    )
    sampler = mici.samplers.DynamicMultinomialHMC(
        system, mici.integrators.LeapfrogIntegrator(system), rng, max_tree_depth=7
    )
    try:
        with np.errstate(all="ignore"):
            _, traces, _ = sampler.sample_chains(
                WARM_UP,
                draws,
                [target.start(rng)],
                trace_funcs=[lambda state: {"values": target.values(state.pos)}],
                display_progress=False,
            )
    except mici.errors.Error as error:
        raise FitError(f"the sampler could not explore the posterior ({error})") from None
    return np.array(traces["values"][0])


def _refuse_what_chains_hide(profile: Profile, priors: Priors) -> None:
    """Chains can agree with each other and yet miss an endless tail or a second peak."""
    name, pieces = profile.names[0], pieces_below(profile, DEEP)
    if profile.indices[0] not in priors.terms and math.isinf(pieces[-1][1] - pieces[0][0]):
        raise InputError(
            f"the posterior cannot be normalised: the likelihood levels off in {name}; "
            "bound the parameter, or use a prior that falls"
        )
    if len(pieces) > 1:
        ranges = " and ".join(f"{low:.3g} to {high:.3g}" for low, high in pieces)
        raise UnsupportedError(
            f"the likelihood has separate peaks in {name}, at {ranges}, between which chains do not pass; "
            "bound it to one of them, or use the method 'profile'"
        )


class Chains(NamedTuple):
    """Draws of the parameter of interest (chains × draws). `doubt` says why they are not reliable, if so."""

    draws: Array
    rhat: float
    ess: float
    doubt: str


def most_draws(model: Model) -> int:
    return MOST_NUMBERS // len(model.parameters)


def sample(profile: Profile, priors: Priors, draws: int, seed: int, workers: Workers) -> Chains:
    from arviz_stats.base import array_stats

    model = profile.model
    draws = as_count(draws, "draws", 10 * CHAINS, most_draws(model))
    _refuse_what_chains_hide(profile, priors)
    target = Target(model, priors, profile.best.values[0])
    chains = np.array(map_tasks(partial(_chain, target, draws // CHAINS, seed), range(CHAINS), workers))
    own, free = chains[..., profile.indices[0]], np.flatnonzero(~model.parameters.fixed)
    with np.errstate(all="ignore"):
        rhats = np.nan_to_num(array_stats.rhat(chains[..., free], chain_axis=0, draw_axis=1), nan=np.inf)
        ess = float(min(array_stats.ess(own), array_stats.ess(own, method="tail", prob=(0.05, 0.95))))
    limits = np.where(free == profile.indices[0], WORST_RHAT, WORST_NUISANCE_RHAT)
    advice = f"the chains are not reliable; raise draws= above {draws}, or check that the posterior is proper"
    doubt, worst = "", int(np.argmax(rhats - limits))
    if rhats[worst] > limits[worst]:
        doubt = (
            f"R-hat of {model.parameters.names[free[worst]]} is {rhats[worst]:.3f}, above {limits[worst]}, so {advice}"
        )
    elif not ess >= LEAST_ESS:
        doubt = f"the effective sample size of {model.poi} is {ess:.0f}, below {LEAST_ESS}, so {advice}"
    return Chains(own, float(rhats[free == profile.indices[0]][0]), ess, doubt)


def quantile_error(chains: Array, level: float) -> float:
    """The Monte Carlo error of a quantile."""
    from arviz_stats.base import array_stats

    return float(array_stats.mcse(chains, method="quantile", prob=level)) if 0 < level < 1 else 0.0
