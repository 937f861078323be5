"""Histogram and graph fits against ROOT's."""

import numpy as np
import pytest

import hepinfer as hi
from references import ROOT

COSTS = {"L": "likelihood", "WL": "likelihood", "LI": "likelihood", "L I WIDTH": "likelihood", "P": "pearson"}
COSTS |= {"": "neyman", "I": "neyman", "WIDTH": "neyman"}


def check(model, case):
    """From two errors away: ROOT finds its starting values by rules of its own."""
    expected = case["expected"] | case.get("corrected", {})
    start = np.add(expected["params"], 2 * np.array(expected["errors"]))
    fit = hi.fit(model, start=model.parameters.named(start))
    assert fit.valid
    assert (np.subtract(list(fit.values.values()), expected["params"]) / expected["errors"]) == pytest.approx(
        0, abs=0.02
    )
    assert model.ndf == expected["ndf"]
    return fit, expected


def plain(case):
    return (
        case["inputs"]["option"] in COSTS
        and not {"fix", "limits"} & case["inputs"].keys()
        and "ignore" not in case.get("note", "")
    )


@pytest.mark.parametrize(
    "case", [*filter(plain, ROOT["th1_fit"])], ids=lambda c: "{formula} {option}".format(**c["inputs"])
)
def test_histograms(case):
    inputs, option = case["inputs"], case["inputs"]["option"]
    given = inputs["hist"]
    edges = given.get("edges") or np.linspace(*given["bins"][1:], given["bins"][0] + 1)
    model = hi.histogram(
        inputs["formula"],
        given["contents"],
        edges,
        variances=given.get("sumw2"),
        cost=COSTS[option],
        integrate="I" in option.replace("WIDTH", ""),
        density="WIDTH" in option,
    )
    fit, expected = check(model, case)
    if option != "WL":  # ROOT estimates the sandwich's filling otherwise; ours is checked by toys
        assert list(fit.errors.values()) == pytest.approx(expected["errors"], rel=0.03)
        assert model.chi2(fit.values) == pytest.approx(expected["chi2"], abs=1e-3)


@pytest.mark.parametrize("case", ROOT["graph_fit"], ids=lambda c: "{class} {formula} {option}".format(**c["inputs"]))
def test_graphs(case):
    given = case["inputs"]
    sigma = [given["eyl"], given["eyh"]] if "eyl" in given else given.get("ey")
    x_sigma = np.add(given["exl"], given["exh"]) / 2 if "exl" in given else given.get("ex")
    sigma, x_sigma = None if given["option"] == "W" else sigma, None if given["option"] else x_sigma
    model = hi.xy(given["formula"], given["x"], given["y"], sigma, x_sigma=x_sigma)
    fit, expected = check(model, case)
    assert list(fit.errors.values()) == pytest.approx(expected["errors"], rel=0.03)
    assert model.chi2(fit.values) == pytest.approx(expected["chi2"], abs=1e-3)
