from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtr

import hepinfer as hi


@pytest.fixture(scope="session")
def smeared():
    """A factory of two-peaked spectra on 0 to 10, with Gaussian smearing, misses and, if wanted, fakes."""

    def make(true_bins=8, measured_bins=None, width=0.6, events=2e4, simulated=1e5, fakes=0.0, **options):
        true, seen = np.linspace(0, 10, true_bins + 1), np.linspace(0, 10, (measured_bins or true_bins) + 1)
        x = (true[1:] + true[:-1]) / 2
        matrix = np.diff(ndtr((seen[:, None] - x) / width), axis=0) * (0.9 - 0.02 * x)
        shape = 0.4 + np.exp(-((x - 3) ** 2) / 2) + 0.7 * np.exp(-((x - 7) ** 2) / 2)
        prior, truth = shape * simulated / shape.sum(), shape * (1 + 0.04 * x)
        truth *= events / truth.sum()
        measured = matrix @ prior + fakes * simulated * np.linspace(2, 0.5, len(matrix)) / len(matrix)
        response = hi.Response(matrix * prior, prior, measured, true_edges=true, measured_edges=seen, **options)
        data = np.random.default_rng(1).poisson(response.fold(truth)).astype(float)
        return SimpleNamespace(response=response, truth=truth, data=data)

    return make
