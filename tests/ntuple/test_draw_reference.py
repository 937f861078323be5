"""TTree::Draw strings against what ROOT 6.38 filled."""

import numpy as np
import pytest

import hepinfer as hi
from references import ROOT, ROOT_WRITTEN

pytestmark = pytest.mark.filterwarnings("ignore::hepinfer.HepinferWarning")
CASES = ROOT["ttree_draw"]
EVENTS = ROOT_WRITTEN / "events.root"
# An RNTuple holds no aliases, and its names no dots.
RNTUPLE_ALIASES = {
    "r": "sqrt(x*x+y*y)",
    "goodjet": "jet_pt>30&&abs(jet_eta)<2.5",
    "xpy": "x+y",
    "central": "r<1",
    "ntrk": "vtx_ntrk",
} | {name: name.replace(".", "_") for name in ("el.pt", "el.eta", "vtx.z", "vtx.ntrk")}


def name_of(case):
    return f"{case['inputs']['expression']} | {case['inputs']['selection']}"


def options_of(inputs):
    first = inputs.get("firstentry")
    return {
        "friends": [f"{ROOT_WRITTEN}/{inputs['friend']}"] if "friend" in inputs else [],
        "entries": None if first is None else (first, first + inputs["nentries"]),
    }


def check(case, tree, **options):
    inputs, expected = case["inputs"], case.get("corrected", case["expected"])
    arguments = (f"{EVENTS}:{tree}", inputs["expression"], inputs["selection"], tuple(inputs["bins"]))
    if expected["rows"] == -1 or inputs["selection"] == "-1<x<1":
        with pytest.raises(hi.InputError):
            hi.draw(*arguments, **options_of(inputs), **options)
        return
    histogram = hi.draw(*arguments, **options_of(inputs), **options)
    assert histogram.rows == expected["rows"]
    np.testing.assert_allclose(histogram.values(flow=True).ravel("F"), expected["contents"], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(histogram.variances(flow=True).ravel("F"), expected["sumw2"], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_tree(case):
    check(case, case["inputs"].get("tree", "events"))


@pytest.mark.parametrize("case", [case for case in CASES if "tree" not in case["inputs"]], ids=name_of)
def test_rntuple(case):
    check(case, "events_rntuple", aliases=RNTUPLE_ALIASES)
