"""The sample fit of the Z peak."""

import json
import os
import runpy
import subprocess
from pathlib import Path

import pytest

import hepinfer as hi

SAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "samples" / "z_peak.py"))
ROOFIT = """
import json, sys, numpy, ROOT
x, mass, sigma, slope, n_z, n_continuum = variables = [ROOT.RooRealVar(name, "", *rest) for name, *rest in (
    ("x", 60, 120), ("mass", 91, 85, 97), ("sigma", 1.5, 0, 6), ("slope", -0.03, -1, 1),
    ("n_z", 250, 0, 2000), ("n_continuum", 250, 0, 2000))]
width = ROOT.RooFit.RooConst(2.4955)
parts = [ROOT.RooVoigtian("z", "", x, mass, width, sigma), ROOT.RooExponential("c", "", x, slope)]
pdf = ROOT.RooAddPdf("pdf", "", parts, [n_z, n_continuum])
pdf.fitTo(ROOT.RooDataSet.from_numpy({"x": numpy.array(json.load(sys.stdin))}, [x]), PrintLevel=-1, Strategy=2)
print(json.dumps({item.GetName(): (item.getVal(), item.getError()) for item in variables[1:]}))
"""
PINNED = {  # RooFit 6.38 on the stand-in
    "mass": (90.72408, 0.124516),
    "sigma": (1.323503, 0.143388),
    "slope": (-0.0709943, 0.018797),
    "n_z": (444.7398, 22.4213),
    "n_continuum": (55.10634, 10.6467),
}


def stand_in():
    return SAMPLE["z_model"](SAMPLE["SHAPE"].sample(500, SAMPLE["RANGE"], SAMPLE["STAND_IN"]))


def roofit(model):
    if not (python := os.environ.get("HEPINFER_ROOT_PYTHON")):
        pytest.skip("HEPINFER_ROOT_PYTHON is not set")
    events = json.dumps(model.data.x[0].tolist())
    run = subprocess.run([python, "-c", ROOFIT], input=events, capture_output=True, text=True, check=True)
    return json.loads(run.stdout.splitlines()[-1])


def check(model, expected):
    fit = hi.fit(model)
    for name, (value, error) in expected.items():
        assert (fit.values[name], fit.errors[name]) == pytest.approx((value, error), abs=0.1 * error)


def test_the_real_ntuple_agrees_with_roofit(public):
    masses = SAMPLE["read_masses"](public / "ntuples" / "uproot-Zmumu.root")
    check(model := SAMPLE["z_model"](masses), roofit(model))


def test_the_stand_in_agrees_with_roofit():
    check(stand_in(), PINNED)


def test_pulls():
    pulls = SAMPLE["pulls"](stand_in(), SAMPLE["STAND_IN"], toys := 250)
    for name, (symmetric, profiled) in pulls.items():
        for each in (profiled, symmetric) if name in ("n_z", "mass", "sigma") else (profiled,):
            assert each.mean() == pytest.approx(0, abs=4 / toys**0.5)
            assert each.std() == pytest.approx(1, abs=4 / (2 * toys) ** 0.5)
