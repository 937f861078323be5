"""Default p-values are uniform under the hypothesis, and small under an alternative.

These are short runs, in which chance alone would fail one seed in a thousand. benchmarks/gof_calibration.py is the
long study of every test on every kind of input.
"""

import boost_histogram as bh
import numpy as np
import pytest
from scipy import stats

import hepinfer as hi
from gof.experiments import EXPERIMENTS, TESTS, p_values

PAIRS = [(name, test) for name in ("counts", "fitted binned model") for test in TESTS]
PAIRS += [(name, TESTS[k % 6]) for k, name in enumerate(EXPERIMENTS) if "fitted" not in name and "points" not in name]
PAIRS += [("wide weights", "pearson"), ("correlated points", "chi2"), ("correlated points", "runs")]


@pytest.mark.parametrize(("name", "test"), PAIRS)
def test_uniform_and_powerful(name, test):
    null = p_values(name, test, 40, wrong=False, toys=50)
    conservative = test == "runs"
    assert stats.kstest(null, "uniform", alternative="greater" if conservative else "two-sided").pvalue > 1e-3
    assert np.median(p_values(name, test, 5, wrong=True, toys=50)) < 0.1


@pytest.mark.parametrize("name", ["sparse simulation", "sparse negative weights"])
def test_sparse_weights_are_neither_conservative_nor_bold(name):
    assert p_values(name, "saturated", 100, wrong=False, toys=60).mean() == pytest.approx(0.5, abs=3.3 / 1200**0.5)


def test_many_sparse_bins_raise_no_false_alarms():
    rng, axis = np.random.default_rng(3), bh.axis.Regular(400, 0, 5)

    def filled():
        events, weights = rng.exponential(size=(2, rng.poisson(1600)))
        return bh.Histogram(axis, storage=bh.storage.Weight()).fill(events, weight=weights)

    assert np.mean([hi.gof(filled(), other=filled(), toys=50, seed=seed).p for seed in range(30)]) > 0.35


def test_the_textbook_law_fails_after_a_fit_where_toys_do_not():
    assert stats.kstest(p_values("fitted unbinned model", "ks", 20, wrong=False, toys=30), "uniform").pvalue > 1e-3
    assert (
        stats.kstest(p_values("fitted unbinned model", "ks", 20, False, calculator="asymptotic"), "uniform").pvalue
        < 0.01
    )
