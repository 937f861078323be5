"""How often a fit misses the lowest minimum, on random models that have several.

    python benchmarks/minima.py [--models 1000] [--first 0] [KIND ...]

Each model is fitted freely, and with its parameter of interest held. The lowest minimum is taken from plain descents
out of many random starts, one of which is the truth. A new kind is a function in `KINDS`.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import hepinfer as hi
from hepinfer import shapes

MISSED = 0.01  # in -2 ln L
ABSURD = 100.0  # ten standard deviations
STARTS = 400


class Case(NamedTuple):
    """A model with its data, and random values for the parameters that make its minima. The first are the true ones."""

    model: hi.Model
    starts: dict[str, np.ndarray]


def thrown(rng: np.random.Generator, model: hi.Model, starts: dict[str, np.ndarray]) -> Case:
    truth = model.parameters.vector({name: values[0] for name, values in starts.items()})
    return Case(model.with_data(model.generate(truth, rng, 1)[0]), starts)


def with_background(
    rng: np.random.Generator, signals: list[tuple[str, np.ndarray]], size: float, parameters
) -> hi.Model:
    """A formula for each template, and systematics and simulation errors in most models."""
    nominal = size * rng.uniform(0.05, 1) * rng.uniform(0.3, 1, len(signals[0][1]))
    on_signal, on_background = [], []
    if rng.random() < 0.7:
        tilt = nominal * rng.normal(0, 0.08, len(nominal))
        on_signal = [hi.NormSys("efficiency", 1 + (error := rng.uniform(0.02, 0.2)), 1 / (1 + error))]
        on_background = [hi.NormSys("rate", 1.2, 0.83), hi.HistoSys("shape", nominal + tilt, nominal - tilt)]
        on_background += [hi.StatError(errors=0.05 * nominal)] * (rng.random() < 0.5)
    samples = [hi.Sample(f"s{k}", size * own, [hi.Formula(text), *on_signal]) for k, (text, own) in enumerate(signals)]
    channel = hi.Channel("sr", [*samples, hi.Sample("background", nominal, on_background)])
    return hi.binned([channel], poi=parameters[0].name, parameters=parameters)


def quadratic(rng: np.random.Generator, fewest: int, most: int) -> Case:
    """Each bin's yield is a sum of squared amplitudes, which are linear in the couplings."""
    count = int(rng.integers(fewest, most + 1))
    bins, scales = int(rng.integers(count + 1, 3 * count + 5)), 10 ** rng.uniform(-1.5, 1.5, count)
    shape = int(rng.integers(1, 4)), count + 1
    amplitudes = rng.normal(size=shape) + rng.uniform(0.2, 1.5) * rng.normal(size=(bins, *shape))
    amplitudes[..., 1:] *= (rng.random((bins, 1, count)) < rng.uniform(0.5, 1.5)) + 0.05
    products = np.einsum("bai,baj->ijb", *[amplitudes / np.append(1.0, scales)] * 2) / shape[0]
    names = ["1", *(f"c{k}" for k in range(count))]
    pairs = itertools.combinations_with_replacement(range(count + 1), 2)
    signals = [(f"{names[i]} * {names[j]}", (1 + (i != j)) * products[i, j]) for i, j in pairs]
    reach = rng.choice([np.inf, np.inf, 30, 3]) * scales
    lower = np.where(rng.random(count) < 0.1, 0.0, -reach)
    parameters = [hi.Parameter(name, 0.0, *ends) for name, *ends in zip(names[1:], lower, reach, strict=True)]
    values = rng.normal(size=(STARTS, count)) * scales * 10 ** rng.uniform(-0.7, 0.8, (STARTS, 1))
    values[0] = rng.normal(size=count) * scales * rng.choice([0, 0.3, 1, 2])
    starts = dict(zip(names[1:], np.clip(values, lower, reach).T, strict=True))
    return thrown(rng, with_background(rng, signals, 10 ** rng.uniform(0.5, 3), parameters), starts)


def interfering(rng: np.random.Generator) -> Case:
    """A signal that interferes with a continuum: by its strength, by a mixing angle, or through a loop of couplings."""
    bins, form = int(rng.integers(4, 12)), rng.integers(3)
    signal, continuum = rng.uniform(0.05, 1, (2, bins)) * 10 ** rng.uniform(-1, 0.5, (2, 1))
    cross = 2 * np.sqrt(signal * continuum) * np.clip(rng.normal(rng.uniform(-1, 0.5), 0.3, bins), -1, 1)
    if form == 0:
        signals = [("mu", signal), ("sqrt(mu)", cross), ("1", continuum)]
        parameters, values = [hi.Parameter("mu", 1, 0)], 10 ** rng.uniform(-3, 2, (1, STARTS))
    elif form == 1:
        signals = [("(k * cos(angle))^2", signal), ("k^2 * sin(angle) * cos(angle)", cross)]
        signals.append(("(k * sin(angle))^2", continuum))
        parameters = [hi.Parameter("angle", 0, -np.pi / 2, np.pi / 2), hi.Parameter("k", 1, 0)]
        values = rng.uniform([[-np.pi / 2], [0.2]], [[np.pi / 2], [3]], (2, STARTS))
    else:
        width, loop = "(0.75 * kf^2 + 0.25 * kv^2)", "(1.26 * kv - 0.26 * kf)^2"
        made = ("kf^2", "kv^2", "(2.63 * kf^2 + 3.58 * kv^2 - 5.21 * kf * kv)")
        texts = [f"{one} * {decay} / {width}" for one in made for decay in ("kf^2", "kv^2", loop)]
        signals = [(text, rng.uniform(0, 1, bins) ** 6) for text in texts]
        parameters, values = [hi.Parameter("kf", 1), hi.Parameter("kv", 1)], rng.normal(0, 1.5, (2, STARTS))
    starts = {parameter.name: own for parameter, own in zip(parameters, values, strict=True)}
    return thrown(rng, with_background(rng, signals, 10 ** rng.uniform(0.5, 3), parameters), starts)


def one_sided(rng: np.random.Generator) -> Case:
    """Up to twelve systematics. In up to all of them, both variations go the same way or one does nothing."""
    bins, count, size = int(rng.integers(2, 15)), int(rng.integers(2, 13)), 10 ** rng.uniform(1, 3.3)
    ratios = np.where(rng.random(count) < rng.random(), rng.uniform(0, 1.3, count), rng.normal(-1, 0.2, count))
    ratios[0], x = rng.uniform(0, 1.2), np.linspace(-1, 1, bins)
    samples = [hi.Sample("signal", 0.1 * size * np.exp(2 * x - 2), [hi.NormFactor("mu")])]
    for name in ("first", "second"):
        nominal, modifiers = size * rng.uniform(0.3, 1) * np.exp(-rng.uniform(0, 1.5) * (x + 1)), []
        for k in np.flatnonzero((rng.random(count) < 0.7) | (name == "first")):
            if k % 2:
                shift = rng.uniform(0.02, 0.15) * rng.choice([-1, 1])
                modifiers.append(hi.NormSys(f"s{k}", 1 + shift, 1 + ratios[k] * shift))
            else:
                shift = nominal * (np.polyval(rng.normal(0, 0.03, 3), x) + rng.normal(0, 0.015, bins))
                down = ratios[k] * shift + nominal * rng.normal(0, 0.01, bins)
                modifiers.append(hi.HistoSys(f"s{k}", nominal + shift, nominal + down))
        samples.append(hi.Sample(name, nominal, modifiers + [hi.StatError(errors=0.03 * nominal)] * (bins % 2)))
    starts = {f"s{k}": np.append(rng.normal(0, 1.3), rng.normal(0, 1.3, STARTS - 1)) for k in range(count)}
    return thrown(rng, hi.binned([hi.Channel("sr", samples)]), starts | {"mu": rng.uniform(0, 3, STARTS)})


def peak(rng: np.random.Generator, form: str) -> Case:
    """From none to ten standard deviations, anywhere within its bounds. Its width is free in half of the models."""
    size, width, slope = (
        10 ** rng.uniform(1.7, 2.8 if form == "events" else 4),
        10 ** rng.uniform(-0.2, 0.6),
        rng.uniform(-0.06, 0.01),
    )
    signal = rng.choice([0, 1, 1]) * rng.uniform(0, 10) * np.sqrt(size * width / 15)
    starts = {"s": signal * rng.uniform(0.5, 1.5, STARTS) + 3, "mean": rng.uniform(105, 155, STARTS)}
    starts |= {"b": np.full(STARTS, size), "slope": np.full(STARTS, slope)}
    parameters = {"s": (10, 0, None), "mean": (rng.uniform(105, 155), 105, 155), "b": (size, 0, None), "slope": -0.02}
    sigma: float | str = width
    if rng.random() < 0.5:
        sigma, parameters["sigma"] = "sigma", (rng.uniform(1, 3), 0.5, 5)
        starts["sigma"] = np.append(width, 10 ** rng.uniform(-0.3, 0.69, STARTS - 1))
    starts["s"][0], edges = signal, np.linspace(100, 160, 121)
    if form == "points":
        text = f"s / (5 * {sigma}) * exp(-0.5 * ((x - mean) / {sigma})^2) + b / 120 * exp(slope * (x - 130))"
        return thrown(rng, hi.xy(text, edges, 0 * edges, np.sqrt(size / 120), parameters=parameters, poi="s"), starts)
    lines = [
        shapes.Gaussian("mean", sigma),
        shapes.CrystalBall("mean", sigma, 1.2, 4),
        shapes.Voigtian("mean", 1, sigma),
    ]
    shape = shapes.Sum([lines[rng.integers(len(lines))], shapes.Exponential("slope")], ["s", "b"])
    if form == "events":
        return thrown(rng, hi.unbinned(shape, [130.0], (100, 160), parameters=parameters), starts)
    return thrown(rng, hi.histogram(shape, np.ones(120), edges, parameters=parameters), starts)


KINDS: dict[str, Callable[[np.random.Generator], Case]] = {
    "one coupling": partial(quadratic, fewest=1, most=1),
    "2 to 4 couplings": partial(quadratic, fewest=2, most=4),
    "5 to 10 couplings": partial(quadratic, fewest=5, most=10),
    "interference": interfering,
    "one-sided systematics": one_sided,
    **{f"a peak in {form}": partial(peak, form=form) for form in ("events", "bins", "points")},
}


def lowest(case: Case, held: dict[str, float], most: int = STARTS) -> float:
    """The least -2 ln L that any of the starts leads to."""
    model = case.model.configure(fix=held)
    points = np.tile(model.parameters.start, (len(next(iter(case.starts.values()))), 1))
    for name, values in case.starts.items():
        points[:, model.parameters.index(name)] = values
    observations = model.observations(model.batch(model.data))
    found = model.likelihood.minimize(
        observations, points[:most], model.parameters.box(), points[0], 1e-6, search=False
    )
    return 2 * np.min(found.nll[found.converged], initial=np.inf)


def hypothesis(case: Case) -> dict[str, float]:
    """A random value of the parameter of interest, drawn towards the truth until it is not absurd."""
    (truth, value), least = case.starts[poi := case.model.poi][:2], lowest(case, {}, 20)
    for _ in range(20):
        if lowest(case, {poi: value}, 20) < least + ABSURD:
            break
        value = (value + truth) / 2
    return {poi: float(value)}


def shortfalls(kind: str, seed: int) -> tuple[list[float], float]:
    """How far the free and the conditional fit end above the lowest minimum, and the time that they take."""
    with warnings.catch_warnings(action="ignore"):
        case = KINDS[kind](np.random.default_rng([seed, *kind.encode()]))
    held, began = hypothesis(case), time.process_time()
    found = [hi.Profile(case.model).best, hi.Profile(case.model).at(*held.values())]
    spent = time.process_time() - began
    return [fit.twice_nll[0] - lowest(case, fixed) for fit, fixed in zip(found, ({}, held), strict=True)], spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    print("| kind | models | free fits missed | conditional fits missed | ms for a fit |\n|---|---|---|---|---|")
    for kind in options.kinds:
        gaps, spent = zip(*(shortfalls(kind, options.first + k) for k in range(options.models)), strict=True)
        free, conditional = (np.array(gaps) > MISSED).sum(axis=0)
        print(f"| {kind} | {options.models} | {free} | {conditional} | {500 * np.median(spent):.2g} |", flush=True)


if __name__ == "__main__":
    main()
