"""Write the ntuples of analysis.yml: `python make_ntuples.py [FOLDER]`, then `hepinfer run analysis.yml`.

The data's spectrum has a peak at 260 GeV that the simulation lacks.
"""

import sys
from pathlib import Path

import numpy as np
import uproot


def jets(rng, size, peak_share):
    true = np.where(rng.random(size) < peak_share, rng.normal(260, 30, size), 20 + rng.gamma(2, 60, size))
    return {
        "true_pt": true,
        "pt": true * rng.normal(0.97, np.hypot(0.05, 0.8 / np.sqrt(np.abs(true)))),
        "triggered": (rng.random(size) < 0.9 - 0.5 * np.exp(-true / 80)).astype(np.int32),
    }


def pileup(rng, size):
    return {"pt": 20 + rng.exponential(70, size), "triggered": np.ones(size, np.int32)}


def main(folder):
    rng = np.random.default_rng(1)
    signal, background = jets(rng, rng.poisson(40_000), 0.05), pileup(rng, rng.poisson(4000))
    files = {
        "signal": jets(rng, 200_000, 0.0),
        "pileup": pileup(rng, 40_000),
        "data": {name: np.concatenate([signal[name], background[name]]) for name in background},
        "data_truth": {"true_pt": signal["true_pt"]},  # what the unfolding should find
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, branches in files.items():
        with uproot.recreate(folder / f"{name}.root") as file:
            file.mktree("events", branches)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent) / "ntuples")
