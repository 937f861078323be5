"""Pseudo-experiments for every kind of input to `hi.gof`, drawn without hepinfer's own generators.

Each function returns the data and the options. With `wrong`, the data follow the alternative in its docstring.
"""

import functools

import boost_histogram as bh
import numpy as np
from scipy import special

import hepinfer as hi

TESTS = ["saturated", "pearson", "neyman", "ks", "ad", "cvm", "runs", "max-likelihood"]
X = np.linspace(-1, 1, 16)
FALLING = 30 * np.exp(-1.6 * (X + 1))
BULGE = np.exp(1.5 * np.exp(-((X / 0.5) ** 2)) - 0.5)


def filled(x, weights=None):
    return bh.Histogram(bh.axis.Regular(16, -2, 2), storage=bh.storage.Weight()).fill(x, weight=weights)


def counts(rng, wrong):
    """A broad bulge."""
    return rng.poisson(FALLING * BULGE**wrong), {"expected": FALLING}


def normalised_counts(rng, wrong):
    """A broad bulge."""
    return rng.poisson(FALLING * BULGE**wrong), {"expected": 7 * FALLING, "normalize": True}


@functools.cache
def _binned():
    modifiers = [hi.NormFactor("k"), hi.HistoSys("tilt", FALLING * (1 + 0.15 * X), FALLING * (1 - 0.15 * X))]
    return hi.binned([hi.Channel("region", [hi.Sample("background", FALLING, modifiers)])])


def fitted_binned_model(rng, wrong):
    """A broad bulge, which the free norm and the constrained tilt cannot follow."""
    means = 1.2 * FALLING * (1 + 0.15 * 0.5 * X) * BULGE**wrong
    return _binned().with_data([*rng.poisson(means), rng.normal(0.5)]), {}


@functools.cache
def _unbinned():
    return hi.unbinned(
        hi.shapes.Gaussian("mean", "sigma"), [-1.0, 0.0, 1.0], (-9, 9), parameters={"mean": 0, "sigma": 1}
    )


def fitted_unbinned_model(rng, wrong):
    """A skewed law in place of the fitted Gaussian."""
    return _unbinned().with_data(np.minimum(rng.exponential(size=60) if wrong else rng.normal(size=60), 8)), {}


def correlated_points(rng, wrong):
    """A slope."""
    values = rng.normal(size=16) + 2 * rng.normal() + 3 * X * wrong
    return values, {"expected": 0, "covariance": np.eye(16) + 4}


def events(rng, wrong):
    """A shift."""
    return rng.normal(0.8 * wrong, size=80), {"cdf": special.ndtr}


def _reweighted(rng, size, shift=0.0):
    """A unit Gaussian, from a wider one with weights that depend on the value."""
    x = rng.normal(0, 1.3, size)
    return x + shift, np.exp(-(x**2) / 2 * (1 - 1.3**-2)) * rng.uniform(0.5, 1.5, size)


def weighted_events(rng, wrong):
    """A shift."""
    x, weights = _reweighted(rng, 150, 0.7 * wrong)
    return x, {"cdf": special.ndtr, "weights": weights}


def two_samples(rng, wrong):
    """A shift."""
    return rng.normal(1.2 * wrong, size=50), {"other": rng.normal(size=80)}


def two_rounded_samples(rng, wrong):
    """A shift."""
    return rng.normal(1.2 * wrong, size=50).round(), {"other": rng.normal(size=80).round()}


def weighted_samples(rng, wrong):
    """A shift."""
    x, weights = _reweighted(rng, 150)
    return rng.normal(1.0 * wrong, size=80), {"other": x, "other_weights": weights}


def two_histograms(rng, wrong):
    """A shift."""
    return filled(rng.normal(1.0 * wrong, size=60)), {"other": filled(rng.normal(size=100))}


def weighted_histograms(rng, wrong):
    """A shift."""
    return filled(*_reweighted(rng, 200, 0.8 * wrong)), {"other": filled(*_reweighted(rng, 300))}


def weighted_against_cdf(rng, wrong):
    """A shift."""
    return filled(*_reweighted(rng, 200, 0.6 * wrong)), {"cdf": special.ndtr}


def wide_weights(rng, wrong):
    """A shift. The weights are log-normal with a width of 1, so that most bins lack their rare large ones."""
    first, second = (filled(rng.normal(shift, size=300), rng.lognormal(size=300)) for shift in (1.0 * wrong, 0))
    return first, {"other": second}


def negative_weights(rng, wrong):
    """A shift, of a simulation in which a quarter of the weights is negative."""
    simulated = filled(rng.normal(size=600), np.where(rng.random(600) < 0.25, -0.3, 0.3))
    return filled(rng.normal(1.0 * wrong, size=200)), {"other": simulated}


def sparse_simulation(rng, wrong):
    """A shift, against a simulation of 100 events with log-normal weights of width 1."""
    count = rng.poisson(100)
    simulated = filled(rng.exponential(size=count) - 2, 2 * rng.lognormal(-0.5, 1, count))
    return filled(rng.exponential(size=rng.poisson(200)) - 2 + 0.8 * wrong), {"expected": simulated}


def sparse_negative_weights(rng, wrong):
    """A shift, of 150 events of which a fifth have the weight -1."""
    count = rng.poisson(150)
    data = filled(rng.normal(1.0 * wrong, size=count), np.where(rng.random(count) < 0.2, -1, 1))
    return data, {"expected": 90 * np.diff(special.ndtr(np.linspace(-2, 2, 17)))}


EXPERIMENTS = {
    function.__name__.replace("_", " "): function
    for function in (
        counts,
        normalised_counts,
        fitted_binned_model,
        fitted_unbinned_model,
        correlated_points,
        events,
        weighted_events,
        two_samples,
        two_rounded_samples,
        weighted_samples,
        two_histograms,
        weighted_histograms,
        weighted_against_cdf,
        wide_weights,
        negative_weights,
        sparse_simulation,
        sparse_negative_weights,
    )
}


def p_values(name, test, count, wrong, toys=250, calculator="auto"):
    """None if the test does not apply."""
    rng, found = np.random.default_rng(7), []
    for seed in range(count):
        data, options = EXPERIMENTS[name](rng, wrong)
        try:
            found.append(hi.gof(data, test, calculator, toys=toys, seed=seed, **options).p)
        except hi.UnsupportedError:
            if seed:
                raise
            return None
    return np.array(found)
