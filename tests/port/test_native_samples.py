"""The native versions of the teaching macros agree with what the macros print under ROOT, or with theory."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent


def native(name):
    return runpy.run_path(str(HERE.parent.parent / "samples" / "macros" / "native" / f"{name}.py"))


def printed(macro, before):
    return [float(x) for x in re.findall(rf"{before} +([\d.]+)", (HERE / "printed" / f"{macro}.txt").read_text())]


def test_die_is_the_root_of_the_quadratic():
    sample = native("die")
    n1, n2, n3 = sample["counts"]
    expected = np.roots([1800, -3 * (7 * n1 + n2 + 10 * n3), 8 * n3 - 4 * n1 - n2]).min()
    assert sample["fit"].values["t"] == pytest.approx(expected, abs=1e-4)


def test_die_coverage_and_power():
    sample = native("die5")
    assert np.all(np.abs(sample["coverage"].coverage - 0.6827) < 0.12)
    assert np.all(np.diff(np.ravel(sample["power"].power)) > 0)


def test_bootstrap_doubles_the_variance():
    assert native("bootstrap_variance")["variance"] == pytest.approx(200, abs=14)  # four standard errors


def test_p_values():
    assert [native("poisson_prob_fix")["excess"].z] == pytest.approx(printed("Poisson_prob_fix", "Z ="), rel=1e-5)
    assert [native("poisson_prob_fluct")["gaussian"].p] == pytest.approx(printed("Poisson_prob_fluct", "p ="), rel=0.06)


def test_flip_flopping():
    assert native("flip_flop_exact")["study"].coverage == pytest.approx(printed("Coverage", "coverage"), abs=1e-5)
    sample = native("flip_flop")
    assert sample["flip_flop"].coverage[1:4].mean() == pytest.approx(0.925, abs=0.02)
    assert sample["unified"].coverage == pytest.approx(0.95, abs=1e-3)


def test_constant_fit():
    average = native("constant_fit")["average"]
    assert average["neyman"] - average["likelihood"] == pytest.approx(-1, abs=0.15)
    assert average["pearson"] - average["likelihood"] == pytest.approx(0.5, abs=0.08)
