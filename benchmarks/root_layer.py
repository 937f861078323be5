"""CPU time of the same scripts under hepinfer.root and under PyROOT, whose Python HEPINFER_ROOT_PYTHON names."""

import json
import os
import subprocess
import sys
import tempfile

SETUP = """
from array import array
h, random = ROOT.TH1D("h", "", 100, -5, 5), ROOT.gRandom
plane, profile = ROOT.TH2D("plane", "", 50, 0, 1, 50, 0, 1), ROOT.TProfile("profile", "", 50, 0, 1)
h.FillRandom("gaus", 10000)
f = ROOT.TF1("f", "gaus(0)+pol1(3)", -5, 5)
f.SetParameters(400, 0, 1, 1, 0)
x, a, b = array("d", [0]), ROOT.TLorentzVector(), ROOT.TLorentzVector(1, 2, 3, 9)
g, skew = ROOT.TGraphErrors(h), ROOT.TH1D("skew", "", 100, -2, 8)
skew.FillRandom("landau", 10000)
flat, mixed, parts = h.Clone("flat"), h.Clone("mixed"), ROOT.TObjArray(2)
for each in (flat, mixed):
    each.Reset()
    each.FillRandom("pol0", 5000)
mixed.FillRandom("gaus", 5000)
parts.Add(h.Clone("peak"))
parts.Add(flat)
def fractions():
    fitter = ROOT.TFractionFitter(mixed, parts, "Q")
    ROOT.SetOwnership(fitter, False)
    fitter.Fit()
def read():
    source = chain()
    source.SetBranchAddress("x", x)
    for i in range(source.GetEntries()):
        source.GetEntry(i)
def write(n):
    file, tree = ROOT.TFile("tree.root", "RECREATE"), ROOT.TTree("t", "")
    tree.Branch("x", x, "x/D")
    for i in range(n):
        x[0] = random.Rndm()
        tree.Fill()
    file.Write()
    file.Close()
def chain():
    made = ROOT.TChain("t")
    made.Add("tree.root")
    return made
"""
# Each is run n times, after once to warm up.
LOOPS = {
    "h.Fill(gRandom.Gaus(0, 1))": (1_000_000, "h.Fill(random.Gaus(0, 1))"),
    "h.Fill(gRandom.Uniform(-6, 6), gRandom.Rndm())": (1_000_000, "h.Fill(random.Uniform(-6, 6), random.Rndm())"),
    "h.Fill(ROOT.gRandom.Exp(1))": (1_000_000, "h.Fill(ROOT.gRandom.Exp(1))"),
    "h.Fill(gRandom.Poisson(3))": (1_000_000, "h.Fill(random.Poisson(3))"),
    "h.Fill(gRandom.Poisson(50))": (300_000, "h.Fill(random.Poisson(50))"),
    "TH2 Fill of two Rndm": (300_000, "plane.Fill(random.Rndm(), random.Rndm())"),
    "TProfile Fill of two Rndm": (300_000, "profile.Fill(random.Rndm(), random.Rndm())"),
    "SetBinContent(GetBinContent)": (300_000, "h.SetBinContent(7, h.GetBinContent(8))"),
    "ROOT.TMath.Prob": (100_000, "ROOT.TMath.Prob(3.0, 2)"),
    "TF1 Eval": (100_000, "f.Eval(0.3)"),
    "TF1 GetRandom": (100_000, "f.GetRandom()"),
    "TH1 GetRandom": (100_000, "h.GetRandom()"),
    "SetPtEtaPhiM and (a + b).M()": (100_000, "a.SetPtEtaPhiM(30.0, 1.0, 2.0, 0.1); (a + b).M()"),
    "Reset and FillRandom(1000)": (500, 'h.Reset(); h.FillRandom("f", 1000)'),
    'Fit("gaus")': (100, 'h.Fit("gaus", "QN")'),
    'Fit("pol2")': (100, 'h.Fit("pol2", "QN")'),
    "likelihood fit of gaus + pol1": (30, 'f.SetParameters(40, 0, 1, 1, 0); h.Fit(f, "QNL")'),
    'Fit("landau", "L")': (30, 'skew.Fit("landau", "QNL")'),
    "graph fit with errors in x": (30, 'g.Fit("gaus", "QN")'),
    "likelihood fit with MINOS": (10, 'mixed.Fit(f, "QNLE")'),
    "TFractionFitter": (3, "fractions()"),
    "TRolke": (100, "r = ROOT.TRolke(0.9); r.SetPoissonBkgGaussEff(8, 15, 0.9, 5.0, 0.05); r.GetUpperLimit()"),
    "TFeldmanCousins": (10, "ROOT.TFeldmanCousins(0.9).CalculateUpperLimit(5, 2.5)"),
    "write a tree of 300,000 entries": (1, "write(300_000)"),
    "event loop over it": (1, "sum(event.x for event in chain())"),
    "SetBranchAddress and GetEntry over it": (1, "read()"),
    "CopyTree of it": (1, 'chain().CopyTree("x>0.5")'),
    "Draw from it": (5, 'chain().Draw("x*x>>drawn(100,0,1)", "x>0.1", "goff")'),
}
RUNNER = """
import json, sys, time, warnings
warnings.simplefilter("ignore")
start = time.process_time()
import {module} as ROOT
times = [time.process_time() - start]
ROOT.TH1D("first", "", 10, 0, 1).Fill(ROOT.gRandom.Rndm())
times.append(time.process_time() - start)
setup, loops = json.loads(sys.argv[1])
exec(setup)
for count, line in loops:
    exec(f"def loop(n, h=h, random=random):\\n    for i in range(n): {{line}}")
    loop(1)
    start = time.process_time()
    loop(count)
    times.append(time.process_time() - start)
print(json.dumps(times))
"""


def measure(python: str, module: str) -> list[float]:
    command = [python, "-c", RUNNER.format(module=module), json.dumps([SETUP, list(LOOPS.values())])]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        warm_up = f"import {module} as ROOT; ROOT.TH1D, ROOT.gRandom"  # leaves the bytecode that an install has
        subprocess.run([python, "-c", warm_up], check=True, env=environment)
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=folder, env=environment)
    return json.loads(output.stdout.splitlines()[-1])


def main() -> None:
    ours, theirs = measure(sys.executable, "hepinfer.root"), measure(os.environ["HEPINFER_ROOT_PYTHON"], "ROOT")
    names = ["import", "import and the first Fill", *(f"{count:,} × {name}" for name, (count, _) in LOOPS.items())]
    print("| task | hepinfer.root (s) | PyROOT (s) | PyROOT / hepinfer |\n|---|---|---|---|")
    for name, own, peer in zip(names, ours, theirs, strict=True):
        print(f"| {name} | {own:.3g} | {peer:.3g} | {peer / own:.2g} |")


if __name__ == "__main__":
    main()
