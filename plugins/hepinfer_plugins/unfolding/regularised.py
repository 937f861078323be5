"""Tikhonov regularisation and maximum entropy. `alpha` multiplies ln L, so a larger one regularises less."""

import math

import numpy as np

import hepinfer as hi
from hepinfer.errors import FitError, UnsupportedError
from hepinfer_plugins.unfolding.options import positive_number, switch, whole_number
from hepinfer_plugins.unfolding.penalised import PenalisedFit
from hepinfer_plugins.unfolding.regularisers import Differences, Entropy


def _is_relative(relative: bool | None) -> bool:
    return relative is not None and switch("relative", relative)


def _defaults(relative: bool | None) -> dict[str, bool]:
    return {"relative": True} if relative is None else {}


def tikhonov(
    problem: hi.UnfoldingProblem,
    alpha: float | None = None,
    order: int = 2,
    likelihood: str = "auto",
    conserve_total: bool = True,
    relative: bool | None = None,
) -> hi.Unfolded | hi.Strengths:
    """Penalise the differences of the density, or with `relative` those of the ratio to the simulated truth.

    The default criterion takes the ratio, which leaves the simulation's own shape alone.
    """
    order = whole_number("order", order, 3)
    differences = Differences(problem, order, _is_relative(relative))
    fit = PenalisedFit(problem, differences, likelihood, switch("conserve_total", conserve_total))
    if alpha is not None:
        return fit.solve(positive_number("alpha", alpha))
    if not len(differences):  # too few bins for any difference
        return fit.solve(1.0)
    # At `balance`, penalty and data weigh the same for the roughest spectra; smooth ones need a far smaller alpha.
    balance = differences.diagonal(fit.start) / fit.information
    balance = balance[balance > 0]
    smoothest = max((1.5 / max(problem.true_binning.shape)) ** (2 * order), 1e-11)
    low, high = float(np.median(balance) * smoothest), float(balance.max() * 1e5)
    return hi.Strengths("alpha", fit.solve, low, high, defaults=_defaults(relative))


def maxent(
    problem: hi.UnfoldingProblem,
    alpha: float | str | None = None,
    likelihood: str = "auto",
    conserve_total: bool = True,
    relative: bool | None = None,
) -> hi.Unfolded | hi.Strengths:
    """Favour a flat density or, with `relative`, the simulated truth, as the default criterion does. Never go negative.

    `alpha="bayesian"` is 1 / total, which smooths far too much.
    """
    volumes = problem.true_binning.volumes()[problem.bins]
    entropy = Entropy(problem.prior, relative=True) if _is_relative(relative) else Entropy(volumes)
    fit = PenalisedFit(problem, entropy, likelihood, switch("conserve_total", conserve_total))
    if fit.total <= 0:
        raise UnsupportedError("maximum entropy needs data whose total exceeds the background")
    if isinstance(alpha, str) and alpha == "bayesian":
        return fit.solve(_bayesian_alpha(fit))
    if alpha is not None:
        return fit.solve(positive_number("alpha", alpha))
    total = float(fit.start.sum())
    precision = float(np.mean(fit.information * fit.start))  # 1 for counts without losses
    low = 0.1 / (total * precision)
    high = low * 3000 * math.sqrt(max(precision * total / len(fit.start), 10.0))
    if len(problem.true_binning.shape) > 1 and np.allclose(
        problem.prior / volumes, problem.prior[0] / volumes[0], atol=0
    ):
        return hi.Strengths("alpha", fit.solve, low, high, criterion="delta-ln-l")  # an image: nothing to reweight
    return hi.Strengths("alpha", fit.solve, low, high, defaults=_defaults(relative))


def _bayesian_alpha(fit: PenalisedFit) -> float:
    alpha = 1 / fit.start.sum()
    for _ in range(100):
        previous, alpha = alpha, 1 / fit.values(alpha).sum()
        if math.isclose(alpha, previous, rel_tol=1e-10):
            return float(alpha)
    raise FitError("no alpha equals one over its own unfolded total")
