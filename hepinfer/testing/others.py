"""Checks for test statistics, goodness-of-fit tests, unfolding algorithms and model formats."""

import os
import pickle
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.io.source import Source
from hepinfer.testing.expect import as_on_a_worker, expect


def check_test_statistic(statistic: Any) -> None:
    """A statistic for limits must give each outcome one value, whatever the batch, that rises for a deficit."""
    statistic, model = as_on_a_worker("test statistic", statistic), hi.on_off(8, 15, 5)
    batch = np.array([[1.0, 15], [4, 12], [13, 15], [9, 20]])
    together = np.asarray(statistic(hi.Outcomes(hi.Profile(model, batch), 10.0)))
    expect(together.shape == (4,) and np.isfinite(together).all(), f"it must return a number each, not {together}")
    apart = [statistic(hi.Outcomes(hi.Profile(model, row[None]), 10.0))[0] for row in batch]
    expect(np.allclose(together, apart), "its value for an outcome depends on the batch, or changes from run to run")
    expect(together[0] > together[2], "it must be larger for outcomes that are less like the tested value")


def check_gof_test(test: Any, experiments: int = 60) -> None:
    """A test must repeat, reject a wrong shape, and seldom reject the right one."""
    expected, rng = np.linspace(60, 15, 8), hi.stream(0, "conformance")

    def p_value(counts: Any, implementation: Any = test) -> float:
        return hi.gof(counts, implementation, expected=expected, toys=200).p

    counts = rng.poisson(expected, (experiments, len(expected)))
    p = np.array([p_value(row) for row in counts])
    expect(p[0] == p_value(counts[0], as_on_a_worker("goodness-of-fit test", test)), "two runs gave different p-values")
    for level in (0.1, 0.5):
        share, error = np.mean(p <= level), np.sqrt(level * (1 - level) / experiments)
        expect(share <= level + 3.5 * error, f"{share:.0%} of good fits have p ≤ {level}")
    wrong = p_value(rng.poisson(expected[::-1]))
    expect(wrong < 0.05, f"a reversed spectrum has p = {wrong:.2f}; the statistic must be larger for a worse fit")


def check_unfolder(method: Any, tolerance: float = 0.05, **options: Any) -> None:
    """An algorithm must repeat, return the simulated truth from its own folded spectrum, and give valid errors."""
    truth = np.linspace(9000, 3000, 6)
    migrations = (0.6 * np.eye(6) + 0.15 * np.eye(6, k=1) + 0.1 * np.eye(6, k=-1)) * truth
    response, data = hi.Response(migrations, truth=truth), migrations.sum(axis=1)
    settings = {"response_errors": "none", **options}
    first, second = (
        hi.unfold(data, response, one, **settings) for one in (method, as_on_a_worker("unfolding algorithm", method))
    )
    expect(np.array_equal(first.values, second.values), "two runs gave different values")
    miss = np.abs(first.values / truth - 1).max()
    expect(miss <= tolerance, f"unfolding the simulation's own spectrum misses its truth by {miss:.1%}")
    covariance = first.covariance
    valid = np.isfinite(covariance).all() and np.linalg.eigvalsh(covariance).min() >= -1e-9 * covariance.max()
    expect(valid and covariance.diagonal().min() > 0, "the covariance is not finite and positive")


def check_model_format(name: Any, path: str | os.PathLike[str], **options: Any) -> None:
    """The example file at `path` must give a model that can be pickled, and that the format can write and read back."""
    model_format, model = hi.lookup("model format", name), hi.load(path, **options)
    expect(model_format.recognizes(Source.read(path)), f"the format does not recognise {path}")
    expect(np.isfinite(model.twice_nll()), "the likelihood at the starting values is not finite")
    expect(pickle.loads(pickle.dumps(model)).twice_nll() == model.twice_nll(), "the model changes when it is pickled")
    if model_format.write is not None:
        with tempfile.TemporaryDirectory() as folder:
            written = Path(folder, "model" + "".join(model_format.suffixes[:1]))
            model_format.write(model, written)
            expect(np.isclose(hi.load(written).twice_nll(), model.twice_nll()), "the model changes when it is written")
