"""Falling, peaked and sparse spectra, and the coverage of default unfoldings of them."""

import numpy as np
from scipy import stats

import hepinfer as hi

METHODS = ("tikhonov", "maxent", "iterative", "svd", "inversion", "likelihood", "correction-factors")
# The shape on 0 to 1, the number of bins, the resolution in bins, and the number of events.
SPECTRA = {
    "falling": (lambda x: np.exp(-4 * x), 12, 0.7, 2e4),
    "steeply falling": (lambda x: (12 * x + 2) ** -4.5, 12, 0.7, 2e4),
    "two peaks": (lambda x: 0.2 + np.exp(-((x - 0.3) ** 2) / 0.02) + np.exp(-((x - 0.7) ** 2) / 0.02), 20, 1.0, 5e5),
    "narrow peak": (lambda x: stats.cauchy.pdf(x, 0.505, 0.031) + 0.05, 20, 1.5, 2e4),
    "sparse tail": (lambda x: np.exp(-7 * x), 10, 0.5, 300),
    "sparse peak": (lambda x: 0.1 + np.exp(-((x - 0.5) ** 2) / 0.02), 10, 0.6, 50),
}


def response_and_truth(name):
    shape, bins, resolution, events = SPECTRA[name]
    edges = np.arange(bins + 1.0)
    centres = edges[:-1] + 0.5
    matrix, truth = 0.8 * np.diff(stats.norm.cdf(edges[:, None], centres, resolution), axis=0), shape(centres / bins)
    truth *= events / truth.sum()
    return hi.Response.from_probabilities(matrix, truth), truth


def largest_jump(response, method, data):
    """The largest relative change that one more event makes to the error of a bin over a third of the range away."""
    errors, bins = hi.unfold(data, response, method).errors, np.arange(len(data))
    changes = [hi.unfold(data + (bins == place), response, method).errors / errors - 1 for place in bins]
    return np.abs(changes)[np.abs(bins - bins[:, None]) > len(bins) / 3].max()
