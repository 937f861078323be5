import json
import os
import subprocess

import pytest


@pytest.fixture
def real_root():
    """Run a script in ROOT's own Python. It gets its input as `given` and leaves its output in `answer`."""
    if not (python := os.environ.get("HEPINFER_ROOT_PYTHON")):
        pytest.skip("HEPINFER_ROOT_PYTHON is not set")

    def run(script, given):
        whole = f"import json, sys, ROOT\ngiven = json.load(sys.stdin)\n{script}\nprint(json.dumps(answer))"
        done = subprocess.run(
            [python, "-c", whole], input=json.dumps(given), text=True, capture_output=True, check=True
        )
        assert "Error" not in done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run
