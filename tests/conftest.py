import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from hepinfer.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public():
    """The folder of published models and ntuples, which is not part of the project."""
    folder = os.environ.get("HEPINFER_PUBLIC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("HEPINFER_PUBLIC_DATA is not set")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code, out=out, err=err)

    return run
