"""The study behind `calculator="auto"`: its answers against toys, on random models.

python benchmarks/calibration.py [MODELS] [FIRST_SEED]
"""

import sys
from collections import defaultdict

import numpy as np

import hepinfer as hi

PRECISION = 0.007  # of each toy limit
TOYS = 3000  # for each toy significance


def random_model(rng: np.random.Generator) -> hi.BinnedModel:
    """One to 30 bins of 0.3 to 3,000 events, with some of: systematics up to 50%, MC errors, a control region."""
    bins = int(rng.choice([1, 1, 2, 3, 5, 10, 30]))
    x = np.linspace(0, 1, bins)
    background = 10 ** rng.uniform(0, 3.5) * np.exp(-rng.uniform(0, 3) * x)
    signal = np.exp(-0.5 * ((x - rng.uniform(0, 1)) / rng.uniform(0.1, 1)) ** 2) + 0.01

    def size() -> float:
        return 10 ** rng.uniform(-2, -0.3)

    def norm(name: str) -> hi.NormSys:
        up = size()
        return hi.NormSys(name, 1 + up, 1 - up * rng.uniform(0.5, 1.2))

    def shape(name: str) -> hi.HistoSys:
        shift = background * size() * np.clip(np.polyval(rng.normal(0, 0.5, 3), 2 * x - 1), -1, 1)
        return hi.HistoSys(name, background + shift, background - shift * rng.uniform(-0.5, 1.3))

    per_bin = hi.StatError if rng.random() < 0.5 else hi.ShapeSys
    options = [norm("norm"), shape("shape1"), shape("shape2"), per_bin("mc", background * size()), hi.NormFactor("k")]
    modifiers = [modifier for modifier in options if rng.random() < 0.45]
    samples = [
        hi.Sample("signal", signal, [hi.NormFactor("mu"), *[norm("efficiency")] * (rng.random() < 0.6)]),
        hi.Sample("background", background, modifiers),
    ]
    channels = [hi.Channel("signal region", samples)]
    if options[-1] in modifiers:
        control = hi.Sample("background", [background.sum() * 10 ** rng.uniform(-0.7, 1.5)], [hi.NormFactor("k")])
        channels.append(hi.Channel("control region", [control]))
    return hi.binned(channels)


def with_toy_data(model: hi.BinnedModel, rng: np.random.Generator, sigmas: float) -> hi.BinnedModel:
    """Data thrown with a signal of that many standard deviations, which may be negative."""
    sigma = hi.limit(hi.asimov(model, 0), calculator="asymptotic").expected[2] / 1.96
    floor = -0.8 * np.min(model.expected({"mu": 0}) / (model.expected({"mu": 1}) - model.expected({"mu": 0}) + 1e-300))
    values = model.parameters.vector({"mu": max(sigmas * min(sigma, 1e5), floor)})
    return model.with_data(model.generate(values, rng, 1)[0])


def compare(seed: int) -> dict[str, tuple[str, float, float]]:
    """For a limit and a Z: the calculator chosen, and how far it and the formulae alone are from toys."""
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    quiet, loud = with_toy_data(model, rng, rng.uniform(-1.5, 1.5)), with_toy_data(model, rng, rng.uniform(1, 5))
    toy_limit = hi.limit(quiet, calculator="toys", precision=PRECISION, seed=1).upper
    toy_z = hi.significance(loud, calculator="toys", toys=TOYS, seed=1).z
    limits = [hi.limit(quiet, calculator=calculator) for calculator in ("auto", "asymptotic")]
    zs = [hi.significance(loud, calculator=calculator) for calculator in ("auto", "asymptotic")]
    return {
        "limit / toys - 1": (limits[0].calculator, *(limit.upper / toy_limit - 1 for limit in limits)),
        "Z - toys": (zs[0].calculator, *(found.z - toy_z for found in zs)),
    }


def main(count: int = 400, first: int = 0) -> None:
    found = defaultdict(list)
    for seed in range(first, first + count):
        for quantity, (calculator, *differences) in compare(seed).items():
            found[quantity, calculator].append(differences)
    print("| quantity | auto chose | models | range for auto | range for the formulae alone |\n|---|---|---|---|---|")
    for (quantity, calculator), rows in sorted(found.items()):
        ranges = " | ".join(f"{column.min():+.3f} to {column.max():+.3f}" for column in np.transpose(rows))
        print(f"| {quantity} | {calculator} | {len(rows)} | {ranges} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
