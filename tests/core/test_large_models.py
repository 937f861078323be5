"""The solver's ways for large models, forced on a small one, against plain dense algebra."""

import numpy as np
import pytest

import hepinfer as hi
from hepinfer.likelihood.poisson import term
from hepinfer.solve import covariance, solver
from hepinfer.solve.workspace import GRAM


def combination(bins=120):
    """Three analyses of two channels, with 25 systematics in common and 50 of each one's own."""
    rng, channels = np.random.default_rng(1), []
    for c in range(6):
        top, other = rng.uniform(50, 300, (2, bins))
        names = [f"all{k}" for k in range(25)] + [f"own{c // 2}_{k}" for k in range(50)]
        shifts = top * rng.normal(0, 0.01, (len(names), bins))
        modifiers = [hi.HistoSys(name, top + own, top - 0.9 * own) for name, own in zip(names, shifts, strict=True)]
        on_other = [hi.NormSys(name, 1.03, 0.96) for name in names[:: 30 if c % 2 else 3]]
        on_other += [hi.StatError(errors=0.1 * other)] * (c < 2) + [hi.ShapeSys("side", 0.1 * other)] * (c == 5)
        samples = [
            hi.Sample("signal", rng.uniform(0, 30, bins), [hi.NormFactor("mu")]),
            hi.Sample("top", top, [*modifiers, hi.NormFactor(f"k{c // 2}"), hi.StatError(errors=0.05 * top)]),
            hi.Sample("other", other, on_other),
        ]
        channels.append(hi.Channel(f"c{c}", samples, rng.poisson(1.1 * top + other + 15)))
    return hi.binned(channels).configure(fix={"all3": 0.2, "own1_7": -0.3})


@pytest.fixture(scope="module")
def plain():
    """The minimum without BLAS, and the inverse of the whole Hessian from differences of the gradient."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solver, "BLAS_FROM", np.inf)
        model = combination()
    assert not len(model.likelihood.solver.work.blas)
    values, free = hi.Profile(model).best.values[0], np.flatnonzero(~model.parameters.fixed)
    assert np.abs(model.gradient(values, model.data)[free]).max() < 1e-2
    steps = 1e-5 * np.eye(len(values))[free]
    slopes = [model.gradient(values + step, model.data) - model.gradient(values - step, model.data) for step in steps]
    inverse = np.zeros((len(values), len(values)))
    inverse[np.ix_(free, free)] = np.linalg.inv(np.array(slopes)[:, free] / 4e-5)
    return values, inverse


@pytest.mark.parametrize("way", ["dense", "groups", "short blocks", "old metric"])
def test_minimum_errors_and_covariance(plain, way, monkeypatch):
    if way != "dense":
        monkeypatch.setattr(solver, "GROUPED_FROM", 100)
    if way == "short blocks":
        monkeypatch.setattr(term, "BLOCK_BINS", 25)
        monkeypatch.setattr(covariance, "ROWS_AT_ONCE", 70)
    model = combination()
    work, (values, inverse) = model.likelihood.solver.work, plain
    work.metric_cost = 60 * (way == "old metric")
    assert work.form == GRAM and len(work.blas) and len(work.group_start) == (1 if way == "dense" else 4)
    fit, errors = hi.fit(model), np.sqrt(inverse.diagonal())
    assert fit.valid and "covariance" not in vars(fit)
    assert np.all(np.abs(list(fit.values.values()) - values) <= 1e-4 * errors)
    assert list(fit.errors.values()) == pytest.approx(errors, rel=1e-5)
    assert np.all(np.abs(fit.covariance - inverse) <= 1e-5 * np.outer(errors, errors))


@pytest.mark.parametrize("held", [("mu", "all"), ("k1", "own1")])
def test_all_shared_parameters_or_a_whole_group_may_be_held(held, monkeypatch):
    def errors():
        model = combination()
        fit = hi.fit(model, fix={name: 1.0 * (name in held) for name in model.parameters if name.startswith(held)})
        return list(fit.errors.values())

    dense = errors()
    monkeypatch.setattr(solver, "GROUPED_FROM", 100)
    assert errors() == pytest.approx(dense, rel=1e-6)
