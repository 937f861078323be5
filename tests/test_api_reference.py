"""The API reference lists the public names, and no others."""

import re
from pathlib import Path

import hepinfer as hi


def test_reference_lists_the_public_names():
    page = (Path(__file__).parent.parent / "docs" / "api.md").read_text(encoding="utf-8")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, flags=re.MULTILINE))
    assert set(re.findall(r"`(\w+)[(`]", first_cells)) == {*hi.__all__, "__version__"}
