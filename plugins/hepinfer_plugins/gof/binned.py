"""Tests on bins: the χ² family of Baker and Cousins (1984), runs, and the likelihood itself."""

from functools import partial

import numpy as np
from scipy import special

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.stats.normal import z_to_log_p
from hepinfer.stats.tails import log_chi2_tail

LEAST_COUNT = 100  # expected in every bin, for the χ² law to be trusted
LARGEST_SHIFT = 0.02  # of the statistic's mean from that of the law, in standard deviations


def saturated(comparison: hi.Comparison) -> Array:
    """-2 ln of the likelihood over that of a model which matches every measurement."""
    observed, expected = comparison.counts
    return 2 * special.kl_div(observed, expected).sum(axis=1) + comparison.penalty


def _squares(comparison: hi.Comparison, variance: Array) -> Array:
    terms = np.subtract(*comparison.counts) ** 2 / np.where(variance > 0, variance, np.inf)
    return terms.sum(axis=1) + comparison.penalty


def pearson(comparison: hi.Comparison) -> Array:
    """rᵀV⁻¹r, with the expected counts as the variances of counts."""
    return _squares(comparison, comparison.counts[1])


def neyman(comparison: hi.Comparison) -> Array:
    """With the observed counts as variances; empty bins are skipped."""
    return _squares(comparison, comparison.counts[0])


def _chi2_sketch(ndf: int, x: Array) -> Array:
    return np.log(special.chdtrc(ndf, np.maximum(x, 0)) + 1e-300)


def _chi2_law(bias: float, comparison: hi.Comparison) -> hi.GofLaw:
    """A bin that expects ν events adds about `bias` / ν too much to the statistic."""
    expected, ndf = comparison.counts[1], comparison.ndf
    expected = expected[expected > 0]
    shift = bias * (1 / np.maximum(expected, 1)).sum() / np.sqrt(2 * max(ndf, 1))
    low = expected.min(initial=np.inf) < LEAST_COUNT or shift > LARGEST_SHIFT
    doubt = f"a bin expects only {expected.min():.3g} events" if low else None
    return hi.GofLaw(f"χ²({ndf})", partial(log_chi2_tail, ndf=ndf), ndf, doubt, partial(_chi2_sketch, ndf))


def runs(comparison: hi.Comparison) -> Array:
    """By how many standard deviations the residuals have too few runs of one sign (Wald and Wolfowitz 1940)."""
    residuals = comparison.residuals
    signs = np.sign(residuals) * (np.abs(residuals) > 1e-9 * np.abs(residuals).max(axis=1, keepdims=True))
    latest = np.maximum.accumulate(np.where(signs != 0, np.arange(signs.shape[1]), 0), axis=1)
    found = 1 + (np.take_along_axis(signs, latest, 1)[:, :-1] * signs[:, 1:] < 0).sum(axis=1)
    above, below = (signs > 0).sum(axis=1), (signs < 0).sum(axis=1)
    # Residuals of one sign are the plainest misfit, so they count as one run among equally likely signs.
    one_sign, total = above * below == 0, np.maximum(above + below, 1)
    changes = np.where(one_sign, (total - 1) / 2, 2 * above * below / total)
    variance = np.where(one_sign, (total - 1) / 4, changes * (changes - 1) / np.maximum(total - 1, 1))
    return (1 + changes - found) / np.sqrt(np.where(variance > 0, variance, np.inf))


def runs_law(comparison: hi.Comparison) -> hi.GofLaw:
    return hi.GofLaw("Gaussian", z_to_log_p, doubt="runs are discrete, and signs need not be independent")


def twice_nll(comparison: hi.Comparison) -> Array:
    """-2 ln L at its maximum, which has no universal law."""
    return comparison.twice_nll


SATURATED = hi.GofTest(saturated, partial(_chi2_law, 1 / 6))
PEARSON = hi.GofTest(pearson, partial(_chi2_law, 1 / 6))
NEYMAN = hi.GofTest(neyman, partial(_chi2_law, 2.0))
RUNS = hi.GofTest(runs, runs_law)
