"""The pure functions, against ROOT, scipy and high-precision values."""

import numpy as np
import pytest
from scipy import special, stats

from hepinfer.stats import classic_tests as classic
from hepinfer.stats import edf, sensitivity, tails
from hepinfer.stats.normal import p_to_z, z_to_p
from hepinfer.stats.poisson import log_pmf
from references import ROOT


def contents(case, flow=(False, False)):
    span = slice(0 if flow[0] else 1, None if flow[1] else -1)
    histograms = (case["inputs"][name] for name in ("h1", "h2"))
    return [np.array(h.get(key, h["contents"]), float)[span] for h in histograms for key in ("contents", "sumw2")]


@pytest.mark.parametrize("case", [case for case in ROOT["th1_chi2test"] if case["inputs"]["option"]])
def test_chi2_of_two_histograms(case):
    words, expected = case["inputs"]["option"].split(), case["expected"]
    found = classic.chi2_test(*contents(case, ("UF" in words, "OF" in words)), "NORM" if "NORM" in words else words[0])
    assert (found.chi2, found.ndf, found.p) == pytest.approx((expected["chi2"], expected["ndf"], expected["p"]), 1e-9)
    assert found.sparse[0] + 2 * found.sparse[1] == expected["igood"]
    assert found.residuals == pytest.approx(expected["residuals"][: len(found.residuals)], 1e-9)


@pytest.mark.parametrize("case", ROOT["th1_kolmogorov"])
def test_kolmogorov_of_two_histograms(case):
    expected = case["expected"]
    assert classic.histogram_kolmogorov(*contents(case)) == pytest.approx((expected["M"], expected["plain"]), 1e-8)
    assert classic.histogram_kolmogorov(*contents(case), with_totals=True).p == pytest.approx(expected["N"], 1e-8, 0)


@pytest.mark.parametrize("case", ROOT["th1_anderson_darling"])
def test_anderson_darling_of_two_histograms(case):
    found = classic.histogram_anderson_darling(*contents(case)[::2])
    assert found == pytest.approx((case["expected"]["statistic"], case["expected"]["p"]), 1e-9)


@pytest.mark.parametrize("case", ROOT["goftest"])
def test_samples(case):
    given, expected = case["inputs"], case["expected"]
    if "sample2" in given:
        ks = classic.two_sample_kolmogorov(given["sample"], given["sample2"])
        ad = classic.two_sample_anderson_darling(given["sample"], given["sample2"])
    else:
        x, params = np.array(given["sample"]), given["params"]
        if given["distribution"] == "kExponential":
            uniforms = -np.expm1(-params[0] * x)
        else:
            uniforms = stats.norm.cdf(np.log(x) if given["distribution"] == "kLogNormal" else x, *params)
        ks, ad = classic.one_sample_kolmogorov(uniforms), classic.one_sample_anderson_darling(uniforms)
    assert ks == pytest.approx((expected["ks_statistic"], expected["ks_p"]), 1e-8)
    assert ad.statistic == pytest.approx(expected["ad_statistic"], 1e-9)
    assert ad.p == pytest.approx(expected["ad_p"], 0.01)


@pytest.mark.parametrize("case", ROOT["significance"])
def test_significances(case):
    function, *arguments = case["inputs"].values()
    if "Binomial" in function:
        n, second, third = arguments
        n += second * ("Exp" in function)
        p = sensitivity.sideband_p_value(
            n, *((second, third) if "Tau" in function else (third**-2, third**-2 / second))
        )
        found = p_to_z(p) if function.endswith("Z") else p
    else:
        by_name = {"PValueTo": p_to_z, "Signific": z_to_p, "AsimovSi": sensitivity.asimov_significance}
        found = by_name[function.removeprefix("RooStats::")[:8]](*arguments)
    assert found == pytest.approx(float(case.get("corrected", case["expected"])), 1e-9, 0)


def test_tails_past_underflow_match_direct_sums():
    for n, mean in [(900, 100.0), (5000, 3.0), (1_050_000, 1e6)]:
        direct = special.logsumexp(stats.poisson.logpmf(np.arange(n, n + 3000), mean))
        assert tails.log_at_least(n, mean) == pytest.approx(direct, 1e-10)
    for n, mean in [(0, 800.0), (900, 3000.0), (950_000, 1e6)]:
        direct = special.logsumexp(stats.poisson.logpmf(np.arange(max(n - 3000, 0), n + 1), mean))
        assert tails.log_at_most(n, mean) == pytest.approx(direct, 1e-10)
    steps = np.arange(60_000)
    assert tails.log_at_least(1e8 + 5e4, 1e8) == pytest.approx(special.logsumexp(log_pmf(1e8 + 5e4 + steps, 1e8)), 1e-8)
    assert tails.log_at_most(1e8 - 41e3, 1e8) == pytest.approx(
        special.logsumexp(log_pmf(1e8 - 41e3 - steps, 1e8)), 1e-8
    )
    assert tails.log_chi2_tail(2500.0, 1) == pytest.approx(np.log(2) + special.log_ndtr(-50), 1e-13)


def test_limiting_laws_give_the_published_percentage_points():
    levels = [0.1, 0.05, 0.01]
    assert np.exp(edf.log_cramer_von_mises_limit([0.34730, 0.46136, 0.74346])) == pytest.approx(levels, 1e-4)
    assert np.exp(edf.log_anderson_darling_limit([1.9329578, 2.4923672, 3.8781250])) == pytest.approx(levels, 1e-6)
    assert edf.log_anderson_darling_limit(0.0) == pytest.approx(0, abs=1e-9)
    assert edf.log_cramer_von_mises_limit(0.0) == pytest.approx(0, abs=1e-9)
    # Far out, only the largest of the χ² terms matters.
    assert edf.log_anderson_darling_limit(500.0) == pytest.approx(
        tails.log_chi2_tail(1000, 1) + np.log(3) / 2, abs=0.01
    )
    assert np.exp(edf.log_kolmogorov_tail(0.03, 2001)) == pytest.approx(stats.kstwo.sf(0.03, 2001), abs=1e-5)
