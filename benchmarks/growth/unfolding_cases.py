"""Unfolding, goodness of fit and p-values."""

import numpy as np
from case import case
from scipy.special import ndtr

import hepinfer as hi
import hepinfer.root as ROOT
from hepinfer.io.rootwrite import make_histogram


def simulation(bins):
    """Migrations, truth and data of a peak on a slope, with a resolution of 0.6 bins."""
    rng, x = np.random.default_rng(1), (np.arange(bins) + 0.5) / bins
    matrix = 0.8 * np.diff(ndtr((np.arange(bins + 1)[:, None] - x * bins) / 0.6), axis=0)
    shape = 5000 * (np.exp(-2 * x) + np.exp(-((x - 0.6) ** 2) / 0.01))
    migrations = rng.poisson(10 * matrix * shape)
    return migrations, migrations.sum(axis=0) + rng.poisson(2 * shape), rng.poisson(matrix @ (shape * (0.8 + 0.4 * x)))


def problem(bins):
    migrations, truth, data = simulation(bins)
    return data, hi.Response(migrations, truth, variances="poisson")


def binned_model(bins):
    shape, tilt = np.linspace(50, 5, bins), np.linspace(-0.1, 0.1, bins)
    modifiers = [hi.HistoSys("tilt", shape * (1 + tilt), shape * (1 - tilt))]
    samples = [hi.Sample("signal", shape[::-1] / 20, [hi.NormFactor("mu")]), hi.Sample("background", shape, modifiers)]
    return hi.binned([hi.Channel("region", samples, np.random.default_rng(1).poisson(shape))])


@case("hi.Response, hi.Response.from_probabilities, hi.Response.fold", 30, "bins")
def response(bins, folder):
    _, given = problem(bins)
    return lambda: (str(made := hi.Response.from_probabilities(given.matrix)), made.fold(given.truth))


@case("hi.Response.from_ntuple", 100_000, "events")
def from_ntuple(events, folder):
    import uproot

    true, noise = np.random.default_rng(1).normal(size=(2, events))
    with uproot.recreate(folder / "mc.root") as file:
        file.mktree("events", {"x": true, "seen": true + 0.2 * noise})
    return lambda: hi.Response.from_ntuple(f"{folder}/mc.root:events", "x", "seen", (20, -2, 2))


def declare_method(method):
    @case(f"hi.unfold ({method})", 30, "bins")
    def unfold(bins, folder):
        data, response = problem(bins)
        return lambda: str(hi.unfold(data, response, method))


for name in ("inversion", "correction-factors", "iterative", "svd", "tikhonov", "maxent", "likelihood"):
    declare_method(name)


@case("hi.scan_strength", 20, "bins")
def scan(bins, folder):
    data, response = problem(bins)
    return lambda: hi.scan_strength(data, response)


@case("hi.unfolding_study", 10, "toys")
def study(toys, folder):
    return lambda: hi.unfolding_study(problem(15)[1], ["inversion", "svd"], toys=toys)


@case("hepinfer unfold, with ROOT and HEPData output", 20, "bins")
def unfold_command(bins, folder):
    edges = np.arange(bins + 1)
    made = [make_histogram([edges] * values.ndim, values) for values in simulation(bins)]
    hi.write_root(folder / "in.root", dict(zip(("cells", "truth", "data"), made, strict=True)))
    return ["unfold", "in.root:data", "in.root:cells", "--truth", "in.root:truth", "-o", "out.root", "--hepdata", "out"]


@case(
    "ROOT.TSVDUnfold, ROOT.RooUnfoldResponse, ROOT.RooUnfold, ROOT.RooUnfoldBayes, ROOT.RooUnfoldSvd, "
    "ROOT.RooUnfoldBinByBin, ROOT.RooUnfoldInvert",
    20,
    "bins",
)
def root_classes(bins, folder):
    cells, truth, data = ROOT.TH2D("", "", bins, 0, 1, bins, 0, 1), *(ROOT.TH1D("", "", bins, 0, 1) for _ in range(2))
    for histogram, values in zip((cells, truth, data), simulation(bins), strict=True):
        histogram.SetContent(np.pad(values, 1).ravel(order="F").astype(float))

    def run():
        response = ROOT.RooUnfoldResponse(None, truth, cells)
        for kind in (ROOT.RooUnfoldBayes, ROOT.RooUnfoldSvd, ROOT.RooUnfoldBinByBin, ROOT.RooUnfoldInvert):
            kind(response, data).Hreco()
        ROOT.TSVDUnfold(data, response.Hmeasured(), truth, cells).Unfold(bins // 2)

    return run


@case("hi.gof (a model, with toys)", 30, "bins")
def gof_of_model(bins, folder):
    model = binned_model(bins)
    return lambda: hi.gof(model)


@case("hi.gof (counts, with toys)", 30, "bins")
def gof_of_counts(bins, folder):
    expected = np.linspace(50, 1, bins)
    return lambda: hi.gof(np.random.default_rng(1).poisson(expected), expected=expected)


@case("hi.gof (events: ks, cvm, ad and weighted ks)", 100_000, "events")
def gof_of_events(events, folder):
    x, y, z = np.random.default_rng(1).normal(size=(3, events))
    options = {"ks": {"cdf": ndtr}, "cvm": {"cdf": ndtr}, "ad": {"other": y}}
    return lambda: [hi.gof(x, "ks", other=y, weights=np.exp(z / 3)), *(hi.gof(x, k, **v) for k, v in options.items())]


@case("hepinfer gof", 30, "bins")
def gof_command(bins, folder):
    hi.save_model(binned_model(bins), folder / "model.json")
    return ["gof", "model.json"]


@case("hi.count_p_value, hi.combine_p_values", 1000, "events, and as many p-values")
def p_values(count, folder):
    def run():
        for prior in ("truncated", "log-normal", "sideband", "compound"):
            hi.count_p_value(count, 0.8 * count, "excess", error=0.05 * count, prior=prior)
        hi.combine_p_values(np.linspace(0.001, 1, count), "product")

    return run


@case("hi.neyman_pearson, hi.wilks", 30, "bins")
def hypotheses(bins, folder):
    model = binned_model(bins)
    return lambda: (hi.neyman_pearson(model, fix=["tilt"]), hi.wilks(model))


@case("hi.bayes_factor", 30, "bins")
def evidence(bins, folder):
    model = binned_model(bins)
    return lambda: hi.bayes_factor(model, width=5)
