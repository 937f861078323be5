"""Comparisons of histograms and samples with the conventions and the large-sample p-values of ROOT.

`hi.gof` runs the same comparisons with p-values that also hold for few events and for bins.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hepinfer.arrays import Array
from hepinfer.errors import InputError, unknown
from hepinfer.stats import edf

# Simulated quantiles of the standardised two-sample Anderson-Darling statistic (Scholz and Zhu, kSamples).
_LOW_LEVELS = (1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 5e-3, 0.01, 0.025, 0.05, 0.075)
_HIGH_TAILS = (0.075, 0.05, 0.025, 0.01, 7.5e-3, 5e-3, 2.5e-3, 1e-3, 7.5e-4, 5e-4, 2.5e-4, 1e-4, 7.5e-5, 5e-5, 2.5e-5)
_TAILS = np.concatenate([1 - np.array(_LOW_LEVELS), np.arange(9, 0, -1) / 10, _HIGH_TAILS, [1e-5]])
_QUANTILES = np.array([
    -1.1954, -1.1786, -1.166, -1.1407, -1.1253, -1.0777, -1.0489, -0.9978, -0.9417, -0.8981, -0.8598, -0.7258,
    -0.5966, -0.4572, -0.2966, -0.1009, 0.1571, 0.5357, 1.2255, 1.5262, 1.9633, 2.7314, 3.7825, 4.1241, 4.6044,
    5.409, 6.4954, 6.8279, 7.2755, 8.1885, 9.3061, 9.6132, 10.0989, 10.8825, 11.8537,
])  # fmt: skip


class Outcome(NamedTuple):
    statistic: float
    p: float


class Chi2Outcome(NamedTuple):
    """`residuals` are those of the bins that are not empty in both. `sparse` flags a histogram with few events."""

    chi2: float
    ndf: int
    p: float
    residuals: Array
    sparse: tuple[bool, bool]


def _flat(*arrays: Any) -> list[Array]:
    flat = [np.asarray(array, dtype=float).ravel() for array in arrays]
    if len({len(array) for array in flat}) > 1:
        raise InputError(f"the histograms have different numbers of bins: {len(flat[0])} and {len(flat[-1])}")
    return flat


def _refuse_empty(*histograms: Array) -> None:
    if any(contents.sum() == 0 for contents in histograms):
        raise InputError("an empty histogram or sample cannot be compared")


def chi2_test(first: Any, first_variances: Any, second: Any, second_variances: Any, kind: str) -> Chi2Outcome:
    """Gagunashvili's (2006) test that two histograms have one shape.

    `kind` says which are unweighted and which weighted: "UU", "UW" or "WW". "NORM" is "UU" for scaled counts.
    """
    if kind not in ("UU", "UW", "WW", "NORM"):
        raise InputError(unknown("comparison", kind, ("UU", "UW", "WW", "NORM")))
    one, v1, two, v2 = _flat(first, first_variances, second, second_variances)
    if kind == "NORM":
        one, two = (np.floor(edf.effective_size(w[:, None], v[:, None]) + 0.5) for w, v in ((one, v1), (two, v2)))
        one, two = np.where(v1 > 0, one, 0.0), np.where(v2 > 0, two, 0.0)
    _refuse_empty(one, two)
    total1, total2, variance2 = one.sum(), two.sum(), v2.sum()
    used = (np.abs(one) >= 1) | (np.abs(two) >= 1) if kind in ("UU", "NORM") else (one != 0) | (two != 0)
    one, v1, two, v2 = one[used], v1[used], two[used], v2[used]
    if kind == "UW":
        v2 = np.where((two == 0) & (v2 == 0), variance2 / total2, v2)
        if ((two == 0) & (v2 == 0)).any():
            raise InputError("a bin has events where the second histogram is zero and has no error")
        chi2, residuals = _counts_and_weights(one, two, v2, total1, total2)
    elif kind == "WW":
        if ((v1 == 0) & (v2 == 0)).any():
            raise InputError("a bin has no error in either histogram")
        residuals = (total2 * one - total1 * two) / np.sqrt(total1**2 * v2 + total2**2 * v1)
        chi2 = residuals @ residuals
    else:
        residuals = (total2 * one - total1 * two) / np.sqrt(total1 * total2 * (one + two))
        chi2 = residuals @ residuals
        residuals = residuals / np.sqrt(np.maximum(1 - (one + two) / (total1 + total2), 1e-300))
    sparse1 = one**2 < 10 * v1 if kind == "WW" else one < 1
    sparse2 = two**2 < 10 * v2 if kind in ("UW", "WW") else two < 1
    ndf = len(one) - 1
    p = float(special.chdtrc(ndf, chi2)) if ndf > 0 else 0.0
    return Chi2Outcome(float(chi2), ndf, p, residuals, (bool(sparse1.any()), bool(sparse2.any())))


def _counts_and_weights(
    counts: Array, weights: Array, variances: Array, total: float, total_weight: float
) -> tuple[float, Array]:
    """An empty bin whose best probability would be zero gets one event, which later bins find in the total."""
    counts, totals = counts.copy(), np.full(len(counts), total)
    for index in np.flatnonzero(counts == 0):
        if total_weight * weights[index] <= totals[index] * variances[index]:
            counts[index] = 1
            totals[index:] += 1
    linear = total_weight * weights - totals * variances
    root = np.sqrt(linear**2 + 4 * total_weight**2 * counts * variances)
    probability = (linear + root) / (2 * total_weight**2)
    count_pulls = (counts - probability * totals) / np.sqrt(probability * totals)
    shifts, uncertain = probability * total_weight - weights, variances > 0
    from_counts = (total_weight * variances / root) ** 2 * totals * probability * (1 - probability)
    spread = np.sqrt(from_counts + (1 - linear / root) ** 2 * variances / 4)
    chi2 = count_pulls @ count_pulls + (shifts[uncertain] ** 2 / variances[uncertain]).sum()
    return chi2, np.divide(shifts, spread, out=count_pulls, where=uncertain)


def histogram_kolmogorov(
    first: Any, first_variances: Any, second: Any, second_variances: Any, with_totals: bool = False
) -> Outcome:
    """The distance of two histograms; one without errors is exact. `with_totals` also compares their sizes."""
    one, v1, two, v2 = _flat(first, first_variances, second, second_variances)
    _refuse_empty(one, two)
    if not v1.any() and not v2.any():
        raise InputError("neither histogram has errors")
    size1, size2 = edf.effective_size(one, v1), edf.effective_size(two, v2)
    distance, p = _kolmogorov(edf.histogram_steps(one, two, size1, size2))
    if with_totals and v1.any() and v2.any():
        product = p * float(special.chdtrc(1, (size1 - size2) ** 2 / (size1 + size2)))
        p = product - float(special.xlogy(product, product))
    return Outcome(distance, p)


def _kolmogorov(steps: edf.Steps) -> Outcome:
    distance = float(edf.kolmogorov_distance(steps))
    return Outcome(distance, float(special.kolmogorov(distance * math.sqrt(steps.size))))


def two_sample_kolmogorov(first: Any, second: Any) -> Outcome:
    one, two = edf.pooled_counts(np.ravel(first), np.ravel(second))
    return histogram_kolmogorov(one, one, two, two)


def one_sample_kolmogorov(uniforms: Any) -> Outcome:
    """`uniforms` is the predicted cumulative probability of each event. The p-value has Stephens' correction."""
    steps = edf.uniform_steps(*_flat(uniforms))
    root = math.sqrt(steps.size)
    return _kolmogorov(steps._replace(size=(root + 0.12 + 0.11 / root) ** 2))


def one_sample_anderson_darling(uniforms: Any) -> Outcome:
    statistic = float(edf.anderson_darling(edf.uniform_steps(*_flat(uniforms))))
    return Outcome(statistic, math.exp(edf.log_anderson_darling_limit(statistic)))


def histogram_anderson_darling(first: Any, second: Any) -> Outcome:
    """The standardised statistic of Scholz and Stephens (1987), for two histograms of counts."""
    one, two = _flat(first, second)
    _refuse_empty(one, two)
    n, m = one.sum(), two.sum()
    if n + m < 4:
        raise InputError("the Anderson-Darling test needs at least four events")
    statistic = (float(edf.anderson_darling(edf.histogram_steps(one, two, n, m))) - 1) / _two_sample_spread(n, m)
    right = int(np.clip(np.searchsorted(_QUANTILES, statistic), 1, len(_QUANTILES) - 1))
    (x0, x1), (y0, y1) = _QUANTILES[right - 1 : right + 1], special.logit(_TAILS[right - 1 : right + 1])
    return Outcome(statistic, float(special.expit(y0 + (y1 - y0) * (statistic - x0) / (x1 - x0))))


def two_sample_anderson_darling(first: Any, second: Any) -> Outcome:
    return histogram_anderson_darling(*edf.pooled_counts(np.ravel(first), np.ravel(second)))


def _two_sample_spread(n: float, m: float) -> float:
    """The standard deviation of the statistic. From 2,000 events on, its two harmonic sums take their limits."""
    total, inverse = round(n + m), 1 / n + 1 / m
    if total < 2000:
        harmonic = np.cumsum(1 / np.arange(1, total))
        h, g = harmonic[-1], ((harmonic[-1] - harmonic[:-1]) / np.arange(total - 1, 1, -1)).sum()
    else:
        h, g = math.log(total - 1) + np.euler_gamma, math.pi**2 / 6
    cubic = [
        4 * g - 6 + (10 - 6 * g) * inverse,
        12 * g + 8 * h - 22 + (2 * g - 14 * h - 4) * inverse,
        36 * h + 4 + (2 * h - 6) * inverse,
        24,
    ]
    return math.sqrt(np.polyval(cubic, float(total)) / ((total - 1) * (total - 2) * (total - 3)))
