"""Far tails, far origins, runaway parameters, free peaks and shared constraints, against independent answers."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import hepinfer as hi
from builders import one_channel
from hepinfer import shapes
from hepinfer.fitting import fit as fitting
from model_kinds import KINDS

PEAK = shapes.Sum([shapes.Gaussian("m", 1.5), shapes.Exponential("k")], ["s", "b"])


def spectrum(seed, signal, background=5000):
    rng = np.random.default_rng(seed)
    return np.r_[stats.truncexpon(2, 100, 30).rvs(background, random_state=rng), rng.normal(135, 1.5, signal)]


def free_mass(start):
    return {"m": (start, 105, 155), "k": -0.03}


@pytest.mark.parametrize("shape", [shapes.Gaussian(0, 1), shapes.CrystalBall(0, 1, 1, 3)])
def test_range_far_in_a_tail(shape):
    assert shape.pdf([40.01], (40, 41)) == pytest.approx([stats.truncnorm.pdf(40.01, 40, 41)])


def test_narrow_peak_on_a_flat_function():
    shape = shapes.Function(lambda x: 1 + 1000 * np.exp(-0.5 * ((x - 417.3) / 0.1) ** 2))
    assert shape.pdf([1.0], (0, 1000)) == pytest.approx([1 / (1000 + 100 * np.sqrt(2 * np.pi))])


def test_convolution_over_very_many_widths():
    smeared, x = shapes.Convolution(shapes.BreitWigner(0, 0.02), shapes.Gaussian(0, 0.01)), np.array([0, 0.03, 400])
    assert smeared.pdf(x, (-500, 500)) == pytest.approx(special.voigt_profile(x, 0.01, 0.01), rel=1e-4)


@pytest.mark.parametrize(
    ("origin", "span", "degree"), [(356000, 800, 2), (356000, 150, 2), (5250, 60, 3), (2020, 5, 3)]
)
def test_polynomial_far_from_the_origin(origin, span, degree):
    x = np.linspace(0, span, 40)
    y = 5 + x / span - (x / span) ** 2 + np.random.default_rng(2).normal(0, 0.02, 40)
    values, covariance = np.polyfit(x, y, degree, w=np.full(40, 50.0), cov="unscaled")
    fit = hi.fit(hi.xy(" + ".join(f"c{k} * x^{k}" for k in range(degree + 1)), origin + x, y, 0.02))
    assert (fit.values[f"c{degree}"], fit.errors[f"c{degree}"]) == pytest.approx(
        (values[0], covariance[0, 0] ** 0.5), rel=1e-3
    )


def test_tail_exponent_that_runs_to_infinity():
    def log_density(x, mean, sigma, alpha):
        z = (x - mean) / sigma
        return np.where(z > -alpha, -z * z / 2, alpha**2 / 2 + alpha * z)

    def nll(point):
        return (
            5000 * np.log(integrate.simpson(np.exp(log_density(grid, *point)), x=grid)) - log_density(x, *point).sum()
        )

    below = np.cumsum(np.exp(log_density(grid := np.linspace(5000, 5400, 8001), 5280, 15, 1.3)))
    x = np.interp(np.random.default_rng(7).random(5000), below / below[-1], grid)
    best = optimize.minimize(nll, [5280, 15, 1.3], method="Nelder-Mead", options={"xatol": 1e-5}).x
    starts = {"m": 5275, "s": 12, "a": 1.5, "n": 3}
    fit = hi.fit(hi.unbinned(shapes.CrystalBall("m", "s", "a", "n"), x, (5000, 5400), parameters=starts))
    assert [fit.values[name] for name in "msa"] == pytest.approx(best, abs=1e-2)
    assert fit.valid and 0.2 < fit.errors["m"] < 0.4


def test_exponent_that_a_rough_start_throws_to_infinity_comes_back():
    shape, truth = shapes.StudentT("m", "s", "n"), {"m": 5, "s": 0.7, "n": 3}
    events = shape.sample(1000, (-5, 15), truth)
    best = hi.fit(hi.unbinned(shape, events, (-5, 15), parameters=truth))
    for s, n in [(0.06, 50), (0.1, 30), (0.03, 10), (4, 20)]:
        found = hi.fit(hi.unbinned(shape, events, (-5, 15), parameters={"m": 5.2, "s": s, "n": n}))
        assert found.values == pytest.approx(best.values, rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_weak_peak_is_found_from_any_start(seed):
    far, near = (hi.unbinned(PEAK, spectrum(seed, 95), (100, 160), parameters=free_mass(m)) for m in (120, 135))
    assert hi.fit(far).twice_nll == pytest.approx(hi.fit(near).twice_nll, abs=1e-5)


def test_held_yield_goes_to_the_best_place():
    model = hi.unbinned(PEAK, spectrum(1, 100, 700), (100, 160), parameters=free_mass(152))
    scanned = min(hi.fit(model, fix={"s": 100, "m": m}).twice_nll for m in range(105, 156, 5))
    assert hi.fit(model, fix={"s": 100}).twice_nll < scanned + 1e-6


def test_significance_of_a_free_mass_is_global():
    model = hi.histogram(PEAK, *np.histogram(spectrum(3, 130), 60, (100, 160)), parameters=free_mass(120))
    scanned = hi.global_significance(model, np.arange(105, 155.1, 1.0), "m")
    default, asymptotic = hi.significance(model, toys=500), hi.significance(model, "asymptotic")
    assert default.z == pytest.approx(scanned.z, abs=0.25) and "global significance" in default.notes[-1]
    assert asymptotic.z == pytest.approx(scanned.z_local, abs=0.02) and "local significance" in asymptotic.notes[-1]
    assert asymptotic.z > scanned.z + 0.5


def test_global_significance_of_a_large_signal_is_a_little_below_the_local_one():
    model = hi.histogram(PEAK, *np.histogram(spectrum(0, 150, 1000), 60, (100, 160)), parameters=free_mass(120))
    found, local = hi.significance(model, toys=300), hi.significance(model, "asymptotic").z
    trials = found.p / stats.norm.sf(local)  # by Rice's formula, about Z × range / (√(4π) × width)
    assert local > 10 and 0.25 < trials / (local * 50 / (np.sqrt(4 * np.pi) * 1.5)) < 4


def test_constraint_that_two_parts_share_counts_once():
    binned = one_channel([20, 10], [100, 80], [130, 85], hi.NormSys("rate", 1.1, 0.9), hi.StatError(errors=[3, 2]))
    shape = shapes.Extended(shapes.Uniform(), "50 * mu * 1.05^rate")
    both, once = (
        hi.combine(binned, hi.unbinned(shape, np.linspace(0, 1, 60), (0, 1), parameters={"mu": 1, "rate": 0}, **own))
        for own in ({"constraints": {"rate": (0, 1)}}, {})
    )
    assert hi.fit(both).errors == pytest.approx(hi.fit(once).errors)
    assert both.twice_nll({"rate": 1.5}) == pytest.approx(once.twice_nll({"rate": 1.5}))
    assert len(both.likelihood.outer) == 2 and both.releases_gil


@pytest.mark.parametrize("kind", KINDS)
def test_every_fit_ends_in_migrad(kind, monkeypatch):
    made, make = [], fitting.make_minuit
    monkeypatch.setattr(fitting, "make_minuit", lambda *given, **more: made.append(make(*given, **more)) or made[-1])
    hi.fit(KINDS[kind]()[0])
    assert made[0].fmin.edm < 1e-6
