"""Small models, intervals, studies, averages and estimators."""

from pathlib import Path

import numpy as np
from case import Work, case
from scipy import stats

import hepinfer as hi
import hepinfer.testing

M = hi.measured


def counts(size: int, mean: float = 7.0) -> np.ndarray:
    return np.random.default_rng(size).poisson(mean, size)


def spectrum(bins: int) -> hi.Model:
    x = np.linspace(0, 1, bins)
    signal = hi.Sample("signal", 90 * x**2 / bins, [hi.NormFactor("mu")])
    background = hi.Sample("background", np.full(bins, 30.0), [hi.NormFactor("k"), hi.NormSys("n", 1.07, 0.95)])
    return hi.binned([hi.Channel("region", [signal, background], counts(bins, 30))], poi="mu").configure(fix=["k"])


def table(size: int, folder: Path) -> Path:
    rows = [f"run {k},{172 + n / 9:.2f},0.{3 + k % 7},0.{1 + k % 4},0.1%" for k, n in enumerate(counts(size))]
    (folder / "masses.csv").write_text("\n".join(["name,value,stat,syst,scale", *rows, "correlation,,0,0.5,1"]))
    return folder / "masses.csv"


@case("hi.counting, hi.gaussian, hi.interval: closed forms", 1000, "experiments")
def closed_forms(size: int, _: Path) -> Work:
    n, x = counts(size), np.linspace(-3, 5, size)
    models = {
        hi.counting(n, 2, x + 3): ("garwood", "sqrt-n", "wald", "bayesian", "cls"),
        hi.gaussian(x, 1.3, lower=0): ("classical", "shifted", "power-constrained", "flip-flop", "feldman-cousins"),
    }
    return lambda: [hi.interval(model, method, 0.9) for model, methods in models.items() for method in methods]


@case("hi.binomial, hi.ratio, hi.interval: fractions", 200, "experiments")
def fractions(size: int, _: Path) -> Work:
    models = hi.binomial(counts(size), 40 + np.arange(size) % 300), hi.ratio(counts(size), counts(size, 20))
    methods = ("clopper-pearson", "mid-p", "wilson", "agresti-coull", "feldman-cousins", "profile")
    return lambda: [hi.interval(model, method, 0.68) for model in models for method in methods]


@case("hi.interval: feldman-cousins", 200, "experiments")
def published(size: int, _: Path) -> Work:
    return lambda: hi.interval(hi.counting(counts(size), background=np.linspace(0, 12, size)), "feldman-cousins", 0.9)


@case("hi.on_off, hi.measured, hi.interval: profile, rolke", 1000, "experiments")
def rolke(size: int, _: Path) -> Work:
    models = hi.on_off(counts(size), 11, 2.5), hi.counting(counts(size), 1, M.Gaussian(4, 1.1), M.Binomial(31, 44))
    return lambda: [hi.interval(model, method, 0.9) for model in models for method in ("profile", "rolke")]


@case("hi.interval: neyman, cousins-highland; hi.Construction", 10, "events")
def exact(size: int, _: Path) -> Work:
    known, smeared = hi.counting(size, background=0.6 * size), hi.counting(size, 1, 0.6 * size, efficiency_error=0.1)
    return lambda: (hi.Construction(known, 0.9).interval(), hi.interval(smeared, "cousins-highland", 0.9))


@case("hi.interval: neyman with a sideband", 6, "events")
def sideband(size: int, _: Path) -> Work:
    return lambda: hi.interval(hi.on_off(size, 2 * size, 3), "neyman", 0.9)


@case("hi.interval: profile, and feldman-cousins with toys", 10, "bins")
def with_toys(size: int, _: Path) -> Work:
    model = spectrum(size)
    return lambda: [hi.interval(model, method, 0.9) for method in ("profile", "feldman-cousins")]


@case("hi.estimator", 5, "decays")
def estimator(size: int, _: Path) -> Work:
    return lambda: hi.interval(hi.estimator(1.3, lambda mu: stats.gamma(size, scale=mu / size), 0), "profile")


@case("hi.compare_intervals", 20, "trials")
def comparison(size: int, _: Path) -> Work:
    return lambda: hi.compare_intervals(hi.binomial(size // 3, size), 0.9)


@case("hi.belt", 200, "values")
def belt(size: int, _: Path) -> Work:
    return lambda: hi.belt(hi.counting(4, background=2.2), 0.9, values=np.linspace(0, 15, size))


@case("hi.region", 50, "points")
def region(size: int, _: Path) -> Work:
    samples = [hi.Sample("a", [1.0, 0.4], [hi.NormFactor("a")]), hi.Sample("b", [0.1, 1.0], [hi.NormFactor("b")])]
    model = hi.binned([hi.Channel("region", [*samples, hi.Sample("rest", [1.5, 2.0])], [7, 4])], poi=["a", "b"])
    return lambda: hi.region(model, 0.9, grid=round(size**0.5))


@case("hi.posterior: quadrature", 10, "bins")
def quadrature(size: int, _: Path) -> Work:
    model = spectrum(size)
    return lambda: hi.posterior(model, 0.9)


@case("hi.posterior: MCMC", 3, "nuisance parameters")
def mcmc(size: int, _: Path) -> Work:
    shifts = [hi.NormSys(f"n{k}", 1.03 + k / 1000, 0.97) for k in range(size)]
    samples = [hi.Sample("signal", [40.0, 9], [hi.NormFactor("mu")]), hi.Sample("rest", [50.0, 70], shifts)]
    return lambda: hi.posterior(hi.binned([hi.Channel("region", samples, [131, 90])]), 0.9, draws=2000)


@case("hi.coverage, hi.power", 100, "true values")
def coverage(size: int, _: Path) -> Work:
    model, values = hi.counting(0, background=2.7), np.linspace(0, 12, size)
    return lambda: (hi.coverage(model, "feldman-cousins", values, 0.9), hi.power(model, "garwood", values, 0.9))


@case("hi.coverage: rolke; hi.bias", 2000, "toys")
def studies(size: int, _: Path) -> Work:
    model = hi.counting(0, 1, M.Poisson(12, 3), M.Gaussian(0.7, 0.08))
    return lambda: (hi.coverage(model, "rolke", [1, 6], 0.9, toys=size), hi.bias(model, [1, 6], toys=size))


@case("hi.variance_bound, hi.estimator_efficiency", 2000, "toys")
def efficiency(size: int, _: Path) -> Work:
    return lambda: hi.estimator_efficiency(hi.gaussian(0, 2, offset=M.StudentT(0, 1, 6)), 1.0, toys=size)


@case("hi.average, hi.Uncertainty", 50, "measurements")
def average(size: int, folder: Path) -> Work:
    path = table(size, folder)
    return lambda: hi.average(path, sources={"theory": hi.Uncertainty(0.2, 0.8)})


@case("hi.bootstrap, hi.trimmed_mean, hi.mid_range", 300, "values")
def bootstrap(size: int, _: Path) -> Work:
    x = np.random.default_rng(0).standard_t(3, size)
    return lambda: (hi.bootstrap(x, lambda x, axis=-1: hi.trimmed_mean(x, 0.7, axis)), hi.bootstrap(x, hi.mid_range))


@case("hi.inverse_cdf, hi.compound_poisson, hi.log_normal", 100, "values")
def distributions(size: int, _: Path) -> Work:
    laws = hi.compound_poisson(3, size / 6), hi.log_normal(30, factor=2)
    return lambda: (
        hi.inverse_cdf(lambda x: x * np.exp(-x), (0, None)).sample(1000 * size),
        [law.cdf(np.arange(size)) for law in laws],
    )


@case("hepinfer.testing.check_interval_method, hepinfer.testing.check_ordering_rule", 20, "true values")
def conformance(size: int, _: Path) -> Work:
    cases = [(hi.counting(2, background=1.1), np.linspace(0, 9, size))]
    return lambda: (hi.testing.check_interval_method("garwood", cases), hi.testing.check_ordering_rule("upper"))


@case("hepinfer interval", 100, "experiments")
def interval_command(size: int, _: Path) -> Work:
    return ["interval", "--counts", ",".join(map(str, counts(size))), "--off", 9, "--tau", 2, "--method", "rolke"]


@case("hepinfer coverage", 100, "true values")
def coverage_command(size: int, _: Path) -> Work:
    return ["coverage", "--counts", 0, "--background", 3, "--method", "feldman-cousins", "--true-values", f"0:9:{size}"]


@case("hepinfer average", 50, "measurements")
def average_command(size: int, folder: Path) -> Work:
    return ["average", table(size, folder)]
