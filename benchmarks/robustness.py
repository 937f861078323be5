"""Failed toy fits on the published models, and how often MIGRAD from a cold start finds a lower minimum.

python benchmarks/robustness.py        # with HEPINFER_PUBLIC_DATA
"""

import os
import warnings
from pathlib import Path

import numpy as np

import hepinfer as hi

SBOTTOM_C = "sbottom_regionC_patchset.json.gz:sbottom_1400_1050_60"
# file, patch, toys, and how many of them MIGRAD repeats
MODELS = [
    ("sbottom_regionA_bkgonly.json.gz", "sbottom_regionA_patch_1300_205_60.json.gz", 30_000, 300),
    ("sbottom_regionC_bkgonly.json.gz", SBOTTOM_C, 1000, 50),
    ("displaced_leptons.json", None, 1000, 100),
    ("ttbar_ljets.json.gz", None, 1000, 10),
    ("ttz_3l.json.gz", None, 1000, 10),
    ("four_tops.json.gz", None, 1000, 10),
    ("ewk3l_offshell_bkgonly.json.gz", None, 1000, 4),
    ("ewk_combination_derived.json.gz", None, 1000, 1),
]


def main() -> None:
    warnings.simplefilter("ignore", hi.HepinferWarning)
    folder = Path(os.environ["HEPINFER_PUBLIC_DATA"], "histfactory-json")
    print("| model | toys | failed | repeated by MIGRAD | lower there |\n|---|---|---|---|---|")
    for file, patch, size, repeated in MODELS:
        model = hi.load(folder / file, patch and str(folder / patch))
        names = model.pois[:1]
        held = [1.0] * len(names)
        point = hi.Profile(model, names=names).at(held).values[0]
        toys = hi.Profile(model, model.generate(point, hi.stream(0, file), size), names=names, start=point)
        toys.delta(held)
        migrad = hi.Profile(model, toys.batch[:repeated], names=names, minimizer="minuit").best
        lower = np.sum(migrad.twice_nll < toys.best.twice_nll[:repeated] - 1e-4)
        print(f"| {file.split('.')[0]} | {size} | {toys.failed.sum()} | {repeated} | {lower} |", flush=True)


if __name__ == "__main__":
    main()
