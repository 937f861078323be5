"""Every shape against an independent density, its own integrals, derivatives and samples."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import hepinfer as hi
from hepinfer import shapes as sh

RANGE = (1.0, 9.0)


def P(name, start):
    return hi.Parameter(name, start)


def scalar_function(x, a=0.5, b=2.0):
    return 1 + a * math.sin(b * x) if x > 3 else 1.0


def double_crystal_ball(x):
    z = (x - 5) / 0.6
    low, high = stats.crystalball(1.1, 3), stats.crystalball(1.6, 2)
    return np.where(z < 0, low.pdf(z) / low.pdf(0), high.pdf(-z) / high.pdf(0))


CASES = {
    "gaussian": (sh.Gaussian(P("m", 4), P("s", 1.5)), stats.norm(4, 1.5).pdf),
    "exponential": (sh.Exponential(P("c", -0.4)), lambda x: np.exp(-0.4 * x)),
    "flat exponential": (sh.Exponential(P("c", 0)), lambda x: 1 + 0 * x),
    "power law": (sh.PowerLaw(P("k", -2.5)), lambda x: x**-2.5),
    "reciprocal": (sh.PowerLaw(P("k", -1)), lambda x: 1 / x),
    "crystal ball": (
        sh.CrystalBall(P("m", 6), P("s", 0.6), P("a", 1.2), P("n", 3)),
        stats.crystalball(1.2, 3, 6, 0.6).pdf,
    ),
    "high tail": (
        sh.CrystalBall(P("m", 4), 0.6, P("a", -1.2), P("n", 3)),
        lambda x: stats.crystalball(1.2, 3, -4, 0.6).pdf(-x),
    ),
    "two tails": (
        sh.DoubleCrystalBall(P("m", 5), P("s", 0.6), P("a", 1.1), P("n", 3), P("b", 1.6), P("k", 2)),
        double_crystal_ball,
    ),
    "breit-wigner": (sh.BreitWigner(P("m", 5), P("w", 1.4)), stats.cauchy(5, 0.7).pdf),
    "relativistic": (
        sh.RelativisticBreitWigner(P("m", 5), P("w", 0.5)),
        stats.rel_breitwigner(10, scale=0.5).pdf,
    ),
    "voigtian": (
        sh.Voigtian(P("m", 5), P("w", 0.8), P("s", 0.5)),
        lambda x: special.wofz((x - 5 + 0.4j) / (0.5 * 2**0.5)).real,
    ),
    "landau": (
        sh.Landau(P("m", 3), P("s", 0.8)),
        np.vectorize(
            lambda x: integrate.quad(lambda t: t**-t * np.exp(-t * (x - 3) / 0.8) * np.sin(np.pi * t), 0, 40)[0]
        ),
    ),
    "student": (sh.StudentT(P("m", 5), P("s", 1.11), P("nu", 4)), stats.t(4, 5, 1.11).pdf),
    "argus": (sh.Argus(9.2, P("c", -2), P("p", 0.5)), stats.argus(2, scale=9.2).pdf),
    "chebyshev": (
        sh.Chebyshev([P("a", -0.4), P("b", 0.2), 0.1]),
        np.polynomial.Chebyshev([1, -0.4, 0.2, 0.1], RANGE),
    ),
    "bernstein": (
        sh.Bernstein([1, P("a", 3), P("b", 0.5)]),
        lambda x: stats.binom.pmf([0, 1, 2], 2, (np.asarray(x)[..., None] - 1) / 8) @ [1, 3, 0.5],
    ),
    "polynomial": (sh.Polynomial([1, P("a", 0.3), P("b", -0.02)]), np.polynomial.Polynomial([1, 0.3, -0.02])),
    "function": (sh.Function(lambda x, a=1.5: x**a * np.exp(-x)), lambda x: x**1.5 * np.exp(-x)),
    "scalar function": (sh.Function(scalar_function), np.vectorize(scalar_function)),
    "formula": (sh.Function("exp(-x/t) + b", t=P("t", 2), b=0.1), lambda x: np.exp(-x / 2) + 0.1),
    "template": (
        sh.Sum([sh.Template([1, 6], [1, 3, 9], variances=0), sh.Uniform()], fractions=[P("f", 0.7)]),
        lambda x: np.where(x < 3, 0.05, 0.1) + 0.3 / 8,
    ),
    "negative term": (
        sh.Sum([sh.Gaussian(5, P("s", 0.4)), sh.Uniform()], fractions=[P("f", -0.1)]),
        lambda x: 1.1 / 8 - 0.1 * stats.norm(5, 0.4).pdf(x),
    ),
    "narrow convolution": (
        sh.Convolution(sh.BreitWigner(P("m", 5.03), 0.01), sh.Gaussian(0, P("s", 0.45))),
        lambda x: special.voigt_profile(x - 5.03, 0.45, 0.005),
    ),
    "smeared decay": (
        sh.Convolution(
            sh.Exponential(P("c", -0.8)),
            sh.Sum([sh.Gaussian(0.1, P("s", 0.3)), sh.Gaussian(0, 0.9)], fractions=[0.7]),
            support=(2.1, None),
        ),
        lambda x: (
            0.7 * stats.exponnorm.pdf(x, 1.25 / 0.3, 2.2, 0.3) + 0.3 * stats.exponnorm.pdf(x, 1.25 / 0.9, 2.1, 0.9)
        ),
    ),
}


def starts(shape):
    return {name: item.start for name, item in shape.defaults(1).items()}


@pytest.mark.parametrize("name", CASES)
def test_density_and_cdf(name):
    shape, reference = CASES[name]
    x = np.linspace(1.05, 8.95, 14)
    edges = np.union1d(x, [1, 3, 9])
    masses = [integrate.quad(reference, low, high)[0] for low, high in itertools.pairwise(edges)]
    assert shape.pdf(x, RANGE, starts(shape)) == pytest.approx(reference(x) / sum(masses), rel=2e-6)
    assert hi.unbinned(shape, x, RANGE).cdf(edges[1:]) == pytest.approx(np.cumsum(masses) / sum(masses), abs=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_derivatives_toys_and_asimov(name):
    shape = CASES[name][0]
    events = shape.sample(600, RANGE, starts(shape), seed=1)
    model = hi.unbinned(sh.Extended(shape, hi.Parameter("events", 700)), events, RANGE, exclude=(7, 7.5))
    values = model.parameters.start
    assert stats.kstest(model.uniforms(values, model.data)[0], "uniform").pvalue > 1e-3
    hessian = model.hessian(values, model.data)
    scale = np.abs(hessian.diagonal()) ** -0.5
    for k, shift in enumerate(np.diag(1e-3 * scale)):
        slope = (model.evaluate(values + shift, model.data) - model.evaluate(values - shift, model.data)) / 2e-3
        assert model.gradient(values, model.data)[k] * scale[k] == pytest.approx(slope, abs=2e-5)
        bend = (model.gradient(values + shift, model.data) - model.gradient(values - shift, model.data)) / 2e-3
        assert hessian[k] * scale * scale[k] == pytest.approx(bend * scale, abs=2e-3)
    asimov = hi.fit(hi.asimov(model), start=model.parameters.named(values * 1.03 + 0.001))
    assert asimov.valid
    for key, truth in model.parameters.named(values).items():
        assert asimov.values[key] == pytest.approx(truth, abs=1e-4 * asimov.errors[key])


@pytest.mark.parametrize(
    "shape",
    [
        *(
            CASES[name][0]
            for name in ("crystal ball", "voigtian", "bernstein", "function", "template", "smeared decay")
        ),
        sh.Convolution(sh.Landau(3, 0.5), sh.CrystalBall(0, 0.4, 1, 3)),
        sh.Function(lambda x: x**2),
    ],
)
def test_a_batch_equals_its_members(shape):
    model = hi.unbinned(sh.Extended(shape, hi.Parameter("events", 50)), [2.0], RANGE)
    batch, start = model.generate(model.parameters.start, hi.stream(1), 3), model.parameters.start
    points = start * np.array([[1], [1.05], [0.9]])
    assert model.evaluate_batch(start, batch) == pytest.approx(
        [model.evaluate(start, data) for data in batch], abs=1e-9
    )
    together = model.evaluate_points(points, batch[0])
    assert together == pytest.approx([model.evaluate(point, batch[0]) for point in points], abs=1e-9)


def test_models_survive_pickling():
    model = hi.unbinned(sh.Sum([CASES["formula"][0], CASES["narrow convolution"][0]], ["a", "b"]), [2.0, 5.0], RANGE)
    assert pickle.loads(pickle.dumps(model)).twice_nll() == model.twice_nll()


def test_endless_ranges():
    assert sh.Gaussian(1, 2).pdf(0.3, (None, None)) == pytest.approx(stats.norm(1, 2).pdf(0.3))
    assert sh.Voigtian(1, 2, 3).pdf(0.3, (None, None)) == pytest.approx(special.voigt_profile(-0.7, 3, 1))
    assert sh.Function("x*exp(-x/300)").pdf(50, (0, None)) == pytest.approx(stats.gamma(2, scale=300).pdf(50))
    assert sh.PowerLaw(-3).pdf(2, (1, None)) == pytest.approx(0.25)
    for shape in (sh.PowerLaw(-1), sh.Function("1/x"), sh.Exponential(0.1), sh.Uniform()):
        with pytest.raises(hi.ModelError, match="finite integral"):
            shape.pdf(2, (1, None))


@pytest.mark.parametrize("sigma", [0.1, 1e-3])
def test_a_smeared_decay_is_exact_far_into_its_tails(sigma):
    shape, x = sh.Convolution(sh.Exponential(-0.5), sh.Gaussian(0, sigma), (0, None)), np.array([-15 * sigma, 0, 70])
    assert shape.pdf(x, (-3, 80)) == pytest.approx(stats.exponnorm.pdf(x, 2 / sigma, 0, sigma), rel=1e-8, abs=0)
    step = sh.Convolution(sh.Uniform(), sh.Gaussian(0, sigma / 100), (0, None))
    assert step.pdf([-sigma / 100, 0, 70], (-3, 80)) == pytest.approx(stats.norm.cdf([-1, 0, 99]) / 80, rel=1e-6)


def test_a_smeared_step_between_two_ends():
    x, exact = np.linspace(1, 9, 17), stats.norm(3.1, 0.4).cdf
    for flat in (sh.Uniform(), sh.Exponential(0), sh.Function("1 + 0*x")):
        found = sh.Convolution(flat, sh.Gaussian(0.1, 0.4), (3, 7)).pdf(x, RANGE)
        assert found == pytest.approx((exact(x) - exact(x - 4)) / 4, abs=1e-6)


def test_a_users_narrow_peak_counts_in_the_normalisation():
    for shape, point in [("exp(-((x-50.3)/0.003)^2)", {}), ("exp(-((x-m)/0.0003)^2) * 10", {"m": 50.3})]:
        density = sh.Function(f"1e-4 + {shape}").pdf(1, (0, 100), point)
        assert density == pytest.approx(1e-4 / (1e-2 + 0.003 * np.pi**0.5))


@pytest.mark.parametrize(("width", "sigma"), [(1e-3, 1), (1, 0.01), (1, 0), (50, 1)])
def test_the_compiled_voigtian_in_every_regime(width, sigma):
    x = np.linspace(-60, 60, 241)
    model = hi.unbinned(sh.Voigtian("m", width, sigma), x, (-60, 60), parameters={"m": 0})
    assert model.twice_nll() == pytest.approx(-2 * np.log(model.shape.pdf(x, (-60, 60), {"m": 0})).sum(), abs=1e-6)
