"""Fit the Z peak in a dimuon ntuple: python z_peak.py [FILE.root] [--plot z_peak.png] [--toys 2000]

The file is uproot-Zmumu.root of scikit-hep-testdata, or any with its branches. Without one, a stand-in is generated.
"""

import argparse

import numpy as np

import hepinfer as hi
from hepinfer import shapes

RANGE = (60, 120)
Z_WIDTH = 2.4955  # GeV
SHAPE = shapes.Sum(
    {"Z": shapes.Voigtian("mass", Z_WIDTH, "sigma"), "Continuum": shapes.Exponential("slope")}, ["n_z", "n_continuum"]
)
PARAMETERS = {"mass": (91, 85, 97), "sigma": (1.5, 0, 6), "slope": (-0.03, -1, 1)}
STAND_IN = {"n_z": 450, "n_continuum": 50, "mass": 90.7, "sigma": 1.4, "slope": -0.06}


def read_masses(path):
    """The file lists an event once for each way to reconstruct its muons: keep the first pair of global ones."""
    branches = {"mass": "M", "run": "Run", "event": "Event"}
    columns, _ = hi.columns(f"{path}:events", branches, 'Type == "GG" && Q1 != Q2')
    _, first = np.unique([columns["run"], columns["event"]], axis=1, return_index=True)
    return columns["mass"][np.sort(first)]


def z_model(masses):
    return hi.unbinned(SHAPE, masses, RANGE, parameters=PARAMETERS)


def pulls(model, truth, toys):
    """For each parameter, the pulls from the symmetric errors and those from the profile likelihood.

    With some fifty events the continuum has a lopsided likelihood, for which only the second kind is Gaussian.
    """
    values, found = model.parameters.vector(truth), {}
    batch = model.generate(values, hi.stream(0), toys)
    best = hi.Profile(model, batch, start=values).best
    covariances = 2 * np.linalg.inv(model.hessians(best.values, batch))
    for k, name in enumerate(model.parameters):
        miss, rise = best.values[:, k] - values[k], hi.Profile(model, batch, names=[name], best=best).delta(values[k])
        found[name] = miss / np.sqrt(covariances[:, k, k]), np.sign(miss) * np.sqrt(rise)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--plot", help="save the plot to this file")
    parser.add_argument("--toys", type=int, default=0, help="study the pulls in so many toys")
    options = parser.parse_args()
    model = z_model(read_masses(options.file) if options.file else SHAPE.sample(500, RANGE, STAND_IN))
    fit = hi.fit(model, minos=["mass", "sigma"])
    print(fit)
    if options.plot:
        hi.save_figure(model.plot(fit, bins=60, label="Dimuon mass [GeV]"), options.plot)
    if options.toys:
        print("Mean and width of the pulls, from symmetric errors and from the profile likelihood")
        for name, kinds in pulls(model, fit.values, options.toys).items():
            print(f"  {name:12}", *(f"{each.mean():+7.3f} {each.std():6.3f}  " for each in kinds))


if __name__ == "__main__":
    main()
