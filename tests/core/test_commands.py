import json
import subprocess
import sys

import pytest

import hepinfer as hi
from builders import sideband


@pytest.fixture
def workspace(tmp_path):
    hi.save_model(sideband(6, 20, 3, 21), tmp_path / "model é.json")
    return tmp_path / "model é.json"


@pytest.mark.parametrize(
    ("arguments", "key", "value"),
    [
        (["fit", "--minos", "mu"], "valid", True),
        (["fit", "--fix", "mu=0.5", "--bounds", "side=0.5:", "--start", "side=1.1"], "fixed", ["mu"]),
        (["limit", "--calculator", "asymptotic", "--cl", "0.9"], "upper", pytest.approx(1.70137, rel=1e-5)),
        (["hypotest", "--mu", "0"], "cls", 1),
        (["hypotest", "--calculator", "toys", "--toys", "300", "--workers", "2"], "toys", 600),
        (["significance"], "calculator", "exact"),
        (["scan", "--points", "3"], "parameters", ["mu"]),
        (["impacts", "--group", "all=*"], "poi", "mu"),
    ],
)
def test_json_and_table(cli, workspace, arguments, key, value):
    command = [arguments[0], workspace, *arguments[1:]]
    assert json.loads(cli(*command, "--json").out)[key] == value
    saved = workspace.with_name("result.json")
    assert cli(*command, "-o", saved).out.strip() == str(hi.read_result(saved))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cl", "95"], "0.95"),
        (["--fix", "sied"], "side"),
        (["--bounds", "mu=3"], "LOW:HIGH"),
        (["--poi", "x"], "'x'"),
    ],
)
def test_bad_option_gets_one_line(cli, workspace, arguments, message):
    done = cli("limit", workspace, *arguments)
    assert done.code == 1 and message in done.err and done.err.count("\n") == 1


def test_help_loads_no_numerical_library():
    program = (
        "import atexit, sys; from hepinfer.cli import main;"
        "atexit.register(lambda: print(sorted({'numpy', 'scipy', 'numba', 'pydantic'} & set(sys.modules))));"
        "main(['--help'])"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "limit" in printed and printed.endswith("[]\n")


def test_failed_write_keeps_the_old_file(tmp_path):
    from hepinfer.io.atomic import atomic_path

    (target := tmp_path / "result.json").write_text("old")
    with pytest.raises(hi.FileError, match="No space"), atomic_path(target) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
