"""The worked examples and ROOT's answers, through `hi.interval`."""

import numpy as np
import pytest
from scipy import stats

import hepinfer as hi
from references import ROOT, WORKED

M = hi.measured


def case(name):
    """The inputs, the expected values and a comparison at the case's tolerance."""
    found = WORKED[name]

    def check(value, expected):
        tolerance = {"rel": found["rel_tol"], "abs": 1e-9} if "rel_tol" in found else {"abs": found["abs_tol"]}
        assert np.array(value) == pytest.approx(np.array(expected), **tolerance)

    return found["inputs"], found["expected"], check


def ends(*arguments, **options):
    found = hi.interval(*arguments, **options)
    return np.stack([found.lower, found.upper], axis=-1)


def column(values):
    return np.array(values)[:, None]


@pytest.mark.parametrize(("method", "option"), [("garwood", "side"), ("neyman", "ordering")])
def test_classical_poisson_limits(method, option):
    given, expected, check = case("poisson-limit-table")
    model = hi.counting(given["n"])
    for side in ("lower", "upper"):
        found = [getattr(hi.interval(model, method, 1 - tail, **{option: side}), side) for tail in given["tail"]]
        check(np.transpose(found), expected[side])
    given, expected, check = case("garwood-intervals")
    check(ends(hi.counting(given["n"]), method, given["cl"], **{option: "central"}), expected)
    given, expected, check = case("poisson-background-3p2")
    check(ends(hi.counting(5, background=3.2), method, 0.9, **{option: "upper"}), [0, expected["upper_n5"]])
    check(ends(hi.counting(25, background=3.2), method, 0.9, **{option: "central"}), expected["central_n25"])


def test_poisson_tail_identity():
    given, expected, check = case("poisson-chi2-identity")
    check([hi.Construction(hi.counting(n), 0.9, "upper").p_value(mu) for n, mu in given["n_mu"]], expected)


def test_limits_over_a_known_background():
    given, expected, check = case("poisson-background-limits")
    model = hi.counting(given["n"], background=column(given["b"]))
    for classical in (hi.interval(model, "classical", 0.95), hi.interval(model, "neyman", 0.95, ordering="upper")):
        check(classical.upper, expected["classical"])
        assert np.array_equal(classical.empty, np.array(expected["classical"]) < 0)
    check(hi.interval(model, "bayesian", 0.95).upper, expected["bayes_flat"])
    check(hi.interval(model, "bayesian", 0.95, calculator="quadrature").upper, expected["bayes_flat"])
    check(hi.interval(model, "cls", 0.95).upper, expected["cls"])


def test_expected_limits():
    given, expected, check = case("cls-expected-limit")
    counts = np.arange(32)
    weights = stats.poisson.pmf(counts, column(given["b"]))
    model = hi.counting(counts, background=column(given["b"]))
    check((weights * hi.interval(model, "classical", 0.95).upper).sum(axis=1), expected["mean_classical"])
    limits = hi.interval(model, "cls", 0.95).upper
    check((weights * limits).sum(axis=1), expected["mean"])
    check(limits[range(3), (weights.cumsum(axis=1) < 0.5).sum(axis=1)], expected["median"])


@pytest.mark.parametrize("name", ["fc-poisson-90", "fc-poisson-95"])
def test_feldman_cousins_tables(name):
    given, expected, check = case(name)
    model = hi.counting(column(given["n"]), background=given["b"])
    raw = hi.interval(model, "feldman-cousins", given["cl"], monotone=False)
    published = hi.interval(model, "feldman-cousins", given["cl"])
    check([raw.lower, raw.upper], [expected["lower"], expected["upper_raw"]])
    check([published.lower, published.upper], [expected["lower"], expected["upper_monotone"]])


@pytest.mark.parametrize(
    ("method", "options", "stride"), [("feldman-cousins", {"monotone": False}, 1), ("neyman", {}, 16)]
)
def test_feldman_cousins_against_root(method, options, stride):
    for found in ROOT["feldman_cousins"][::stride]:
        given, expected = found["inputs"], found["corrected"]
        model = hi.counting(given["n"], background=given["b"])
        assert ends(model, method, given["cl"], **options) == pytest.approx(
            [expected["lower"], expected["upper"]], abs=1e-5
        )


def test_feldman_cousins_has_no_grid_to_outgrow():
    model = hi.counting(60, background=55)
    assert ends(model, "feldman-cousins", 0.9, monotone=False) == pytest.approx([0, 19.02], abs=0.01)
    model = hi.counting(10**6)
    assert ends(model, "feldman-cousins", 0.9) == pytest.approx(ends(model, "neyman", 0.9), abs=1e-4)
    assert ends(model, "feldman-cousins", 0.9) - 1e6 == pytest.approx([-1645, 1645], abs=2)


def test_the_published_table_is_the_default():
    model = hi.counting(0, background=3)
    assert round(hi.interval(model, "feldman-cousins", 0.9).upper, 2) == 1.08
    assert round(hi.interval(model, "feldman-cousins", 0.9, monotone=False).upper, 2) == 0.95


def test_cousins_highland():
    given, expected, check = case("cousins-highland")
    model = hi.counting(column(given["n"]), efficiency_error=given["r"])
    check(hi.interval(model, "cousins-highland", given["cl"]).upper, expected["exact"])
    given, expected, check = case("hybrid-cls-background")
    model = hi.counting(given["n"], background=given["b"], background_error=given["sigma_b"])
    check(hi.interval(model, "cousins-highland", given["cl"], cls=True).upper, expected)
    check(hi.interval(model, "bayesian", given["cl"]).upper, expected)


@pytest.mark.parametrize(("method", "option"), [("classical", "side"), ("profile", "side"), ("neyman", "ordering")])
def test_gaussian_limits(method, option):
    given, expected, check = case("gaussian-limits-68-17")
    model = hi.gaussian(given["x"], given["sigma"])
    assert ends(model, method, 0.9, **{option: "upper"})[0] == -np.inf
    check(ends(model, method, 0.9, **{option: "upper"})[1], expected["upper"])
    check(ends(model, method, 0.9, **{option: "lower"})[0], expected["lower"])
    check(ends(model, method, 0.9, **{option: "central"}), expected["central"])
    given, expected, check = case("gaussian-quantile-table")
    for side, kind in (("central", "central"), ("upper", "one_sided")):
        levels = given["cl"] + expected[f"{kind}_cl"]
        found = [hi.interval(hi.gaussian(0, 1), method, cl, **{option: side}).upper for cl in levels]
        check(found, expected[f"{kind}_z"] + given["z"])


def test_bounded_gaussian():
    given, expected, check = case("bounded-gaussian-upper-limits")
    model = hi.gaussian(given["x"], 1, lower=0)
    for cl in given["cl"]:
        for method, key in [("classical",) * 2, ("shifted",) * 2, ("bayesian", "bayes_flat"), ("cls", "bayes_flat")]:
            check(hi.interval(model, method, cl).upper, expected[str(cl)][key])
        check(hi.interval(model, "bayesian", cl, calculator="quadrature").upper, expected[str(cl)]["bayes_flat"])
        constrained = np.maximum(expected[str(cl)]["classical"], stats.norm.ppf(cl) - 1)
        check(hi.interval(model, "power-constrained", cl).upper, constrained)
    given, expected, check = case("neutrino-mass-limits")
    model = hi.gaussian(given["x"], given["sigma"], lower=0)
    for method, key in [("classical",) * 2, ("shifted",) * 2, ("bayesian", "bayes_flat")]:
        check(hi.interval(model, method, given["cl"]).upper, expected[key])
    check(hi.interval(model, "neyman", given["cl"], ordering="upper").upper, expected["classical"])


def test_feldman_cousins_gaussian():
    given, expected, check = case("fc-gaussian")
    model = hi.gaussian(given["x"], 1, lower=0)
    check([ends(model, "feldman-cousins", cl) for cl in given["cl"]], expected)
    check(ends(model, "neyman", given["cl"][1]), expected[1])


def test_flip_flop():
    given, expected, check = case("flip-flop-belt")
    check(ends(hi.gaussian(given["x"], 1, lower=0), "flip-flop", 0.95, threshold=given["threshold"]), expected)


def test_student_t_tails():
    given, expected, check = case("student-t-residuals")
    models = [hi.estimator(x, lambda mu: stats.t(given["dof"], mu, given["scale"])) for x in given["x"]]
    check([np.exp(-model.twice_nll([0]) / 2) for model in models], expected["pdf"])
    check([hi.Construction(model, 0.9, "lower").p_value(0.0) for model in models], expected["tail"])


def test_binomial():
    given, expected, check = case("binomial-intervals")
    model = hi.binomial(*np.transpose(given["k_n"]))
    for cl, table in zip(given["cl"], expected, strict=True):
        for method, values in table.items():
            check(ends(model, method, cl), values)
        check(ends(model, "neyman", cl, ordering="central"), table["clopper_pearson"])
    given, expected, check = case("binomial-pmf-n5")
    check([[np.exp(-hi.binomial(k, 5).twice_nll([p]) / 2) for k in range(6)] for p in given["p"]], expected["pmf"])
    belt = hi.belt(hi.binomial(2, 5), 0.68, "central", [0.5])
    check([*belt.lowest, *belt.highest, *belt.probability], [1, 4, expected["content"][0]])
    belt = hi.belt(hi.binomial(2, 5), 0.68, "shortest", [0.8])
    check([*belt.lowest, *belt.highest, *belt.probability], [4, 5, expected["content"][1]])


def test_ratio_of_two_counts():
    given, expected, check = case("branching-fraction-conditional")
    check(ends(hi.binomial(3, 15), "clopper-pearson", given["cl"]), expected["fraction"])
    check(ends(hi.ratio(3, 12), "clopper-pearson", given["cl"]), expected["ratio"])
    check(ends(hi.ratio(3, 12), "neyman", given["cl"], ordering="central"), expected["ratio"])


EFFICIENCY_METHODS = {
    "ClopperPearson": ("clopper-pearson", {}),
    "Wilson": ("wilson", {}),
    "AgrestiCoull": ("agresti-coull", {}),
    "Normal": ("wald", {"clip": True}),
    "FeldmanCousins": ("feldman-cousins", {}),
    "MidPInterval": ("mid-p", {}),
    "BayesianUniform": ("bayesian", {}),
    "BayesianUniformShortest": ("bayesian", {"side": "shortest"}),
    "BayesianJeffreys": ("bayesian", {"prior": "jeffreys"}),
    "BayesianJeffreysShortest": ("bayesian", {"prior": "jeffreys", "side": "shortest"}),
}


@pytest.mark.parametrize("name", EFFICIENCY_METHODS)
def test_efficiency_intervals_against_root(name):
    method, options = EFFICIENCY_METHODS[name]
    for found in ROOT["efficiency_intervals"]:
        given = found["inputs"]
        if name in found["expected"]:
            ours = ends(hi.binomial(given["passed"], given["total"]), method, given["cl"], **options)
            assert ours == pytest.approx(found["expected"][name], abs=1e-8), given


def test_poisson_priors():
    given, expected, check = case("poisson-upper-priors")
    model = hi.counting(given["n"])
    check(hi.interval(model, "classical", 0.95).upper, expected["classical"])
    check(hi.interval(model, "bayesian", 0.95).upper, expected["bayes_flat"])
    for prior in (1, lambda mu: mu):
        check(hi.interval(model, "bayesian", 0.95, prior=prior).upper, expected["bayes_prior_mu"])


def test_lifetime():
    given, expected, check = case("exponential-lifetime-interval")
    for n, values in zip(given["n"], expected, strict=True):
        model = hi.estimator(given["tau_hat"], lambda tau, n=n: stats.gamma(n, scale=tau / n), lower=0)
        check(ends(model, "neyman", 0.6826894921370859, ordering="central"), values["exact_interval"])
        check(hi.interval(model, "profile", 0.6826894921370859).errors, [values["minus"], values["plus"]])


def test_conditioning_on_the_range_of_a_uniform_sample():
    given, expected, check = case("box-location-ancillary")
    for (low, high), allowed, conditional in zip(
        given["samples"], expected["allowed"], expected["conditional"], strict=True
    ):
        model = hi.estimator((low + high) / 2, lambda mu, w=1 - high + low: stats.uniform(mu - w / 2, w))
        check(ends(model, "neyman", given["cl"], ordering="central"), conditional)
        # The likelihood is flat, so that any level gives the whole allowed range.
        assert ends(model, "profile", 0.9) == pytest.approx(allowed, abs=1e-5)
    model = hi.estimator(0, lambda mu: stats.triang(0.5, mu - 0.5))
    check(hi.interval(model, "neyman", given["cl"], ordering="central").upper, expected["unconditional_half_width"])


def test_profile_on_off():
    given, expected, check = case("rolke-on-off")
    model = hi.on_off(given["x"], given["y"], given["tau"])
    profile = hi.Profile(model)
    check(profile.best.values[0], [expected["mu_hat"], expected["b_hat"]])
    check([profile.at(mu).values[0, 1] for mu in given["scan"]], expected["b_profiled"])
    check([profile.delta(mu)[0] for mu in given["scan"]], expected["minus_2_ln_lambda"])
    for method in ("profile", "rolke"):
        check(ends(model, method, given["cl"]), expected["interval"])


def test_profile_with_an_efficiency():
    given, expected, check = case("rolke-binomial-efficiency")
    model = hi.counting(given["x"], 1, M.Poisson(given["y"], given["tau"]), M.Binomial(given["z"], given["m"]))
    check(ends(model, "profile", given["cl"]), expected["interval"])
    given, expected, check = case("rolke-gaussian-efficiency")
    for row, error in enumerate(given["sigma_e"]):
        model = hi.counting(given["x"], 1, given["y"], given["z"], background_error=0.4, efficiency_error=error)
        check(ends(model, "profile", given["cl"]), [0, expected["upper"][row] or np.inf])
        found = [hi.Profile(model).delta(mu)[0] for mu in [*given["scan"], 1e12]]
        check(found, [*expected["minus_2_ln_lambda"][row], expected["plateau"][row]])


def test_full_construction():
    given, expected, check = case("neyman-nuisance-projection")
    model = hi.on_off(given["x"], given["y"], given["tau"])
    profiled = hi.Construction(model, 0.95)
    projected = hi.Construction(model, 0.95, nuisances="project", ranges={"background": given["b_range"]})
    for mu, values in zip(given["mu"], expected, strict=True):
        check([profiled.p_value(mu), projected.p_value(mu)], [values["p_profile"], values["p_supremum"]])


def test_rolke_against_root():
    for found in ROOT["rolke"]:
        given, expected = found["inputs"], found.get("corrected", found["expected"])
        background = M.Poisson(given["y"], given["tau"]) if "y" in given else given.get("b")
        background = M.Gaussian(given["bm"], given["sdb"]) if "bm" in given else background
        efficiency = M.Binomial(given["z"], given["m"]) if "z" in given else given.get("e")
        efficiency = M.Gaussian(given["em"], given["sde"]) if "em" in given else efficiency
        ours = ends(hi.counting(given["x"], 1, background, efficiency), "rolke", given["cl"], bounded=given["bounded"])
        lower, upper = expected["lower"], float(expected["upper"])
        assert ours == pytest.approx([lower, upper], abs=1e-4 * max(1, upper if upper < np.inf else 1)), given
