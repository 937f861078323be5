"""Ported from Die5.C by hepinfer port."""

import hepinfer.root as ROOT
from hepinfer.root.cpp import cell, div, fabs, pow, printf, run, sqrt

# How often t +- sigma holds the true load of a die, and how often it rejects a fair one.
# After an idea in T. Dorigo's 2018 lectures on statistics.


# Throw a die of load `truth` N times, and estimate the load.
def estimate(N: int, truth: float, t, sigma) -> None:
    ones = 0
    sixes = 0
    for i in range(N):
        u = ROOT.gRandom.Rndm()
        if u < 1.0 / 6 - truth / 2:
            ones += 1
        elif u > 5.0 / 6 - truth:
            sixes += 1
    middle = N - ones - sixes
    b = -3.0 * (7 * ones + middle + 10 * sixes)
    c = float(8 * sixes - 4 * ones - middle)
    t[0] = div(-b - sqrt(b * b - 72.0 * N * c), 36.0 * N)

    curvature = div(9.0 * middle, pow(4 - 3 * t[0], 2))
    if ones > 0:
        curvature += div(9.0 * ones, pow(1 - 3 * t[0], 2))
    if sixes > 0:
        curvature += div(36.0 * sixes, pow(1 + 6 * t[0], 2))
    sigma[0] = div(1, sqrt(curvature))


def Die5(N: int = 30, Ntoys: int = 400, load: float = 0.1) -> None:
    t = cell("d", 0.0)
    sigma = cell("d", 0.0)

    coverage = ROOT.TH1D("coverage", "Coverage of t #pm #sigma;true t;coverage", 10, -1.0 / 6, 1.0 / 3)
    for bin in range(1, 11):
        truth = coverage.GetBinCenter(bin)
        covered = 0
        for toy in range(Ntoys):
            estimate(N, truth, t, sigma)
            if fabs(t[0] - truth) < sigma[0]:
                covered += 1
        coverage.SetBinContent(bin, div(float(covered), Ntoys))
        printf("t = %6.3f  coverage %.4f\n", truth, coverage.GetBinContent(bin))

    # A fair die is rejected at 5% if t is more than 1.96 sigma from 0.
    power = ROOT.TGraph()
    power.SetTitle("Power against a fair die;throws;power")
    throws = 20
    while throws <= 160:
        rejected = 0
        for toy in range(Ntoys):
            estimate(throws, load, t, sigma)
            if fabs(t[0]) > 1.96 * sigma[0]:
                rejected += 1
        power.SetPoint(power.GetN(), throws, div(float(rejected), Ntoys))
        printf("N = %3d  power %.4f\n", throws, div(float(rejected), Ntoys))
        throws *= 2

    canvas = ROOT.TCanvas("Die5", "", 1000, 450)
    canvas.Divide(2, 1)
    canvas.cd(1)
    coverage.SetStats(0)
    coverage.SetMinimum(0)
    coverage.SetMaximum(1)
    coverage.Draw()
    nominal = ROOT.TLine(-1.0 / 6, 0.6827, 1.0 / 3, 0.6827)
    nominal.SetLineStyle(ROOT.kDashed)
    nominal.Draw()
    canvas.cd(2)
    power.SetMarkerStyle(20)
    power.Draw("ALP")


if __name__ == "__main__":
    run(Die5)
