"""The worked examples after Cowan's Statistical Data Analysis, chapter 11."""

import numpy as np
import pytest

import hepinfer as hi
from hepinfer.unfolding.unfold import make_job
from hepinfer_plugins.unfolding.regularisers import Differences, Entropy
from references import WORKED

PROBLEM = WORKED["unfolding-problem"]["inputs"]
DATA = np.array(PROBLEM["n"])
RESPONSE = hi.Response.from_probabilities(PROBLEM["response"], PROBLEM["mc_truth"], background=PROBLEM["background"])
METHODS = {f"tikhonov-{order}": ("tikhonov", {"order": order}) for order in (1, 2, 3)} | {"maxent": ("maxent", {})}
CRITERIA = {
    "min_mse": "mse",
    "min_weighted_mse": "weighted-mse",
    "delta_ln_l": "delta-ln-l",
    "delta_chi2_eff": "chi2-eff",
    "chi2_bias": "chi2-bias",
}
STATISTICS = {name: criterion.replace("-", "_") for name, criterion in CRITERIA.items()}


def check(case, **found):
    case = WORKED[case] if isinstance(case, str) else case
    for name, value in found.items():
        expected = np.array(case["expected"][name])
        tolerance = case.get("abs_tol") or case["rel_tol"] * np.abs(expected).max()
        np.testing.assert_allclose(value, expected, rtol=0, atol=tolerance, err_msg=name)


def test_problem():
    check("unfolding-problem", efficiency=RESPONSE.efficiency, nu=RESPONSE.fold(PROBLEM["truth"]))


def test_inversion():
    result = hi.unfold(DATA, RESPONSE, "inversion")
    neighbours = result.correlation.diagonal(1)
    check("unfolding-inversion", mu=result.values, sigma=result.errors, U=result.covariance)
    check("unfolding-inversion", neighbour_correlation=neighbours)


def test_likelihood_without_systematics_is_inversion():
    result = hi.unfold(DATA, RESPONSE, "likelihood")
    check("unfolding-inversion", mu=result.values, U=result.covariance)


def test_correction_factors():
    result = hi.unfold(DATA, RESPONSE, "correction-factors")
    bias = hi.unfold(RESPONSE.fold(PROBLEM["truth"]), RESPONSE, "correction-factors").values - PROBLEM["truth"]
    passes = {f"pass_{k}": hi.unfold(DATA, RESPONSE, "correction-factors", passes=k).values for k in (2, 3, 5)}
    found = {"factor": result.details["factors"], "mu": result.values, "sigma": result.errors, "true_bias": bias}
    check("unfolding-correction-factors", **found, **passes)


def test_regularisers():
    values, entropy = np.array(WORKED["unfolding-regularisers"]["inputs"]["mu"]), Entropy(np.ones(4))
    differences = Differences(make_job(np.ones(6), hi.Response(np.eye(6)), "tikhonov", {}).problem, 2, False)
    check("unfolding-regularisers", G=differences.hessian(np.ones(6)) / 2, entropy=np.log(4) - entropy.value(values))
    check("unfolding-regularisers", gradient=-entropy.gradient(values), hessian=-entropy.hessian(values))


@pytest.mark.parametrize("name", METHODS)
def test_given_strength(name):
    (method, options), case = METHODS[name], WORKED[f"unfolding-{name}"]
    result = hi.unfold(DATA, RESPONSE, method, alpha=case["inputs"]["alpha"], **options)
    check(case, mu=result.values, bias=result.bias, U=result.covariance, W=result.bias_covariance)
    inner = result._quality._diagnostics
    check(case, C=inner.jacobian, delta_ln_l=result.goodness.statistic / 2, mse=inner.mse())
    check(case, weighted_mse=inner.weighted_mse(), delta_chi2_eff=inner.chi2_eff(), chi2_bias=inner.chi2_bias())


@pytest.mark.parametrize("stated_range", [True, False])
@pytest.mark.parametrize("name", METHODS)
def test_criteria(name, stated_range):
    (method, options), case = METHODS[name], WORKED[f"unfolding-alpha-{name}"]
    bounds = case["inputs"]["alpha_range"] if stated_range else None
    for key, criterion in CRITERIA.items():
        result = hi.unfold(DATA, RESPONSE, method, criterion=criterion, strength_range=bounds, **options)
        statistic = getattr(result._quality._diagnostics, STATISTICS[key])()
        found = {"alpha": result.strength, "mu": result.values, "delta_ln_l": result.goodness.statistic / 2}
        check({**case, "expected": case["expected"][key]}, **found, statistic=statistic)


def test_bayesian_entropy():
    result = hi.unfold(DATA, RESPONSE, "maxent", alpha="bayesian")
    found = {"alpha": 1 / result.values.sum(), "delta_ln_l": result.goodness.statistic / 2}
    check("unfolding-maxent-bayesian", mu=result.values, **found)


def test_image():
    inputs = WORKED["unfolding-maxent-image"]["inputs"]
    blur = np.kron(inputs["response_1d"], inputs["response_1d"])
    result = hi.unfold(inputs["n"], hi.Response(blur, truth=np.ones((8, 8))), "maxent")
    check("unfolding-maxent-image", mu=result.values, alpha=result.strength)
