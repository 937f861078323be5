"""The API reference and the benchmarks cover the public names."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import typer

import hepinfer as hi
from hepinfer.cli import build_app


def test_reference_lists_the_public_names():
    page = (Path(__file__).parent.parent / "docs" / "api.md").read_text(encoding="utf-8")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, flags=re.MULTILINE))
    assert set(re.findall(r"`(\w+)[(`]", first_cells)) == {*hi.__all__, "__version__"}


def test_every_function_and_command_has_a_benchmark():
    cases = Path(__file__).parent.parent / "benchmarks" / "growth"
    program = (
        "import glob, case; [__import__(name[:-3]) for name in glob.glob('*_cases.py')];"
        "print(*(own.names for own in case.CASES), sep=', ')"
    )
    timed = subprocess.run(
        [sys.executable, "-c", program], cwd=cases, capture_output=True, text=True, check=True
    ).stdout
    functions = {name for name in hi.__all__ if inspect.isfunction(getattr(hi, name))}
    assert functions <= set(re.findall(r"hi\.(\w+)", timed))
    assert set(typer.main.get_command(build_app()).commands) <= set(re.findall(r"hepinfer ([\w-]+)", timed))
