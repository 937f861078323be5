import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hepinfer as hi
from builders import on_off, one_channel, sideband
from references import WORKED

ASYMPTOTIC = {"calculator": "asymptotic"}


def test_on_off_discovery():
    case = WORKED["on-off-discovery"]
    for inputs, expected in zip(case["inputs"]["n_m_tau"], case["expected"], strict=True):
        found = hi.significance(on_off(*inputs), **ASYMPTOTIC)
        assert (found.q, found.z, found.p) == pytest.approx([expected[k] for k in ("q0", "z", "p")], rel=1e-6, abs=1e-9)


def test_one_sided_thresholds():
    case = WORKED["one-sided-thresholds"]
    for p, q in zip(case["inputs"]["p"], case["expected"], strict=True):
        assert hi.significance(hi.gaussian(math.sqrt(q), 1), **ASYMPTOTIC).p == pytest.approx(p, rel=1e-6)
        assert hi.hypotest(hi.gaussian(0, 1), math.sqrt(q), **ASYMPTOTIC).cl_sb == pytest.approx(p, rel=1e-6)


def test_q0_distribution():
    case = WORKED["q0-distribution"]
    q = np.array(case["inputs"]["q"])
    for strength, expected in zip(case["inputs"]["mu_over_sigma"], case["expected"], strict=True):
        law = hi.q0_distribution(q, strength)
        assert law.mass_at_zero == pytest.approx(expected["mass_at_zero"], rel=1e-7)
        assert law.pdf == pytest.approx(expected["pdf"], rel=1e-7)
        assert law.cdf == pytest.approx(expected["cdf"], rel=1e-7)
        model, ensemble = hi.gaussian(0, 1, lower=0), hi.Ensemble("q0", np.array([float(strength)]), 20_000)
        (toys,) = hi.throw(model, hi.lookup("test statistic", "q0"), ensemble)
        assert (toys.measured[:, None] <= q).mean(axis=0) == pytest.approx(law.cdf, abs=4 * math.sqrt(0.25 / 20_000))


def test_on_off_cls():
    case = WORKED["on-off-asymptotic-cls"]
    for (n, m), expected in zip(case["inputs"]["n_m"], case["expected"], strict=True):
        model = on_off(n, m, signal=6)
        test, limit = hi.hypotest(model, **ASYMPTOTIC), hi.limit(model, **ASYMPTOTIC)
        found = {"q_tilde": test.q, "cl_sb": test.cl_sb, "cl_b": test.cl_b, "cls": test.cls, "upper_cls": limit.upper}
        found["q_mu"] = hi.hypotest(model, statistic="q_mu", **ASYMPTOTIC).q
        found["q_asimov"] = hi.hypotest(hi.asimov(model, 0, fitted=True), **ASYMPTOTIC).q
        assert found == pytest.approx({name: expected[name] for name in found}, rel=1e-5)
        assert limit.expected == pytest.approx(expected["expected_cls"], rel=1e-5)
        plain = hi.hypotest(model, expected["upper_q_mu"], statistic="q_mu", **ASYMPTOTIC)
        assert plain.cl_sb == pytest.approx(0.05, rel=1e-5)


def test_multichannel_counting():
    inputs, expected = (WORKED["multichannel-counting"][key] for key in ("inputs", "expected"))
    parts = list(zip(inputs["s"], inputs["b"], inputs["n"], strict=True))
    merged, mixed = (
        hi.combine(*(one_channel(*part) for part in parts)),
        hi.combine(*(hi.counting(n, s, b) for s, b, n in parts)),
    )
    for model in (one_channel(inputs["s"], inputs["b"], inputs["n"]), merged):
        best, found = hi.fit(model, minos=["mu"]), hi.significance(model, **ASYMPTOTIC)
        assert best.values["mu"] == pytest.approx(expected["mu_hat"], rel=1e-6)
        assert np.add(best.values["mu"], best.minos["mu"]) == pytest.approx(expected["interval"], rel=1e-6)
        assert (found.q, found.expected[2]) == pytest.approx((expected["q0"], expected["z_asimov"]), rel=1e-6)
    assert mixed.twice_nll({"mu": 1.3}) == pytest.approx(merged.twice_nll({"mu": 1.3}))


def test_on_off_sensitivity():
    expected, model = WORKED["on-off-sensitivity"]["expected"], on_off(9, 9, signal=6)
    test = hi.hypotest(hi.asimov(model, 0), **ASYMPTOTIC)
    assert (test.q, test.cl_sb) == pytest.approx((expected["q1_asimov"], expected["p1_asimov"]), rel=1e-6)
    assert hi.significance(hi.asimov(model, 1), **ASYMPTOTIC).z == pytest.approx(expected["z_asimov"], rel=1e-6)
    known = hi.significance(hi.asimov(model, 1), fix=["b"], **ASYMPTOTIC)
    assert known.z == pytest.approx(expected["z_asimov_known_b"], rel=1e-6)


@pytest.mark.parametrize("signal", [6, 0.06, 600_000, 6e-9, 6e12])
def test_the_signals_scale_never_matters(signal):
    model = sideband(signal, 20, 3, 21)
    assert hi.limit(model, **ASYMPTOTIC).upper * signal / 6 == pytest.approx(2.04148, rel=1e-5)
    assert hi.limit(model, 0.9, **ASYMPTOTIC).upper * signal / 6 == pytest.approx(1.70137, rel=1e-5)


def test_limit_passes_a_stated_bound():
    limit = hi.limit(sideband(6, 20, 3, 21), bounds={"mu": (0, 1)}, **ASYMPTOTIC)
    assert limit.upper == pytest.approx(2.04148, rel=1e-5)
    assert "above" in limit.notes[0]


@pytest.mark.parametrize(("calculator", "cls"), [("asymptotic", 9.03e-4), ("exact", 9.06e-4), ("auto", 9.06e-4)])
def test_deep_deficit(calculator, cls):
    test = hi.hypotest(one_channel(10, 3000, 900), calculator=calculator)
    assert test.cls == pytest.approx(cls, abs=5e-7)
    assert "does not fit" in test.notes[0]


@pytest.mark.parametrize("calculator", ["asymptotic", "exact", "toys", "auto"])
def test_no_signal_is_never_excluded(calculator):
    assert hi.hypotest(sideband(6, 20, 3, 21), 0, calculator, toys=100).cls == 1


@pytest.mark.parametrize("calculator", ["asymptotic", "auto"])
def test_large_yields(calculator):
    background = np.array([4e6, 2e6])
    model = sideband([3000, 8000], background, 0.2 * background, background)
    assert hi.fit(model).values["mu"] == pytest.approx(0, abs=1e-4)
    result = hi.limit(model, calculator=calculator)
    assert result.upper == pytest.approx(84.616, rel=1e-5 if result.calculator == "asymptotic" else 0.05)
    assert hi.hypotest(model, 50, **ASYMPTOTIC).cls == pytest.approx(0.27468, rel=1e-4)


@pytest.mark.parametrize("calculator", ["asymptotic", "auto"])
def test_huge_significance(calculator):
    model = sideband(100, 100, 0.1, 900)
    found = hi.significance(model, calculator)
    assert found.z == pytest.approx(48.52, abs=0.005 if calculator == "asymptotic" else 0.1)
    assert found.log_p == pytest.approx(stats.norm.logsf(found.z))
    assert hi.limit(model, **ASYMPTOTIC).upper == pytest.approx(8.5, abs=0.01)


def test_a_limit_that_does_not_exist_is_infinite():
    model = one_channel(5, 20, 20, signal_modifiers=[hi.HistoSys("efficiency", [10], [0])])
    assert hi.limit(model, **ASYMPTOTIC).upper == math.inf


def test_two_sided_statistic():
    test = hi.hypotest(hi.gaussian(0.3, 1), 2.0, statistic="t_mu", **ASYMPTOTIC)
    assert (test.q, test.cl_sb) == pytest.approx((1.7**2, stats.chi2.sf(1.7**2, 1)))
    assert test.cl_b == pytest.approx(stats.ncx2.sf(1.7**2, 1, 4))


def test_failed_inner_fit_is_retried_and_then_named(monkeypatch):
    model, engine = sideband(6, 20, 3, 21), hi.BinnedModel.minimize

    def failing(self, *arguments):
        minima = engine(self, *arguments)
        return minima._replace(values=minima.values + 0.1, twice_nll=minima.twice_nll + 1, converged=~minima.converged)

    monkeypatch.setattr(hi.BinnedModel, "minimize", failing)
    assert hi.limit(model, **ASYMPTOTIC).upper == pytest.approx(2.04148, rel=1e-4)
    monkeypatch.setattr("hepinfer.fitting.migrad.migrad", lambda model, data, start, *box: (start, 1.0, False))
    with pytest.raises(hi.FitError, match="fit at mu = 0 to the observed data"):
        hi.limit(model, **ASYMPTOTIC)


@given(st.floats(0.01, 1e4), st.floats(0.5, 1e5), st.floats(0.01, 0.5), st.floats(-4, 6))
def test_limit_is_where_cls_meets_the_level(signal, background, error, pull):
    model = sideband(signal, background, error * background, max(round(background + pull * background**0.5), 0))
    limit = hi.limit(model, **ASYMPTOTIC)
    assert hi.hypotest(model, limit.upper, **ASYMPTOTIC).cls == pytest.approx(0.05, rel=1e-4)
    assert sorted(limit.expected) == list(limit.expected)
    assert hi.hypotest(model, limit.expected[1], **ASYMPTOTIC).expected[1] == pytest.approx(0.05, rel=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: hi.limit(model, cl=95), "0.95"),
        (lambda model: hi.limit(model, calculator="asimptotic"), "asymptotic"),
        (lambda model: hi.limit(model, seeds=1), "seed"),
        (lambda model: hi.hypotest(model, -1), "zero or more"),
        (lambda model: hi.hypotest(model, toys=0), "number of toys"),
        (lambda model: hi.hypotest(model, poi="nu"), "mu"),
        (lambda model: hi.hypotest(model, convention="lep", **ASYMPTOTIC), "no asymptotic formula"),
        (lambda model: hi.limit(one_channel(0, 5, 5)), "no expected count depends"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(hi.HepinferError, match=message):
        call(sideband(6, 20, 3, 21))
