"""Unbinned extended fits with errors, and toy fits, beside RooFit's vectorised backend on one core.

HEPINFER_ROOT_PYTHON names a Python that imports ROOT. Both sides get the same events, starting values and bounds, and
both times include building the likelihood from data that are already in memory.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

RANGE = (100.0, 160.0)
TOY_SIZE = 1_000
# name: (true value, start, lower, upper); yields are shares of the number of events
PEAK = {"signal": (0.15, 0.3, 0, 2), "background": (0.85, 0.6, 0, 2), "mean": (125, 124, 115, 135)}
PEAK |= {"sigma": (2, 2.6, 0.3, 8)}
SLOPE = {"slope": (-0.03, -0.02, -0.3, 0.1)}
TAIL_AND_SERIES = {"alpha": (1.2, 1.6, 0.2, 5), "b1": (0.5, 1, 0, 10), "b2": (0.3, 1, 0, 10)}
# name: (parameters, numbers of events, toys)
MODELS = {
    "Gaussian + exponential": (PEAK | SLOPE, (1_000, 30_000, 1_000_000), 200),
    "Crystal Ball + Bernstein": (PEAK | TAIL_AND_SERIES, (1_000, 30_000, 1_000_000), 200),
    "Voigtian + exponential": (PEAK | SLOPE, (1_000, 30_000), 50),
    "Landau + exponential": (PEAK | SLOPE, (1_000, 30_000), 50),
    "Gaussian + ARGUS": (PEAK | {"curvature": (-2, -1, -20, 5)}, (1_000, 30_000), 50),
    "Breit-Wigner ⊗ Crystal Ball + exponential": (PEAK | SLOPE, (1_000, 30_000), 10),
}


def settings(model, size):
    rows = MODELS[model][0]
    return {name: np.multiply(row, size if name in ("signal", "background") else 1.0) for name, row in rows.items()}


def our_part(name):
    from hepinfer import shapes

    return {
        "Gaussian": shapes.Gaussian("mean", "sigma"),
        "Crystal Ball": shapes.CrystalBall("mean", "sigma", "alpha", 4),
        "Voigtian": shapes.Voigtian("mean", 2.5, "sigma"),
        "Landau": shapes.Landau("mean", "sigma"),
        "Breit-Wigner ⊗ Crystal Ball": shapes.Convolution(
            shapes.BreitWigner("mean", 2.5), shapes.CrystalBall(0, "sigma", 1.2, 4)
        ),
        "exponential": shapes.Exponential("slope"),
        "Bernstein": shapes.Bernstein([1, "b1", "b2"]),
        "ARGUS": shapes.Argus(161, "curvature"),
    }[name]


def their_parts(ROOT, x, p):
    """For each part, a function that builds it."""
    number, mean, sigma = ROOT.RooFit.RooConst, p["mean"], p["sigma"]
    line = ROOT.RooBreitWigner("line", "", x, mean, number(2.5))
    resolution = ROOT.RooCBShape("resolution", "", x, number(0), sigma, number(1.2), number(4))
    x.setBins(1000, "cache")
    return {
        "Gaussian": lambda: ROOT.RooGaussian("s", "", x, mean, sigma),
        "Crystal Ball": lambda: ROOT.RooCBShape("s", "", x, mean, sigma, p["alpha"], number(4)),
        "Voigtian": lambda: ROOT.RooVoigtian("s", "", x, mean, number(2.5), sigma),
        "Landau": lambda: ROOT.RooLandau("s", "", x, mean, sigma),
        "Breit-Wigner ⊗ Crystal Ball": lambda: ROOT.RooFFTConvPdf("s", "", x, line, resolution),
        "exponential": lambda: ROOT.RooExponential("b", "", x, p["slope"]),
        "Bernstein": lambda: ROOT.RooBernstein("b", "", x, [number(1), p["b1"], p["b2"]]),
        "ARGUS": lambda: ROOT.RooArgusBG("b", "", x, number(161), p["curvature"]),
    }


def cpu_time(job, size):
    """The median of several runs, and the last result."""
    times = []
    for _ in range(9 if size < 10_000 else 3 if size < 100_000 else 1):
        began = time.process_time()
        result = job()
        times.append(time.process_time() - began)
    return statistics.median(times), result


def roofit(folder):
    import ROOT

    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.FATAL)
    ROOT.gErrorIgnoreLevel = ROOT.kError
    found = {}
    for model, (_, sizes, toys) in MODELS.items():
        for size in sizes:
            x, rows = ROOT.RooRealVar("x", "x", *RANGE), settings(model, size)
            p = {name: ROOT.RooRealVar(name, name, *row[1:]) for name, row in rows.items()}
            builders = their_parts(ROOT, x, p)
            parts = [builders[name]() for name in model.split(" + ")]
            pdf = ROOT.RooAddPdf("pdf", "", parts, [p["signal"], p["background"]])
            data = ROOT.RooDataSet.from_numpy({"x": np.load(Path(folder, f"{model} {size}.npy"))}, [x])

            def fit(data=data, column=1, p=p, rows=rows, pdf=pdf, hesse=True):
                for name, row in rows.items():
                    p[name].setVal(row[column])
                    p[name].removeError()
                pdf.fitTo(data, Extended=True, EvalBackend="cpu", PrintLevel=-1, PrintEvalErrors=-1, Hesse=hesse)
                return {name: (item.getVal(), item.getError()) for name, item in p.items()}

            found[f"{model} {size}"] = cpu_time(fit, size)
            if size == TOY_SIZE:
                began = time.process_time()
                for _ in range(toys):
                    for name, row in rows.items():
                        p[name].setVal(row[0])
                    fit(pdf.generate({x}, Extended=True), 0, hesse=False)
                found[f"{model} toys"] = (time.process_time() - began) / toys, None
    Path(folder, "roofit.json").write_text(json.dumps(found))


def ours(folder):
    import hepinfer as hi
    from hepinfer import shapes

    found = {}
    for model, (_, sizes, toys) in MODELS.items():
        shape = shapes.Sum([our_part(name) for name in model.split(" + ")], ["signal", "background"])
        for size in sizes:
            rows = settings(model, size)
            truth, parameters = (
                {name: row[0] for name, row in rows.items()},
                {name: row[1:] for name, row in rows.items()},
            )
            events = shape.sample(size, RANGE, truth, seed=int(os.environ.get("SEED", 1)))
            np.save(Path(folder, f"{model} {size}.npy"), events)

            def fit(shape=shape, events=events, parameters=parameters):
                result = hi.fit(hi.unbinned(shape, events, RANGE, parameters=parameters))
                return {name: (result.values[name], result.errors[name]) for name in result.names}

            found[f"{model} {size}"] = cpu_time(fit, size)
            if size == TOY_SIZE:
                built = hi.unbinned(shape, events, RANGE, parameters=parameters)
                values, began = built.parameters.vector(truth), time.process_time()
                _ = hi.Profile(built, built.generate(values, hi.stream(0), toys), start=values).best
                found[f"{model} toys"] = (time.process_time() - began) / toys, None
    return found


def main():
    with tempfile.TemporaryDirectory() as folder:
        mine, theirs = ours(folder), {}
        if python := os.environ.get("HEPINFER_ROOT_PYTHON"):
            subprocess.run([*shlex.split(python), __file__, folder], check=True, stdout=subprocess.DEVNULL)
            theirs = json.loads(Path(folder, "roofit.json").read_text())
    print("| Model | Task | hepinfer | RooFit | Ratio | Largest difference, in errors |\n|---|---|---|---|---|---|")
    for key, (seconds, result) in mine.items():
        model, task = key.rsplit(" ", 1)
        peer, answer = theirs.get(key, (np.nan, None))
        gaps = [abs(np.subtract(result[name], answer[name])).max() / result[name][1] for name in answer or ()]
        task = (
            f"one toy of {TOY_SIZE:,} events, thrown and fitted" if task == "toys" else f"fit of {int(task):,} events"
        )
        gap = f"{np.nanmax(gaps):.3f}" if gaps else ""
        print(f"| {model} | {task} | {1e3 * seconds:.2f} ms | {1e3 * peer:.2f} ms | {peer / seconds:.1f}× | {gap} |")


if __name__ == "__main__":
    roofit(sys.argv[1]) if len(sys.argv) > 1 else main()
