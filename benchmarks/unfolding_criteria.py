"""The study behind the default criterion: `python benchmarks/unfolding_criteria.py [TOYS] [WORKERS]`.

Each criterion chooses the strength anew for every toy of spectra that differ from the simulation. In bold is the
one with the lowest MSE among those whose one-sigma coverage, averaged over the bins, stays above 60% on every spectrum,
and that have a solution for nine toys in ten. Without one, a criterion gets the nearest end of the range, or else the
roughest. The table in the docs has 80 toys, which take six minutes.
"""

import itertools
import sys

import numpy as np
from scipy.special import ndtr

import hepinfer as hi
from hepinfer.parallel.tasks import map_tasks
from hepinfer.unfolding.criteria import CRITERIA, NoSolutionError, Search, search_for
from hepinfer.unfolding.unfold import make_job

METHODS = ("tikhonov", "maxent", "svd", "iterative")
SHAPES = {
    "two peaks": lambda x: 0.2 + np.exp(-((x - 0.3) ** 2) / 0.02) + 0.7 * np.exp(-((x - 0.7) ** 2) / 0.02),
    "falling": lambda x: np.exp(-4 * x),
    "broad peak": lambda x: 0.05 + x**2 * np.exp(-8 * x) * 100,
}
WEIGHTS = {"tilt": lambda x: 0.7 + 0.6 * x, "bump": lambda x: 1 + 0.3 * np.exp(-((x - 0.5) ** 2) / 0.01)}
# True bins, measured bins, the resolution in true bins, and events.
DETECTORS = ((12, 12, 0.5, 5e3), (20, 20, 1.0, 2e4), (12, 36, 0.6, 3e4), (12, 12, 0.7, 5e5))
SPECTRA = [
    (shape, list(WEIGHTS)[(i + k) % 2], detector)
    for (i, shape), (k, detector) in itertools.product(enumerate(SHAPES), enumerate(DETECTORS))
]


def spectrum(shape, weight, detector):
    bins, measured_bins, resolution, events = detector
    edges, x = np.linspace(0, 1, measured_bins + 1), (np.arange(bins) + 0.5) / bins
    matrix = np.diff(ndtr((edges[:, None] - x) * bins / resolution), axis=0) * (0.7 + 0.2 * x)
    truth = SHAPES[shape](x) * WEIGHTS[weight](x)
    return hi.Response.from_probabilities(matrix, SHAPES[shape](x)), truth * events / truth.sum()


def run(task):
    """For each criterion: the coverage, the mean squared relative miss, and the share of toys without a solution."""
    method, number, toys = task
    response, truth = spectrum(*SPECTRA[number])
    table = np.zeros((len(CRITERIA), toys, 3))
    for toy, data in enumerate(hi.stream(1, number).poisson(response.fold(truth), (toys, len(response.measured)))):
        job = make_job(data, response, method, {})
        shared = Search(job, family := job.solve())
        shared.tolerance = 0.05  # more digits of the strength change nothing here
        for row, (name, criterion) in zip(table, CRITERIA.items(), strict=True):
            search = search_for(job, family, name, None) if name == "undersmooth" else shared
            try:
                strength = criterion(search)
            except NoSolutionError as error:
                strength, row[toy, 2] = error.nearest or search.grid[-1], 1
            found = search.at(strength)
            misses = (found.values - truth) ** 2
            row[toy, :2] = (misses <= found.variances).mean(), (misses / truth).mean()
    return table.mean(axis=1)


def main(toys=15, workers=1):
    print(f"{len(SPECTRA)} spectra, {toys} toys each. MSE is relative to the best criterion on each spectrum.\n")
    print("| method | criterion | mean coverage | lowest coverage | MSE | no solution |\n|---|---|---|---|---|---|")
    for method in METHODS:
        table = np.array(map_tasks(run, [(method, number, toys) for number in range(len(SPECTRA))], workers))
        coverage, mse, unsolved = table.transpose(2, 1, 0)
        relative = np.exp(np.log(mse / mse.min(axis=0)).mean(axis=1))
        best = np.where((coverage.min(axis=1) > 0.6) & (unsolved.mean(axis=1) < 0.1), relative, np.inf)
        for k, name in enumerate(CRITERIA):
            label = f"**{name}**" if best[k] == best.min() < np.inf else name
            cells = f"{coverage[k].mean():.0%} | {coverage[k].min():.0%} | {relative[k]:.1f} | {unsolved[k].mean():.0%}"
            print(f"| {method} | {label} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
