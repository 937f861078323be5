"""The answers of ROOT's TSVDUnfold and of RooUnfold."""

import numpy as np
import pytest

import hepinfer as hi
from references import ROOT, ROOT_WRITTEN

METHODS = {"Bayes": "iterative", "Svd": "svd", "BinByBin": "correction-factors", "Invert": "inversion"}


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 * np.abs(expected).max())


def response_of(inputs, **options):
    return hi.Response(inputs["response"], truth=inputs["mc_truth"], measured=inputs["mc_measured"], **options)


def options_of(inputs):
    return {ours: inputs[theirs] for theirs, ours in (("kreg", "k"), ("iterations", "iterations")) if theirs in inputs}


@pytest.mark.parametrize("case", ROOT["tsvdunfold"], ids=lambda case: case["inputs"]["kreg"])
def test_tsvdunfold(case):
    inputs, expected = case["inputs"], case["expected"]
    result = hi.unfold(inputs["data"], response_of(inputs), "svd", k=inputs["kreg"])
    assert_close(result.values, expected["unfolded"])
    assert_close(result.covariance, expected["Xtau"])
    assert_close(result.details["d"], expected["d"])
    np.testing.assert_allclose(result.details["singular_values"], expected["singular_values"], rtol=1e-6)


@pytest.mark.parametrize("case", ROOT["roounfold"], ids=lambda case: "{problem}: {method}".format(**case["inputs"]))
def test_roounfold(case):
    inputs, options = case["inputs"], options_of(case["inputs"])
    response = response_of(inputs)
    if inputs.get("IncludeSystematics"):
        response = response_of(inputs, variances="poisson")
        options |= {"response_errors": "independent", "like_roounfold": True}
    result = hi.unfold(inputs["data"], response, METHODS[inputs["method"]], **options)
    assert_close(result.values, case["expected"]["unfolded"])
    assert_close(result.covariance, case["expected"]["covariance"])


def test_stored_response():
    file = ROOT_WRITTEN / "response.root"
    response = hi.Response(f"{file}:response")
    for case in ROOT["roounfold"]:
        if (inputs := case["inputs"])["problem"] == "misses and fakes":
            result = hi.unfold(f"{file}:data", response, METHODS[inputs["method"]], **options_of(inputs))
            assert_close(result.values, case["expected"]["unfolded"])
            assert_close(result.covariances["data"], case["expected"]["covariance"])
            assert (result.errors**2 > result.covariances["data"].diagonal()).all()
    np.testing.assert_allclose(response.true_binning.edges[0], np.linspace(0, 10, 9))
