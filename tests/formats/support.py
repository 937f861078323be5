"""What the tests of the formats share."""

import json
from pathlib import Path

import numpy as np

import hepinfer as hi
from hepinfer.io.rootwrite import make_histogram, write_root

SAMPLES = Path(__file__).parents[2] / "samples" / "formats"


def sample_json(name):
    return json.loads((SAMPLES / name).read_text())


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )
    return path


def write_histograms(path, histograms):
    """Each histogram is its contents, or a tuple of contents and errors."""
    objects = {}
    for name, given in histograms.items():
        values, errors = (
            np.array(part, float) for part in (given if isinstance(given, tuple) else (given, np.zeros_like(given)))
        )
        objects[name] = make_histogram([np.arange(size + 1.0) for size in values.shape], values, errors**2)
    write_root(path, objects)


def displaced(model, count=3, seed=1, spread=1.0):
    """The start, then random points with a finite likelihood, by name. Some lie beyond one standard deviation."""
    rng, parameters, priors = np.random.default_rng(seed), model.parameters, model.prior_widths()
    widths = [
        min(priors[name][1], 1 if item.lower < 0 else 0.2 * max(item.start, 1)) if name in priors else 0.1
        for name, item in parameters.items()
    ]
    points = [parameters.start]
    for _ in range(1000):
        values = np.clip(parameters.start + spread * rng.normal(0, widths), *parameters.box())
        if np.isfinite(model.twice_nll(values)):
            points.append(values)
        if len(points) > count:
            return [parameters.named(point) for point in points]
    raise AssertionError("the model has no finite likelihood near its start")


def same_likelihood(first, second, tolerance=1e-9):
    assert set(first.parameters) == set(second.parameters)
    for point in displaced(first):
        np.testing.assert_allclose(second.twice_nll(point), first.twice_nll(point), rtol=tolerance)


def agrees_with_root(model, reference):
    """ROOT's constants differ from ours, so differences are compared."""
    best = hi.fit(model)
    assert (~model.parameters.fixed).sum() == reference["n_free_parameters"]
    assert abs(best.values[model.poi] - reference["poi"]) < 0.002 * reference["poi_hessian_error"]
    assert abs(model.twice_nll() - best.twice_nll - reference["twice_nll_init_minus_best"]) < 1e-5
    for value, rise in reference["profile_twice_delta_nll"].items():
        assert abs(hi.fit(model, fix={model.poi: float(value)}).twice_nll - best.twice_nll - rise) < 1e-5


def random_model(seed):
    """Every HistFactory modifier, with empty bins, templates that turn negative, and settings."""
    rng, channels = np.random.default_rng(seed), []
    for name in ("signal_region", "control"):
        signal, large, small = rng.uniform(1, 5, 3), rng.uniform(40, 80, 3), rng.uniform(0.5, 2, 3) * [1, 0, 1]
        shared = [hi.Lumi(0.03), hi.StatError(errors=0.1 * large)]
        samples = [
            hi.Sample("signal", signal, [hi.NormFactor("mu"), hi.Lumi(0.03), hi.NormSys("theory", 1.2, 0.9)]),
            hi.Sample(
                "large",
                large,
                [*shared, hi.ShapeFactor("free"), hi.HistoSys("scale", large * rng.uniform(1, 1.1, 3), large * 0.95)],
            ),
            hi.Sample(
                "small",
                small,
                [
                    hi.StatError(errors=0.5 * small),
                    hi.HistoSys("scale", small + rng.uniform(0, 2, 3), small * 0.1),
                    hi.NormSys("scale", *rng.uniform(0.7, 1.3, 2)),
                    hi.ShapeSys(f"sideband_{name}", 0.3 * small),
                ],
            ),
        ]
        channels.append(hi.Channel(name, samples, rng.poisson(large), [0, 1, 3, 7] if name == "control" else None))
    return hi.binned(channels).configure(
        fix={"theory": 0.3, "staterror_control[1]": 1.0}, bounds={"mu": (-1, 7)}, start={"scale": 0.2, "free[2]": 1.1}
    )
