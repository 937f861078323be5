"""Ported from Bootstrap_variance.C by hepinfer port."""

import hepinfer.root as ROOT
from hepinfer.root.cpp import array, cout, div, endl, pow, run, std

# The bins of a resampled histogram vary more than Poisson counts do: m (1 + f), not m.
# After an idea in T. Dorigo's 2018 lectures on statistics.


def Bootstrap_variance(Ndata: float = 10000.0, Nrep: int = 100, fracBoot: float = 1.0) -> None:
    Nbins = 100
    average = 0.0
    for rep in range(Nrep):
        size = ROOT.gRandom.Poisson(Ndata)
        data = std.vector["double"]()
        for i in range(size):
            data.push_back(ROOT.gRandom.Uniform(0.0, Nbins))

        counts = array("i", Nbins)
        drawn = ROOT.gRandom.Poisson(fracBoot * Ndata)
        for i in range(drawn):
            index = int(ROOT.gRandom.Uniform(0.0, size))
            counts[int(data[index])] += 1

        mean = float(drawn) / Nbins
        squares = 0.0
        for bin in range(Nbins):
            squares += pow(counts[bin] - mean, 2)
        average += div(div(squares, Nbins - 1), Nrep)
    m = fracBoot * Ndata / Nbins
    cout << "variance of the bins " << average << endl
    cout << "compound Poisson     " << m * (1 + fracBoot) << endl
    cout << "Poisson              " << m << endl


if __name__ == "__main__":
    run(Bootstrap_variance)
