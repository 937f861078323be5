"""Ported from FlipFlop.C by hepinfer port."""

import hepinfer.root as ROOT
from hepinfer.root.cpp import cout, div, endl, fabs, run, sqrt

# Choosing between an upper limit and an interval after seeing x spoils the coverage.
# After an idea in T. Dorigo's 2018 lectures on statistics.


def FlipFlop(alpha: float = 0.05, D: float = 4.5, Npexp: int = 1000) -> None:
    oneSided = sqrt(2.0) * ROOT.TMath.ErfInverse(1 - 2 * alpha)
    twoSided = sqrt(2.0) * ROOT.TMath.ErfInverse(1 - alpha)
    cout << "critical values " << oneSided << " and " << twoSided << endl

    coverage = ROOT.TH1D("coverage", "Coverage of flip-flopping;#mu;coverage", 100, 0.0, 10.0)
    for bin in range(1, 101):
        mu = coverage.GetBinCenter(bin)
        covered = 0
        for i in range(Npexp):
            x = ROOT.gRandom.Gaus(mu, 1.0)
            if x < D:
                covered += mu <= ROOT.TMath.Max(x, 0.0) + oneSided
            else:
                covered += fabs(x - mu) <= twoSided
        coverage.SetBinContent(bin, div(covered, float(Npexp)))
    cout << "mean coverage for mu from 3 to 6: " << coverage.Integral(31, 60) / 30 << endl

    low = ROOT.TH1D("low", "", 1500, -5.0, 10.0)
    high = ROOT.TH1D("high", "The belt;x;#mu", 1500, -5.0, 10.0)
    for bin in range(1, 1501):
        x = low.GetBinCenter(bin)
        low.SetBinContent(bin, 0.0 if x < D else x - twoSided)
        high.SetBinContent(bin, ROOT.TMath.Max(x, 0.0) + oneSided if x < D else x + twoSided)

    ROOT.gStyle.SetOptStat(0)
    ROOT.TCanvas("FlipFlop")
    coverage.SetMinimum(1 - 3 * alpha)
    coverage.SetMaximum(1.0)
    coverage.Draw()
    ROOT.TCanvas("FlipFlop_belt")
    high.SetMinimum(0.0)
    high.Draw()
    low.Draw("SAME")


if __name__ == "__main__":
    run(FlipFlop)
