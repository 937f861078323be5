import numpy as np
import pytest
from scipy import stats

import hepinfer as hi
from references import WORKED

ONE_SIGMA = 0.6826894921370859


def case(name):
    return WORKED[name]["inputs"], WORKED[name]["expected"]


def check(study, expected):
    assert study.calculator == "exact"
    assert not study.error.any()
    assert study.coverage == pytest.approx(expected, abs=1e-8)


def test_flip_flopping_undercovers():
    given, expected = case("flip-flop-coverage")
    for (alpha, threshold), row in zip(given["settings"], expected, strict=True):
        check(hi.coverage(hi.gaussian(0, 1, lower=0), "flip-flop", given["mu"], 1 - alpha, threshold=threshold), row)


def test_relevant_subsets():
    given, expected = case("relevant-subset-coverage")
    for k, row in zip(given["k"], expected, strict=True):
        study = hi.coverage(hi.gaussian(0, 1), "classical", given["mu"], given["cl"], given=lambda x, k=k: x[0] < k)
        check(study, row)
        assert study.subset == pytest.approx(stats.norm.cdf(k, given["mu"]))


def test_two_instruments():
    given, expected = case("cox-two-instruments")
    width = expected["unconditional_half_width"]
    for sigma, covered, conditional in zip(
        given["sigma"], expected["coverage_given_instrument"], expected["conditional_half_width"], strict=True
    ):
        model = hi.gaussian(0, sigma)
        check(hi.coverage(model, lambda one, cl: (one.data[0] - width, one.data[0] + width), [0], 0.95), [covered])
        assert hi.interval(model, "profile", given["cl"]).upper == pytest.approx(conditional, rel=1e-7)


def test_poisson_coverage():
    given, expected = case("poisson-error-bar-coverage")
    for method, row in expected.items():
        check(hi.coverage(hi.counting(0), method, given["mu"], given["cl"]), row)
    given, expected = case("poisson-upper-limit-coverage")
    check(hi.coverage(hi.counting(0), "classical", given["s"], 0.95), expected["classical_b0"])
    for method in ("classical", "cls"):
        check(hi.coverage(hi.counting(0, background=given["b"]), method, given["s"], 0.95), expected[method])
    given, expected = case("fc-poisson-coverage")
    check(hi.coverage(hi.counting(0, background=3), "feldman-cousins", given["s"], 0.9, monotone=False), expected)


def test_binomial_coverage():
    given, expected = case("binomial-coverage")
    for cl, table in zip(given["cl"], expected, strict=True):
        for method, row in table.items():
            check(hi.coverage(hi.binomial(0, given["n"]), method, given["p"], cl), row)


def test_continuous_constructions_cover_exactly():
    model = hi.gaussian(0, 2, lower=0)
    check(hi.coverage(model, "feldman-cousins", [0, 0.5, 3], 0.9), [0.9] * 3)
    check(hi.coverage(model, "neyman", [0.5], 0.9), [0.9])


@pytest.mark.parametrize("side", ["central", "upper", "lower"])
def test_a_shortcut_agrees_with_whole_intervals(side):
    def whole(model, cl):
        return hi.interval(model, "profile", cl, side=side)

    model = hi.counting(0, background=1.5)
    check(
        hi.coverage(model, "profile", [0, 0.7, 4], 0.9, side=side), hi.coverage(model, whole, [0, 0.7, 4], 0.9).coverage
    )


def test_toys_agree_with_the_sum_for_any_workers():
    model = hi.on_off(3, 4, 2)
    exact = hi.coverage(model, "profile", [0.5, 3], ONE_SIGMA)
    toys = hi.coverage(model, "profile", [0.5, 3], ONE_SIGMA, calculator="toys", toys=4000)
    assert np.all(abs(toys.coverage - exact.coverage) < 4 * toys.error)
    assert toys.error == pytest.approx(np.sqrt(exact.coverage * (1 - exact.coverage) / 4000), rel=0.05)
    again = hi.coverage(model, "profile", [0.5, 3], ONE_SIGMA, calculator="toys", toys=4000, workers=2)
    assert np.array_equal(again.coverage, toys.coverage)


def test_gaussian_power():
    given, expected = case("gaussian-power")
    for side, key in (("lower", "one_sided"), ("central", "two_sided")):
        study = hi.power(hi.gaussian(0, given["n"] ** -0.5), "profile", given["mean"], 1 - given["alpha"], side=side)
        assert study.power == pytest.approx(expected[key], rel=1e-7)
    critical = hi.gaussian(expected["critical_mean"], 0.25)
    assert hi.interval(critical, "classical", 0.95, side="lower").lower == pytest.approx(0, abs=1e-9)


def test_power_against_the_sample_size():
    study = hi.power(lambda n: hi.gaussian(0, n**-0.5), "classical", [0.2, 0.5], sizes=[4, 16, 64], side="lower")
    assert study.power == pytest.approx(stats.norm.sf(stats.norm.isf(0.05) - np.outer([2, 4, 8], [0.2, 0.5])))


def test_on_off_sensitivity():
    given, expected = case("on-off-sensitivity")
    model = hi.on_off(given["b"], given["b"], given["tau"], signal=given["s"]).configure(bounds={"mu": (None, None)})

    def q1(data):
        profile = hi.Profile(model.with_data(data))
        return profile.delta(1.0)[0] * (profile.best.values[0, 0] <= 1)

    assert q1(model.data) == pytest.approx(expected["q1_asimov"], rel=1e-6)
    assert hi.bias(model, 0, q1).median[0] == pytest.approx(expected["q1_median_exact"], rel=1e-6)
    assert hi.power(model, "profile", 1, null=1, side="upper").power[0] == pytest.approx(
        expected["size_exact"], rel=1e-6
    )


def test_bias_is_summed_exactly():
    study = hi.bias(hi.counting(0, signal=2), [1, 10])
    assert study.calculator == "exact"
    assert study.bias == pytest.approx([0, 0], abs=1e-8)
    assert study.mse == pytest.approx([0.5, 5])
    n = np.arange(1, 100)
    assert study.pull_mean[0] == pytest.approx(np.average((n - 2) / np.sqrt(n), weights=stats.poisson.pmf(n, 2)))
    assert study.without_pull[0] == pytest.approx(np.exp(-2))


def test_bias_with_toys():
    study = hi.bias(hi.gaussian(0, 2, lower=0, offset=hi.measured.Gaussian(1, 1.5)), [0, 30], toys=1500)
    assert np.all(abs(study.bias - [2.5 / np.sqrt(2 * np.pi), 0]) < 4 * study.bias_error)
    assert abs(study.pull_width[1] - 1) < 4 * study.pull_width_error[1] < 0.1
    study = hi.bias(hi.gaussian(0, 1), [2], lambda data: (data[0] / 2, 0.25))
    assert abs(study.mse[0] - 1.25) < 4 * study.mse_error[0]
    assert (study.pull_mean[0], study.pull_width[0]) == pytest.approx((-4, 2), abs=0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hi.coverage(hi.counting(0), "garwood", [-1], 0.9), "outside its bounds"),
        (lambda: hi.coverage(hi.counting(0), "garwood", [1], 90), "write 0.9"),
        (lambda: hi.coverage(hi.counting(0), "garwood", [], 0.9), "at least one"),
        (lambda: hi.coverage(hi.counting([0, 1]), "garwood", [1], 0.9), "separate experiments"),
        (lambda: hi.coverage(hi.counting(0, 1, 2, background_error=1), "profile", 1, calculator="exact"), "continuous"),
        (lambda: hi.power(hi.counting(0), "garwood", [1], sizes=[1]), "function that builds"),
        (lambda: hi.bias(hi.counting(0), [1], lambda data: "one"), "must return a number"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(hi.HepinferError, match=message):
        call()
