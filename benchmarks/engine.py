"""Fits, tests, limits, toys and rankings against the fastest peer, side by side on one core.

    python benchmarks/engine.py [--seeds 0 1] [--tasks fit toy ...] [MODEL ...]

HEPINFER_TOOLS names the folder with make_workspace.py and time_peers.py, HEPINFER_PUBLIC_DATA the published models,
HEPINFER_PEER_PYTHON a Python with nextstat, pyhf and jax, and HEPINFER_ROOT_PYTHON one with ROOT. A peer that gives no
answer within its two minutes is charged that long, and the ratio is then a lower bound. All models take about an hour.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import jsonpatch

import hepinfer as hi

GENERATED = ("onoff", "perbin", "medium", "large")
PUBLISHED = ("sbottom", "four_tops", "ewk_combination_derived")
TASKS = ("fit", "hypotest", "limit", "toy", "impacts")
PEERS = {"nextstat": "HEPINFER_PEER_PYTHON", "pyhf": "HEPINFER_PEER_PYTHON", "roofit": "HEPINFER_ROOT_PYTHON"}
PATIENCE = 120.0


def tool(python: str, script: str, *arguments: object) -> str:
    command = [python, str(Path(os.environ["HEPINFER_TOOLS"], script)), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def workspace(name: str, seed: int = 0) -> dict:
    def published(stem: str) -> dict:
        path = Path(os.environ["HEPINFER_PUBLIC_DATA"], "histfactory-json", f"{stem}.json.gz")
        return json.loads(gzip.decompress(path.read_bytes()))

    if name == "sbottom":
        patch = published("sbottom_regionA_patch_1300_205_60")
        return jsonpatch.apply_patch(published("sbottom_regionA_bkgonly"), patch)
    return published(name) if name in PUBLISHED else json.loads(tool(sys.executable, "make_workspace.py", name, seed))


def best_time(job: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """The best of several warm runs, as the peers are timed."""
    job()
    times: list[float] = []
    while len(times) < 2 or (sum(times) < 1.5 and len(times) < 50):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def our_time(model: hi.Model, task: str) -> float:
    if task == "toy":
        toys = 100 if len(model.parameters) > 300 else 1000
        thrown = hi.hypotest(model, calculator="toys", toys=toys).toys
        return best_time(lambda: hi.hypotest(model, calculator="toys", toys=toys)) / thrown
    options = {"calculator": "asymptotic"} if task in ("hypotest", "limit") else {}
    return best_time(lambda: getattr(hi, task)(model, **options))


def peer_times(path: Path, task: str, peers: list[str]) -> dict[str, float]:
    times = {}
    for peer in peers:
        try:
            found = json.loads(tool(os.environ[PEERS[peer]], "time_peers.py", peer, path, task).splitlines()[-1])
        except subprocess.CalledProcessError:
            print(f"{peer} failed on {path.name}, {task}", file=sys.stderr)
            continue
        if task in found and (found[task] or task != "toy"):  # a batch of toys that timed out bounds nothing useful
            times[peer] = found[task] or PATIENCE
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=PUBLISHED + GENERATED)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--peers", nargs="+", default=[peer for peer in PEERS if PEERS[peer] in os.environ])
    options = parser.parse_args()
    print("| model | task | hepinfer (ms) | fastest peer (ms) | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models:
            for seed in options.seeds if name in GENERATED else [0]:
                path = Path(folder, f"{name}.json")
                path.write_text(json.dumps(workspace(name, seed)))
                model, label = hi.load(path), f"{name}, seed {seed}" if name in GENERATED else name
                for task in options.tasks:
                    ours, theirs = our_time(model, task), peer_times(path, task, options.peers)
                    peer = min(theirs, key=theirs.get, default=None)
                    bound = "> " if theirs.get(peer) == PATIENCE else ""
                    rest = (
                        f"{bound}{1e3 * theirs[peer]:.4g} ({peer}) | {bound}{theirs[peer] / ours:.3g}"
                        if peer
                        else "none |"
                    )
                    print(f"| {label} | {task} | {1e3 * ours:.3g} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
