"""A study: are the default goodness-of-fit p-values uniform under the hypothesis, and small under an alternative?

    python benchmarks/gof_calibration.py [EXPERIMENTS]

It prints how often each test rejects at 10%, under the hypothesis and under the alternative, for each kind of input.
The default of 40 experiments takes about a minute; figures worth quoting need 400.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from gof.experiments import EXPERIMENTS, TESTS, p_values

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    print(f"Per cent rejected at 10%, hypothesis / alternative; the first has an error of {30 / count**0.5:.1f}.\n")
    print("| input | " + " | ".join(TESTS) + " |\n" + "|---" * (len(TESTS) + 1) + "|")
    for name in sys.argv[2:] or EXPERIMENTS:
        cells = []
        for test in TESTS:
            null, other = p_values(name, test, count, False), p_values(name, test, count // 8, True)
            cells.append(
                "-" if null is None else f"{100 * np.mean(null <= 0.1):.0f} / {100 * np.mean(other <= 0.1):.0f}"
            )
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
