"""Likelihood unfolding: a binned model with a free factor for each true bin, and the systematics profiled."""

from dataclasses import replace
from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer.stats.weights import weight_scales
from hepinfer_plugins.unfolding.inversion import require_full_rank
from hepinfer_plugins.unfolding.options import switch
from hepinfer_plugins.unfolding.penalised import counts_noise

LARGEST_CONDITION = 1e7  # beyond it, no fit finds the maximum to a hundredth of an error


def _model(problem: hi.UnfoldingProblem, rows: Array, units: Array, positive: bool) -> hi.BinnedModel:
    """True bin j is the sample `units[j]` × its column. A one-sided variation is mirrored."""

    def templates(each: hi.UnfoldingProblem) -> Array:
        return np.column_stack([each.matrix * units, each.background])[rows].T

    nominal, varied = templates(problem), {}
    for name, sides in problem.variations.items():
        up = templates(sides[0])
        varied[f"systematic {name}"] = up, templates(sides[1]) if len(sides) > 1 else 2 * nominal - up
    samples = []
    factors = [hi.Parameter(f"bin {j}", 1.0, 0.0 if positive else -np.inf, np.inf) for j in range(len(units))]
    for j, template in enumerate(nominal):
        shapes = [hi.HistoSys(name, up[j], down[j]) for name, (up, down) in varied.items()]
        if j < len(units):
            samples.append(hi.Sample(factors[j].name, template, [hi.NormFactor(factors[j].name), *shapes]))
        elif template.any() or shapes:
            samples.append(hi.Sample("background", template, shapes))
    return hi.binned([hi.Channel("measured", samples, problem.data[rows])], poi=None, parameters=factors)


def _require_resolved(problem: hi.UnfoldingProblem, units: Array) -> None:
    expected = np.maximum(problem.matrix @ units + problem.background, 1.0)
    white = counts_noise(problem.data, expected).whiten(problem.matrix)
    singular_values = np.linalg.svd(white / np.linalg.norm(white, axis=0), compute_uv=False)
    require_full_rank(white, singular_values)
    if (condition := singular_values[0] / singular_values[-1]) > LARGEST_CONDITION:
        raise UnsupportedError(
            f"the true bins are too narrow for the resolution, which magnifies errors {condition:.0e} times; "
            "merge bins or regularise"
        )


def _of_weighted_data(problem: hi.UnfoldingProblem, positive: bool) -> hi.Unfolded:
    """A sum of weights is an effective count times a scale, so the counts are fitted with a scaled response."""
    if problem.noise.covariance is not None or problem.data.min() < 0:
        raise UnsupportedError("likelihood unfolding needs plain counts; give the raw data with background=")
    scales = weight_scales(problem.data, problem.noise.variances)

    def in_counts(each: hi.UnfoldingProblem) -> hi.UnfoldingProblem:
        data, matrix, background = each.data / scales, each.matrix / scales[:, None], each.background / scales
        varied = {name: [in_counts(side) for side in sides] for name, sides in each.variations.items()}
        noise = hi.Noise(data, poisson=True)
        return replace(each, data=data, noise=noise, matrix=matrix, background=background, variations=varied)

    answer: Any = likelihood(in_counts(problem), positive)
    jacobian, (curvature, residual) = answer.jacobian / scales, answer.sensitivity().backward[0]
    sensitivity = hi.Sensitivity(-jacobian, [(-jacobian, answer.values)], [(curvature, residual / scales)])
    noise = hi.Noise(answer.noise.variances * scales**2)
    return replace(answer, jacobian=jacobian, sensitivity=lambda: sensitivity, noise=noise)


def likelihood(problem: hi.UnfoldingProblem, positive: bool = False) -> hi.Unfolded:
    """No regularisation, so use few and wide true bins. `positive` keeps every bin at or above zero.

    The covariance is the inverse of the expected information, which splits exactly into data and systematics.
    """
    if not problem.noise.poisson:
        return _of_weighted_data(problem, positive)
    rows = problem.matrix.any(axis=1) | (problem.background > 0)
    data, count = problem.data[rows], len(problem.prior)
    signal = max((data - problem.background[rows]).sum(), 1.0)
    units = problem.prior * (signal / (problem.matrix @ problem.prior).sum())
    _require_resolved(problem, units)
    model = _model(problem, rows, units, switch("positive", positive))
    best = hi.Profile(model, names=()).best.values[0]

    nuisances = [f"systematic {name}" for name in problem.variations]
    order = [model.parameters.index(name) for name in (*(f"bin {j}" for j in range(count)), *nuisances)]
    fitted = best[order]
    values, pulls = fitted[:count] * units, fitted[count:]
    expected, slopes = np.ones(len(rows)), np.zeros((len(rows), len(order)))
    expected[rows], slopes[rows] = model.expected(best), model.yield_jacobian(best)[:, order]
    slopes[:, :count] /= units
    noise = counts_noise(problem.data, expected)

    # The QR factor of the whitened slopes keeps the digits that the information matrix would lose.
    stacked = np.vstack([noise.whiten(slopes), np.eye(len(pulls), len(order), count)])
    root = np.linalg.inv(np.linalg.qr(stacked, mode="r"))
    covariance = root @ root.T
    jacobian = noise.from_white(root[:count] @ (stacked[: len(rows)] @ root).T)
    ratio = np.divide(problem.data, expected, out=np.zeros(len(rows)), where=problem.data > 0)
    residual = (ratio - 1) * rows
    details = {"pulls": pulls, "pull_errors": np.sqrt(covariance.diagonal()[count:])} if nuisances else {}
    return hi.Unfolded(
        values,
        jacobian,
        lambda: hi.Sensitivity(-jacobian, [(-jacobian, values)], [(covariance[:count, :count], residual)]),
        noise,
        shifts=dict(zip(problem.variations, covariance[count:, :count], strict=True)),
        details=details,
        notes=("some bins end at zero; errors ignore that bound",) if positive and fitted[:count].min() < 1e-6 else (),
    )
