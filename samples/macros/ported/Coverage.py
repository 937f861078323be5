"""Ported from Coverage.C by hepinfer port."""

import hepinfer.root as ROOT
from hepinfer.root.cpp import cout, endl, printf, run, sqrt

# The coverage of flip-flopping, without toys.
# After an idea in T. Dorigo's 2018 lectures on statistics.


def Phi(z: float) -> float:
    return 0.5 * (1 + ROOT.TMath.Erf(z / sqrt(2.0)))


def Coverage(alpha: float = 0.05, threshold: float = 5.0) -> None:
    z1 = sqrt(2.0) * ROOT.TMath.ErfInverse(1 - 2 * alpha)
    z2 = sqrt(2.0) * ROOT.TMath.ErfInverse(1 - alpha)
    if threshold < z1 + z2:
        cout << "The threshold must be at least " << z1 + z2 << endl
        return

    coverage = ROOT.TH1D("coverage", "Coverage of flip-flopping", 1000, 0.0, 2 * threshold)
    for bin in range(1, coverage.GetNbinsX() + 1):
        mu = coverage.GetBinCenter(bin)
        below = Phi(threshold - mu)  # the probability of quoting a limit
        value = 1 - alpha
        if mu < z1:
            value = below
        elif mu < threshold - z2:
            value = below - alpha
        elif mu < threshold + z1:
            value = 1 - 1.5 * alpha
        elif mu < threshold + z2:
            value = 1 - alpha / 2 - below
        coverage.SetBinContent(bin, value)
        if bin % 100 == 70:
            printf("mu = %.3f  coverage %.5f\n", mu, value)

    canvas = ROOT.TCanvas("Coverage")
    coverage.SetStats(0)
    coverage.SetXTitle("#mu")
    coverage.SetMinimum(1 - 2 * alpha)
    coverage.Draw()
    canvas.Print("Coverage.eps")


if __name__ == "__main__":
    run(Coverage)
