"""The answers of ROOT's TSVDUnfold and of RooUnfold."""

import numpy as np
import pytest

import hepinfer as hi
from hepinfer import root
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
    result = hi.unfold(inputs["data"], response_of(inputs, variances=0), "svd", k=inputs["kreg"])
    assert_close(result.values, expected["unfolded"])
    assert_close(result.covariance, expected["Xtau"])
    assert_close(result.details["d"], expected["d"])
    np.testing.assert_allclose(result.details["singular_values"], expected["singular_values"], rtol=1e-6)


@pytest.mark.parametrize("case", ROOT["roounfold"], ids=lambda case: "{problem}: {method}".format(**case["inputs"]))
def test_roounfold(case):
    inputs, options = case["inputs"], options_of(case["inputs"]) | {"like_roounfold": True}
    response = response_of(inputs)
    if inputs.get("IncludeSystematics"):
        options |= {"response_errors": "independent"}
    result = hi.unfold(inputs["data"], response, METHODS[inputs["method"]], **options)
    assert_close(result.values, case["expected"]["unfolded"])
    assert_close(result.covariance, case["expected"]["covariance"])


def test_stored_response():
    file = ROOT_WRITTEN / "response.root"
    response = hi.Response(f"{file}:response")
    for case in ROOT["roounfold"]:
        if (inputs := case["inputs"])["problem"] == "misses and fakes":
            method, options = METHODS[inputs["method"]], options_of(inputs)
            result = hi.unfold(f"{file}:data", response, method, like_roounfold=True, **options)
            assert_close(hi.unfold(f"{file}:data", response, method, **options).values, result.values)
            assert_close(result.values, case["expected"]["unfolded"])
            assert_close(result.covariances["data"], case["expected"]["covariance"])
            assert (result.errors**2 > result.covariances["data"].diagonal()).all()
    np.testing.assert_allclose(response.true_binning.edges[0], np.linspace(0, 10, 9))


def histogram(contents):
    contents = np.array(contents, dtype=float)
    made = root.TH1D("", "", 4, 0, 4) if contents.ndim == 1 else root.TH2D("", "", 4, 0, 4, 4, 0, 4)
    for index, value in np.ndenumerate(contents):
        made.SetBinContent(*(k + 1 for k in index), value)
    return made


def tsvdunfold(data):
    cells = np.array([[620, 110, 5, 0], [130, 540, 90, 4], [6, 100, 410, 70], [0, 3, 60, 280]])
    return root.TSVDUnfold(*map(histogram, (data, cells.sum(axis=1), [1000, 900, 650, 400], cells)))


def test_tsvdunfold_ignores_an_empty_bin_as_root_does():
    assert_close(tsvdunfold([40, 37, 0, 15]).Unfold(3).values(), [54.4198168, 43.9184624, 29.1871605, 17.3110269])


@pytest.mark.parametrize(
    ("normalize", "expected"), [(False, [271.1, 384.1, 274.5, 993.4]), (True, [1.528e-4, 1.358e-4, 1.994e-5, 3.087e-4])]
)
def test_another_covariance_gives_that_of_10000_toys_of_root(normalize, expected):
    unfolder = tsvdunfold([402, 371, 330, 151])
    unfolder.SetNormalize(normalize)
    unfolder.Unfold(3)
    found = unfolder.GetUnfoldCovMatrix(histogram(np.diag([100, 400, 25, 900]) + 50), 10_000)
    np.testing.assert_allclose(found.values().diagonal(), expected, rtol=4 * np.sqrt(2 / 10_000))
