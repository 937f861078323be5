"""Real ntuples, against real ROOT."""

import numpy as np
import pytest

import hepinfer as hi

pytestmark = pytest.mark.filterwarnings("ignore::hepinfer.HepinferWarning")
NANO = [
    ("Jet_pt", "genWeight*(abs(Jet_eta)<2.4 && (Jet_jetId&2))"),
    ("Sum$(Jet_pt*(Jet_btagCSVV2>0.8))", "nJet>=2 || HLT_IsoMu20"),
    ("Jet_pt[Muon_jetIdx]", "Muon_jetIdx>=0"),
    ("MET_pt/nElectron", "Alt$(Muon_pt[0],0)<30"),
    ("GenPart_pt", "(GenPart_statusFlags>>13)&1"),
    ("MaxIf$(Jet_pt,abs(Jet_eta)>1)", "event%2"),
]
CASES = {
    "uproot-Zmumu.root:events": [
        ("M", 'Type=="GG" && Q1*Q2<0'),
        ("sqrt(2*pt1*pt2*(cosh(eta1-eta2)-cos(phi1-phi2)))", "pt1>20 && TMath::Abs(eta1)<2.1"),
    ],
    "uproot-HZZ.root:events": [
        ("sqrt(Muon_Px^2+Muon_Py^2)", "EventWeight*(Muon_Iso<2)"),
        ("Muon_E[0]+Muon_E[1]", "triggerIsoMu24 && Muon_Charge[0]!=Muon_Charge[1]"),
        ("Max$(Jet_E)", "Sum$(Jet_ID)>0"),
        ("NJet*10", "Jet_btag>0"),
    ],
    "nanoAOD_2015_CMS_Open_Data_ttbar.root:Events": NANO,
}
DRAW = """
answer = []
for location, expression, selection in given:
    path, name = location.rsplit(":", 1)
    file = ROOT.TFile(path)
    rows = file.Get(name).Draw(expression + ">>h(30,0,300)", selection, "goff")
    h = ROOT.gDirectory.Get("h")
    answer.append([rows, [h.GetBinContent(k) for k in range(32)]])
"""
DEFINE = """
frame = ROOT.RDataFrame("Events", given).Define("v", "Jet_pt[abs(Jet_eta)<2.4]").Filter("nJet>5")
h = frame.Histo1D(("h", "", 30, 0, 300), "v")
answer = [h.GetBinContent(k) for k in range(32)]
"""


def test_trees_agree_with_tree_draw(public, real_root):
    cases = [(f"{public}/ntuples/{name}", *case) for name, listed in CASES.items() for case in listed]
    for case, (rows, contents) in zip(cases, real_root(DRAW, cases), strict=True):
        histogram = hi.draw(*case, (30, 0, 300))
        assert histogram.rows == rows > 0, case
        np.testing.assert_allclose(histogram.values(flow=True), contents, rtol=1e-5)  # ROOT fills a TH1F


def test_an_rntuple_agrees_with_rdataframe(public, real_root):
    (path,) = map(str, (public / "ntuples").glob("*rntuple*.root"))
    histogram = hi.draw(path, "Jet_pt", "abs(Jet_eta)<2.4 && nJet>5", (30, 0, 300))
    assert histogram.values(flow=True).tolist() == real_root(DEFINE, path)
