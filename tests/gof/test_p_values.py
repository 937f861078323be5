"""Counting p-values, combinations, tests between hypotheses and Bayes factors."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import hepinfer as hi
from hepinfer.stats.sensitivity import sideband_p_value
from references import WORKED


def case(name):
    return WORKED[name]["inputs"], WORKED[name]["expected"]


def test_p_and_z():
    given, expected = case("z-to-p")
    assert hi.z_to_p(given["z"]) == pytest.approx(expected, 1e-7, 0)
    given, expected = case("p-to-z")
    assert hi.p_to_z(given["p"]) == pytest.approx(expected, abs=1e-8)
    for z in (-5.0, 40.0, 1000.0):
        assert hi.log_p_to_z(hi.z_to_log_p(z)) == pytest.approx(z, 1e-10)
    assert hi.z_to_log_p(40) == pytest.approx(
        -800 - math.log(40 * math.sqrt(2 * math.pi)) + math.log(1 - 40.0**-2 + 3 * 40.0**-4)
    )
    with pytest.raises(hi.InputError, match="between 0 and 1"):
        hi.p_to_z(5)


def test_known_background():
    given, expected = case("poisson-excess-pvalue")
    found = [hi.count_p_value(n, b, "excess") for n, b in given["n_b"]]
    assert [r.p for r in found] == pytest.approx(expected["p"], 1e-7, 0)
    assert [r.z for r in found] == pytest.approx(expected["z"], 1e-7)
    given, expected = case("region-of-interest-80-of-100")
    assert hi.count_p_value(80, 100, "excess").p == pytest.approx(expected["excess"], 1e-7)
    assert hi.count_p_value(80, 100, "two-sided").p == pytest.approx(expected["two_sided"], 1e-7)
    at_most_80, at_most_79 = (hi.count_p_value(n, 100, "deficit").p for n in (80, 79))
    assert at_most_80 - at_most_79 == pytest.approx(expected["point"], 1e-7)
    gaussian = hi.gaussian(80, 10)
    assert hi.neyman_pearson(gaussian, 100, 110).p == pytest.approx(expected["excess_gaussian"], 1e-7)
    assert hi.wilks(gaussian, 100).p == pytest.approx(expected["two_sided_gaussian"], 1e-7)
    assert hi.count_p_value(3, 2, "excess", error=1e-12).p == hi.count_p_value(3, 2, "excess").p
    assert hi.count_p_value(0, 3, "excess").p == hi.count_p_value(0, 3, "excess", error=1).p == 1
    assert hi.count_p_value(3, 3, "two-sided").p == pytest.approx(1)
    assert hi.count_p_value(1, 0, "excess").p == 0
    assert 48.4 < hi.count_p_value(900, 100, "excess").z < 48.6
    with pytest.raises(hi.InputError, match="state the alternative"):
        hi.count_p_value(5, 2)


@pytest.mark.parametrize("name", ["superjet-excess", "poisson-excess-uncertain-background"])
@pytest.mark.parametrize("prior", ["clipped", "truncated", "log-normal"])
def test_uncertain_background(name, prior):
    given, expected = case(name)
    found, key = (
        hi.count_p_value(given["n"], given["b"], "excess", error=given["sigma_b"], prior=prior),
        prior.replace("-", ""),
    )
    assert (found.p, found.z) == pytest.approx((expected[f"p_{key}"], expected[f"z_{key}"]), 1e-7)


def test_sideband_is_the_binomial_test():
    rng = np.random.default_rng(1)
    for _ in range(40):
        tau, b = 10 ** rng.uniform(-1.5, 2), 10 ** rng.uniform(-1, 6)
        off = rng.poisson(tau * b)
        n = rng.poisson(b + rng.uniform(0, 15) * math.sqrt((b + 1) * (1 + 1 / tau)))
        assert hi.count_p_value(n, off / tau, "excess", tau=tau).p == pytest.approx(
            sideband_p_value(n, off, tau), 1e-6, 0
        )


@pytest.mark.parametrize("prior", ["clipped", "truncated", "log-normal", "sideband", "compound"])
def test_the_two_tails_add_up_to_one(prior):
    rng = np.random.default_rng(2)
    for _ in range(12):
        b = 10 ** rng.uniform(-1, 5)
        error = b * 10 ** rng.uniform(-3, 0.3)
        n = 1 + rng.poisson(max(b + 2 * rng.normal() * error, 0))
        above = hi.count_p_value(n, b, "excess", error=error, prior=prior)
        assert above.p + hi.count_p_value(n - 1, b, "deficit", error=error, prior=prior).p == pytest.approx(1, abs=1e-7)


def test_far_tail_with_an_uncertain_background():
    assert hi.count_p_value(900, 100, "excess", error=0.1).z == pytest.approx(48.5, abs=0.05)
    assert hi.count_p_value(1_100_000, 1e6, "excess", error=2000).z == pytest.approx(1e5 / math.sqrt(5e6), 0.01)


def test_clustered_droplets():
    given, expected = case("mccusker-quark-track")
    n, mean = given["n"], given["mean"]
    plain = hi.count_p_value(n, mean, "deficit").p
    compound = hi.count_p_value(n, mean, "deficit", error=math.sqrt(mean * given["mu"]), prior="compound").p
    for p, key in ((plain, "poisson"), (compound, "compound")):
        assert p == pytest.approx(expected[key], 1e-7, 0)
        any_track = hi.combine_p_values([p] + [1] * (given["tracks"] - 1), "minimum")
        assert any_track.p == pytest.approx(expected[f"{key}_any"], 1e-7, 0)


@pytest.mark.parametrize("name", ["pvalue-combinations", "superjet-global-pvalue"])
def test_combinations(name):
    given, expected = case(name)
    for values, answer in zip(given["sets"], expected, strict=True):
        product, least, most = (hi.combine_p_values(values, method) for method in ("product", "minimum", "maximum"))
        wanted = [answer[key] for key in ("p_product", "z_product", "p_min", "p_max")]
        assert [product.p, product.z, least.p, most.p] == pytest.approx(wanted, 1e-7, 0)
    assert hi.combine_p_values([1e-300] * 2, "product").log_p == pytest.approx(
        -600 * math.log(10) + math.log1p(600 * math.log(10))
    )


def test_neyman_pearson_for_a_count():
    given, expected = case("neyman-pearson-poisson")
    for n in (6, 7):
        found = hi.neyman_pearson(hi.counting(n, given["s"], given["b"]), alpha=given["alpha"])
        assert (found.critical_data, found.size, found.power) == pytest.approx(tuple(expected.values()), 1e-7)
        assert (found.reject, found.p) == (n == 7, pytest.approx(stats.poisson.sf(n - 1, given["b"])))
    toys = hi.neyman_pearson(hi.counting(7, given["s"], given["b"]), calculator="toys")
    assert toys.critical == pytest.approx(found.critical)
    assert toys.power == pytest.approx(found.power, abs=4 * toys.power_error)
    with pytest.raises(hi.UnsupportedError, match="'background' free"):
        hi.neyman_pearson(hi.on_off(5, 3))


def test_neyman_pearson_for_a_gaussian_mean():
    given, expected = case("gaussian-power")
    for mean, power in list(zip(given["mean"], expected["one_sided"], strict=True))[1:]:
        found = hi.neyman_pearson(hi.gaussian(0.3, given["n"] ** -0.5), 0, mean, given["alpha"])
        assert (found.critical_data, found.power, found.z) == pytest.approx(
            (expected["critical_mean"], power, 1.2), 1e-7
        )
    assert hi.neyman_pearson(hi.gaussian(0.3, 0.25), 0, -1).z == pytest.approx(-1.2)


def test_any_one_licence_plate_is_improbable():
    """The chance that three letters and four digits all come out as one names them."""
    given, plates = case("licence-plate")
    letters, digits = (
        hi.combine_p_values([1 / given[kind]] * count, "maximum") for kind, count in (("letters", 3), ("digits", 4))
    )
    assert round(1 / (letters.p * digits.p)) == plates


@pytest.mark.parametrize("verb", [hi.neyman_pearson, hi.wilks])
def test_a_hypothesis_needs_a_model_and_numbers(verb):
    with pytest.raises(hi.InputError, match="needs a model"):
        verb("model.json")
    with pytest.raises(hi.InputError, match="must give a number"):
        verb(hi.gaussian(1), {"mu": None})


def two_rates(counts):
    samples = [hi.Sample(name, nominal, [hi.NormFactor(name)]) for name, nominal in (("a", [1, 0]), ("b", [0, 1]))]
    return hi.binned([hi.Channel("both", samples, counts)])


def test_wilks():
    found = hi.wilks(two_rates([1050, 960]), {"a": 1000, "b": 1000})
    statistic = 2 * special.kl_div([1050, 960], 1000).sum()
    assert (found.calculator, found.ndf) == ("asymptotic", 2)
    assert (found.statistic, found.p) == pytest.approx((statistic, math.exp(-statistic / 2)), 1e-6)


def test_wilks_turns_to_toys_where_the_theorem_fails():
    on_bound = hi.wilks(hi.gaussian(1.5, 1, lower=0))
    assert "bound" in on_bound.reason
    assert on_bound.p == pytest.approx(hi.z_to_p(1.5), abs=4 * on_bound.p_error)
    few, n = hi.wilks(hi.counting(0), 1.5), np.arange(30)
    exact = stats.poisson.pmf(n, 1.5)[special.kl_div(n, 1.5) >= 1.5].sum()
    assert (few.calculator, few.p) == ("toys", pytest.approx(exact, abs=4 * few.p_error))


def test_lindley_charge_bias():
    given, expected = case("lindley-charge-bias")
    k, n = given["k"], given["n"]
    exact = hi.bayes_factor(hi.binomial(k, n), 0.5, width=1)
    assert (exact.bayes_factor, exact.posterior) == pytest.approx(
        [expected["exact"][key] for key in ("bayes_factor", "posterior")], 1e-7
    )
    assert hi.neyman_pearson(hi.binomial(k, n), 0.5, 0.499).p == pytest.approx(expected["exact"]["p_one"], 1e-6)
    gaussian = hi.gaussian(k / n, math.sqrt(k / n * (1 - k / n) / n))
    assert hi.bayes_factor(gaussian, 0.5, width=1).posterior == pytest.approx(expected["gaussian"]["posterior"], 1e-7)
    assert hi.wilks(gaussian, 0.5).p == pytest.approx(expected["gaussian"]["p_two"], 1e-6)


def test_lindley_posterior_grows_with_the_sample():
    given, expected = case("lindley-posterior-vs-n")
    errors = given["sigma"] / np.sqrt(given["n"])
    models = [hi.gaussian(hi.p_to_z(given["alpha"] / 2) * error, error) for error in errors]
    assert [hi.bayes_factor(model, width=given["width"]).posterior for model in models] == pytest.approx(expected, 1e-7)
    with pytest.raises(hi.InputError, match="width"):
        hi.bayes_factor(models[0])


@pytest.mark.parametrize(("x", "width"), [(0.5, 1e-3), (2, 3), (60, 100), (-30, 0.5), (1, 1e6)])
def test_bayes_factor_with_a_gaussian_prior(x, width):
    exact = stats.norm.logpdf(x) - stats.norm.logpdf(x, 0, math.hypot(1, width))
    found = hi.bayes_factor(hi.gaussian(x), width=width, prior="gaussian")
    assert found.log_bayes_factor == pytest.approx(exact, abs=1e-7)


def test_bayes_factor_with_nuisance_parameters():
    def evidence(s):
        return integrate.quad(lambda b: math.exp(-s - 3 * b) * (s + b) ** 9 * b**6, 0, 40)[0]

    exact = evidence(0) / (integrate.quad(evidence, 0, 20)[0] / 20)
    assert hi.bayes_factor(hi.on_off(9, 6, 2), width=20).bayes_factor == pytest.approx(exact, 1e-5)

    shifts = [hi.HistoSys(f"s{k}", [1e4 + 100], [1e4 - 100]) for k in range(4)]
    samples = [hi.Sample("signal", [100], [hi.NormFactor("mu")]), hi.Sample("background", [1e4], shifts)]
    found = hi.bayes_factor(hi.binned([hi.Channel("one", samples, [10_500])]), width=10)
    same = hi.bayes_factor(hi.counting(10_500, 100, 1e4, background_error=200), width=10)
    assert (found.calculator, same.calculator) == ("importance sampling", "quadrature")
    assert found.bayes_factor == pytest.approx(same.bayes_factor, 4 * found.error + 1e-4)
