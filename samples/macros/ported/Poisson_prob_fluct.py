"""Ported from Poisson_prob_fluct.C by hepinfer port."""

import hepinfer.root as ROOT
from hepinfer.root.cpp import cout, div, endl, exp, idiv, log, run, sqrt

# The probability of N or more events from a background B +- SB, Gaussian or log-normal.
# After an idea in T. Dorigo's 2018 lectures on statistics.


def Poisson_prob_fluct(B: float = 5.2, SB: float = 1.0, N: int = 12, logNormal: bool = False,
    Ndraws: int = 10000) -> None:
    Nbins = 2 * N if N < 20 else idiv(3 * N, 2)
    all = ROOT.TH1D("all", "Smeared Poisson distribution;events", Nbins, -0.5, Nbins - 0.5)
    tail = ROOT.TH1D("tail", "", Nbins, -0.5, Nbins - 0.5)
    logP = ROOT.TH1D("logP", "p of each draw;ln p", 100, -10.0, 0.0)
    drawn = ROOT.TH1D("drawn", "Backgrounds;B", 100, B - 5 * SB, B + 5 * SB)

    p = 0.0
    for draw in range(Ndraws):
        mean = exp(ROOT.gRandom.Gaus(log(B), div(SB, B))) if logNormal else ROOT.gRandom.Gaus(B, SB)
        if mean < 0:
            mean = 0.0
        drawn.Fill(mean)

        term = exp(-mean)
        for n in range(Nbins):
            all.Fill(n, div(term, Ndraws))
            if n >= N:
                tail.Fill(n, div(term, Ndraws))
            term *= mean / (n + 1)
        here = ROOT.TMath.Gamma(N, mean)
        logP.Fill(log(here))
        p += div(here, Ndraws)
    cout << "p = " << p << endl
    cout << "Z = " << sqrt(2.0) * ROOT.TMath.ErfInverse(1 - 2 * p) << endl

    canvas = ROOT.TCanvas("Poisson_prob_fluct", "", 900, 700)
    canvas.Divide(2, 2)
    canvas.GetPad(2).SetLogy()
    all.SetStats(0)
    tail.SetFillColor(ROOT.kBlue)
    for pad in range(1, 3):
        canvas.cd(pad)
        all.DrawClone("HIST")
        tail.DrawClone("HIST SAME")
    canvas.cd(3)
    logP.Draw()
    canvas.cd(4)
    drawn.Draw()


if __name__ == "__main__":
    run(Poisson_prob_fluct)
