import json
import os
import subprocess
import sys

import numpy as np
import pytest

import hepinfer as hi
from builders import one_channel


class Counting:
    @hi.hookimpl
    def hepinfer_test_statistics(self):
        return {"fewer-events": lambda outcomes: -outcomes.data[:, 0], "scalar": lambda outcomes: np.zeros(3)}


@pytest.fixture
def registered():
    plugin = Counting()
    hi.register(plugin)
    yield
    hi.unregister(plugin)


def test_a_scripts_statistic_runs_with_exact_sums_and_toys(registered):
    model = one_channel(3, 2, 1)
    expected = np.exp(-3) * 6 / 3
    assert hi.hypotest(model, statistic="Fewer_Events").cls == pytest.approx(expected)
    toys = hi.hypotest(model, statistic="fewer-events", calculator="toys")
    assert toys.cls == pytest.approx(expected, abs=4 * toys.cls_error)
    with pytest.raises(hi.PluginError, match="shape"):
        hi.hypotest(model, statistic="scalar")


def test_misspelt_hook_is_refused():
    class Misspelt:
        @hi.hookimpl
        def hepinfer_ordering_rule(self):
            return {}

    with pytest.raises(hi.PluginError, match="hepinfer_ordering_rule"):
        hi.register(Misspelt())
    assert "likelihood-ratio" in hi.available("ordering rule")


def test_broken_and_clashing_packages_are_named_and_the_rest_work(tmp_path):
    hook = "import hepinfer as hi\n@hi.hookimpl\ndef hepinfer_test_statistics():\n    "
    sources = {
        "broken": "import not_installed",
        "raising": hook + "1 / 0",
        "clashing": hook + "return {'q0': 1, 'new': 2}",
    }
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
        (metadata := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[hepinfer]\nstatistics = {name}\n")
    command = [sys.executable, "-m", "hepinfer", "plugins", "--json"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, check=True)
    listed = json.loads(done.stdout)
    assert sorted(problem.split()[1] for problem in listed["problems"]) == sorted(sources)
    assert listed["plugins"]["test statistic"]["q0"].startswith("hepinfer ")
    assert listed["plugins"]["test statistic"]["new"].startswith("clashing ")
