import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

import hepinfer as hi
from references import WORKED

M = hi.measured
BACKGROUNDS = [2.5, M.Gaussian(2.5, 1.5), M.Poisson(4, 2), M.Poisson(0, 2), M.LogNormal(2.5, kappa=1.5)]
BACKGROUNDS += [M.StudentT(2.5, 0.3, 3)]
EFFICIENCIES = [0.8, M.Gaussian(0.8, 0.2), M.Binomial(8, 10), M.Binomial(10, 10), M.LogNormal(0.8, 0.2)]
EFFICIENCIES += [M.StudentT(0.8, 0.05, 4)]


def test_likelihoods_keep_all_constants():
    model = hi.counting(7, 2, M.Poisson(4, 2), M.Binomial(8, 10))
    expected = stats.poisson.logpmf(7, 1.5 * 2 * 0.7 + 3) + stats.poisson.logpmf(4, 6) + stats.binom.logpmf(8, 10, 0.7)
    assert model.twice_nll({"mu": 1.5, "background": 3, "efficiency": 0.7}) == pytest.approx(-2 * expected)
    model = hi.counting(7, 2, M.LogNormal(2, kappa=1.5), M.StudentT(0.8, 0.1, 4))
    expected = stats.poisson.logpmf(7, 5.1) + stats.lognorm.logpdf(2, np.log(1.5), scale=3)
    expected += stats.t.logpdf(0.8, 4, 0.7, 0.1)
    assert model.twice_nll([1.5, 3, 0.7]) == pytest.approx(-2 * expected)
    assert hi.gaussian(3, 2).twice_nll([1]) == pytest.approx(-2 * stats.norm.logpdf(3, 1, 2))
    assert hi.ratio(3, 12).twice_nll([0.5]) == pytest.approx(-2 * stats.binom.logpmf(3, 15, 1 / 3))
    assert hi.counting(5000).twice_nll([5100]) == pytest.approx(-2 * stats.poisson.logpmf(5000, 5100), rel=1e-11)


@pytest.mark.parametrize(("background", "efficiency"), list(itertools.product(BACKGROUNDS, EFFICIENCIES))[1:])
def test_profile_is_the_global_minimum(background, efficiency):
    for n, mu in itertools.product([0, 3, 25], [0, 2, 30]):
        model = hi.counting(n, 1, background, efficiency)
        axes = {"mu": [mu], "background": np.linspace(0, 30, 121), "efficiency": np.linspace(0, 4, 121)}
        grid = np.array(np.meshgrid(*(axes[name] for name in model.parameters))).reshape(len(model.parameters), -1).T
        found = hi.Profile(model).at(mu)
        nearby = (
            found.values
            + np.random.default_rng(0).normal(0, 1e-4, (30, grid.shape[1])) * (np.arange(3) > 0)[: grid.shape[1]]
        )
        rivals = np.clip(np.vstack([grid, nearby]), *model.parameters.box())
        assert found.twice_nll[0] <= model.evaluate_batch(rivals, model.data).min() + 1e-10


@pytest.mark.parametrize(
    "model",
    [hi.counting(6, 2, b, e) for b, e in zip(BACKGROUNDS, EFFICIENCIES[::-1], strict=True)]
    + [hi.ratio(3, 4), hi.binomial(3, 7), hi.gaussian(1, 2, offset=M.StudentT(0, 1, 5))],
)
def test_derivatives(model):
    point = np.array([0.4, 0.9, 0.7])[: len(model.parameters)]
    for function, derivative in ((model.evaluate, model.gradient), (model.gradient, model.hessian)):
        steps = 1e-6 * np.eye(len(point))
        numerical = [(function(point + h, model.data) - function(point - h, model.data)) / 2e-6 for h in steps]
        assert derivative(point, model.data) == pytest.approx(np.array(numerical), rel=1e-6, abs=1e-6)


def test_student_t_constraint():
    case = WORKED["student-t-constraint"]
    for name, offset in (("student", M.StudentT(0, 1.11, 10)), ("gaussian", M.Gaussian(0, 1.11))):
        z = [np.sqrt(hi.Profile(hi.gaussian(x, 1, offset=offset)).delta(0)[0]) for x in case["inputs"]["x"]]
        assert z == pytest.approx(case["expected"][name], rel=1e-6)


def test_enumeration_holds_the_probability():
    model = hi.counting(7, 2, M.Poisson(4, 2), M.Binomial(8, 10))
    values = model.parameters.vector()
    batch = model.enumerate(values, 1e-9, 10**6)
    assert 0 <= 1 - np.exp(-model.evaluate_batch(values, batch) / 2).sum() < 1e-9
    assert model.enumerate(values, 1e-9, 100) is None
    assert hi.gaussian(0, 1).enumerate(np.zeros(1), 1e-9, 100) is None


def test_toys_fluctuate_the_auxiliary_data_or_the_parameters():
    model = hi.on_off(8, 15, 5, signal=2)
    toys = model.generate(model.parameters.vector(), hi.stream(0), 40_000)
    assert toys.mean(axis=0) == pytest.approx([5, 15], rel=0.01)
    toys = model.generate_from_priors(model.parameters.vector(), hi.stream(0), 40_000)
    assert (toys[:, 1] == 15).all()
    assert (toys[:, 0].mean(), toys[:, 0].var()) == pytest.approx((5.2, 5.2 + 16 / 25), rel=0.02)


def test_arrays_are_separate_experiments():
    model = pickle.loads(pickle.dumps(hi.on_off([[1], [2]], [3, 6, 9], 3)))
    assert model.shape == (2, 3)
    assert [one.parameters["background"].start for one in model.experiments()] == [1, 2, 3, 1, 2, 3]
    assert {one.parameters["background"].start for one in model.configure(fix={"background": 0}).experiments()} == {0}
    with pytest.raises(hi.UnsupportedError, match="6 separate experiments"):
        model.twice_nll()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: hi.counting(-1), "cannot be negative.*nothing subtracted"),
        (lambda: hi.counting([1, 2.5]), "whole number, not 2.5 at index 1"),
        (lambda: hi.counting(1, background=-1), "background cannot be negative"),
        (lambda: hi.counting([1, 2], background=[1, 2, 3]), "matching shapes"),
        (lambda: hi.counting(float("nan")), "finite"),
        (lambda: hi.counting(3).with_data(-2), "cannot give the value -2"),
        (lambda: hi.binomial(7, 5), "successes first"),
        (lambda: hi.binomial(0.3, 5), "fraction"),
        (lambda: hi.gaussian(1, 0), "sigma must be positive"),
        (lambda: M.LogNormal(1, kappa=0.2), "1.2 for an error of 20%"),
    ],
)
def test_bad_input_says_what_was_meant(build, message):
    with pytest.raises(hi.InputError, match=message):
        build()
