"""Crossings, and the pieces between them."""

import math

import numpy as np
import pytest

import hepinfer as hi
from builders import one_channel
from hepinfer.solve.crossing import roots_between


def test_roots_of_smooth_steep_and_jumping_curves():
    powers = np.array([0.1, 1, 3, 30])
    assert roots_between(lambda x: x**powers - 0.3, np.zeros(4), np.ones(4)) == pytest.approx(
        0.3 ** (1 / powers), 1e-13
    )
    assert roots_between(lambda x: np.where(x < 0.7, -1e-6, np.inf), 0.0, 1.0, 1e-9) == pytest.approx(0.7, abs=1e-9)
    assert roots_between(lambda x: x + 1, 0.0, 1.0) == 0


@pytest.mark.parametrize("calculator", ["auto", "asymptotic", "toys"])
def test_no_limit_if_a_free_background_makes_up_for_any_signal(calculator):
    unbounded = {"parameters": [hi.Parameter("k", 1.0)]}
    model = one_channel(500, 1900, 2168, hi.NormFactor("k"), hi.NormSys("a", 1.05, 0.96), **unbounded)
    found = hi.limit(model, calculator=calculator)
    assert {found.upper, *found.expected, hi.interval(model).upper} == {math.inf} and found.toys == 0
    bounded = hi.limit(model, calculator="asymptotic", bounds={"k": (-1e3, None)})
    assert 3000 < bounded.upper < 6000


def test_no_limit_if_a_free_factor_scales_the_signal():
    model = one_channel([5, 3], [100, 50], [110, 52], hi.NormSys("b", 1.1, 0.9), signal_modifiers=[hi.NormFactor("k")])
    assert hi.limit(model, toys=100).upper == math.inf


def test_scan_covers_and_lists_every_piece():
    def channel(name, n, formula):
        return hi.Channel(name, [hi.Sample("s", [n], [hi.Formula(formula)])], [n])

    model = hi.binned([channel("a", 1000.0, "1+0.3*c+0.1*c^2"), channel("b", 100.0, "1+0.25*c+0.1*c^2")], poi="c")
    grid = np.linspace(-4, 1, 50_001)
    ratios = 1 + np.outer(grid, [0.3, 0.25]) + 0.1 * grid[:, None] ** 2
    ends = grid[1:][np.diff(2 * (ratios - 1 - np.log(ratios)) @ [1000, 100] < 4)].reshape(2, 2)
    scan = hi.scan(model, "c")
    assert np.array(scan.pieces["c"][1]) == pytest.approx(ends, abs=2e-4) and " and " in str(scan)
    assert scan.intervals["c"][1] == pytest.approx(ends.ravel()[[0, -1]], abs=2e-4)
    assert all(((low < scan.values[0]) & (scan.values[0] < high)).sum() >= 5 for low, high in ends)
