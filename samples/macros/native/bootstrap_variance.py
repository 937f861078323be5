"""The bins of a resampled histogram vary more than Poisson counts do: m (1 + f), not m."""

import numpy as np

import hepinfer as hi

rng = np.random.default_rng(1)


def variance_of_bins(values):
    return np.histogram(values, 100, (0, 100))[0].var(ddof=1)


samples = (rng.uniform(0, 100, rng.poisson(10_000)) for _ in range(50))
variance = np.mean(
    [hi.bootstrap(data, variance_of_bins, replicas=2, fraction=1, seed=n).replicas for n, data in enumerate(samples)]
)
print(f"variance of the bins {variance:.1f}, compound Poisson {hi.compound_poisson(1, 100).var():.0f}, Poisson 100")
