"""The global significance against a worked example, independent bins and brute force."""

import numpy as np
import pytest
from scipy import stats

import hepinfer as hi
from references import WORKED

X = np.arange(40.0)


def search(signal, background, data, *modifiers):
    samples = [
        hi.Sample("signal", signal, [hi.NormFactor("mu"), *modifiers[1:]]),
        hi.Sample("background", background, modifiers[:1]),
    ]
    return hi.binned([hi.Channel("spectrum", samples, data)])


def peak(mass):
    return 100 * stats.norm.pdf(X, mass, 2.5)


def bump_hunt(mass):
    return search(peak(mass), np.full(40, 1000.0), np.rint(1000 + 2.9 * peak(20)), hi.NormFactor("k"))


def test_gross_vitells_example():
    given, expected = WORKED["gross-vitells"]["inputs"], WORKED["gross-vitells"]["expected"]
    found = hi.gross_vitells(given["q0"], given["u0"], given["upcrossings"])
    values = [found.p_local, found.z_local, found.upcrossings_at_q0, found.p, found.z, found.trials_factor]
    assert values == pytest.approx(list(expected.values()), 1e-7)
    assert found.p_error == pytest.approx(8**0.5 * np.exp(-4))
    assert hi.gross_vitells(1, 0.5, 10).p == 1
    assert 48 < hi.gross_vitells(2500, 0.5, 10).z < 50


def test_upcrossings_agree_with_brute_force(tmp_path):
    masses = np.arange(5, 35.1, 0.75)
    quick = hi.global_significance(bump_hunt, masses)
    brute = hi.global_significance(bump_hunt, masses, calculator="toys", toys=3000, seed=1)
    assert (quick.calculator, quick.value, quick.toys) == ("upcrossings", 20, 100)
    assert quick.p == pytest.approx(brute.p, abs=4 * np.hypot(quick.p_error, brute.p_error))
    assert quick.z_local == pytest.approx(hi.significance(bump_hunt(20), "asymptotic").z, 1e-6)
    assert hi.global_significance(bump_hunt, masses, toys=0).upcrossings == 1
    quick.save(tmp_path / "global.json")
    assert hi.read_result(tmp_path / "global.json").plot().axes


def test_few_events_get_brute_force_and_the_exact_trials_factor():
    data = [1, 0, 5, 2, 1, 0]
    found = hi.global_significance({k: search(np.eye(6)[k], np.full(6, 1.5), data) for k in range(6)}, toys=4000)
    local = stats.poisson.sf(4, 1.5)
    assert (found.calculator, found.p_local) == ("toys", pytest.approx(local, 0.05))
    assert found.p == pytest.approx(1 - (1 - local) ** 6, abs=4 * found.p_error)


@pytest.mark.parametrize("constraint", ["gaussian", "poisson"])
def test_models_with_their_own_constraints_share_toys(constraint):
    """Each bin has an uncertain background, and each signal a systematic of its own. The bins are independent."""
    shared, data = hi.ShapeSys("shape", [100.0] * 3, constraint), [10_000, 10_260, 10_000]

    def family(k):
        return search(300 * np.eye(3)[int(k) % 3], np.full(3, 1e4), data, shared, hi.NormSys(f"own{k}", 1.1, 0.9))

    found = hi.global_significance(family, range(6), calculator="toys", toys=3000)
    assert found.p == pytest.approx(1 - (1 - found.p_local) ** 3, abs=4 * found.p_error)


def test_models_with_different_data_cannot_share_toys():
    family = {k: hi.counting(n, 10, 100) for k, n in enumerate([100, 135, 95])}
    assert "counted in the data" in hi.global_significance(family).notes[0]
    at_edge = hi.global_significance({k: hi.counting(n, 10, 100) for k, n in enumerate([135, 100, 95])})
    assert at_edge.calculator == "bonferroni"
    assert at_edge.p == pytest.approx(1 - stats.poisson.cdf(134, 100) ** 3, rel=1e-3)
    with pytest.raises(hi.UnsupportedError, match="different data"):
        hi.global_significance(family, calculator="toys")
