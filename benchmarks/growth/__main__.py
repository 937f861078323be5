"""Every public function and command, on a usual input and on one ten times as large.

python benchmarks/growth [AREA ...] [--only TEXT]
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from case import CASES, Case, Work

AREAS = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if path.stem != "case")


def cpu_seconds() -> float:
    """Those of this process and of its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def once(work: Work, folder: Path) -> float:
    start = cpu_seconds()
    if callable(work):
        work()
    else:
        subprocess.run(
            [sys.executable, "-m", "hepinfer", *map(str, work)], cwd=folder, stdout=subprocess.PIPE, check=True
        )
    return cpu_seconds() - start


def best_seconds(case: Case, size: int, runs: int) -> float:
    """The least of at least `runs` times; quick work is repeated for a fifth of a second."""
    with tempfile.TemporaryDirectory() as temporary:
        work, times = case.setup(size, Path(temporary)), []
        while len(times) < runs or (sum(times) < 0.2 and len(times) < 50):
            times.append(once(work, Path(temporary)))
        return min(times)


def milliseconds(seconds: float) -> str:
    return f"{float(f'{1e3 * seconds:.2g}'):,g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS)
    parser.add_argument("--only", default="", help="time only the cases whose names hold this text")
    arguments = parser.parse_args()
    for area in arguments.areas:
        importlib.import_module(area)
    print("| what | usual size | ms | ms at ten times the size | growth |\n|---|---|---|---|---|")
    for case in CASES:
        if arguments.only in case.names:
            # The second run at the usual size is the first without imports and compilation.
            usual, large = best_seconds(case, case.size, runs=2), best_seconds(case, 10 * case.size, runs=1)
            cells = (case.names, f"{case.size:,} {case.unit}", milliseconds(usual), milliseconds(large))
            print("|", " | ".join(cells), f"| {large / usual:.1f} |", flush=True)


if __name__ == "__main__":
    main()
