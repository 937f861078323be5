"""Running MIGRAD as ROOT does, and the covariance at its minimum."""

import dataclasses
import math
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.fitting.curves.covariance import STEP, curvature_along, principal_axes, refined
from hepinfer.root.fits.costs import Cost
from hepinfer.root.fits.options import MinimizerOptions


def status_of(minuit: Any) -> int:
    """Minuit2's code: 1 covariance forced, 2 HESSE failed, 3 not converged, 4 out of calls, 5 no covariance."""
    found = minuit.fmin
    faults = (found.has_made_posdef_covar, found.hesse_failed, found.is_above_max_edm, found.has_reached_call_limit)
    return max((code for code, fault in enumerate(faults, start=1) if fault), default=0 if found.is_valid else 5)


def covariance_status_of(minuit: Any) -> int:
    found = minuit.fmin
    if found is None or not found.has_covariance:
        return 0
    return 2 if found.has_made_posdef_covar else 3 if found.has_accurate_covar else 1


def minuit_for(cost: Any, start: Array, steps: Array, bounds: Array, fixed: Array) -> Any:
    """To be used with numpy's warnings off."""
    from hepinfer.fitting.migrad import make_minuit

    minuit = make_minuit(cost, np.clip(start, *bounds), (bounds[0], bounds[1]), steps)
    minuit.strategy, minuit.tol = MinimizerOptions.strategy, MinimizerOptions.tolerance
    if fixed.any():
        minuit.fixed = fixed.tolist()
    return minuit


def _room(minuit: Any) -> Array:
    """How far each parameter is from its nearer limit."""
    return np.abs(np.array(minuit.limits) - np.array(minuit.values)[:, None]).min(axis=1)


def converge(minuit: Any, cost: Any) -> Array:
    """Minimise and return the covariance.

    HESSE checks the minimum, which MIGRAD can misjudge. MIGRAD's errors, which ROOT reports, stand if they are right.
    """
    for _ in range(4):
        minuit.migrad(MinimizerOptions.calls or None)
        estimate = np.zeros((minuit.npar,) * 2) if minuit.covariance is None else np.array(minuit.covariance)
        minuit.hesse()
        if minuit.valid and minuit.fmin.edm < 10 * minuit.fmin.edm_goal:
            break
    if minuit.covariance is None:
        return estimate
    exact = np.array(minuit.covariance)
    if minuit.valid and not (_room(minuit) < 2 * STEP * np.sqrt(np.diag(exact))).any():
        exact = refined(cost, np.array(minuit.values), exact)
    return estimate if np.allclose(np.diag(estimate), np.diag(exact), rtol=0.02, atol=0) else exact


def minos(minuit: Any, index: int, rise: float) -> tuple[float, float]:
    """The errors below and above; NaN where there is none."""
    if rise != minuit.errordef:
        minuit.errordef = rise
    if not minuit.valid:
        return math.nan, math.nan
    ends = minuit.minos(index).merrors[minuit.parameters[index]]
    return ends.lower if ends.lower_valid else math.nan, ends.upper if ends.upper_valid else math.nan


def errors_at_limits(minuit: Any) -> Array:
    """Minuit's errors for the parameters that ended at a limit, and 0 for the others.

    The covariance has next to nothing there, since Minuit's transformation has no slope at a limit.
    """
    errors = np.where(minuit.fixed, 0.0, minuit.errors)
    return np.where(_room(minuit) < 0.01 * errors, errors, 0.0)


def likelihood_covariance(cost: Cost, centre: Array, covariance: Array) -> Array | None:
    """The covariance of a likelihood fit, if the plain one does not apply.

    A function that crosses zero in an empty bin puts a kink in the likelihood, which would pass for great precision,
    so such a bin is left out. With weights, ROOT's sandwich counts each bin with its mean weight.
    """
    axes, empty = principal_axes(covariance), cost.observed == 0
    nearby = np.array([cost.expected(centre + shift) + 0 * cost.observed for shift in (*axes.T / 2, *-axes.T / 2)])
    smooth = ~(empty & (nearby.min(axis=0) < 0) & (nearby.max(axis=0) > 0))
    if smooth.all() and cost.bin_weights is None:
        return None
    weights = 1 if cost.bin_weights is None else cost.bin_weights
    outer, inner = (curvature_along(dataclasses.replace(cost, factors=smooth * w), centre, axes) for w in (1, weights))
    bread = axes @ np.linalg.pinv(np.nan_to_num(outer))
    return bread @ inner @ bread.T
