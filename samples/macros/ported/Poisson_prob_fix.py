"""Ported from Poisson_prob_fix.C by hepinfer port."""

import hepinfer.root as ROOT
from hepinfer.root.cpp import cout, endl, idiv, run

# The probability of N or more events from a known background B.
# After an idea in T. Dorigo's 2018 lectures on statistics.


def Poisson_prob_fix(B: float = 5.2, N: int = 12) -> None:
    Nbins = 2 * N if N < 20 else idiv(3 * N, 2)
    all = ROOT.TH1D("all", "Poisson distribution;events;probability", Nbins, -0.5, Nbins - 0.5)
    tail = ROOT.TH1D("tail", "", Nbins, -0.5, Nbins - 0.5)
    for n in range(Nbins):
        all.SetBinContent(n + 1, ROOT.TMath.Poisson(n, B))
        if n >= N:
            tail.SetBinContent(n + 1, ROOT.TMath.Poisson(n, B))

    # The tail itself: one minus the rest would lose every digit near 1e-16.
    p = ROOT.TMath.Gamma(N, B)
    cout << "P(n >= " << N << " | " << B << ") = " << p << endl
    cout << "Z = " << -ROOT.TMath.NormQuantile(p) << endl

    canvas = ROOT.TCanvas("Poisson_prob_fix", "", 600, 700)
    canvas.Divide(1, 2)
    canvas.GetPad(2).SetLogy()
    all.SetLineWidth(2)
    all.SetStats(0)
    tail.SetFillColor(ROOT.kBlue)
    for pad in range(1, 3):
        canvas.cd(pad)
        all.Draw()
        tail.Draw("SAME")


if __name__ == "__main__":
    run(Poisson_prob_fix)
