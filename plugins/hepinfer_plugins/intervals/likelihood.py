"""Methods built on the profile likelihood."""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy import special

import hepinfer as hi
from hepinfer.stats.sides import tails
from hepinfer_plugins.intervals.bayesian import bayesian
from hepinfer_plugins.intervals.simple import is_array, simple, vectorized


def _threshold(cl: float, side: str) -> float:
    """The signed square root of -2 ln λ at an end; it is negative for a one-sided level below a half."""
    z = -float(special.ndtri(max(tails(cl, side))))
    if z < 0:
        raise hi.InputError(f"a one-sided limit from the profile likelihood needs a level of at least 0.5, not {cl:g}")
    return z**2


def profile(model: hi.Model, cl: float, side: str = "central", minimizer: str = "auto") -> hi.Interval:
    """The values at which -2 ln λ is within the χ² quantile, measured from the best allowed fit."""
    if reason := getattr(model, "profile_refusal", ""):
        raise hi.UnsupportedError(reason)
    likelihood, rise, allowed = (
        hi.Profile(model, minimizer=minimizer),
        _threshold(cl, side),
        model.parameters[model.poi],
    )
    lower = allowed.lower if side == "upper" else hi.profile_crossing(likelihood, rise, -1)
    upper = allowed.upper if side == "lower" else hi.profile_crossing(likelihood, rise, +1)
    estimate = float(likelihood.best.values[0, likelihood.indices[0]])
    return hi.Interval(estimate=estimate, lower=lower, upper=upper, calculator="asymptotic")


def _profile_covers(
    model: hi.Model, batch: Any, value: float, cl: float, side: str = "central", minimizer: str = "auto"
) -> Any:
    likelihood = hi.Profile(model, batch, start=model.parameters.vector({model.poi: value}), minimizer=minimizer)
    inside = likelihood.delta(value) <= _threshold(cl, side)
    estimates = likelihood.best.values[:, likelihood.indices[0]]
    inside |= (estimates >= value) if side == "upper" else (estimates <= value) if side == "lower" else False
    return np.where(likelihood.failed, np.nan, inside)


profile.covers = _profile_covers  # type: ignore[attr-defined]


def rolke(model: hi.Model, cl: float, bounded: bool = False) -> hi.Interval:
    """The profile likelihood with the rules of Rolke, López & Conrad (2005) and of ROOT's TRolke.

    -2 ln λ is measured from the free maximum, or if `bounded` from the best one with mu ≥ 0. The ends for no events are
    extrapolated from those for one and two, and the count is raised until there is a positive upper limit.
    """
    if not (isinstance(model, hi.SmallModel) and isinstance(model.measurement, hi.measured.Poisson)):
        raise hi.UnsupportedError("rolke needs a hi.counting or hi.on_off model; try 'profile'")
    if model.poi != "mu":
        raise hi.UnsupportedError("rolke gives an interval for mu only; try 'profile'")
    lifted: dict[str, Any] = {} if bounded else {"mu": (None, None)}
    if isinstance(model.background, hi.measured.Gaussian) and model.parameters.lower[1] == 0:
        lifted[model.parameters.names[1]] = (None, model.parameters.upper[1])  # as in TRolke
    free, rise = model.configure(bounds=lifted), _threshold(cl, "central")

    def ends(n: float) -> tuple[float, float]:
        if n == 0:
            lower, upper = (
                max(2 * one - two, 0.0) if one < math.inf else one for one, two in zip(ends(1), ends(2), strict=True)
            )
            return lower, upper
        likelihood = hi.Profile(free.with_data(n))
        excluded, excess = likelihood.delta(0.0)[0] > rise, likelihood.best.values[0, 0] > 0
        if excluded and not excess:
            return 0.0, 0.0
        return hi.profile_crossing(likelihood, rise, -1) if excluded else 0.0, hi.profile_crossing(likelihood, rise, +1)

    count = observed = float(model.data[0])
    if (found := ends(count))[1] <= 0:
        count = _first(lambda n: ends(n)[1] > 0, count)
        found = ends(count)
    raised = f"There is no positive upper limit for {observed:g} events, so this is the interval for {count:g}."
    return hi.Interval.within(model, *found, calculator="asymptotic", notes=(raised,) if count > observed else ())


def _first(holds: Any, fails: float) -> float:
    """The first count above `fails` for which a condition holds that then stays true."""
    step = 1
    while not holds(fails + step):
        fails, step = fails + step, 2 * step
    while step > 1:
        step //= 2
        fails += 0 if holds(fails + step) else step
    return fails + 1


@vectorized
def cls(model: hi.Model, cl: float, **options: Any) -> Any:
    """The upper limit of `hi.limit`, which takes the options."""
    if is_array(model):
        # For one count or one Gaussian, CLs is the tail of the flat-prior posterior, which takes arrays.
        found = simple(model, hi.measured.Poisson | hi.measured.Gaussian)
        if not (found and found.is_signal and found.is_whole and options.keys() <= {"seed", "workers"}):
            return NotImplemented
        limits = bayesian(model, cl)
        return limits if limits is NotImplemented else dataclasses.replace(limits, method="")
    limit = hi.limit(model, cl=cl, **options)
    return hi.Interval(
        lower=model.parameters[model.poi].lower,
        upper=limit.upper,
        calculator=limit.calculator,
        seed=limit.seed,
        mc_error=(0.0, limit.upper_error) if limit.upper_error else None,
        notes=limit.notes,
    )
