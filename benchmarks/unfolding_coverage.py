"""The coverage of default unfoldings: `python benchmarks/unfolding_coverage.py [TOYS] [METHOD...]`.

A cell gives the lowest coverage of a bin on the simulated spectrum, the mean coverage under a tilt and under a bump of
30%, and the largest change of a distant bin's error by one more event, all in per cent.
"""

import sys
from pathlib import Path

import numpy as np

import hepinfer as hi

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from unfolding_spectra import METHODS, SPECTRA, largest_jump, response_and_truth


def cell(name, method, toys):
    response, truth = response_and_truth(name)
    trials = hi.unfolding_study(response, [method], toys=toys, workers=1).trials[method]
    if failed := sum(trial.failed for trial in trials.values()):
        return f"{failed} of {3 * toys} fail"
    thrown = np.random.default_rng(0).poisson(response.fold(truth), (max(toys // 40, 1), len(truth)))
    jump = max(largest_jump(response, method, data) for data in thrown)
    shares = trials["simulated"].coverage.min(), trials["tilted"].coverage.mean(), trials["bump"].coverage.mean(), jump
    return " / ".join(f"{100 * share:.0f}" for share in shares)


if __name__ == "__main__":
    toys = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print("| method | " + " | ".join(SPECTRA) + " |\n" + "|---" * (len(SPECTRA) + 1) + "|")
    for method in sys.argv[2:] or METHODS:
        print(f"| `{method}` | " + " | ".join(cell(name, method, toys) for name in SPECTRA) + " |", flush=True)
