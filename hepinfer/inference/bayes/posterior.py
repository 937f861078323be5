"""`hi.posterior`: the marginal posterior of the parameter of interest, with a credible interval."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError, check_level, unknown
from hepinfer.fitting.profile import Profile
from hepinfer.inference.bayes import mcmc
from hepinfer.inference.bayes.marginal import Marginal
from hepinfer.inference.bayes.priors import Priors
from hepinfer.inference.interval import Interval, finished, with_one_poi
from hepinfer.inference.likelihood import landmarks, require_likelihood
from hepinfer.models.model import Model
from hepinfer.models.parameters import Bounds, Fixed
from hepinfer.parallel.tasks import Workers
from hepinfer.stats.quadrature import Density
from hepinfer.stats.sides import credible_side, tails
from hepinfer.toys.streams import DEFAULT_SEED

CALCULATORS = ("auto", "quadrature", "mcmc")
SHOWN = np.array([1e-4, 1 - 1e-4])  # the quantiles between which the density is kept


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Posterior(Interval):
    """A credible interval with the marginal `density` at `values`. From MCMC, `rhat` and `ess` judge the chains."""

    median: float
    values: Array
    density: Array
    rhat: float | None = None
    ess: float | None = None

    def rows(self) -> list[tuple[Any, ...]]:
        chains = [] if self.rhat is None else [("R-hat", self.rhat), ("effective draws", round(self.ess or 0))]
        return [*super().rows(), ("median", self.median), *chains]

    def plot(self) -> Any:
        from hepinfer.plot.intervals import plot_posterior

        edges: list[Any] = [self.lower, *np.ravel(self.holes), self.upper]
        return plot_posterior(self.values, self.density, np.reshape(edges, (-1, 2)), self.parameter, self.cl)


def _by_quadrature(density: Density, cl: float, side: str) -> dict[str, Any]:
    if side == "shortest":
        edges = density.highest(cl).ravel()
    else:
        below, above = tails(cl, side)
        edges = density.quantile(np.array([below, 1 - above]))
    first, last = density.quantile(SHOWN)
    grid = np.linspace(first, last, 200)
    faint = "The posterior has an endless tail too faint to matter, which was left out."
    return {
        "calculator": "quadrature",
        "lower": edges[0],
        "upper": edges[-1],
        "holes": tuple(map(tuple, edges[1:-1].reshape(-1, 2).tolist())),
        "median": float(density.quantile(np.array([0.5]))[0]),
        "values": grid,
        "density": density.pdf(grid),
        "notes": (faint,) if density.cut else (),
    }


def _from_chains(chains: Array, cl: float, side: str, bounds: tuple[float, float]) -> dict[str, Any]:
    if side == "shortest":
        starts = np.linspace(0, 1 - cl, 101)
        low, high = np.quantile(chains, [starts, np.minimum(starts + cl, 1)])
        low[0], high[-1] = bounds
        below = starts[np.argmin(np.nan_to_num(high - low))]
        levels = (below, 1.0 if below == starts[-1] else below + cl)
    else:
        below, above = tails(cl, side)
        levels = (below, 1 - above)
    lower, upper = np.where(np.equal(levels, (0, 1)), bounds, np.quantile(chains, levels))
    density, edges = np.histogram(chains, bins=40, density=True)
    return {
        "calculator": "mcmc",
        "lower": lower,
        "upper": upper,
        "mc_error": tuple(mcmc.quantile_error(chains, level) for level in levels),
        "median": float(np.median(chains)),
        "values": (edges[1:] + edges[:-1]) / 2,
        "density": density,
    }


def posterior(
    model: Model,
    cl: float = 0.95,
    *,
    prior: Any = "flat",
    side: str | None = None,
    calculator: str = "auto",
    draws: int = 8000,
    seed: int = DEFAULT_SEED,
    workers: Workers = None,
    poi: str | Sequence[str] | None = None,
    fix: Fixed | None = None,
    bounds: Bounds | None = None,
    start: Mapping[str, Any] | None = None,
) -> Posterior:
    """The posterior within the parameters' bounds, and its credible interval.

    `prior` is "flat", "jeffreys", a power, a density function or a scipy distribution, or a mapping from parameters to
    those. `side` is "upper", "lower", "central" or "shortest". MCMC takes `draws` in all, over four chains.
    """
    model, cl = with_one_poi(model, poi, fix, bounds, start), check_level(cl)
    if calculator not in CALCULATORS:
        raise InputError(unknown("calculator", calculator, CALCULATORS))
    require_likelihood(model)
    limits = model.parameters[model.poi][2:4]
    side = credible_side(side, *limits)
    profile, priors = Profile(model), Priors(model, prior)
    fields = None
    if calculator == "quadrature" or (calculator == "auto" and len(model.free_nuisances) <= 2):
        marginal, anchors = Marginal(profile, priors), landmarks(profile)
        if marginal.calibrate([(a + b) / 2 for a, b in itertools.pairwise(anchors)], thrifty=calculator == "auto"):
            tolerance = 10.0 ** (len(model.free_nuisances) - 8) if model.free_nuisances else 1e-11
            fields = _by_quadrature(Density(marginal, anchors, limits, tolerance), cl, side)
            fields |= {"upper": {"lower": limits[0]}, "lower": {"upper": limits[1]}}.get(side, {})
        elif calculator == "quadrature":
            raise UnsupportedError(
                "the quadrature over the nuisance parameters did not converge; use calculator='mcmc'"
            )
    if fields is None:
        chains, rhat, ess = mcmc.sample(profile, priors, draws, seed, workers)
        fields = _from_chains(chains, cl, side, limits) | {"rhat": rhat, "ess": ess, "seed": seed}
    fields |= {"lower": float(fields["lower"]), "upper": float(fields["upper"])}
    if math.isfinite(limits[1]) and fields["upper"] < limits[1] and _cut_by_bound(profile, limits[1], fields):
        note = f"The bound {model.poi} ≤ {limits[1]:g} cuts the posterior; without it the upper end lies higher."
        fields["notes"] = (*fields.get("notes", ()), note)
    return finished(Posterior(**fields), model, f"bayesian, {side}", cl)


def _cut_by_bound(profile: Profile, bound: float, fields: Mapping[str, Any]) -> bool:
    near = bound - fields["values"][-1] < 0.1 * np.ptp(fields["values"])
    return bool(near and profile.delta(bound)[0] < 12)
