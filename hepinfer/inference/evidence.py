"""The Bayes factor of a point null against a prior for the same parameter."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError, unknown
from hepinfer.fitting.fit import fit
from hepinfer.fitting.pieces import landmarks
from hepinfer.fitting.profile import Profile
from hepinfer.inference.bayes.marginal import Marginal
from hepinfer.inference.bayes.priors import Priors
from hepinfer.inference.interval import with_one_poi
from hepinfer.models.model import Model
from hepinfer.models.parameters import Bounds, Fixed
from hepinfer.results.result import Result
from hepinfer.stats.density import log_integral
from hepinfer.toys.streams import DEFAULT_SEED, stream

SHAPES = ("uniform", "gaussian")
DRAWS, NODES = 2000, 25  # of the nuisance parameters at each of so many values, where quadrature cannot be used
LARGEST_ERROR = 0.2


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BayesFactor(Result):
    """`bayes_factor` is above 1 if the data favour the null, and `posterior` is the null's probability.

    `error` is the factor's relative Monte Carlo error.
    """

    poi: str
    null: float
    prior: str
    width: float
    prior_null: float
    bayes_factor: float
    log_bayes_factor: float
    posterior: float
    error: float


class _SampledMarginal:
    """ln of the likelihood integrated over many nuisance parameters, by draws from the Gaussian of their fit.

    Its offset from the profile likelihood varies slowly, and is interpolated between `nodes`.
    """

    def __init__(self, profile: Profile, priors: Priors, nodes: Array, seed: int) -> None:
        self._profile, self._priors, self._nodes = profile, priors, nodes
        model = profile.model
        self._axes = [model.parameters.index(name) for name in model.free_nuisances]
        half = stream(seed, "evidence").standard_normal((DRAWS // 2, len(self._axes)))
        self._normals = np.vstack([half, -half])
        self.offsets, self.errors = np.array([self._offset(value) for value in nodes.tolist()]).T

    def _offset(self, value: float) -> tuple[float, float]:
        model, minimum = self._profile.model, self._profile.at(value)
        held = fit(model, fix=[model.poi], start=model.parameters.named(minimum.values[0]))
        if not held.valid or held.at_bound:
            problem = f"{held.at_bound[0]} is at a bound" if held.at_bound else held.message
            raise UnsupportedError(
                f"the nuisance parameters cannot be integrated at {model.poi} = {value:g}: {problem}"
            )
        factor = np.linalg.cholesky(held.covariance[np.ix_(self._axes, self._axes)])
        rows = np.tile(minimum.values[0], (DRAWS, 1))
        rows[:, self._axes] += self._normals @ factor.T
        inside = ((model.parameters.lower <= rows) & (rows <= model.parameters.upper)).all(axis=1)
        logs = np.full(DRAWS, -np.inf)
        rises = np.array([model.evaluate(row, model.data) for row in rows[inside]]) - minimum.twice_nll[0]
        logs[inside] = 0.5 * ((self._normals[inside] ** 2).sum(axis=1) - rises) + self._priors.log_density(rows[inside])
        pairs = np.exp(logs - logs.max()).reshape(2, -1).mean(axis=0)
        offset = logs.max() + math.log(pairs.mean()) + np.log(np.diag(factor)).sum()
        return offset, pairs.std() / pairs.mean() / math.sqrt(len(pairs))

    def __call__(self, values: Array) -> Array:
        profiled = np.array([self._profile.at(value).twice_nll[0] for value in values.tolist()])
        return np.interp(values, self._nodes, self.offsets) - 0.5 * profiled


def _support(prior: str, null: float, width: float, lower: float, upper: float) -> tuple[float, float]:
    if prior == "gaussian":
        return max(lower, null - 40 * width), min(upper, null + 40 * width)
    if width > (upper - lower) * (1 + 1e-12):
        raise InputError(f"a prior of width {width:g} does not fit between the bounds {lower:g} and {upper:g}")
    low = max(lower, min(null - width / 2, upper - width))
    return low, min(low + width, upper)


def bayes_factor(
    model: Model,
    null: float = 0.0,
    *,
    width: float | None = None,
    prior: str = "uniform",
    prior_null: float = 0.5,
    seed: int = DEFAULT_SEED,
    poi: str | Sequence[str] | None = None,
    fix: Fixed | None = None,
    bounds: Bounds | None = None,
    start: Mapping[str, Any] | None = None,
) -> BayesFactor:
    """The evidence for the value `null` of the parameter of interest, against a prior of the given `width` around it.

    The factor grows in proportion to the width, which therefore has no default. A "uniform" prior has that full width,
    and is shifted to lie within the parameter's bounds; a "gaussian" one has that sigma, and is cut at them.
    Nuisance parameters are integrated out under both hypotheses, with their constraints as priors.
    """
    if not isinstance(width, Real) or not 0 < width < math.inf:
        raise InputError("a Bayes factor is proportional to the width of the prior, so give a positive width=")
    if prior not in SHAPES:
        raise InputError(unknown("prior", prior, SHAPES))
    if not (isinstance(prior_null, Real) and 0 < prior_null < 1):
        raise InputError(f"the prior probability of the null must lie between 0 and 1, not {prior_null!r}")
    model = with_one_poi(model, poi, fix, bounds, start)
    if model.likelihood_refusal:
        raise UnsupportedError(model.likelihood_refusal)
    lower, upper = model.parameters.updated(start={model.poi: null})[model.poi][2:4]
    support = _support(prior, null, width, lower, upper)
    profile, priors = Profile(model), Priors(model, "flat")
    anchors = landmarks(profile)
    search = np.clip([min(null, anchors[0]), max(null, anchors[-1])], *support)
    if search[0] == search[1] or np.ptp(search) < 1e-6 * min(width, anchors[-1] - anchors[0]):
        search = np.array(support)

    nuisances, error, calculator = len(model.free_nuisances), 0.0, "quadrature"
    marginal: Any = Marginal(profile, priors) if nuisances <= 2 else None
    if marginal is None or not marginal.calibrate([null, *((a + b) / 2 for a, b in itertools.pairwise(anchors))]):
        nodes = np.unique(np.append(np.linspace(search[0], search[1], NODES), null))
        marginal, calculator = _SampledMarginal(profile, priors, nodes, seed), "importance sampling"
        error = math.hypot(marginal.errors[nodes == null][0], marginal.errors[marginal(nodes).argmax()])
        if error > LARGEST_ERROR:
            raise UnsupportedError("the likelihood is too far from Gaussian in its nuisance parameters to integrate")

    def weighted(values: Array) -> Array:
        if prior == "uniform":
            return marginal(values) - math.log(width)
        kept = special.ndtr((upper - null) / width) - special.ndtr((lower - null) / width)
        return marginal(values) - 0.5 * ((values - null) / width) ** 2 - math.log(math.sqrt(2 * math.pi) * width * kept)

    tolerance = 1e-4 if error else 10.0 ** (nuisances - 8) if nuisances else 1e-10
    log_factor = float(marginal(np.array([float(null)]))[0]) - log_integral(
        weighted, search.tolist(), support, tolerance
    )
    return BayesFactor(
        method="Bayes factor of a point null",
        calculator=calculator,
        seed=seed if error else None,
        notes=model.notes,
        poi=model.poi,
        null=float(null),
        prior=prior,
        width=float(width),
        prior_null=prior_null,
        bayes_factor=math.exp(log_factor) if log_factor < 700 else math.inf,
        log_bayes_factor=log_factor,
        posterior=float(special.expit(log_factor + special.logit(prior_null))),
        error=error,
    )
