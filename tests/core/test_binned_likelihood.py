"""The kernel against a plain transcription of the definitions, and its derivatives against differences."""

import pickle

import numpy as np
import pytest
from scipy.special import gammaln, xlogy

import hepinfer as hi
from builders import everything, one_channel


def step(u):
    return (3 * u**5 - 10 * u**3 + 15 * u) / 8 if abs(u) < 1 else np.sign(u)


def norm_factor(m, a):
    up, down = np.log(m.hi), np.log(m.lo)
    if m.interpolation == "combine":
        return np.exp(a * ((up - down) / 2 + step(2 * a) * (up + down) / 2))
    if m.interpolation == "code1" or abs(a) >= 1:
        return m.hi**a if a > 0 else m.lo**-a
    basis = [np.polynomial.Polynomial.basis(k) for k in range(7)]
    rows = [[p.deriv(order)(x) for p in basis] for x in (1, -1) for order in range(3)] + [[p(0) for p in basis]]
    targets = [m.hi * up**order for order in range(3)] + [m.lo * (-down) ** order for order in range(3)] + [1]
    return np.polynomial.Polynomial(np.linalg.solve(rows, targets))(a)


def shift(m, up, down, a):
    if m.interpolation == "code0":
        return a * up if a > 0 else -a * down
    if m.interpolation == "code2":
        return a * (up - down) / 2 + (a * a if abs(a) < 1 else 2 * abs(a) - 1) * (up + down) / 2
    return m.scale * a / 2 * ((up - down) + (up + down) * step(a / m.width))


def plain_yields(channel, at):
    total, variances = np.zeros(3), {}
    for sample in channel.samples:
        scale = np.log if sample.log_morph else np.asarray
        morphed, norm, factors = scale(sample.nominal).copy(), 1.0, np.ones(3)
        for m in sample.modifiers:
            if isinstance(m, hi.HistoSys):
                morphed += shift(
                    m, scale(m.hi) - scale(sample.nominal), scale(m.lo) - scale(sample.nominal), at[m.name]
                )
            elif isinstance(m, hi.NormSys):
                norm *= norm_factor(m, at[m.name])
            elif isinstance(m, hi.NormFactor | hi.Lumi):
                norm *= at[m.name]
            elif isinstance(m, hi.Formula):
                c, lumi = at["c"], at["lumi"]
                norm *= (
                    at["mu"] * (1 + 0.1 * c)
                    if "mu" in m.expression
                    else np.hypot(1, c) * np.exp(c / 4) / (2 + lumi) ** lumi
                )
            elif isinstance(m, hi.BinFactors):
                factors *= [at.get(name, 1) for name in m.names]
            elif not isinstance(m, hi.BinShifts):
                factors *= [at[f"{m.name}[{index}]"] for index in range(3)]
        morphed = np.exp(morphed) if sample.log_morph else morphed
        total += norm * factors * morphed * (sample.nominal.sum() / morphed.sum() if sample.renormalize else 1)
        for m in sample.modifiers:
            for index, name in enumerate(m.names[:2]) if isinstance(m, hi.BinShifts) else ():
                variances[name, index] = variances.get((name, index), 0) + (norm * m.errors[index]) ** 2
    for (name, index), variance in variances.items():
        total[index] += at[name] * np.sqrt(variance)
    return total


def plain_twice_nll(model, at):
    def poisson(n, mean):
        return -2 * np.sum(xlogy(n, mean) - mean - gammaln(n + 1))

    total = sum(poisson(channel.data, plain_yields(channel, at)) for channel in model.channels)
    for name, c in model.constraints.items():
        if isinstance(c, hi.PoissonConstraint):
            total += poisson(c.observed, c.rate * at[name])
        else:
            below = c.sigma_below or c.sigma
            total += ((at[name] - c.observed) / (c.sigma if at[name] > c.observed else below)) ** 2
            total += np.log(2 * np.pi * ((c.sigma + below) / 2) ** 2)
    return total


def displaced(model, seed):
    start, noise = model.parameters.start, np.random.default_rng(seed).normal(size=len(model.parameters))
    return np.where(start == 1, np.exp(0.15 * noise), start + noise)


def differences(function, x, h=1e-6):
    return np.array([(function(x + shift) - function(x - shift)) / (2 * h) for shift in h * np.eye(len(x))])


@pytest.mark.parametrize("seed", range(6))
def test_value_and_derivatives(seed):
    model = everything(seed, kinks=seed % 2)
    x, data = displaced(model, seed), model.data
    assert model.twice_nll(x) == pytest.approx(plain_twice_nll(model, model.parameters.named(x)), rel=1e-12)
    assert model.gradient(x, data) == pytest.approx(differences(model.twice_nll, x), abs=1e-6)
    assert model.hessian(x, data) == pytest.approx(differences(lambda y: model.gradient(y, data), x), abs=1e-5)
    assert model.yield_jacobian(x) == pytest.approx(differences(model.expected, x).T, abs=1e-6)
    by_sample = [sum(samples.values()) for samples in model.yields(x).values()]
    assert np.concatenate(by_sample) == pytest.approx(model.expected(x))


@pytest.mark.parametrize(
    "formula",
    [
        "a/b - b",
        "a^b",
        "log(a)*log10(b)",
        "sin(a)*cos(b)+tan(a)",
        "atan(a*b)+tanh(a)+TMath::Erf(b)",
        "max(a,b)*min(a,2*b)",
        "abs(-a)*(a<b)+(a>=b)+pi",
        "pow(a,3)+sq(b)",
    ],
)
def test_formulas(formula):
    from hepinfer.expressions import evaluate

    model = hi.binned([hi.Channel("c", [hi.Sample("s", [5.0], [hi.Formula(f"2+{formula}")])], [7])])
    x = model.parameters.vector({"a": 0.7, "b": 1.3})
    assert model.expected(x) == pytest.approx(5 * (2 + evaluate(formula, {"a": 0.7, "b": 1.3})))
    assert model.gradient(x, model.data) == pytest.approx(differences(model.twice_nll, x), rel=1e-6, abs=1e-7)
    assert model.hessian(x, model.data) == pytest.approx(
        differences(lambda y: model.gradient(y, model.data), x), abs=1e-6
    )


@pytest.mark.parametrize("seed", range(8))
def test_newton_and_migrad_agree(seed):
    model = everything(seed, scale=[30, 3000][seed % 2])
    newton, migrad = hi.fit(model), hi.fit(model, minimizer="minuit")
    assert newton.valid
    assert newton.twice_nll == pytest.approx(migrad.twice_nll, abs=1e-4)
    free = [k for k, name in enumerate(newton.names) if name not in newton.at_bound]
    hessian = model.hessian(model.parameters.vector(newton.values), model.data)[np.ix_(free, free)]
    assert newton.covariance[np.ix_(free, free)] == pytest.approx(2 * np.linalg.inv(hessian), rel=1e-4, abs=1e-7)
    assert np.array(list(newton.errors.values()))[free] ** 2 == pytest.approx(newton.covariance.diagonal()[free])


@pytest.mark.parametrize("seed", range(6))
def test_minimum_with_kinks_is_one(seed):
    model = everything(seed, kinks=True)
    best = hi.fit(model)
    x, (lower, upper) = model.parameters.vector(best.values), model.parameters.box()
    nearby = np.clip(x + 1e-3 * np.vstack([np.eye(len(x)), -np.eye(len(x))]), lower, upper)
    assert best.valid
    assert min(model.twice_nll(point) for point in nearby) >= best.twice_nll - 1e-9


def test_minimum_on_a_kink_or_a_floor():
    kink = one_channel(1, 20, 10, hi.HistoSys("a", [25], [24], "code0"), hi.NormSys("b", 1.1, 0.9))
    assert hi.fit(kink).values["a"] == pytest.approx(0, abs=1e-12)
    samples = [hi.Sample("a", [4.0], [hi.HistoSys("x", [9], [0.0])], floor=0.0), hi.Sample("b", [1.0])]
    assert hi.fit(hi.binned([hi.Channel("c", samples, [0])])).values["x"] == pytest.approx(-1, abs=1e-4)


def test_pickled_model_is_the_same():
    model = everything(0)
    assert pickle.loads(pickle.dumps(model)).twice_nll() == model.twice_nll()


def test_toys_fluctuate_data_and_auxiliary_data():
    model = everything(1).configure(bounds={"c": (-5, 5)})
    x = displaced(model, 1)
    toys = model.generate(x, np.random.default_rng(0), 20_000)
    symmetric = np.arange(len(model.data)) != model.n_bins + list(model.constraints).index("c")
    pulls = (toys.mean(axis=0) - model.expected_data(x)) / toys.std(axis=0) * np.sqrt(len(toys))
    assert np.abs(pulls[symmetric]).max() < 4.5
    # Toys follow the likelihood only if its ratio to that of another point averages to one.
    other = x + 0.1 * (np.array(model.parameters.names) == "c")
    ratios = np.exp(0.5 * (model.evaluate_batch(x, toys) - model.evaluate_batch(other, toys)))
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / np.sqrt(len(toys)))
