"""Reading what ROOT wrote, and writing what ROOT reads."""

import boost_histogram as bh
import numpy as np
import pytest
from ruamel.yaml import YAML

import hepinfer as hi
from hepinfer.io import hepdata
from hepinfer.io.rootfile import split_location
from hepinfer.io.rootobjects import Graph
from hepinfer.ntuple.sources import Part
from hepinfer.ntuple.trees import open_tree
from references import ROOT, ROOT_WRITTEN

OBJECTS = ROOT_WRITTEN / "objects.root"


def same(actual, expected):
    np.testing.assert_allclose(np.ravel(actual, "F"), np.ravel(expected, "F"), rtol=1e-9, atol=1e-12)


def check_histogram(found, expected):
    assert found.title == expected["title"]
    for axis, stored in zip(found.axes, expected["axes"], strict=True):
        same(axis.edges, stored["edges"])
        assert (axis.label, list(getattr(axis, "bin_labels", ()))) == (stored["title"], stored.get("labels", []))
    same(found.values(flow=True), expected["contents"])
    same(np.sqrt(found.variances(flow=True)), expected.get("errors", np.sqrt(np.abs(expected["contents"]))))


def check_graph(found, expected):
    same([found.x, found.y], [expected["x"], expected["y"]])
    if "exl" in expected:
        same([*found.x_errors, *found.y_errors], [expected[key] for key in ("exl", "exh", "eyl", "eyh")])
    else:
        assert found.x_errors is found.y_errors is None


@pytest.mark.parametrize(
    "case",
    [case for case in ROOT["root_written_files"] if case["expected"]["class"] != "RooUnfoldResponse"],
    ids=lambda case: case["inputs"]["key"],
)
def test_objects_written_by_root(case):
    file, key, expected = str(ROOT_WRITTEN / case["inputs"]["file"]), case["inputs"]["key"], case["expected"]
    kind = expected["class"]
    if kind in ("TTree", "TNtuple", "ROOT::RNTuple"):
        with open_tree(Part(file, key)) as tree:
            assert tree.entries == expected["entries"]
            assert all(tree.find(name) for name in expected.get("branches", ()))
        return
    found = hi.read_root(f"{file}:{key}")
    if kind == "THStack":
        assert list(found) == list(expected["hists"])
        same([part.values(flow=True) for part in found.values()], list(expected["hists"].values()))
    elif kind.startswith("TH"):
        check_histogram(found, expected)
    elif kind.startswith("TGraph"):
        check_graph(found, expected)
    elif kind == "TProfile":
        same([found.values, found.errors, found.weights], [expected[k] for k in ("contents", "errors", "bin_entries")])
    elif kind == "TEfficiency":
        same([found.passed.values(), found.total.values()], [expected["passed"], expected["total"]])
        assert found.cl == expected["cl"]
    elif kind == "TF1":
        assert (found.formula, list(found.parameters.values())) == (expected["formula"], expected["params"])
        same(found(1), expected["value_at_1"])
    elif "values" in expected:
        assert found.tolist() == expected["values"]
    else:
        assert found == (
            tuple(expected["keys"]) if kind == "TDirectory" else expected.get("value", expected.get("title"))
        )


@pytest.fixture
def written(tmp_path):
    quarter = bh.Histogram(bh.axis.Regular(2, 0, 2), storage=bh.storage.Weight())
    quarter.fill([0.5] * 4 + [-1, 7], weight=[0.25] * 4 + [2, 3])
    grid = bh.Histogram(bh.axis.Regular(2, 0, 2), bh.axis.Variable([0, 1, 2, 4]), storage=bh.storage.Weight())
    grid.fill([0.5, 1.5, 1.5, 9], [3, 0.5, 0.5, -1], weight=[5, 3, 4, 6])
    one_sided = bh.Histogram(bh.axis.Regular(2, 0, 2, underflow=False)).fill([0.5, 5, 5])
    graph = Graph(np.array([1.0, 2]), np.array([3.0, 4]), y_errors=(np.array([0.1, 0.2]), np.array([0.3, 0.4])))
    objects = {"quarter": quarter, "dir/grid": grid, "one_sided": one_sided, "graph": graph}
    hi.write_root(path := tmp_path / "é out:1.root", objects | {"matrix": np.arange(6.0).reshape(2, 3)})
    return path, objects


def test_what_is_written_reads_back(written):
    path, objects = written
    assert np.sqrt(hi.read_histogram(f"{path}:quarter").variances(flow=True)).tolist() == [2, 0.5, 0, 3]
    assert (hi.read_histogram(f"{path}:dir/grid").view(flow=True) == objects["dir/grid"].view(flow=True)).all()
    assert hi.read_histogram(f"{path}:one_sided").values(flow=True).tolist() == [0, 1, 0, 2]
    assert hi.read_histogram(f"{path}:matrix").values().tolist() == [[0, 1, 2], [3, 4, 5]]
    same(hi.read_root(f"{path}:graph").y_errors, objects["graph"].y_errors)


def test_what_is_written_opens_in_root(written, real_root):
    script = """
file = ROOT.TFile(given)
quarter, grid, graph = (file.Get(name) for name in ("quarter", "dir/grid", "graph"))
answer = [[quarter.GetBinContent(k), quarter.GetBinError(k)] for k in range(4)]
answer += [[grid.GetBinContent(*cell), grid.GetBinError(*cell)] for cell in ((1, 3), (2, 1), (3, 0))]
answer += [[grid.GetNbinsX(), grid.GetYaxis().GetBinUpEdge(3)], [graph.GetErrorYlow(1), graph.GetErrorYhigh(1)]]
"""
    expected = [[2, 2], [1, 0.5], [0, 0], [3, 3], [5, 5], [7, 5], [6, 6], [2, 4], [0.2, 0.4]]
    assert real_root(script, str(written[0].rename(written[0].with_name("out.root")))) == expected


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"bad": object()}, "cannot write 'bad'"),
        ({"bad": bh.Histogram(bh.axis.Regular(2, 0, 2)).fill([0.5], weight=0.1)}, "its errors are unknown"),
        ({"bad": Graph(np.ones(2), np.ones(2), y_errors=np.ones(2))}, "errors as a pair"),
        ({"a": "text", "a/b": "text"}, "the name of its directory"),
        ({1: "text"}, "a name must be text"),
        (np.ones(2), "objects by name"),
    ],
)
def test_a_failed_write_leaves_the_old_file(written, objects, message):
    path, before = written[0], written[0].read_bytes()
    with pytest.raises(hi.InputError, match=message):
        hi.write_root(path, objects)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (0, "is empty"),
        (50, "is truncated"),
        (9000, "is truncated"),
        (b"a,b", "not a ROOT file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "bad.root").write_bytes(OBJECTS.read_bytes()[:content] if isinstance(content, int) else content)
    with pytest.raises(hi.FileError, match=rf"bad\.root.*{message}"):
        hi.read_root(f"{tmp_path}/bad.root:h1f")


def test_a_wrong_name_or_kind_is_explained():
    with pytest.raises(hi.FileError, match="did you mean 'SR/mass'"):
        hi.read_histogram(f"{OBJECTS}:SR/mas")
    with pytest.raises(hi.FileError, match="is a TGraph, not a histogram"):
        hi.read_histogram(f"{OBJECTS}:graph")


@pytest.mark.parametrize(
    ("file", "inner"),
    [
        ("a.root", "d/h"),
        ("root://host:1094//a.root", "t"),
        ("http://host:80/a", ""),
        ("C:\\a.root", "h"),
        ("a.root.1", "t"),
    ],
)
def test_locations(file, inner):
    assert split_location(f"{file}:{inner}" if inner else file) == (file, inner)


def test_hepdata_tables(tmp_path):
    counts = hepdata.Variable("N", [1e-5, np.nan], errors={"stat": [2, 2], "syst": ([1, 1], [3, 3])})
    table = hepdata.Table("no", "a: b", [hepdata.Variable("m", hepdata.bins([0, 1, 2]), "GeV")], [counts])
    hepdata.write_hepdata(tmp_path, [table, table])
    _, first, second = YAML().load_all(tmp_path / "submission.yaml")
    assert (first["name"], second["name"]) == ("no", "no (2)")
    stored = YAML().load(tmp_path / first["data_file"])
    assert stored["independent_variables"][0]["values"][1] == {"low": 1, "high": 2}
    errors = [{"label": "stat", "symerror": 2}, {"label": "syst", "asymerror": {"minus": -1, "plus": 3}}]
    assert stored["dependent_variables"][0]["values"] == [{"value": 1e-5, "errors": errors}, {"value": "-"}]


def test_a_sum_of_plain_histograms_holds_counts(tmp_path):
    plain = bh.Histogram(bh.axis.Regular(2, 0, 2)).fill([0.5, 0.5, 1.5])
    hi.write_root(tmp_path / "sum.root", {"h": plain + plain})
    assert hi.read_histogram(f"{tmp_path}/sum.root:h").variances().tolist() == [4, 2]


def test_fills_that_root_left_in_its_buffer():
    """ROOT 6.38 wrote these after SetBuffer, with the fills (0.5, 1.5) of weights 2 and 3, and (1.5, 0.5)."""
    file = ROOT_WRITTEN / "buffered.root"
    for name in ("waiting", "emptied"):
        found = hi.read_histogram(f"{file}:{name}")
        assert (found.values().tolist(), found.variances().tolist()) == ([[0, 5], [1, 0]], [[0, 13], [1, 0]])
    for name in ("open_range", "profile"):
        with pytest.raises(hi.FileError, match="BufferEmpty"):
            hi.read_root(f"{file}:{name}")
