"""ROOT's names: histograms, functions, graphs, fits, files, trees and calculators."""

from array import array

import numpy as np
from case import case

import hepinfer.root as ROOT


def peak(bins, name="peak", seed=1):
    histogram, random = ROOT.TH1D(name, "", bins, 0, 10), np.random.default_rng(seed)
    histogram.Fill(np.concatenate([random.normal(4.3, 0.7, 20 * bins), random.uniform(0, 10, 30 * bins)]))
    return histogram


def shape(definition="gaus(0)+pol1(3)"):
    function = ROOT.TF1("shape", definition, 0, 10, 5)
    function.SetParameters(90, 4, 1, 20, 0.1)
    return function


def written(entries, folder):
    with ROOT.TFile(folder / "tree.root", "RECREATE") as file:
        tree, x = ROOT.TTree("t", ""), array("d", [0])
        tree.Branch("x", x, "x/D")
        for x[0] in range(entries):
            tree.Fill()
        file.Write()
    return folder / "tree.root"


@case("ROOT.TRandom3, ROOT.TH1.Fill, ROOT.TH2.Fill, ROOT.TH3.Fill, ROOT.TProfile.Fill", 10_000, "events")
def fills(size, folder):
    def work():
        random, line, profile = ROOT.TRandom3(1), ROOT.TH1D("a", "", 50, 0, 9), ROOT.TProfile("c", "", 50, 0, 1)
        plane, cube = ROOT.TH2D("b", "", 50, 0, 1, 50, 0, 1), ROOT.TH3D("d", "", *(9, 0, 1) * 3)
        for _ in range(size):
            x, y = random.Rndm(), random.Gaus(0.5, 0.2)
            line.Fill(random.Poisson(3)), plane.Fill(x, y), profile.Fill(x, y), cube.Fill(x, y, x)
        return line.GetMean(), plane.GetMean(), profile.GetMean(), cube.GetMean()

    return work


@case("ROOT.TH1.GetBinContent, ROOT.TH1.SetBinContent, ROOT.TH1.GetBinErrorUp, ROOT.TAxis", 1000, "bins")
def bins(size, folder):
    source, target = peak(size), peak(size, "target")
    source.Sumw2()
    source.SetBinErrorOption(ROOT.TH1.kPoisson)

    def work():
        for bin in range(1, size + 1):
            target.SetBinContent(bin, source.GetBinContent(bin) / source.GetXaxis().GetBinWidth(bin))
            target.SetBinError(bin, source.GetBinErrorUp(bin))

    return work


@case("ROOT.TH1.Add, Divide, Scale, Rebin, Smooth, GetCumulative, Integral, Chi2Test, KolmogorovTest", 1000, "bins")
def arithmetic(size, folder):
    a, b = peak(size), peak(size, "other", 2)

    def work():
        ((a + b) / b * 2.0).Rebin(2).GetCumulative().Integral(), a.Clone().Smooth()
        return a.Chi2Test(b), a.KolmogorovTest(b), a.AndersonDarlingTest(b)

    return work


@case("ROOT.TH2.ProjectionX, ROOT.TH2.ProfileX, ROOT.TH2.Rebin2D, ROOT.TH2.FitSlicesY", 20, "slices")
def slices(size, folder):
    plane, random = ROOT.TH2D("plane", "", size, 0, 1, 50, -4, 4), np.random.default_rng(1)
    plane.Fill(random.random(500 * size), random.normal(size=500 * size))
    return lambda: (plane.ProjectionX(), plane.ProfileX(), plane.Rebin2D(2, 2, "coarse"), plane.FitSlicesY())


@case("ROOT.TF1.Eval, ROOT.TF1.GetRandom, ROOT.TF2.GetRandom2, ROOT.TH1.GetRandom, FillRandom", 10_000, "numbers")
def sampling(size, folder):
    function, surface, histogram, x = shape(), ROOT.TF2("surface", "1+x*y"), peak(100), ROOT.Ref()

    def work():
        histogram.FillRandom(function, size)
        for _ in range(size):
            function.Eval(function.GetRandom()), histogram.GetRandom(), surface.GetRandom2(x, x)

    return work


@case("ROOT.TF1.Integral, ROOT.TF1.GetMaximum, ROOT.TF1.GetX, ROOT.TF1.GetQuantiles", 100, "points")
def functions(size, folder):
    (function := shape()).SetNpx(size)
    return lambda: (function.Mean(0, 9), function.GetMaximum(), function.GetX(50), function.GetQuantiles(1, [0], [0.3]))


@case("ROOT.TH1.Fit, ROOT.TFitResult", 100, "bins")
def fits(size, folder):
    histogram = peak(size)
    return lambda: [histogram.Fit(shape(), f"QNS{option}").GetConfidenceIntervals() for option in ("", "L", "I", "LE")]


@case("ROOT.TH1.Fit of a Python function, ROOT.TMinuit, ROOT.gMinuit", 100, "bins")
def minuit(size, folder):
    histogram = peak(size)

    def work():
        histogram.Fit(shape(lambda x, p: p[0] * 0.6 ** (((x[0] - p[1]) / p[2]) ** 2) + p[3] + p[4] * x[0]), "QN")
        return ROOT.gMinuit.Command("HESSE")

    return work


@case("ROOT.TFractionFitter", 100, "bins")
def fractions(size, folder):
    data, flat, signal = peak(size), ROOT.TH1D("flat", "", size, 0, 10), ROOT.TH1D("signal", "", size, 0, 10)
    flat.FillRandom("pol0", 100 * size)
    signal.Fill(np.random.default_rng(3).normal(4.3, 0.7, 100 * size))
    return lambda: ROOT.TFractionFitter(data, [signal, flat], "Q").Fit()


@case("ROOT.TGraph, ROOT.TGraphErrors, ROOT.TMultiGraph, ROOT.TGraph.Fit", 1000, "points")
def graphs(size, folder):
    def work():
        graph, both = ROOT.TGraphErrors(), ROOT.TMultiGraph()
        for x in range(size):
            graph.AddPointError(x, x + x % 7, 0.1, 2)
        both.Add(graph)
        return both.Fit("pol1", "QN"), [graph.GetEY()[x] + graph.Eval(x + 0.5) for x in range(size)]

    return work


@case("ROOT.TEfficiency, ROOT.TGraphAsymmErrors.Divide", 100, "bins")
def efficiencies(size, folder):
    passed = peak(size)
    efficiency = ROOT.TEfficiency(passed, total := passed + peak(size, "failed", 2))
    return lambda: (ROOT.TGraphAsymmErrors(passed, total), [*map(efficiency.GetEfficiencyErrorUp, range(size))])


@case("ROOT.TFeldmanCousins, ROOT.TRolke, ROOT.RooStats", 10, "events")
def calculators(size, folder):
    def work():
        (rolke := ROOT.TRolke()).SetPoissonBkgGaussEff(size, 3 * size, 0.9, 4.0, 0.05)
        rolke.GetUpperLimit(), rolke.GetSensitivity(None, None), rolke.GetCriticalNumber(None)
        ROOT.RooStats.NumberCountingUtils.BinomialExpZ(size, size, 0.1)
        return ROOT.TFeldmanCousins().CalculateUpperLimit(size, 0.7 * size)

    return work


@case("ROOT.TMath, ROOT.Math, ROOT.Math.GoFTest, ROOT.TMatrixD, ROOT.TVectorD", 1000, "numbers")
def mathematics(size, folder):
    x = np.random.default_rng(1).normal(size=size).tolist()

    def work():
        ROOT.Math.GoFTest(size, x, ROOT.Math.GoFTest.kGaussian).AndersonDarlingTest(), ROOT.TMath.Median(size, x)
        ROOT.TMatrixD(1, size, x) * ROOT.TVectorD(x)
        return [ROOT.TMath.Prob(each**2, 1) + ROOT.TMath.Landau(each) + ROOT.Math.normal_cdf(each) for each in x]

    return work


@case("ROOT.TLorentzVector, ROOT.TVector3, ROOT.Math.PtEtaPhiMVector", 1000, "pairs")
def vectors(size, folder):
    def work():
        for pt in range(1, size + 1):
            a, b = ROOT.Math.PtEtaPhiMVector(pt, 1, 2, 0.1), ROOT.TLorentzVector(1, 2, 3, 9)
            a.Boost(-(a + b).BoostVector()), a.DeltaR(b), a.M()

    return work


@case("ROOT.TFile, ROOT.TDirectory, ROOT.TKey", 30, "histograms")
def files(size, folder):
    histogram = peak(100)

    def work():
        with ROOT.TFile(folder / "many.root", "RECREATE"):
            for number in range(size):
                histogram.Write(f"h{number}")
        with ROOT.TFile(folder / "many.root") as file:
            return [key.ReadObj() for key in file.GetListOfKeys()]

    return work


@case("ROOT.TTree.Branch, ROOT.TTree.Fill, ROOT.TTree.Write", 30_000, "entries")
def writing(size, folder):
    return lambda: written(size, folder)


@case("ROOT.TChain, ROOT.TTree.GetEntry, ROOT.TTree.Draw, ROOT.TTree.CopyTree, ROOT.TCut", 30_000, "entries")
def reading(size, folder):
    path = written(size, folder)

    def work():
        (chain := ROOT.TChain("t")).Add(path)
        chain.SetBranchAddress("x", ROOT.Ref())
        return sum(event.x for event in chain), chain.Draw("x", ROOT.TCut("x>9"), "goff"), chain.CopyTree("x>9")

    return work


@case("ROOT.TNtuple, ROOT.TTree.ReadFile, ROOT.TGraph of a file", 10_000, "rows")
def text(size, folder):
    np.savetxt(path := folder / "rows.txt", np.random.default_rng(1).random((size, 3)), fmt="%.6g")
    return lambda: (ROOT.TNtuple("n", "", "a:b:c").ReadFile(path), ROOT.TGraph(path))
