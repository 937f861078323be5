"""Every ```python block of the manual runs, and every link in it leads somewhere."""

import re
from pathlib import Path

import pytest

from hepinfer.hooks.registry import installed

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
        assert (page.parent / target).exists(), f"{page.name} links to the missing {target}"
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "page"}
    try:
        for block in re.findall(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE):
            exec(compile(block, page.name, "exec"), namespace)
    finally:
        installed.cache_clear()  # forget the plugins that the page registered
