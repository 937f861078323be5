"""Files, plots, the command and the analysis file."""

import json
import pickle
import runpy
import shutil

import numpy as np
import pytest
from ruamel.yaml import YAML

import hepinfer as hi
from hepinfer.io.rootwrite import make_histogram
from references import FOLDER, ROOT_WRITTEN

SAMPLE = FOLDER.parent / "samples" / "unfolding"
STORED = f"{ROOT_WRITTEN}/response.root"


@pytest.fixture(scope="module")
def result(smeared):
    case = smeared(variances="poisson", background={"a/b $": np.full(8, 50.0)}, background_errors=0.2)
    lower = hi.Response(case.response.migrations * 0.9, case.response.truth)
    return hi.unfold(case.data, case.response, "iterative", systematics={"efficiency": lower})


def test_json_and_pickle(smeared, result, tmp_path):
    case = smeared()
    dead = hi.unfold([70, 20], hi.Response.from_probabilities([[0.7, 0], [0.2, 0]]), "svd")
    others = hi.scan_strength(case.data, case.response, "svd"), hi.unfolding_study(case.response, "inversion", toys=3)
    for each in (result, dead, *others):
        each.save(tmp_path / "result.json")
        for copy in (hi.read_result(tmp_path / "result.json"), pickle.loads(pickle.dumps(each))):
            assert copy.to_dict() == each.to_dict() and str(copy) == str(each)
        assert each.plot().axes


def test_a_committed_result_opens():
    stored = hi.read_result(FOLDER / "unfolding" / "result-v1.json")
    np.testing.assert_allclose(stored.values, [100, 200])
    assert list(stored.covariances) == ["data", "response"]


def test_root(result, tmp_path):
    result.save(path := tmp_path / "result.root")
    unfolded = hi.read_histogram(f"{path}:unfolded")
    np.testing.assert_allclose([unfolded.values(), unfolded.variances()], [result.values, result.errors**2])
    np.testing.assert_allclose(unfolded.axes[0].edges, np.linspace(0, 10, 9))
    parts = [hi.read_histogram(f"{path}:covariances/{name}").values() for name in hi.read_root(f"{path}:covariances")]
    np.testing.assert_allclose(sum(parts), hi.read_histogram(f"{path}:covariance").values())


def test_hepdata(result, tmp_path):
    result.save_hepdata(tmp_path)
    values, covariance = (YAML(typ="safe").load(path) for path in sorted(tmp_path.glob("0*.yaml")))
    first = values["dependent_variables"][0]["values"][0]
    errors = {error.pop("label"): error for error in first["errors"]}
    assert first["value"] == pytest.approx(result.values[0])
    assert errors["stat,data"]["symerror"] == pytest.approx(result.error_parts["data"][0])
    up, down = result.shifts["a/b $ normalisation"][:, 0]
    assert errors["sys,a/b $ normalisation"]["asymerror"] == pytest.approx({"plus": up, "minus": down})
    assert covariance["dependent_variables"][0]["values"][1]["value"] == pytest.approx(result.covariance[0, 1])


def test_command(cli, tmp_path):
    outputs = ["-o", tmp_path / "r.root", "--hepdata", tmp_path / "h", "--json"]
    done = cli("unfold", f"{STORED}:data", f"{STORED}:response", "--method", "svd", "-k", 4, *outputs)
    expected = hi.unfold(f"{STORED}:data", hi.Response(f"{STORED}:response"), "svd", k=4)
    assert json.loads(done.out)["covariance"] == expected.covariance.tolist()
    assert (tmp_path / "r.root").exists() and (tmp_path / "h" / "submission.yaml").exists()
    study = cli("unfold", f"{STORED}:data", f"{STORED}:response", "--option", "alpha=1e4", "--study", "--toys", 5)
    assert "coverage" in study.out
    wrong = cli("unfold", f"{STORED}:data", f"{STORED}:data")
    assert wrong.code == 1 and "measured axes" in wrong.err


def test_command_with_plain_histograms_and_plots(cli, smeared, tmp_path):
    response, file, edges = smeared(fakes=0.1).response, tmp_path / "in.root", np.linspace(0, 10, 9)
    spectra = {
        "truth": response.truth,
        "measured": response.measured,
        "data": response.measured / 10 + 5,
        "b": np.full(8, 5.0),
    }
    cells = {"cells": response.migrations, "lower": response.migrations / 2}
    objects = {name: make_histogram(edges, values) for name, values in spectra.items()}
    hi.write_root(file, objects | {name: make_histogram([edges, edges], values) for name, values in cells.items()})
    inputs = ["--truth", f"{file}:truth", "--measured", f"{file}:measured", "--background", f"{file}:b"]
    more = ["--systematic", f"loss={file}:lower", "--method", "iterative", "--json", "--plots", tmp_path / "plots"]
    found = json.loads(cli("unfold", f"{file}:data", f"{file}:cells", *inputs, *more).out)
    np.testing.assert_allclose(found["values"], response.truth / 10)
    lower = hi.Response(cells["lower"], response.truth, response.measured - cells["lower"].sum(axis=1))
    varied = hi.unfold(spectra["data"], lower, "iterative", background=spectra["b"], **found["options"])
    np.testing.assert_allclose(found["shifts"]["loss"][0], varied.values - found["values"])
    assert len(list((tmp_path / "plots").glob("*.png"))) == 6


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unfolding")
    runpy.run_path(SAMPLE / "make_ntuples.py")["main"](folder / "ntuples")
    shutil.copy(SAMPLE / "analysis.yml", folder)
    return folder


def run_changed(sample, *replacements):
    text = (sample / "analysis.yml").read_text().replace("toys: 50", "toys: 2") + "report: false\n"
    for old, new in replacements:
        text = text.replace(old, new)
    (sample / "changed.yml").write_text(text)
    return hi.run(sample / "changed.yml")


def test_the_sample_analysis_finds_the_truth(sample):
    result = run_changed(sample)["unfolding"]
    truth = hi.draw(f"{sample}/ntuples/data_truth.root:events", "true_pt", bins=result.binning.edges[0]).values()
    assert np.abs((result.values - truth) / result.errors).max() < 3
    assert list(result.covariances) == ["data", "response", "background", "energy scale", "pileup rate"]
    assert result.shifts["pileup rate"][0].sum() < 0 < result.shifts["pileup rate"][1].sum()
    np.testing.assert_allclose(
        hi.read_histogram(f"{sample}/results/results.root:unfolding/unfolded").values(), result.values
    )


def test_a_weight_changes_the_efficiency_unless_it_changes_the_truth(sample):
    added = "systematics:\n  a: {samples: signal, normalisation: 0.02}\n  b: {samples: signal, up: {weight: 1.02}}\n"
    changes = (
        ("\nsystematics:\n", "\n" + added),
        ("  truth:\n", "  truth:\n    systematics: b\n"),
        ("tikhonov", "inversion"),
    )
    result = run_changed(sample, *changes)["unfolding"]
    np.testing.assert_allclose(result.shifts["a"][0] / result.values, 1 / 1.02 - 1, rtol=1e-6)
    np.testing.assert_allclose(result.shifts["b"] / result.values, 0, atol=1e-9)


def test_a_selection_of_the_whole_file_is_refused(sample):
    with pytest.raises(hi.InputError, match="would also cut the truth"):
        run_changed(sample, ("tree: events", "tree: events\nselection: triggered"))


def test_a_small_image():
    truth, response, counts = runpy.run_path(SAMPLE / "image.py")["blurred_sky"](20)
    result = hi.unfold(counts, response, "maxent")
    assert result.goodness.statistic == pytest.approx(400, rel=1e-3)
    assert result.values.argmax() == truth.argmax() and result.values.max() > 3 * counts.max()
    assert result.plot(truth=truth).axes and result.plot("bias").axes
