"""Mass scans and grids: from Python, the command line and the analysis file."""

import hashlib
import json
import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import uproot
from scipy import special

import hepinfer as hi

LIMIT_WITHOUT_EVENTS = -math.log(0.05)


def empty_search(mass):
    """Nothing is seen, so CLs is exp(-signal), and the signal is just excluded at a mass of 430."""
    return hi.counting(0, LIMIT_WITHOUT_EVENTS * math.exp((430 - mass) / 100), 0.5)


def test_limits_and_the_excluded_range():
    scan = hi.mass_scan(empty_search, [600, 300, 500, 400])
    assert scan.upper == pytest.approx(np.exp((np.array([300, 400, 500, 600]) - 430) / 100), 1e-6)
    assert np.ravel(scan.excluded) == pytest.approx([300, 430], 1e-6)
    assert (scan.calculator, scan.failures) == ("exact", {})
    assert "Excluded: 300 to 430" in str(scan)


@pytest.mark.parametrize("theory", ["2 * exp(-(mass - 300) / 100)", {300: 2, 600: 2 * math.exp(-3)}])
def test_a_theory_curve(theory):
    scan = hi.mass_scan(empty_search, [300, 400, 500, 600], compute="limit", cross_section=2, theory=theory)
    assert np.ravel(scan.excluded) == pytest.approx([300, 365], 1e-6)


def test_gaussian_measurements_give_closed_forms(tmp_path):
    estimates = {1.0: -0.2, 2.0: 1.0, 3.0: 1.75}
    scan = hi.mass_scan({mass: hi.gaussian(x, 0.5) for mass, x in estimates.items()}, calculator="asymptotic")
    assert scan.strength == pytest.approx(list(estimates.values()), abs=1e-6)
    assert scan.strength_interval - scan.strength[:, None] == pytest.approx(np.tile([-0.5, 0.5], (3, 1)), abs=1e-4)
    assert scan.z == pytest.approx([0, 2, 3.5], abs=1e-6)
    assert scan.expected_z[0] == pytest.approx([0, 1, 2, 3, 4], abs=1e-6)
    assert scan.expected[:, 2] == pytest.approx(0.5 * 1.959964, 1e-5)
    scan.save(tmp_path / "scan.json")
    again = hi.read_result(tmp_path / "scan.json")
    assert (str(again), len(again.plot().axes), len(again.plot("limit").axes)) == (str(scan), 3, 1)


def test_a_point_that_fails_is_listed_and_no_range_crosses_it():
    scan = hi.mass_scan(lambda mass: empty_search(mass + 0 / (mass - 200)), [100, 200, 300, 400, 500], compute="limit")
    assert list(scan.failures) == ["mass = 200"]
    assert "ZeroDivisionError" in str(scan)
    assert np.ravel(scan.excluded) == pytest.approx([100, 100, 300, 430], 1e-6)
    with pytest.raises(hi.InputError, match=r"every point failed.*unknown parameter 'nu'"):
        hi.mass_scan(empty_search, [1, 2], fix=["nu"])


def test_toys_do_not_depend_on_workers_and_resume_from_a_checkpoint(tmp_path):
    family = {mass: hi.counting(n, 4, 2) for mass, n in enumerate([1, 3, 6])}
    options = {"compute": "significance", "calculator": "toys", "toys": 500}
    alone = hi.mass_scan(family, checkpoint=tmp_path, **options)
    assert alone.p[2] == pytest.approx(special.gammainc(6, 2), abs=4 * alone.p_error[2])
    assert len(list(tmp_path.glob("*.toys"))) == 3
    assert (hi.mass_scan(family, checkpoint=tmp_path, **options).p == alone.p).all()
    distributed = pytest.importorskip("distributed")
    cluster = {"n_workers": 2, "processes": False, "dashboard_address": None, "protocol": "tcp://", "host": "127.0.0.1"}
    with distributed.Client(**cluster) as client:
        assert (hi.mass_scan(family, workers=client, **options).p == alone.p).all()


def test_a_contour_follows_the_known_boundary():
    grid = [(x, y) for x in range(200, 501, 20) for y in range(0, 201, 40)]
    scan = hi.grid_scan(lambda x, y: empty_search(x + y), grid)
    assert (scan.excluded == (scan.values["m1"] + scan.values["m2"] < 430)).all()
    (line,) = scan.contours()["observed"]
    assert line.sum(axis=1) == pytest.approx(430, abs=3)
    assert np.ptp(line[:, 1]) == 200


@pytest.fixture
def patchset(tmp_path):
    """Two planes of three masses. The signal of one point has the wrong number of bins."""
    background = {"name": "background", "data": [0.5], "modifiers": []}
    workspace = {
        "channels": [{"name": "region", "samples": [background]}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        "observations": [{"name": "region", "data": [0]}],
        "version": "1.0.0",
    }
    patches = []
    for a in (300, 400, 500, 600):
        for b, c in [(100, 1), (150, 1), (200, 1), (120, 70), (170, 120), (220, 170)]:
            signal = [float(empty_search(a).signal)] * (1 + ((a, b) == (600, 200)))
            sample = {
                "name": "signal",
                "data": signal,
                "modifiers": [{"name": "mu", "type": "normfactor", "data": None}],
            }
            patch = [{"op": "add", "path": "/channels/0/samples/1", "value": sample}]
            patches.append({"metadata": {"name": f"p_{a}_{b}_{c}", "values": [a, b, c]}, "patch": patch})
    digests = {"sha256": hashlib.sha256(json.dumps(workspace, sort_keys=True).encode()).hexdigest()}
    metadata = {"labels": ["a", "b", "c"], "digests": digests, "description": "", "references": {}}
    (tmp_path / "workspace.json").write_text(json.dumps(workspace))
    (tmp_path / "patchset.json").write_text(json.dumps({"metadata": metadata, "patches": patches, "version": "1.0.0"}))
    return tmp_path / "workspace.json", tmp_path / "patchset.json"


def test_one_command_runs_a_patchset(cli, patchset, tmp_path):
    done = cli("grid-scan", *patchset, "--plot", tmp_path / "contour.png", "-o", tmp_path / "grid.json")
    assert "FAILED p_600_200_1" in done.out
    assert "1 of 24 points failed" in done.err
    assert (tmp_path / "contour.png").stat().st_size > 10_000
    scan = hi.read_result(tmp_path / "grid.json")
    assert {name: len(points) for name, points in scan.planes.items()} == {"c = 1": 12, "b - c = 50": 12}
    finished = ~np.isnan(scan.cls)
    assert scan.cls[finished] == pytest.approx([math.exp(-empty_search(a).signal) for a in scan.values["a"][finished]])


def test_a_line_of_a_patchset_on_two_processes(cli, patchset):
    done = cli("mass-scan", *patchset, "--where", "b == 150", "--compute", "limit", "--workers", 2, "--json")
    assert json.loads(done.out)["excluded"] == [[300, pytest.approx(430, 1e-6)]]
    assert "have the same a; choose one of them" in cli("mass-scan", *patchset).err


def test_a_patch_for_each_mass(cli, patchset, tmp_path):
    for patch in json.loads(patchset[1].read_text())["patches"]:
        (tmp_path / "{}_{}.json".format(*patch["metadata"]["values"])).write_text(json.dumps(patch["patch"]))
    chosen = ("--patch", tmp_path / "{mass}_150.json", "--values", "300:600:100", "--compute", "limit", "--json")
    assert json.loads(cli("mass-scan", patchset[0], *chosen).out)["excluded"] == [[300, pytest.approx(430, 1e-6)]]


def test_datacards_by_mass(cli, tmp_path):
    for mass in (400, 450):
        lines = ["imax 1", "jmax 1", "kmax 0", "bin a", "observation 0", "bin a a", "process s b", "process 0 1"]
        (tmp_path / f"card_{mass}.txt").write_text("\n".join([*lines, f"rate {empty_search(mass).signal} 0.5", ""]))
    found = json.loads(cli("mass-scan", tmp_path / "card_{mass}.txt", "--values", "400:500:50", "--json").out)
    assert found["excluded"] == [[400, pytest.approx(430, 1e-6)]]
    assert list(found["failures"]) == ["mass = 500"]


def test_published_patchset(public):
    folder = public / "histfactory-json"
    points = hi.load_patchset(folder / "sbottom_regionA_bkgonly.json.gz", folder / "sbottom_regionA_patchset.json.gz")
    scan = hi.grid_scan(points, where="m_sb >= 1300 && m_n2 < 600", calculator="asymptotic")
    assert list(scan.planes) == ["m_n1 = 60", "m_n2 - m_n1 = 130"]
    assert scan.cls[scan.names.index("sbottom_1300_205_60")] == pytest.approx(0.24444, 1e-3)


def test_sections_of_the_analysis_file(tmp_path):
    contents = {
        "data": [52, 61, 48, 50],
        "background": [50.0] * 4,
        "s1": [30, 8, 0, 0],
        "s2": [0, 20, 5, 0],
        "s3": [0, 0, 9, 3],
    }
    with uproot.recreate(tmp_path / "templates.root") as file:
        for name, values in contents.items():
            file[name] = np.array(values, float), np.arange(5.0)
    (tmp_path / "analysis.yml").write_text("""
regions: {all: {}}
samples:
  data: {histograms: "templates.root:data"}
  background: {histograms: "templates.root:background", mc_statistics: none}
  s1: {type: signal, mass: 100, histograms: "templates.root:s1", mc_statistics: none}
  s2: {type: signal, mass: 200, histograms: "templates.root:s2", mc_statistics: none}
  s3: {type: signal, mass: 300, histograms: "templates.root:s3", mc_statistics: none}
mass: 100
report: false
gof: {tests: [pearson], fix: {mu: 0}, toys: 100}
mass_scan: {calculator: asymptotic, cross_section: {100: 3, 300: 1}, global_significance: true}
""")
    result = hi.run(tmp_path / "analysis.yml")
    samples = [hi.Sample("s", contents["s2"], [hi.NormFactor("mu")]), hi.Sample("b", contents["background"])]
    direct = hi.limit(hi.binned([hi.Channel("all", samples, contents["data"])]), calculator="asymptotic")
    assert result["mass scan"].upper[1] == pytest.approx(direct.upper, 1e-5)
    assert result["gof pearson"].statistic == pytest.approx((4 + 121 + 4) / 50)
    assert 2 < result["global significance"].trials_factor < 3.3


def test_the_bump_hunt_sample_finds_its_resonance(tmp_path):
    sample = runpy.run_path(str(Path(__file__).parents[2] / "samples" / "bump_hunt" / "bump_hunt.py"))
    sample["write_ntuple"](tmp_path / "events.root")
    model = sample["build_model"](tmp_path / "events.root")
    excess = hi.global_significance(model, sample["MASSES"], "mass", calculator="upcrossings", toys=0)
    assert excess.value == pytest.approx(126, abs=1)
    assert 3 < excess.z_local < 4
    assert 10 < excess.trials_factor < 60
