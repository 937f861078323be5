"""SVD against ROOT's TSVDUnfold, the iterative method against PyUnfold and its bare matrix products, and memory.

    python benchmarks/unfolding.py [--memory]

HEPINFER_ROOT_PYTHON names a Python with ROOT, and HEPINFER_PEER_PYTHON one with PyUnfold. Each figure is CPU time on
one core, in a process of its own. Our timings include building the response, the values and the covariance.
`--memory` runs the large problems in place of the comparisons, which takes several minutes.
"""

import json
import math
import os
import resource
import runpy
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ITERATIONS = 4


def problem(bins, seed=1):
    """Migrations, truth and data of a two-peaked spectrum, smeared by one bin, with 2,000 events a bin."""
    rng, x = np.random.default_rng(seed), (np.arange(bins) + 0.5) / bins
    below = np.array([math.erf((k - 0.5) / math.sqrt(2)) / 2 for k in range(-bins, bins + 2)])
    matrix = 0.8 * np.diff(below)[np.subtract.outer(np.arange(bins), np.arange(bins)) + bins]
    shape = 2000 * (0.5 + np.exp(-((x - 0.3) ** 2) / 0.02) + np.exp(-((x - 0.7) ** 2) / 0.01))
    migrations = rng.poisson(matrix * shape * 10).astype(float)
    truth = migrations.sum(axis=0) + rng.poisson(10 * shape * (1 - matrix.sum(axis=0)))
    return migrations, truth, rng.poisson(matrix @ (shape * (0.8 + 0.4 * x))).astype(float)


def timed(function):
    """The shortest of the runs that fit into two seconds, and the sum of what it returns."""
    times, began = [], time.process_time()
    while time.process_time() - began < 2:
        start = time.process_time()
        checksum = function()
        times.append(time.process_time() - start)
    return min(times), float(checksum)


def ours(bins, method):
    import hepinfer as hi

    migrations, truth, data = problem(bins)
    options = {"k": bins // 4, "like_roounfold": True} if method == "svd" else {"iterations": ITERATIONS}
    return timed(
        lambda: hi.unfold(data, hi.Response(migrations, truth, variances=0), method, **options).covariance.trace()
    )


def tsvdunfold(bins, _):
    import ROOT

    ROOT.gErrorIgnoreLevel = ROOT.kError
    ROOT.TH1.AddDirectory(False)
    migrations, truth, data = problem(bins)
    spectra = [ROOT.TH1D("", "", bins, 0, 1) for _ in range(3)]
    for histogram, values in zip(spectra, (data, migrations.sum(axis=1), truth), strict=True):
        histogram.SetContent(np.pad(values, 1))
    response = ROOT.TH2D("", "", bins, 0, 1, bins, 0, 1)
    response.SetContent(np.pad(migrations, 1).ravel(order="F"))
    ROOT.gInterpreter.Declare("""
        double trace(TH1D* data, TH1D* measured, TH1D* truth, TH2D* response, int k) {
            TSVDUnfold unfolder(data, measured, truth, response);
            delete unfolder.Unfold(k);
            double sum = 0;
            for (int i = 1; i <= data->GetNbinsX(); i++) sum += unfolder.GetXtau()->GetBinContent(i, i);
            return sum;
        }""")
    return timed(lambda: ROOT.trace(*spectra, response, bins // 4))


def pyunfold(bins, _):
    """It always propagates the response's errors too."""
    from pyunfold import iterative_unfold

    migrations, truth, data = problem(bins)
    matrix = migrations / truth
    given = {"data": data, "data_err": np.sqrt(data), "response": matrix, "response_err": np.sqrt(migrations) / truth}
    given |= {"efficiencies": matrix.sum(axis=0), "efficiencies_err": 0 * truth, "prior": truth / truth.sum()}
    return timed(
        lambda: iterative_unfold(**given, ts_stopping=1e-300, max_iter=ITERATIONS, cov_type="poisson")["stat_err"].sum()
    )


def with_response_errors(bins, _):
    import hepinfer as hi

    migrations, truth, data = problem(bins)

    def run():
        response = hi.Response(migrations, truth, variances="poisson")
        return hi.unfold(data, response, "iterative", iterations=ITERATIONS).covariance.trace()

    return timed(run)


def products(bins, _):
    """Two for the derivatives of each iteration after the first, and one for the covariance."""
    first, second = np.random.default_rng(0).random((2, bins, bins))

    def run():
        for _ in range(2 * ITERATIONS - 2):
            first @ second
        return (first @ first.T)[0, 0]

    return timed(run)


def memory(bins, method):
    """With the strength chosen automatically, the response's errors, the bias and the goodness of fit."""
    import hepinfer as hi

    if bins:
        migrations, truth, data = problem(bins)
        response = hi.Response(migrations, truth, variances="poisson")
    else:
        _, response, data = runpy.run_path(Path(__file__).parents[1] / "samples/unfolding/image.py")["blurred_sky"]()
    result = hi.unfold(data, response, method)
    assert np.isfinite(result.errors + result.bias_errors).all() and result.goodness.statistic >= 0
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(task, bins, method="", python=sys.executable):
    if not python:
        return math.nan, math.nan
    one_core = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    command = [python, __file__, "--task", task.__name__, str(bins), method]
    return json.loads(subprocess.run(command, capture_output=True, check=True, env=one_core).stdout.splitlines()[-1])


def compare():
    print("| SVD, bins | hepinfer | TSVDUnfold | speed-up | traces differ by |\n|---|---|---|---|---|")
    for bins in (20, 100, 400):
        own, own_trace = measure(ours, bins, "svd")
        peer, trace = measure(tsvdunfold, bins, python=os.environ.get("HEPINFER_ROOT_PYTHON"))
        difference = abs(own_trace / trace - 1)
        print(f"| {bins} | {own * 1e3:.3g} ms | {peer * 1e3:.4g} ms | {peer / own:.1f}× | {difference:.0e} |")
    print("\n| iterative, bins | hepinfer | bare products | ratio | response errors too | PyUnfold | speed-up |")
    print("|---|---|---|---|---|---|---|")
    for bins in (20, 100, 400, 1000):
        own, bare, full = (measure(task, bins, "iterative")[0] * 1e3 for task in (ours, products, with_response_errors))
        peer = measure(pyunfold, bins, python=bins <= 100 and os.environ.get("HEPINFER_PEER_PYTHON"))[0] * 1e3
        theirs = "not run | " if math.isnan(peer) else f"{peer:.4g} ms | {peer / full:.0f}×"  # it needs bins⁴ numbers
        print(f"| {bins} | {own:.3g} ms | {bare:.3g} ms | {own / bare:.1f} | {full:.4g} ms | {theirs} |", flush=True)


def large():
    print("| problem | method | time | peak memory |\n|---|---|---|---|")
    for bins, method in [
        (0, "maxent"),
        *((2000, name) for name in ("inversion", "iterative", "svd", "tikhonov", "maxent")),
    ]:
        seconds, gigabytes = measure(memory, bins, method)
        print(
            f"| {f'{bins} bins' if bins else '56 × 56 image'} | {method} | {seconds:.0f} s | {gigabytes:.2f} GB |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--task"]:
        print(json.dumps(globals()[sys.argv[2]](int(sys.argv[3]), sys.argv[4])))
    elif sys.argv[1:] == ["--memory"]:
        large()
    else:
        compare()
