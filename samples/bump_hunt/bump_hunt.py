"""A diphoton-style bump hunt, from an ntuple to the global significance.

    python bump_hunt.py [FOLDER] [--toys 20000]

It writes a generated ntuple and the plots into FOLDER. With --toys it checks the upcrossings by brute force.
"""

import argparse
from pathlib import Path

import numpy as np
import uproot

import hepinfer as hi

MASSES = np.arange(110, 150.25, 0.5)  # steps of a third of the resolution
RESOLUTION = 0.012  # relative to the mass
SIGNAL_EVENTS = 150  # at mu = 1
DIPHOTON_MASS = "sqrt(2 * pt[0] * pt[1] * (cosh(eta[0] - eta[1]) - cos(phi[0] - phi[1])))"
SELECTION = "pt[0] > 35 && pt[1] > 25 && abs(eta[0]) < 2.4 && abs(eta[1]) < 2.4"


def write_ntuple(path):
    """Photon pairs with a falling mass spectrum, and a narrow resonance at 126 GeV."""
    rng = np.random.default_rng(3)
    mass = np.concatenate([95 + rng.exponential(35, 30_000), rng.normal(126, RESOLUTION * 126, 125)])
    half_gap, centre = rng.uniform(-0.8, 0.8, len(mass)), rng.normal(0, 1, len(mass))
    pt, phi = mass / (2 * np.cosh(half_gap)), rng.uniform(0, np.pi, len(mass))
    pairs = {"pt": [pt, pt], "eta": [centre + half_gap, centre - half_gap], "phi": [phi, phi - np.pi]}
    with uproot.recreate(path) as file:
        file.mktree("events", {name: np.column_stack(pair) for name, pair in pairs.items()})


def build_model(ntuple):
    """A Gaussian peak on an exponential. Each scan holds `mass` at one value after another."""
    spectrum = hi.draw(f"{ntuple}:events", DIPHOTON_MASS, SELECTION, bins=(60, 100, 160))
    shape = hi.shapes.Sum(
        {"Signal": hi.shapes.Gaussian("mass", f"{RESOLUTION} * mass"), "Background": hi.shapes.Exponential("slope")},
        yields=[f"{SIGNAL_EVENTS} * mu", "background"],
    )
    model = hi.histogram(shape, spectrum, parameters={"mass": 125, "mu": 1, "slope": -0.03}, poi="mu")
    return model.configure(fix=["mass"])


def main(folder, toys=None):
    folder.mkdir(parents=True, exist_ok=True)
    write_ntuple(folder / "diphotons.root")
    model = build_model(folder / "diphotons.root")

    background = hi.gof(model, fix={"mu": 0})
    scan = hi.mass_scan(model, MASSES[::2], "mass")
    excess = hi.global_significance(model, MASSES, "mass", calculator="upcrossings", toys=500)
    for name, result in {"background_fit": background, "scan": scan, "upcrossings": excess}.items():
        print(result, end="\n\n")
        hi.save_figure(result.plot(), folder / f"{name}.png")
    hi.save_figure(model.plot(hi.fit(model, fix={"mass": excess.value})), folder / "spectrum.png")

    if toys:
        brute_force = hi.global_significance(model, MASSES, "mass", calculator="toys", toys=toys, seed=1)
        pull = (excess.p - brute_force.p) / np.hypot(excess.p_error, brute_force.p_error)
        print(brute_force, f"The two global p-values differ by {pull:.1f} times their combined error.", sep="\n\n")
    return excess


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("bump_hunt_results"))
    parser.add_argument("--toys", type=int, help="the number of brute-force toys")
    main(**vars(parser.parse_args()))
