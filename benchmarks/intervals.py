"""CPU time of intervals beside ROOT's classes, whose loops run in C++.

HEPINFER_ROOT_PYTHON names a Python with ROOT.
"""

import json
import os
import subprocess
import time
from collections.abc import Callable

import numpy as np

import hepinfer as hi

ONE_SIGMA = 0.682689492137
BACKGROUNDS = [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5]
ROOT_SCRIPT = """
import json, sys, time, ROOT
bodies, seconds = json.loads(sys.argv[1]), []
for number, body in enumerate(bodies):
    ROOT.gInterpreter.Declare(f"double task{number}() {{ double sum = 0; {body} return sum; }}")
    task, times = getattr(ROOT, f"task{number}"), []
    for _ in range(2):
        start = time.process_time()
        task()
        times.append(time.process_time() - start)
    seconds.append(min(times))
print(json.dumps(seconds))
"""

table = hi.counting(np.arange(21)[:, None], background=BACKGROUNDS)
trials = np.arange(100, 2100)
on_off = hi.on_off(np.arange(1, 201), 15, 5)
with_efficiency = hi.counting(np.arange(1, 201), 1, hi.measured.Poisson(15, 5), hi.measured.Gaussian(0.8, 0.1))
FOR_TABLE = (
    "TFeldmanCousins f(0.9); for (int n = 0; n <= 20; n++) for (double b : {%s}) sum += f.CalculateUpperLimit(n, b);"
)
FOR_ROLKE = "TRolke r(0.9); for (int x = 1; x <= 200; x++) { r.%s; sum += r.GetUpperLimit(); }"
FOR_FRACTIONS = (
    "for (int n = 100; n < %d; n++) for (bool up : {false, true}) sum += TEfficiency::%s(n, n / 3, 0.6827, up);"
)
TASKS: dict[str, tuple[Callable[[], object], str]] = {
    "Raw Feldman-Cousins table, 21 × 10": (
        lambda: hi.interval(table, "feldman-cousins", 0.9, monotone=False),
        FOR_TABLE % ", ".join(f"{b:.1f}" for b in BACKGROUNDS),
    ),
    "The same, one call for each entry": (
        lambda: [hi.interval(one, "feldman-cousins", 0.9, monotone=False) for one in table.experiments()],
        FOR_TABLE % ", ".join(f"{b:.1f}" for b in BACKGROUNDS),
    ),
    "Feldman-Cousins, n = 1e6": (lambda: hi.interval(hi.counting(10**6), "feldman-cousins", 0.9), ""),
    "Rolke on/off, 200 counts": (
        lambda: hi.interval(on_off, "rolke", 0.9),
        FOR_ROLKE % "SetPoissonBkgKnownEff(x, 15, 5, 1)",
    ),
    "Rolke with a Gaussian efficiency, 200 counts": (
        lambda: hi.interval(with_efficiency, "rolke", 0.9),
        FOR_ROLKE % "SetPoissonBkgGaussEff(x, 15, 0.8, 5, 0.1)",
    ),
    "Rolke on/off, one call for each": (
        lambda: [hi.interval(hi.on_off(n, 15, 5), "rolke", 0.9) for n in range(1, 201)],
        FOR_ROLKE % "SetPoissonBkgKnownEff(x, 15, 5, 1)",
    ),
    "Rolke on/off, 20,000 pairs of counts": (
        lambda: hi.interval(hi.on_off(np.arange(1, 201), np.arange(1, 101)[:, None], 5), "rolke", 0.9),
        f"for (int y = 1; y <= 100; y++) {{ {FOR_ROLKE % 'SetPoissonBkgKnownEff(x, y, 5, 1)'} }}",
    ),
    "Mid-P, 2,000 bins": (
        lambda: hi.interval(hi.binomial(trials // 3, trials), "mid-p", ONE_SIGMA),
        FOR_FRACTIONS % (2100, "MidPInterval"),
    ),
    "Clopper-Pearson, 2,000 bins": (
        lambda: hi.interval(hi.binomial(trials // 3, trials), "clopper-pearson", ONE_SIGMA),
        FOR_FRACTIONS % (2100, "ClopperPearson"),
    ),
    "Binomial Feldman-Cousins, 100 bins": (
        lambda: hi.interval(hi.binomial(trials[:100] // 3, trials[:100]), "feldman-cousins", ONE_SIGMA),
        FOR_FRACTIONS % (200, "FeldmanCousins"),
    ),
}


def seconds(task: Callable[[], object]) -> float:
    times = []
    for _ in range(4):
        start = time.process_time()
        task()
        times.append(time.process_time() - start)
    return min(times)


def root_seconds() -> dict[str, float]:
    if not (python := os.environ.get("HEPINFER_ROOT_PYTHON")):
        return {}
    bodies = {name: body for name, (_, body) in TASKS.items() if body}
    command = [python, "-c", ROOT_SCRIPT, json.dumps(list(bodies.values()))]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return dict(zip(bodies, json.loads(printed.splitlines()[-1]), strict=True))


def main() -> None:
    theirs = root_seconds()
    print("| task | hepinfer | ROOT | ratio |\n|---|---|---|---|")
    for name, (task, _) in TASKS.items():
        ours = seconds(task)
        peer = f"{1e3 * theirs[name]:.1f} ms | {theirs[name] / ours:.3g}×" if name in theirs else "- | -"
        print(f"| {name} | {1e3 * ours:.1f} ms | {peer} |")


if __name__ == "__main__":
    main()
