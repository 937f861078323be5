"""The maximum-likelihood fit: the model's fast path, then MIGRAD, the covariance and MINOS."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FitError
from hepinfer.fitting.covariance import Covariance, invert
from hepinfer.fitting.crossing import profile_crossing, rise
from hepinfer.fitting.curvature import gradient_and_hessian
from hepinfer.fitting.migrad import make_minuit
from hepinfer.fitting.minimize import minimize
from hepinfer.fitting.profile import Profile
from hepinfer.fitting.result import Asymmetric, FitResult
from hepinfer.models.model import Minima, Model, check_model
from hepinfer.models.parameters import Bounds, Fixed
from hepinfer.models.reduction import Information, Reduction


def fit(
    model: Model,
    minos: bool | str | Iterable[str] = (),
    *,
    poi: str | Sequence[str] | None = None,
    fix: Fixed | None = None,
    bounds: Bounds | None = None,
    start: Mapping[str, Any] | None = None,
    minimizer: str = "auto",
) -> FitResult:
    """Fit the observed data. `minos` names the parameters that get asymmetric errors; True means all.

    A parameter of interest that ends at a bound always gets them, since a symmetric error would mislead there.
    """
    model = check_model(model).configure(poi, fix, bounds, start)
    parameters = model.parameters
    asked = parameters.names if minos is True else [minos] if isinstance(minos, str) else minos or ()
    wanted = [index for name in asked for index in parameters.indices(name)]
    values = parameters.start
    for _ in range(10):
        minima = minimize(model, model.batch(model.data), values, *parameters.box(), thorough=True, minimizer=minimizer)
        result, values = _describe(model, minima, wanted, minimizer)
        if result is not None:
            return result
    raise FitError("the fit keeps finding lower minima; the likelihood may have no maximum")


def _describe(model: Model, minima: Minima, wanted: list[int], minimizer: str) -> tuple[FitResult | None, Array]:
    """The result; or None and a lower point, if MIGRAD or MINOS found one."""
    parameters, values, lowest = model.parameters, minima.values[0], float(minima.twice_nll[0])
    names, (lower, upper) = parameters.names, parameters.box()
    at_bound = ((values <= lower) | (values >= upper)) & ~parameters.fixed
    held, on_edge = at_bound | parameters.fixed, bool(minima.on_edge[0])
    message = "" if minima.converged[0] else "the minimiser did not converge, also after retries"
    if not lowest < np.inf:
        message = "the model is not defined at the starting values, or anywhere else that was tried"

    reduction = model.reduced(model.data, lower, upper)
    outer = np.flatnonzero(~held) if reduction is None else reduction.outer
    moving = np.flatnonzero(~held[outer])
    information, matrix = Information(np.zeros((0, 0))), np.full((len(outer), len(outer)), np.nan)
    if not message and not on_edge:
        if reduction is None:
            gradient, hessian = gradient_and_hessian(model, values, outer)
            information = Information(hessian)
        else:
            gradient, information = None, reduction.information(values.copy())
        hessian = information.hessian[moving][:, moving]
        if reduction is not None and len(moving):
            finished, value = _finish(reduction, values, moving, hessian.diagonal(), lower, upper)
            if value < lowest - 1e-6:
                return None, finished
        inverse, undetermined = invert(model, values, lowest, outer[moving], hessian)
        if gradient is not None and not undetermined:
            better = _newton_step(model, values, lowest, outer, gradient, inverse)
            if better is not None:
                return None, better
        matrix[:] = 0.0
        matrix[np.ix_(moving, moving)] = model.corrected_covariance(values, outer[moving], inverse)
        if undetermined:
            message = "the data do not determine " + " and ".join(names[index] for index in undetermined[:10])
            message += " separately" if len(undetermined) > 1 else ""
    covariance = Covariance(len(values), outer, matrix, information)
    errors = np.sqrt(covariance.variances())
    errors[at_bound | on_edge] = np.nan
    errors[parameters.fixed] = 0.0

    minos = {}
    pois = () if model.profile_refusal else map(parameters.index, model.pois)
    without_error = [index for index in pois if np.isnan(errors[index])]
    for index in dict.fromkeys([*wanted, *without_error]) if not message else ():
        if not parameters.fixed[index]:
            profile = Profile(model, names=[names[index]], minimizer=minimizer, best=minima)
            minos[names[index]] = _minos(profile, errors[index])
            if profile.best.twice_nll[0] < lowest - 1e-6:
                return None, profile.best.values[0]

    bounded = tuple(names[index] for index in np.flatnonzero(at_bound))
    notes = [
        message,
        f"at a bound, and so without a symmetric error: {', '.join(bounded)}" if bounded else "",
        "the minimum lies on the edge where an expected yield is zero, so there are no symmetric errors" * on_edge,
    ]
    result = FitResult(
        method="maximum likelihood",
        values=parameters.named(values),
        errors=parameters.named(errors),
        minos=minos,
        twice_nll=lowest,
        valid=not message,
        message=message,
        at_bound=bounded,
        on_edge=on_edge,
        fixed=tuple(names[index] for index in np.flatnonzero(parameters.fixed)),
        notes=(*model.notes, *filter(None, notes)),
        _covariance=covariance,
    )
    return result, values


def _finish(
    reduction: Reduction, values: Array, moving: Array, curvatures: Array, lower: Array, upper: Array
) -> tuple[Array, float]:
    """Let MIGRAD go on from the Newton solution, in the outer parameters that are not held."""
    free, point = reduction.outer[moving], values.copy()
    low, high = lower[free], upper[free]
    curvatures = np.where(curvatures > 0, curvatures, 1.0)
    latest: dict[bytes, tuple[float, Array]] = {}

    def both(x: Array) -> tuple[float, Array]:
        if (key := x.tobytes()) not in latest:
            latest.clear()
            point[free] = x
            inside = ((low <= x) & (x <= high)).all()
            latest[key] = reduction.value_and_gradient(point) if inside else (np.inf, np.zeros(len(reduction.outer)))
        return latest[key]

    endless = np.full(len(free), np.inf)
    derivatives = {"grad": lambda x: both(x)[1][moving], "g2": lambda x: curvatures}
    minuit = make_minuit(lambda x: both(x)[0], values[free], -endless, endless, np.sqrt(2 / curvatures), **derivatives)
    minuit.migrad(iterate=1)
    return point, both(np.array(minuit.values))[0]


def _newton_step(
    model: Model, values: Array, lowest: float, free: Array, gradient: Array, covariance: Array
) -> Array | None:
    """A lower point, if the gradient shows that the minimiser stopped short."""
    step = np.zeros(len(values))
    step[free] = -0.5 * covariance @ gradient
    if not -step[free] @ gradient > 1e-3:
        return None
    for share in 0.25 ** np.arange(6):
        trial = np.clip(values + share * step, *model.parameters.box())
        if model.evaluate(trial, model.data) < lowest - 1e-4:
            return trial
    return None


def _minos(profile: Profile, error: float) -> Asymmetric:
    """MINOS on the profile. It stops within 1% of the level, so its answer is then refined to the crossing itself."""
    index, parameters = profile.indices[0], profile.model.parameters
    best, steps = profile.best.values[0, [index]], (error, error)
    if error > 0:
        limits = parameters.lower[[index]], parameters.upper[[index]]
        minuit = make_minuit(lambda x: rise(profile, float(x[0])), best, *limits, np.array([error]))
        minuit.tol = 0.1
        if minuit.migrad().valid:
            found = minuit.minos().merrors[0]
            steps = (-found.lower if found.lower_valid else error, found.upper if found.upper_valid else error)
    ends = [profile_crossing(profile, 1.0, side, step) for side, step in zip((-1, 1), steps, strict=True)]
    return Asymmetric(ends[0] - float(best[0]), ends[1] - float(best[0]))
