"""Published HistFactory workspaces against pyhf's likelihood, minimised to full precision."""

import functools
import warnings

import numpy as np
import pytest

import hepinfer as hi
from references import MODELS

CASES = MODELS["histfactory_json"]


@functools.cache
def load(public, name):
    case = CASES[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hi.HepinferWarning)
        return hi.load(
            public / case["file"], f"{public / case['patchset']}:{case['patch']}" if "patch" in case else None
        )


@pytest.mark.parametrize("name", CASES)
def test_likelihood_and_fit(public, name):
    case, model = CASES[name], load(public, name)
    assert len(model.parameters) == case["n_parameters"]
    assert model.twice_nll() == pytest.approx(case["twice_nll_init"], rel=1e-9)
    assert model.twice_nll(case["displaced"]["parameters"]) == pytest.approx(case["displaced"]["twice_nll"], rel=1e-9)
    best, reference = hi.fit(model), case["best_fit"]
    assert best.valid
    assert best.twice_nll == pytest.approx(reference["twice_nll"], abs=1e-5)
    assert list(best.at_bound) == reference["at_bound"]
    for parameter, value in model.parameters.named(model.parameters.vector(reference["parameters"])).items():
        assert abs(best.values[parameter] - value) <= max(0.002 * np.nan_to_num(best.errors[parameter]), 1e-8)
    if reference.get("poi_at_bound") is False:
        assert best.errors[model.poi] == pytest.approx(reference["poi_hessian_error"], rel=1e-3)
    for factor, stated in reference.get("normfactors", {}).items():
        assert best.errors[factor] == pytest.approx(stated["hessian_error"], rel=1e-3)
    for value, twice_nll in case.get("profile_twice_nll", {}).items():
        assert hi.fit(model, fix={model.poi: float(value)}).twice_nll == pytest.approx(twice_nll, abs=1e-5)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.get("cls_mu1")])
def test_cls_and_limits(public, name):
    case, model = CASES[name], load(public, name)
    test, limit = hi.hypotest(model, calculator="asymptotic"), hi.limit(model, calculator="asymptotic")
    assert test.cls == pytest.approx(case["cls_mu1"]["observed"], rel=1e-4)
    assert test.expected == pytest.approx(case["cls_mu1"]["expected"], rel=1e-4)
    assert limit.upper == pytest.approx(case["upper_limit_95"]["observed"], rel=1e-4)
    assert limit.expected == pytest.approx(case["upper_limit_95"]["expected"], rel=1e-4)


@pytest.mark.parametrize("name", ["four_tops", "ttbar_ljets"])
def test_minos_ends_are_the_profiles_crossings(public, name):
    model = load(public, name)
    best = hi.fit(model, minos=[model.poi])
    for offset in best.minos[model.poi]:
        moved = hi.fit(model, fix={model.poi: best.values[model.poi] + offset})
        assert moved.twice_nll - best.twice_nll == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("point", "excluded"), [("sbottom_1300_205_60", False), ("sbottom_1400_850_60", True)])
def test_command_excludes_or_allows_sbottom_points(public, cli, point, excluded):
    import json

    case = CASES["sbottom_A_1300_205_60"]
    patch = f"{public / case['patchset']}:{point}"
    done = cli("limit", public / case["file"], "--patch", patch, "--calculator", "asymptotic", "--json")
    assert (json.loads(done.out)["upper"] < 1) == excluded


def test_lowest_of_two_minima(public):
    model = hi.load(public / "histfactory-xml/coupled_histosys/config/example.xml")
    for start in (-2, -0.3, 0, 0.4, 2):
        assert hi.fit(model, start={"coupled_histosys": start}).values[model.poi] == pytest.approx(0.427, abs=1e-3)
    assert hi.hypotest(model, calculator="asymptotic").cls == pytest.approx(0.114, abs=1e-3)


@pytest.mark.parametrize("lower", [0, None])
def test_toy_fits_converge_to_the_lowest_minimum(public, lower):
    model = load(public, "sbottom_A_1300_205_60").configure(bounds={"mu_SIG": (lower, None)})
    toys = model.generate(model.parameters.start, np.random.default_rng(5), 2000)
    fits = model.minimize(toys, np.tile(model.parameters.start, (len(toys), 1)), *model.parameters.box(), False)
    assert fits.converged.all()
    if lower == 0:
        migrad = hi.Profile(model, toys[:20], minimizer="minuit").best
        assert (fits.twice_nll[:20] <= migrad.twice_nll + 1e-5).all()
