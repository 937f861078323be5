"""Ported from Constant_fit.C by hepinfer port."""

import hepinfer.root as ROOT
from hepinfer.root.cpp import any_div, array, printf, run

# A constant fitted to Poisson counts: Neyman's chi-square gives one too few, Pearson's a half too many.
# After an idea in T. Dorigo's 2018 lectures on statistics.


def Constant_fit(mean: float = 50.0, Nrep: int = 20) -> None:
    names = ["Neyman", "Pearson", "likelihood"]
    options = ["Q0", "Q0PF", "Q0L"]  # without F, ROOT fits pol0 by a linear method that ignores P
    average = array("d", 3)

    counts = ROOT.TH1D("counts", "", 100, 0.0, 100.0)
    for rep in range(Nrep):
        for bin in range(1, 101):
            counts.SetBinContent(bin, ROOT.gRandom.Poisson(mean))
        for k in range(3):
            counts.Fit("pol0", options[k])
            average[k] += any_div(counts.GetFunction("pol0").GetParameter(0), Nrep)
    for k in range(3):
        printf("%-10s %.2f\n", names[k], average[k])


if __name__ == "__main__":
    run(Constant_fit)
