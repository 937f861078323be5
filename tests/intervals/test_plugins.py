"""The example plugin, and the conformance checks."""

import importlib
import json
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hepinfer as hi
from hepinfer import testing

EXAMPLE = Path(__file__).parents[2] / "plugins" / "example"


@pytest.fixture
def example(monkeypatch):
    """The example plugin, registered as a script would."""
    monkeypatch.syspath_prepend(EXAMPLE / "src")
    plugin = importlib.import_module("hepinfer_example")
    hi.register(plugin)
    yield
    hi.unregister(plugin)


def test_the_example_installs_and_works_from_the_command_line(tmp_path):
    for needed in ("pip", "hatchling"):
        pytest.importorskip(needed)
    # A new environment that borrows hepinfer and its dependencies, so that nothing is downloaded.
    venv.create(tmp_path, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path}))
    borrowed = [*site.getsitepackages(), site.getusersitepackages()]
    (packages / "borrowed.pth").write_text("".join(f"import site; site.addsitedir({path!r})\n" for path in borrowed))

    def run(*arguments):
        python = Path(sysconfig.get_path("scripts", "venv", {"base": tmp_path}), "python")
        return subprocess.run(
            [python, "-m", *arguments], capture_output=True, text=True, check=True, cwd=tmp_path
        ).stdout

    run("pip", "install", "--no-index", "--no-deps", "--no-build-isolation", str(EXAMPLE))
    assert (packages / "hepinfer_example").is_dir()
    found = json.loads(run("hepinfer", "interval", "--counts", "1", "--trials", "5", "--ordering", "blaker", "--json"))
    assert (found["lower"], found["upper"]) == pytest.approx((1 - 0.95**0.2, stats.beta.ppf(0.95, 2, 4)))


def test_the_example_conforms(example):
    testing.check_ordering_rule("blaker")
    testing.check_gof_test("largest-pull", experiments=20)
    testing.check_unfolder("ridge")


def test_a_rule_from_a_script_works_in_belts_and_studies(example):
    assert hi.belt(hi.counting(3), 0.9, "blaker", [4.0]).probability[0] >= 0.9
    assert hi.coverage(hi.binomial(0, 2), "neyman", [0.3], 0.9, ordering="blaker").coverage[0] == pytest.approx(0.91)


def test_built_in_plugins_conform(tmp_path):
    testing.check_interval_method("feldman-cousins", [(hi.counting(2, background=3), np.linspace(0, 9, 50))])
    testing.check_interval_method("clopper-pearson")
    testing.check_test_statistic("q-tilde")
    samples = [hi.Sample("signal", [2.0], [hi.NormFactor("mu")]), hi.Sample("background", [3.2])]
    hi.lookup("model format", "histfactory-json").write(
        hi.binned([hi.Channel("region", samples, [2])]), tmp_path / "m.json"
    )
    testing.check_model_format("histfactory-json", tmp_path / "m.json")


def shrinking(model, cl):
    return -1 / cl, 100 / cl


@pytest.mark.parametrize(
    ("check", "plugin", "reason"),
    [
        (testing.check_interval_method, "wald", "coverage at"),
        (testing.check_interval_method, shrinking, "not nested"),
        (testing.check_interval_method, lambda model, cl: (0, 9 + np.random.default_rng().random()), "different"),
        (testing.check_ordering_rule, lambda batch: -abs(batch.estimate - batch.estimate[batch.observed]), "observed"),
        (testing.check_ordering_rule, lambda batch, cl: batch.probability == batch.probability.max(), "holds"),
        (testing.check_test_statistic, lambda outcomes: outcomes.estimate, "larger"),
        (testing.check_unfolder, lambda problem: problem.data, "misses its truth"),
    ],
)
def test_faulty_plugins_are_caught(check, plugin, reason):
    with pytest.raises(AssertionError, match=reason):
        check(plugin)
