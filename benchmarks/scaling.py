"""How the engine scales with bins, workers and toys, and what a whole process costs.

python benchmarks/scaling.py        # with the environment variables of engine.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from engine import best_time, workspace

import hepinfer as hi

FIT_IN_A_PROCESS = """
import resource, sys, time, hepinfer as hi
model = hi.load(sys.argv[1]); hi.fit(model); start = time.process_time(); best = hi.fit(model); best.covariance
print(f"{time.process_time() - start:.2f} s, valid {best.valid}, peak {resource.getrusage(0).ru_maxrss / 1e6:.2f} GB")
"""


def repeated(model: hi.BinnedModel, times: int) -> hi.BinnedModel:
    """Copies of every channel, with their own MC statistics and data, under the same systematics."""

    def copy(sample: hi.Sample) -> hi.Sample:
        own = [hi.StatError(errors=m.errors) if isinstance(m, hi.StatError) else m for m in sample.modifiers]
        return hi.Sample(sample.name, sample.nominal, own)

    channels = [hi.Channel(f"{c.name}_{k}", list(map(copy, c.samples))) for k in range(times) for c in model.channels]
    larger = hi.binned(channels)
    return larger.with_data(np.random.default_rng(0).poisson(larger.expected()))


def peak_memory(model: hi.Model, toys: int) -> float:
    tracemalloc.start()
    hi.hypotest(model, calculator="toys", toys=toys)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main(folder: Path) -> None:
    paths = {name: folder / f"{name}.json" for name in ("sbottom", "large", "huge", "onoff")}
    for name, path in paths.items():
        path.write_text(json.dumps(workspace(name)))
    sbottom, large, onoff = (hi.load(paths[name]) for name in ("sbottom", "large", "onoff"))

    def process(*command: object) -> str:
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout.strip()

    print("| measurement | result |\n|---|---|")
    print(
        f"| `huge`: fit with the whole covariance | {process(sys.executable, '-c', FIT_IN_A_PROCESS, paths['huge'])} |"
    )
    small, big = (best_time(lambda model=model: hi.fit(model)) for model in (repeated(large, 1), repeated(large, 10)))
    print(f"| fit of 300 and of 3,000 bins | {1e3 * small:.0f} and {1e3 * big:.0f} ms: {big / small:.1f} times |")
    one, two = (
        best_time(lambda n=n: hi.hypotest(sbottom, calculator="toys", toys=10_000, workers=n), time.perf_counter)
        for n in (1, 2)
    )
    print(f"| 20,000 sbottom toys on one and on two workers | {one:.2f} and {two:.2f} s: {one / two:.2f} times |")
    growth = (peak_memory(onoff, 200_000) - peak_memory(onoff, 20_000)) / 360_000
    print(f"| peak memory for each further toy | {growth:.0f} bytes |")
    ours = (sys.executable, "-m", "hepinfer", "limit", paths["sbottom"], "--calculator", "asymptotic")
    theirs = (Path(os.environ["HEPINFER_PEER_PYTHON"]).with_name("pyhf"), "cls", paths["sbottom"])
    limit, cls = (best_time(lambda command=command: process(*command), time.perf_counter) for command in (ours, theirs))
    print(f"| whole process: `hepinfer limit`, `pyhf cls` | {limit:.2f} and {cls:.2f} s: {cls / limit:.1f} times |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
