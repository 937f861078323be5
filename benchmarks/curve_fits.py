"""Histogram, x-y, multinomial and user-written fits with errors, and their toys, beside iminuit and scipy on one core.

Both sides get the same function, data and starting values, and both times include building the model.
"""

import os
import statistics
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from iminuit import Minuit, cost
from scipy import optimize, special

import hepinfer as hi
from hepinfer import shapes

TOYS = 200
TRUTH = {"height": 120.0, "mean": 125.0, "sigma": 2.0, "level": 80.0}
START = {"height": 90.0, "mean": 124.0, "sigma": 2.6, "level": 100.0}
rng = np.random.default_rng(int(os.environ.get("SEED", 1)))


def peak(x, height, mean, sigma, level):
    return height * np.exp(-0.5 * ((x - mean) / sigma) ** 2) + level


def peak_below(x, height, mean, sigma, level):
    return height * sigma * np.sqrt(2 * np.pi) * special.ndtr((x - mean) / sigma) + level * x


def faces(t):
    return [1 / 6 - t / 2, *[1 / 6 - t / 8] * 4, 1 / 6 + t]


def minuit(function, start, hesse):
    found = Minuit(function, **start)
    found.strategy = int(hesse)
    found.migrad()
    return np.array(found.values), np.array(found.errors)


def tasks():
    """Name, data, true values, start, our model of data, the peer's name, and its fit of data from a start."""
    edges = np.linspace(100, 160, 61)
    counts = rng.poisson(np.diff(peak_below(edges, **TRUTH))) * 1.0
    centres = edges[1:] - 0.5

    def binned(model, **options):
        return lambda n, start, hesse: minuit(cost.ExtendedBinnedNLL(n, edges, model, **options), start, hesse)

    def ours(function, **options):
        return lambda n: hi.histogram(function, n, edges, parameters=START, **options)

    shape = shapes.Sum([shapes.Gaussian("mean", "sigma"), shapes.Uniform()], ["2.5066283*height*sigma", "60*level"])
    yield "shape in 60 bins", counts, TRUTH, START, ours(shape), "iminuit", binned(peak_below)
    yield "function over 60 bins", counts, TRUTH, START, ours(peak), "iminuit", binned(peak, use_pdf="numerical")
    at_centres = ours(peak, integrate=False), "iminuit", binned(peak, use_pdf="approximate")
    yield "function at 60 centres", counts, TRUTH, START, *at_centres

    for size in (60, 10_000):
        x = np.linspace(centres[0], centres[-1], size)

        def curve_fit(y, start, hesse, x=x):
            values, covariance = optimize.curve_fit(peak, x, y, list(start.values()), np.full(len(x), 9.0), True)
            return values, np.sqrt(covariance.diagonal())

        def points(y, x=x):
            return hi.xy(peak, x, y, 9.0, parameters=START)

        yield f"{size:,} points", rng.normal(peak(x, **TRUTH), 9), TRUTH, START, points, "curve_fit", curve_fit

    def die(n):
        return hi.multinomial(faces, n, parameters={"t": 0})

    def their_die(n, start, hesse):
        return minuit(cost.BinnedNLL(n, np.arange(7), lambda _, t: np.cumsum([0, *faces(t)])), start, hesse)

    yield "die", rng.multinomial(600, faces(0.05)) * 1.0, {"t": 0.05}, {"t": 0.0}, die, "iminuit", their_die

    def nll(events, mean, sigma):
        return np.sum(0.5 * ((events - mean) / sigma) ** 2) + len(events) * np.log(sigma)

    def own(events):
        return hi.custom(nll, events, parameters=first, generate=lambda rng, mean, sigma: rng.normal(mean, sigma, 1000))

    def their_own(events, start, hesse):
        return minuit(lambda mean, sigma: 2 * nll(events, mean, sigma), start, hesse)

    first = {"mean": 124.0, "sigma": 2.6}
    yield "own likelihood", rng.normal(125, 2, 1000), {"mean": 125, "sigma": 2}, first, own, "iminuit", their_own


def cpu_time(job, *arguments, repeats=9):
    """The median of several runs, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        result = job(*arguments)
        times.append(time.process_time() - began)
    return statistics.median(times), result


def compare(name, data, truth, start, build, peer, their_fit):
    def row(task, ours, theirs, gap=""):
        print(
            f"| {name} | {task} | {1e3 * ours:.3f} ms | {peer} {1e3 * theirs:.3f} ms | {theirs / ours:.1f}× | {gap} |"
        )

    ours, fit = cpu_time(lambda: hi.fit(build(data)))
    theirs, answer = cpu_time(their_fit, data, start, True)
    found = np.array([[side[key] for key in start] for side in (fit.values, fit.errors)])
    row("fit", ours, theirs, f"{np.abs((found - answer) / found[1]).max():.3f}")
    model = build(data)
    values = model.parameters.vector(truth)
    toys = model.generate(values, hi.stream(0), TOYS)
    ours = cpu_time(lambda: hi.Profile(model, toys, start=values).best, repeats=1)[0]
    theirs = cpu_time(lambda: [their_fit(toy, truth, False) for toy in toys[:20]], repeats=1)[0]
    row("fit of one toy", ours / TOYS, theirs / 20)


if __name__ == "__main__":
    print("| Model | Task | hepinfer | Peer | Ratio | Largest difference, in errors |\n|---|---|---|---|---|---|")
    for task in tasks():
        compare(*task)
