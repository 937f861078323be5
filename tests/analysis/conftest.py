import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
import uproot

import hepinfer as hi

BASE = """\
tree: t
regions:
  SR: {selection: n==0, variable: x, bins: [2, 0, 2]}
  CR: {type: control, selection: n==1}
samples:
  data: {files: data.root}
  bkg: {files: bkg.root, weight: w}
  signal: {files: signal.root, weight: w}
mc_statistics: false
limit: false
significance: false
impacts: false
scan: false
report: false
"""


def events(counts, weight=1.0):
    """`counts` are those of SR's two bins and of CR."""
    x, n = np.repeat([0.5, 1.5, 0.5], counts), np.repeat([0, 0, 1], counts)
    return {"x": x, "n": n, "w": np.full(len(x), weight)}


@pytest.fixture
def study(tmp_path):
    """A small analysis, in which bkg expects (40, 20, 100), signal (2, 10, 0), and the data are (44, 37, 110)."""

    def write(name, columns, **objects):
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            file.mktree("t", columns)
            for key, item in objects.items():
                file.mktree(key, item) if isinstance(item, dict) else file.update({key: item})

    def file(more="", *changes):
        """BASE with `changes`, as pairs of old and new text, and with `more` in place of keys that it repeats."""
        more, text = textwrap.dedent(more), BASE
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        repeated = tuple(line.partition(":")[0] + ":" for line in more.splitlines() if line[:1].isalpha())
        kept = "".join(line for line in text.splitlines(keepends=True) if not line.startswith(repeated))
        (path := tmp_path / "analysis.yml").write_text(kept + more, encoding="utf-8")
        return path

    write("data", events((44, 37, 110)))
    write("bkg", events((80, 40, 200), 0.5))
    write("signal", events((20, 100, 0), 0.1))
    return SimpleNamespace(
        folder=tmp_path,
        events=events,
        write=write,
        file=file,
        run=lambda *given, **options: hi.run(file(*given), **options),
    )
