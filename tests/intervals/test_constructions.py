import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import hepinfer as hi
from hepinfer.stats import feldman_cousins

ORDERINGS = ["likelihood-ratio", "probability", "shortest", "central", "upper", "lower"]
levels = st.floats(0.5, 0.995)


def ends(found):
    return [found.lower, found.upper]


def two_bins(data, background, *modifiers):
    signal = hi.Sample("signal", [20.0, 60.0], [hi.NormFactor("mu")])
    return hi.binned([hi.Channel("region", [signal, hi.Sample("background", background, modifiers)], data)])


@settings(max_examples=8)
@given(st.sampled_from(ORDERINGS), st.integers(1, 3), levels)
def test_binomial_constructions_never_undercover(ordering, trials, cl):
    found = hi.interval(hi.binomial(np.arange(trials + 1), trials), "neyman", cl, ordering=ordering)
    # Coverage is lowest just outside the ends of the intervals.
    p = np.clip(np.concatenate([found.lower - 1e-8, found.upper + 1e-8, np.linspace(0, 1, 201)]), 0, 1)[:, None]
    covered = (stats.binom.pmf(np.arange(trials + 1), trials, p) * found.contains(p)).sum(axis=1)
    assert covered.min() >= cl - 1e-9


@settings(max_examples=15)
@given(st.floats(0, 30), levels, st.sampled_from([("feldman-cousins", {"monotone": False}), ("garwood", {})]))
def test_poisson_intervals_never_undercover(background, cl, choice):
    found = hi.interval(hi.counting(np.arange(130), background=background), choice[0], cl, **choice[1])
    s = np.concatenate([found.lower - 1e-8, found.upper + 1e-8])
    s = s[(s >= 0) & (s < 25), None]
    assert (stats.poisson.pmf(np.arange(130), s + background) * found.contains(s)).sum(axis=1).min() >= cl - 1e-9


@settings(max_examples=25)
@given(st.sampled_from(ORDERINGS), st.floats(0, 8), st.floats(0, 12), levels)
def test_poisson_belts_hold_the_level(ordering, background, signal, cl):
    belt = hi.belt(hi.counting(0, background=background), cl, ordering, [signal])
    counts = np.arange(belt.lowest[0], belt.highest[0] + 1)
    assert stats.poisson.pmf(counts, signal + background).sum() >= cl - 1e-9


def test_the_full_construction_never_undercovers():
    model = hi.on_off(0, 0, 1).configure(start={"background": 0.05})
    settings = {"nuisances": "project", "ranges": {"background": (0, 1)}}
    accepted = [
        hi.Construction(model.with_data([n, m]), 0.8, **settings).accepts(0.4) for n in range(4) for m in range(3)
    ]
    for b in (0, 0.05, 0.3):
        probability = np.outer(stats.poisson.pmf(range(4), 0.4 + b), stats.poisson.pmf(range(3), b)).ravel()
        assert 0.8 <= probability @ accepted < probability.sum()


@settings(max_examples=12)
@given(st.integers(0, 40), st.floats(0, 40), levels)
def test_the_general_construction_equals_the_closed_form(n, background, cl):
    model = hi.counting(n, 2.5, background)
    general, closed = hi.interval(model, "neyman", cl), hi.interval(model, "feldman-cousins", cl, monotone=False)
    assert ends(general) == pytest.approx(ends(closed), abs=1e-7)
    assert np.ravel(general.holes) == pytest.approx(np.ravel(closed.holes), abs=1e-6)


@settings(max_examples=5)
@given(st.integers(0, 60), st.integers(0, 60), levels)
def test_the_general_construction_equals_the_closed_form_for_fractions(passed, failed, cl):
    model = hi.binomial(passed, passed + failed)
    assert ends(hi.interval(model, "neyman", cl)) == pytest.approx(
        ends(hi.interval(model, "feldman-cousins", cl)), abs=1e-8
    )


@pytest.mark.parametrize(("n", "cl"), [(0, 0.68), (1, 0.99), (4, 0.9)])
def test_the_published_limit_is_the_supremum_over_larger_backgrounds(n, cl):
    background = np.linspace(0, 30, 1501)
    running = np.maximum.accumulate(feldman_cousins.poisson(n, background, cl, False)[1][::-1])[::-1]
    excess = feldman_cousins.poisson(n, background[:1200:10], cl)[1] - running[:1200:10]
    assert excess.min() > -1e-9
    assert excess.max() < 0.02


def test_holes_empty_intervals_and_infinite_limits_are_reported():
    found = hi.interval(hi.counting(0, background=2.5), "neyman", 0.9)
    ((low, high),) = found.holes
    assert not hi.Construction(hi.counting(0, background=2.5), 0.9).accepts((low + high) / 2)
    assert "several pieces" in str(found)
    found = hi.interval(hi.on_off(0, 30, 2), "neyman", 0.9, ordering="upper")
    assert found.empty
    assert "empty" in str(found)
    found = hi.interval(hi.counting(3), "neyman", 0.9, ordering="lower")
    assert found.upper == np.inf
    assert "no finite upper limit" in str(found)


def test_a_best_fit_at_infinity():
    fraction = np.array(ends(hi.interval(hi.binomial(5, 5), "profile", 0.9)))[0]
    assert ends(hi.interval(hi.ratio(5, 0), "profile", 0.9)) == pytest.approx([fraction / (1 - fraction), np.inf])
    central = hi.interval(hi.ratio(5, 0), "neyman", 0.9, ordering="central")
    assert ends(central) == pytest.approx(ends(hi.interval(hi.ratio(5, 0), "clopper-pearson", 0.9)))


@pytest.mark.parametrize("side", ["upper", "lower"])
def test_infinite_estimates_among_the_outcomes_tie_no_others(side):
    model = hi.ratio([3, 0, 1], [4, 2, 1])
    found, expected = hi.interval(model, "neyman", ordering=side), hi.interval(model, "clopper-pearson", side=side)
    assert np.array(ends(found)) == pytest.approx(np.array(ends(expected)))


def test_a_stated_bound_is_not_passed_off_as_a_limit():
    found = hi.interval(two_bins([1020, 560], [1000, 500]), "profile", 0.95, bounds={"mu": (0, 1.2)})
    assert "any limit lies above 1.2" in str(found)


def test_a_range_for_the_minimiser_is_passed():
    samples = [hi.Sample("signal", [0.2, 0.3], [hi.NormFactor("mu")]), hi.Sample("background", [10.0, 5.0])]
    free = hi.binned([hi.Channel("region", samples, [11, 5])])
    ranged = hi.binned([hi.Channel("region", samples, [11, 5])], parameters=[hi.Parameter("mu", 1, 0, 10)])
    for method in ("profile", "bayesian"):
        found = hi.interval(ranged, method)
        assert found.upper == pytest.approx(hi.interval(free, method).upper)
        assert "was lifted" in str(found)
        assert hi.interval(ranged, method, bounds={"mu": (0, 10)}).upper <= 10 < found.upper


def test_both_solutions_of_a_quadratic_yield_are_found():
    model = hi.custom(lambda c: ((30 - 30 * c**2 - 3 * c) / 2) ** 2, parameters={"c": 0.5}, errordef=1, poi="c")
    found, z = hi.interval(model, "profile", 0.9), stats.norm.isf(0.05)
    expected = np.sort([*np.roots([30, 3, -30 - 2 * z]), *np.roots([30, 3, -30 + 2 * z])])
    assert found.pieces.ravel() == pytest.approx(expected, rel=1e-5)
    assert list(found.contains([-1.05, 0, 0.95])) == [True, False, True]
    assert hi.posterior(model, 0.9, side="shortest").pieces.ravel() == pytest.approx(expected, abs=2e-3)
    with pytest.raises(hi.UnsupportedError, match="separate peaks"):
        hi.posterior(model, calculator="mcmc")


def test_the_sign_of_a_width_is_no_second_solution():
    x = np.linspace(-3, 3, 20)
    found = hi.interval(hi.xy("gaus", x, 10 * np.exp(-x * x / 2), 0.3), poi="Sigma")
    assert ends(found) == pytest.approx([1, 1], abs=0.05)


def test_the_sign_of_a_width_is_no_second_solution_in_other_functions():
    x = np.random.default_rng(0).normal(size=2000)
    own = hi.custom(lambda s=1.0: 0.5 * (x @ x / s**2 + len(x) * np.log(s**2)))
    for model in (own, hi.unbinned(hi.shapes.Function("exp(-0.5*(x/s)^2)"), x, (-5, 5))):
        assert ends(hi.interval(model)) == pytest.approx([1, 1], abs=0.05)


def test_a_periodic_likelihood_gives_one_period_or_those_within_its_bounds():
    model = hi.custom(lambda phi: 20 - 20 * np.cos(phi), parameters={"phi": 0.1}, errordef=1, poi="phi")
    end = np.arccos(1 - 3.841459 / 20)
    for bounds in (None, {"phi": (-3, 3)}):
        assert ends(hi.interval(model, bounds=bounds)) == pytest.approx([-end, end], rel=1e-5)
    assert hi.interval(model, bounds={"phi": (-3, 9)}).upper == pytest.approx(2 * np.pi + end, rel=1e-5)


def test_toys_find_an_island():
    model = hi.counting(0, background=2.5)
    toys, exact = (hi.interval(model, "neyman", 0.9, calculator=name, toys=4000) for name in ("toys", "exact"))
    assert toys.upper == pytest.approx(exact.upper, abs=0.02)


@pytest.mark.parametrize("ordering", ORDERINGS)
def test_toys_agree_with_the_exact_construction(ordering):
    model = hi.gaussian(2.5, 1, lower=0)
    toys = hi.interval(model, "neyman", 0.9, ordering=ordering, calculator="toys", toys=4000)
    exact = hi.interval(model, "neyman", 0.9, ordering=ordering)
    assert (toys.calculator, exact.calculator) == ("toys", "exact")
    assert max(toys.mc_error) < 0.06
    assert ends(toys) == pytest.approx(ends(exact), abs=0.25 if ordering == "shortest" else 4 * max(toys.mc_error))


def test_the_monte_carlo_error_is_the_spread_between_seeds():
    found = [
        hi.interval(hi.gaussian(0), "neyman", 0.9, ordering="upper", calculator="toys", toys=500, seed=s)
        for s in range(30)
    ]
    assert np.std([one.upper for one in found]) == pytest.approx(np.mean([one.mc_error[1] for one in found]), rel=0.35)


def test_the_monte_carlo_error_of_cls_counts_only_the_background_tail():
    model, settings = hi.counting(4, background=7), {"cls": True, "calculator": "toys", "toys": 1000}
    found = [hi.interval(model, "cousins-highland", 0.9, seed=seed, **settings) for seed in range(15)]
    assert np.std([one.upper for one in found]) == pytest.approx(np.mean([one.mc_error[1] for one in found]), rel=0.5)


def test_a_binned_model_equals_its_counting_twin():
    samples = [hi.Sample("signal", [2.0], [hi.NormFactor("mu")]), hi.Sample("background", [3.2])]
    model = hi.binned([hi.Channel("region", samples, [2])])
    for ordering in ("likelihood-ratio", "central"):
        twin = hi.interval(hi.counting(2, 2, 3.2), "neyman", 0.9, ordering=ordering)
        assert ends(hi.interval(model, "neyman", 0.9, ordering=ordering)) == pytest.approx(ends(twin), abs=1e-4)


def test_methods_agree_at_high_counts():
    model = two_bins([1090, 790], [1000, 500], hi.NormSys("norm", 1.03, 0.97))
    profile = hi.interval(model, "profile", 0.9)
    tolerance = 0.04 * (profile.upper - profile.lower)
    for method, options in [
        ("feldman-cousins", {}),
        ("cousins-highland", {"ordering": "central"}),
        ("bayesian", {"side": "central"}),
        ("wald", {}),
    ]:
        assert ends(hi.interval(model, method, 0.9, **options)) == pytest.approx(ends(profile), abs=tolerance), method
    serial, shared = (hi.interval(model, "feldman-cousins", 0.9, toys=500, workers=count) for count in (1, 2))
    assert ends(serial) == ends(shared)


def test_an_unbinned_model_with_only_a_yield_equals_a_count():
    shape = hi.shapes.Sum([hi.shapes.Uniform(), hi.shapes.Uniform()], ["signal", 2.0])
    model, twin = hi.unbinned(shape, np.linspace(0.1, 0.9, 30), (0, 1), poi="signal"), hi.counting(30, background=2)
    for method in ("profile", "bayesian", "wald"):
        assert ends(hi.interval(model, method)) == pytest.approx(ends(hi.interval(twin, method)), rel=1e-4)
    toys = hi.interval(model, "feldman-cousins", 0.9, toys=400)
    assert ends(toys) == pytest.approx(ends(hi.interval(twin, "feldman-cousins", 0.9)), abs=4 * max(toys.mc_error))


def test_averaging_with_toys_agrees_with_the_sum():
    model = hi.counting(4, 1, hi.measured.LogNormal(3, kappa=1.4), hi.measured.Binomial(8, 10))
    toys = hi.interval(model, "cousins-highland", 0.9, calculator="toys", toys=3000)
    assert toys.upper == pytest.approx(hi.interval(model, "cousins-highland", 0.9).upper, abs=4 * toys.mc_error[1])


def test_gaussian_belt():
    belt = hi.belt(hi.gaussian(1, 1, lower=0), 0.9, values=[0.5, 4])
    assert belt.probability == pytest.approx([0.9, 0.9], abs=1e-8)
    assert [belt.lowest[1], belt.highest[1]] == pytest.approx(stats.norm.interval(0.9, 4), abs=1e-7)

    def below(above):
        return (0.25 - (above - 0.5) ** 2) / (2 * 0.5)

    above = optimize.brentq(lambda x: np.diff(stats.norm.cdf([below(x), x], 0.5))[0] - 0.9, 1, 4)
    assert [belt.lowest[0], belt.highest[0]] == pytest.approx([below(above), above], abs=1e-6)


def two_signals(data, background):
    samples = [hi.Sample("a", [1.0, 0.0], [hi.NormFactor("a")]), hi.Sample("b", [0.0, 1.0], [hi.NormFactor("b")])]
    return hi.binned([hi.Channel("region", [*samples, hi.Sample("background", background)], data)], poi=["a", "b"])


def test_a_region_equals_a_direct_sum():
    region = hi.region(two_signals([5, 1], [1.0, 2.0]), 0.9, grid=[[0.3, 3.1, 9.2], [0, 1.3]])
    n, background = np.indices((60, 60)).reshape(2, -1).T, np.array([1.0, 2.0])
    with pytest.raises(hi.InputError, match="widen the grid"):
        region.contains(3.1, 1.4)
    for i, j in np.ndindex(3, 2):
        log_p = stats.poisson.logpmf(n, background + np.array([region.x[i], region.y[j]])).sum(axis=1)
        rank = log_p - stats.poisson.logpmf(n, np.maximum(n, background)).sum(axis=1)
        assert region.p[i, j] == pytest.approx(np.exp(log_p[rank <= rank[5 * 60 + 1] + 1e-9]).sum(), abs=1e-6)


def test_a_region_with_toys_tends_to_the_ellipse():
    region = hi.region(two_signals([11000, 11000], [1e4, 1e4]), 0.9, grid=7, toys=500)
    assert (region.calculator, region.notes) == ("toys", ())
    radius = np.sqrt(11000 * stats.chi2.ppf(0.9, 2))
    assert region.contains(1000 + 0.85 * radius, 1000)
    assert not region.contains(1000 + 0.8 * radius, 1000 - 0.8 * radius)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("neyman", {"cl": 90}, "for 90% write 0.9"),
        ("feldmann-cousins", {}, "did you mean 'feldman-cousins'"),
        ("neyman", {"ordering": "centre"}, "did you mean 'central'"),
        ("neyman", {"odering": "central"}, "did you mean 'ordering'"),
        ("neyman", {"ordering": lambda outcomes: 1.0}, "one number"),
        ("neyman", {"calculator": "toys", "toys": 10}, "at least 100 toys"),
        ("neyman", {"calculator": "toys", "cl": 1 - 1e-9}, "would take"),
        ("wilson", {}, "needs a hi.binomial"),
        ("profile", {"fix": ["mu"]}, "is fixed"),
        (lambda model, cl: 3, {}, "must return an Interval"),
    ],
)
def test_refusals(method, options, message):
    with pytest.raises(hi.HepinferError, match=message):
        hi.interval(hi.counting(3), method, **options)


def test_sbottom(public):
    folder = public / "histfactory-json"
    model = hi.load(
        folder / "sbottom_regionA_bkgonly.json.gz", patch=folder / "sbottom_regionA_patch_1300_205_60.json.gz"
    )
    profile = hi.interval(model, "profile", 0.95)
    assert ends(hi.interval(model, "feldman-cousins", 0.95, toys=500)) == pytest.approx(ends(profile), rel=0.25)
