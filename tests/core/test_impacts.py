"""Impacts from the covariance, and fits with many per-bin parameters."""

import tracemalloc

import numpy as np
import pytest

import hepinfer as hi
from builders import everything, one_channel


def many_bins(bins, systematics=3):
    rng, background = np.random.default_rng(0), np.linspace(2000, 500, bins)
    shifts = rng.normal(0, 0.002, (systematics, bins)) * background
    shapes = [hi.HistoSys(f"s{k}", background + shift, background - shift) for k, shift in enumerate(shifts)]
    observed = rng.poisson(background + 100)
    return one_channel(np.full(bins, 100), background, observed, hi.StatError("mc", np.sqrt(background)), *shapes)


def test_columns_of_the_covariance_invert_the_hessian():
    model = everything(3, scale=300)
    best = hi.fit(model)
    free = [index for index, name in enumerate(best.names) if best.errors[name] > 0]
    hessian = model.hessian(model.parameters.vector(best.values), model.data)[np.ix_(free, free)]
    names = [best.names[index] for index in free]
    assert best.covariance_of(names[::-1], names[::3]) == pytest.approx(2 * np.linalg.inv(hessian)[::-1, ::3], abs=1e-7)


def test_linear_impacts_agree_with_refits_and_with_shifted_auxiliary_data():
    model = many_bins(6)
    linear, refitted = hi.impacts(model, {"shapes": "s*"}, refit=False), hi.impacts(model, refit=True, workers=2)
    for position, (name, (_, width)) in enumerate(model.prior_widths().items(), model.n_bins):
        assert not linear[name].refitted and refitted[name].refitted
        assert linear[name].postfit + linear[name].prefit == pytest.approx(
            refitted[name].postfit + refitted[name].prefit, rel=0.02, abs=1e-4
        )
        shift = width * (np.arange(len(model.data)) == position)
        up, down = (hi.fit(model.with_data(model.data + side * shift)).values["mu"] for side in (1, -1))
        assert linear[name].auxiliary == pytest.approx((up - down) / 2, rel=0.01, abs=1e-5)
    assert linear.auxiliary_systematic**2 == pytest.approx(sum(row.auxiliary**2 for row in linear.ranking))
    assert linear.auxiliary_groups["shapes"] == pytest.approx(
        np.hypot.reduce([linear[f"s{k}"].auxiliary for k in range(3)])
    )
    # What is left is the spread that the counts alone give.
    steps = np.eye(len(model.data))[: model.n_bins] * np.sqrt(np.abs(model.data))
    moves = [hi.fit(model.with_data(model.data + step)).values["mu"] - linear.value for step in steps]
    assert linear.auxiliary_statistical == pytest.approx(np.hypot.reduce(moves), rel=0.02)


def test_only_the_largest_or_those_named_are_refitted():
    seen, model = [], many_bins(30)
    ranked = hi.impacts(model, refit=4, progress=lambda *counts: seen.append(counts))
    assert sum(row.refitted for row in ranked.ranking) == 4 and ranked.ranking[0].refitted and seen[-1] == (4, 4)
    assert {row.name for row in hi.impacts(model, refit=["s*"]).ranking if row.refitted} == {"s0", "s1", "s2"}


def test_empty_bin_below_the_bound():
    model = one_channel([1, 3], [20, 0.5], [14, 0], hi.NormSys("a", 1.2, 0.8), hi.HistoSys("b", [21, 0.7], [19, 0.4]))
    ranked = hi.impacts(model)
    assert ranked.value == pytest.approx(0, abs=1e-4) and "empty bin" in ranked.notes[0]
    assert ranked["a"].value == pytest.approx(hi.fit(model).values["a"], abs=1e-4)
    assert ranked["a"].postfit[1] < 0 < ranked["a"].postfit[0]


def test_no_dense_matrix_over_per_bin_parameters(tmp_path):
    model = many_bins(2000)
    best = hi.fit(model)
    tracemalloc.start()
    best.save(tmp_path / "fit.json")
    hi.impacts(model, refit=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000**2 / 2
    reread = hi.read_result(tmp_path / "fit.json")
    assert reread.errors == best.errors and reread.to_dict() == best.to_dict()
    assert reread.covariance_of(["mu", "s1"]) == pytest.approx(best.covariance_of(["mu", "s1"]))
    with pytest.raises(hi.InputError, match="full_covariance"):
        reread.covariance_of(["mc[0]"])


def test_full_covariance_is_saved_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr("hepinfer.fitting.result.MOST_DENSE", 5)
    best = hi.fit(many_bins(6))
    best.save(tmp_path / "fit.json", full_covariance=True)
    assert len(best.main_names) == 4 and (hi.read_result(tmp_path / "fit.json").covariance == best.covariance).all()
