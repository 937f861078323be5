"""The statistical errors of templates reach those of the fit."""

import boost_histogram as bh
import numpy as np
import pytest

import hepinfer as hi
from hepinfer import shapes as sh

EDGES, DATA = [0, 1, 2], np.array([3000, 2000])
SIGNAL, BACKGROUND = np.array([400, 100]), np.array([150, 350])


def model_of(signal, background, unbinned=False):
    shape = sh.Sum([signal, background], ["S", "B"])
    return hi.unbinned(shape, [0.5, 1.5], (0, 2), counts=DATA) if unbinned else hi.histogram(shape, DATA, EDGES)


@pytest.mark.parametrize("unbinned", [False, True])
def test_errors_are_those_propagated_through_the_exact_solution(unbinned):
    def solved(counts):
        data, signal, background = counts.reshape(3, 2)
        return np.linalg.solve(np.column_stack([signal / signal.sum(), background / background.sum()]), data)

    counts = np.concatenate([DATA, SIGNAL, BACKGROUND]) * 1.0
    shifts = [(solved(counts + 1e-5 * step) - solved(counts)) / 1e-5 for step in np.diag(counts**0.5)]
    model = model_of(sh.Template(SIGNAL, EDGES), sh.Template((BACKGROUND, EDGES)), unbinned)
    assert list(hi.fit(model).errors.values()) == pytest.approx(np.linalg.norm(shifts, axis=0), rel=1e-3)
    assert hi.fit(hi.combine(model, hi.gaussian(1))).errors["S"] == pytest.approx(hi.fit(model).errors["S"], rel=1e-4)
    with pytest.raises(hi.UnsupportedError, match="templates' own statistical errors"):
        hi.interval(model)


def test_a_weighted_histogram_brings_its_variances():
    weighted = bh.Histogram(bh.axis.Variable(EDGES), storage=bh.storage.Weight())
    weighted.fill(np.repeat([0.5, 1.5], SIGNAL), weight=0.3)
    fits = [hi.fit(model_of(sh.Template(given), sh.Uniform())) for given in (weighted, (SIGNAL, EDGES))]
    assert fits[0].errors == pytest.approx(fits[1].errors, rel=1e-5)


def test_exact_and_ample_templates_allow_every_method():
    kinds = (
        lambda counts: sh.Template(counts, EDGES, variances=0),
        lambda counts: sh.Template(counts / 7, EDGES),
        lambda counts: sh.Template(100 * counts, EDGES),
    )
    limits = [hi.interval(model_of(kind(SIGNAL), kind(BACKGROUND))).upper for kind in kinds]
    assert limits == pytest.approx([limits[0]] * 3)
