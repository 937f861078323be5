"""Binned likelihoods with several minima, against fine grids and against many random starts."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.special import xlogy

import hepinfer as hi

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "minima.py"))


def model_of(templates, observed, parameter, **options):
    samples = [hi.Sample(f"s{k}", own, [hi.Formula(text)]) for k, (text, own) in enumerate(templates.items())]
    return hi.binned([hi.Channel("sr", samples, observed)], poi=parameter.name, parameters=[parameter], **options)


def on_grid(means, counts):
    return 2 * (means - xlogy(counts, means)).sum(axis=-1)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
@pytest.mark.parametrize("start", [-30, 0, 1])
def test_second_root_of_a_quadratic_yield(unit, start):
    templates = {"1": [100, 40], "c": np.array([20, 6]) / unit, "c^2": np.array([4, 2.5]) / unit**2}
    fit = hi.fit(model_of(templates, [124, 94], hi.Parameter("c", start * unit)))
    assert fit.valid and fit.values["c"] == pytest.approx(-6 * unit)


def test_every_verb_sees_past_a_minimum_at_zero():
    templates = {"1": np.array([2000, 600]), "c": np.array([-120, -40]), "c^2": np.array([20, 10])}
    counts = templates["1"] + 6 * templates["c"] + 36 * templates["c^2"]
    model = model_of(templates, counts, hi.Parameter("c", 1, 0, 20))
    assert hi.fit(model).values["c"] == pytest.approx(6)
    z = np.sqrt(on_grid(templates["1"], counts) - on_grid(counts, counts))
    assert hi.significance(model, calculator="asymptotic").z == pytest.approx(z)
    assert hi.limit(model, calculator="asymptotic").upper > 6
    # The background can fake either branch. A sum over all pairs of counts gives p = 2.82e-6, and so less than √q0.
    assert hi.significance(model).z == pytest.approx(4.539, abs=0.05)


def test_toys_reach_the_lowest_minimum_whatever_their_batch():
    constant, linear, square = np.array([[100, 40], [20, 9], [4, 2.0]])
    model = model_of({"1": constant, "c": linear, "c^2": square}, [124, 51], hi.Parameter("c", 1))
    toys = model.generate(np.ones(1), np.random.default_rng(0), 200)
    c = np.linspace(-10, 6, 4001)[:, None]
    heights = on_grid(constant + c * linear + c * c * square, toys[:, None])
    found = hi.Profile(model, toys).best.values
    assert 20 < np.sum(found < -2.5) < 180
    reached = on_grid(constant + found * linear + found**2 * square, toys)
    assert (reached < heights.min(axis=1) + 1e-5).all()
    assert np.array_equal(hi.Profile(model, toys[7:9]).best.values, found[7:9])


@pytest.mark.parametrize("start", [-0.5, 0.5])
def test_of_equal_minima_the_nearest_is_kept(start):
    model = model_of({"1": [10, 20], "c^2": [5, 1]}, [30, 24], hi.Parameter("c", start))
    assert hi.fit(model).values["c"] == pytest.approx(4 * start)


@pytest.mark.parametrize("start", [0, 1, 50])
@pytest.mark.parametrize("counts", [[95, 45, 28], [130, 60, 30], [101, 57, 22], [160, 150, 25]])
def test_interference_with_its_cusp_at_zero(start, counts):
    signal, both, background = np.array([[30, 25, 2], [65, 35, 19], [110, 50, 25.0]])
    templates = {"mu - sqrt(mu)": signal, "sqrt(mu)": both, "1 - sqrt(mu)": background}
    root = np.linspace(0, 5, 50_001)[:, None]
    heights = on_grid((root**2 - root) * signal + root * both + (1 - root) * background, np.array(counts))
    fit = hi.fit(model_of(templates, counts, hi.Parameter("mu", start, 0)))
    assert fit.valid and np.sqrt(fit.values["mu"]) == pytest.approx(root[heights.argmin(), 0], abs=1e-4)


def test_coupling_with_a_wide_constraint_is_searched():
    templates, wide = {"1": [100, 40], "c": [20, 6], "c^2": [4, 2.5]}, {"c": hi.GaussianConstraint(0, 20)}
    fit = hi.fit(model_of(templates, [124, 94], hi.Parameter("c", 1), constraints=wide))
    assert fit.values["c"] == pytest.approx(-6, abs=0.01)


@pytest.mark.parametrize("formula", ["mu * k", "mu * 1.2^k"])
def test_products_and_monotonic_systematics_cost_no_further_fit(formula):
    sample = hi.Sample("s", [10.0, 20.0], [hi.Formula(formula)])
    model = hi.binned([hi.Channel("sr", [sample], [12, 19])], constraints={"k": hi.GaussianConstraint(1, 0.5)})
    hi.Profile(model).at(1.0)
    assert model.likelihood.solver.work.tally[0] < 10


@pytest.mark.parametrize("formula", ["exp(c)", "1 / c", "log(c)", "c^c", "abs(c)^1.5", "c^2 / (1 + c^2)", "cos(c)"])
@pytest.mark.parametrize("start", [1e-200, 0.7, 200])
def test_search_survives_singular_formulas(formula, start):
    model = model_of({"1": [1e3, 1e3], formula: [20, 10]}, [1015, 1007.5], hi.Parameter("c", 0.7))
    found = hi.Profile(model, start=np.array([start])).best
    assert model.expected(found.values[0]) == pytest.approx([1015, 1007.5], abs=1e-3)


@pytest.mark.parametrize("kind", BENCHMARK["KINDS"])
def test_random_models(kind):
    for seed in range(4 if "10" in kind else 20):
        assert max(BENCHMARK["shortfalls"](kind, seed)[0]) < BENCHMARK["MISSED"], seed


def test_fit_returns_from_a_far_null():
    """Without a signal the systematics are pulled far out, and it is they that overshoot on the way back."""
    rng = np.random.default_rng(0)
    signal, background = 2e4 * rng.uniform(0.5, 1, (2, 12))
    shifts = background * rng.normal(0, 0.03, (20, 12))
    modifiers = [hi.HistoSys(f"s{k}", background + own, background - 0.8 * own) for k, own in enumerate(shifts)]
    modifiers += [hi.NormSys(f"n{k}", 1.05, 0.96) for k in range(3)]
    samples = [hi.Sample("s", signal, [hi.NormFactor("mu")]), hi.Sample("b", background, modifiers)]
    model = hi.binned([hi.Channel("sr", samples, signal + background)])
    profile = hi.Profile(model)
    assert profile.at(0.0).twice_nll[0] > model.twice_nll() + 100
    assert profile.best.values[0] == pytest.approx(model.parameters.start, abs=1e-4)
