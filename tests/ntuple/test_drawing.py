"""Files, bins, functions, the cache, and the account of dropped and altered rows."""

import http.server
import json
import re
import shutil
import threading
import tracemalloc

import awkward as ak
import boost_histogram as bh
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

import hepinfer as hi
from hepinfer.ntuple import passes, trees
from hepinfer.ntuple.cache import Cache
from references import FOLDER, ROOT_WRITTEN

pytestmark = pytest.mark.filterwarnings("ignore::hepinfer.HepinferWarning")
FILE = ROOT_WRITTEN / "events.root"
EVENTS = f"{FILE}:events"
BINS = (8, 0, 200)


def write(path, *baskets):
    with uproot.recreate(path) as file:
        file.mktree("t", baskets[0])
        for basket in baskets[1:]:
            file["t"].extend(basket)
    return f"{path}:t"


def values(expression, selection="", source=EVENTS, **options):
    return hi.columns(source, {"": expression}, selection, **options)[0][""]


@pytest.fixture
def four(tmp_path):
    return write(tmp_path / "four.root", {"pt": ak.Array([[50.0, 30, 10], [], [40], [60, 25]])})


def test_a_missing_element_is_counted_and_reported(four):
    with pytest.warns(hi.HepinferWarning, match=r"1 row dropped: pt\[0\] does not exist"):
        constant = hi.draw(four, "pt[0]", bins=(3, 35, 65))
    with pytest.warns(hi.HepinferWarning, match=r"1 row altered: the index of pt\[1-1\] is out of range"):
        computed = hi.draw(four, "pt[1-1]", bins=(3, 35, 65))
    assert (constant.values(flow=True).tolist(), constant.dropped, constant.altered) == ([0, 1, 1, 1, 0], 1, 0)
    assert (computed.values(flow=True).tolist(), computed.dropped, computed.altered) == ([0, 1, 1, 1, 1], 0, 1)


@pytest.mark.parametrize(
    ("expression", "selection", "dropped", "altered"),
    [
        ("pt[0]", "Length$(pt)>0", 0, 0),
        ("1", "Length$(pt)>1 && pt[1]>0", 0, 0),
        ("1", "(Length$(pt)>1 && pt[1]>0) || Max$(pt)==40", 1, 0),
        ("pt[1]+pt[0]", "", 2, 0),
        ("1", "pt[1]", 2, 0),
        ("Alt$(pt[1],0)", "", 0, 0),
        ("pt+Alt$(pt[0],0)", "", 0, 3),
        ("1/Length$(pt)", "", 0, 1),
        ("1", "1/Length$(pt)", 0, 1),
        ("1/Length$(pt)", "Length$(pt)", 0, 0),
        ("Length$(pt)>0 ? 1/Length$(pt) : 0", "", 0, 0),
        ("log(pt-30)", "", 0, 3),
        ("Sum$(sqrt(pt-31))", "", 0, 2),
    ],
)
def test_only_rows_that_matter_are_reported(four, expression, selection, dropped, altered):
    histogram = hi.draw(four, expression, selection, BINS)
    assert (histogram.dropped, histogram.altered) == (dropped, altered)


def test_arrays_of_different_length_are_reported():
    counts = uproot.open(EVENTS).arrays(["njet", "nmu"])
    (note,) = hi.draw(EVENTS, "jet_pt+mu_pt", bins=BINS).notes
    assert note.startswith(f"{ak.sum(counts.njet != counts.nmu)} entries shortened: jet_pt and mu_pt differ")


@pytest.fixture(scope="module")
def stored():
    return uproot.open(EVENTS).arrays(["jet_pt", "jet_eta", "hits", "cov", "met", "mu_q", "nmu"], library="ak").tolist()


@pytest.mark.parametrize(
    ("expression", "rows"),
    [
        ("hits[][1]", lambda e: [inner[1] for inner in e["hits"] if len(inner) > 1]),
        ("hits[1]", lambda e: e["hits"][1] if len(e["hits"]) > 1 else []),
        ("Sum$(hits)", lambda e: [sum(map(sum, e["hits"]))]),
        ("cov[nmu%2]", lambda e: e["cov"][e["nmu"] % 2]),
        ("cov[0][(mu_q+1)/2]", lambda e: [e["cov"][0][(q + 1) // 2] for q in e["mu_q"]]),
        ("jet_pt[Iteration$]-jet_eta", lambda e: np.subtract(e["jet_pt"], e["jet_eta"])),
        ("MaxIf$(jet_pt,jet_pt<Max$(jet_pt))", lambda e: [sorted([0, 0, *e["jet_pt"]])[-2]]),
    ],
)
def test_nested_arrays_against_an_event_loop(stored, expression, rows):
    np.testing.assert_allclose(values(expression), [value for event in stored for value in rows(event)])


@given(st.lists(st.integers(-10, 220), min_size=2, max_size=9, unique=True).map(sorted))
def test_any_edges_bin_as_numpy_does(stored, edges):
    met = np.floor([event["met"] for event in stored])
    expected = np.bincount(np.searchsorted(edges, met, "right"), minlength=len(edges) + 1)
    assert hi.draw(EVENTS, "int(met)", bins=edges).values(flow=True).tolist() == expected.tolist()


def test_forms_of_bins():
    regular = hi.draw(EVENTS, "y:x", bins=(4, -2, 2, 3, -3, 3))
    assert regular.shape == (4, 3)
    for bins in ([(4, -2, 2), [-3, -1, 1, 3]], (bh.axis.Regular(4, -2, 2), np.linspace(-3, 3, 4))):
        assert (hi.draw(EVENTS, ("x", "y"), bins=bins).values(flow=True) == regular.values(flow=True)).all()
    for expression in ("met", "njet", "y:x", "0.5"):
        assert hi.draw(EVENTS, expression).sum().value == 500
    for bins in ((0, 0, 1), (10, 5, 1), [1], 10, (1e12, 0, 1), (4, 0, np.nan)):
        with pytest.raises(hi.InputError, match="bins"):
            hi.draw(EVENTS, "x", bins=bins)


def test_functions_serve_wherever_strings_do():
    expected = hi.draw(EVENTS, "jet_pt[0]", "weight*(Sum$(jet_btag)>0)", BINS)
    first = hi.draw(EVENTS, lambda a: ak.firsts(a.jet_pt), lambda a: a.weight * ak.any(a["jet_btag"], axis=1), BINS)
    aliases = {"jets": lambda a: a.jet_pt, "tags": lambda a: ak.sum(a.jet_btag, axis=1)}
    assert first.view(flow=True).tolist() == expected.view(flow=True).tolist()
    assert hi.draw(EVENTS, "jets[0]", ["weight", "tags>0"], BINS, aliases=aliases).values() == pytest.approx(
        first.values()
    )
    with pytest.raises(hi.InputError, match="one item for each entry"):
        hi.draw(EVENTS, lambda a: a.met[a.met > 50], bins=BINS)


def test_an_alias_may_rescale_its_own_branch():
    assert values("pt[1]+r", aliases={"pt": "2*pt", "x": "0"}) == pytest.approx(values("2*pt[1]+abs(y)"))
    with pytest.raises(hi.InputError, match="defined by itself"):
        values("a", aliases={"a": "b", "b": "a"})


def test_friends(tmp_path, four):
    friend = ROOT_WRITTEN / "friend.root"
    assert values("idx*0+met", source=f"{friend}:linked").tolist() == values("met").tolist()
    assert (
        values("s.met", friends={"s": f"{friend}:scores"}).tolist() == values("met", source=f"{friend}:scores").tolist()
    )
    with pytest.raises(hi.FileError, match="has 4 entries"):
        values("met", friends=four)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("jet_Pt", "events.root:events: unknown branch 'jet_Pt'; did you mean 'jet_pt'"),
        ("sum$(pt)", r"did you mean 'Sum\$'"),
        ("label", "is text"),
        ("label>1", "text can only be compared"),
        ("pt.size()", r"write @pt.size\(\)"),
        ("vtx", "holds objects"),
        ("met[1]", "more indices"),
    ],
)
def test_bad_expressions_are_explained(expression, message):
    with pytest.raises(hi.InputError, match=message):
        values(expression)


@pytest.fixture
def three(tmp_path):
    for k in range(3):
        write(tmp_path / f"part{k}.root", {"x": np.arange(10.0) + 10 * k})
    return f"{tmp_path}/part*.root"


def test_lists_of_files_are_one_tree(three, tmp_path):
    assert values("x-Entry$+Entries$", source=three).tolist() == [30] * 30
    assert values("LocalEntry$", source=three, entries=(8, 12)).tolist() == [8, 9, 0, 1]
    assert hi.draw(three, "x", bins=(3, 0, 30), workers=2).values().tolist() == [10] * 3
    for source, message in [
        ([three, tmp_path / "part1.root"], "listed twice"),
        ([three, tmp_path / "gone.root"], "gone.root: no such file"),
        (f"{tmp_path}/none*.root", "no file matches"),
        (FILE, "holds the trees"),
    ]:
        with pytest.raises(hi.HepinferError, match=message):
            values("x", source=source)


def test_damaged_baskets_are_named(tmp_path):
    source = write(path := tmp_path / "bad.root", {"x": np.arange(5000.0)})
    start, content = int(uproot.open(source)["x"].member("fBasketSeek")[0]), bytearray(path.read_bytes())
    content[start + 200 : start + 300] = bytes(100)
    path.write_bytes(content)
    with pytest.raises(hi.FileError, match=r"cannot read x in .*bad\.root"):
        values("x", source=source)


def test_damaged_offsets_are_named(tmp_path):
    with uproot.recreate(path := tmp_path / "bad.root", compression=None) as file:
        file.mktree("t", {"pt": ak.Array([[1.0, 2.0]] * 50)})
    branch, content = uproot.open(f"{path}:t")["pt"], bytearray(path.read_bytes())
    end = int(branch.member("fBasketSeek")[0] + branch.member("fBasketBytes")[0])
    content[end - 40 : end - 36] = b"\x7f\xff\xff\xf0"  # a basket ends with the offsets of its entries
    path.write_bytes(content)
    with pytest.raises(hi.FileError, match="the branch pt is damaged"):
        values("Sum$(pt)", source=f"{path}:t")


def test_the_cache_keeps_finished_files_and_notices_changes(three, tmp_path, monkeypatch):
    read, fill_part, wanted = [], passes.fill_part, {"x": ("x", "1/x", (3, 0, 30))}

    def watched(part, requests):
        read.append((part.file[-6], len(requests)))
        if len(read) == 3:
            raise KeyboardInterrupt
        return fill_part(part, requests)

    def fill(**more):
        return hi.fill(three, wanted | more, cache=tmp_path / "cache")["x"]

    monkeypatch.setattr(passes, "fill_part", watched)
    with pytest.raises(KeyboardInterrupt):
        fill()
    first, again = fill(), fill()
    assert read == [("0", 1), ("1", 1), ("2", 1), ("2", 1)]
    assert (again.view().tolist(), again.notes, again.rows) == (first.view().tolist(), first.notes, 29)
    write(tmp_path / "part1.root", {"x": np.full(10, 10.0)})
    assert fill(y=("2*x", "", BINS)).values()[1] == pytest.approx(1)
    assert read[4:] == [("0", 1), ("1", 2), ("2", 1)]
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert fill().values()[1] == pytest.approx(1)


def test_the_cache_format(tmp_path, monkeypatch):
    example = FOLDER / "data" / "templates-1.npz"
    monkeypatch.setattr(Cache, "_path", lambda self, part: self.folder)
    (tally,) = Cache(example).load(None)[0].values()
    assert (tally.sums[:, 0].tolist(), tally.describe()) == ([0, 1, 1, 1, 0], ("1 row dropped: pt[0] does not exist",))
    np.savez(tmp_path / "new.npz", header=np.frombuffer(b'{"version": 2}', np.uint8), sums=[])
    with pytest.raises(hi.FileError, match="version 2, newer"):
        Cache(tmp_path / "new.npz").load(None)


def test_chunks_change_nothing_and_bound_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "CHUNK_ENTRIES", 5000)
    basket, peaks = {"pt": ak.unflatten(np.arange(15000.0) % 200, 3) * ak.Array([[1.0] * 3] * 5000)}, []
    for count in (1, 2, 20):
        source = write(tmp_path / f"{count}.root", *[basket] * count)
        tracemalloc.start()
        histogram = hi.draw(source, "pt", "Sum$(pt)>=0", BINS)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert histogram.values().tolist() == [count * 15000 / 8] * 8
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize("tree", ["events", "events_rntuple"])
@pytest.mark.parametrize("size", [37, 150])
def test_chunks_need_not_match_the_baskets(tree, size, monkeypatch):
    asked = ("Sum$(hits)+jet_pt*p3[1]+Entry$", 'label=="sig"', f"{FILE}:{tree}")
    whole = values(*asked, entries=(11, 470))
    monkeypatch.setattr(trees, "CHUNK_ENTRIES", size)
    assert values(*asked, entries=(11, 470)).tolist() == whole.tolist()


def test_a_remote_file(tmp_path):
    content = FILE.read_bytes()

    class Ranges(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path == "/events.root" else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            ranges = re.findall(r"(\d+)-(\d+)", self.headers["Range"])
            part = content[int(ranges[0][0]) : int(ranges[0][1]) + 1] if len(ranges) == 1 else b""
            self.send_response(404 if self.path != "/events.root" else 206 if part else 200)
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            self.wfile.write(part)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            remote = hi.fill(f"{url}/events.root:events", {"h": ("jet_pt", "", BINS)}, cache=tmp_path)["h"]
            with pytest.raises(hi.FileError, match=r"gone\.root"):
                hi.draw(f"{url}/gone.root:events", "x", bins=BINS)
        finally:
            server.shutdown()
    assert remote.values().tolist() == hi.draw(EVENTS, "jet_pt", bins=BINS).values().tolist()


def test_the_command(cli, tmp_path):
    shutil.copy(FILE, copy := tmp_path / "my évents.root")
    outputs = ["-o", tmp_path / "h.root", "--plot", tmp_path / "h.png"]
    done = cli("draw", f"{copy}:events", "-x", "weight", "--bins", "4,-2,2", "--json", *outputs)
    expected = hi.draw(EVENTS, "-x", "weight", (4, -2, 2))
    assert json.loads(done.out)["values"] == expected.values().tolist()
    assert hi.read_histogram(f"{tmp_path}/h.root:h").variances().tolist() == expected.variances().tolist()
    assert (tmp_path / "h.png").stat().st_size > 5000
    assert (
        "397 rows filled, 103 dropped" in cli("draw", EVENTS, "pt[0]:met", "--edges", "0,50,99", "--edges", "0,9").out
    )
    assert "would be lost" in cli("draw", f"{copy}:events", "x", "-o", copy).err
    failed = cli("draw", EVENTS, "x", "-1<x<1")
    assert (failed.code, failed.err.count("\n")) == (1, 1)


WORDS = [2**63 + 5, 2**60 + 1, 6, 2**64 - 1]


@pytest.mark.filterwarnings("error::hepinfer.HepinferWarning")
@pytest.mark.parametrize(
    ("expression", "python"),
    [
        ("word&1", lambda word, _: word & 1),
        ("(word>>2)&3", lambda word, _: (word >> 2) & 3),
        ("word%10", lambda word, _: word % 10),
        ("(word&0x8000000000000001)==0x8000000000000001", lambda word, _: word & (2**63 + 1) == 2**63 + 1),
        ("(word&((1<<60)|1))!=(1<<60)", lambda word, _: word & (2**60 + 1) != 2**60),
        ("word==1152921504606846976", lambda word, _: False),
        ("(mask>>3)&1", lambda _, mask: (mask >> 3) & 1),
        ("(mask|1)>>1", lambda _, mask: (mask | 1) >> 1),
    ],
)
def test_long_and_negative_integers_stay_exact(tmp_path, expression, python):
    masks = [-8, -9, 8, -(2**31)]
    source = write(tmp_path / "bits.root", {"word": np.array(WORDS, np.uint64), "mask": np.array(masks, np.int32)})
    assert values(expression, source=source).tolist() == list(map(python, WORDS, masks))


@pytest.mark.parametrize(
    ("expression", "selection", "message"),
    [
        ("(i64+1)%2", "", "digits that a double has lost"),
        ("met", "pt[nmu]!=0", "test the index first"),
        ("met", "!(pt[nmu]>20)", "test the index first"),
    ],
)
def test_rows_without_a_right_value_are_refused(expression, selection, message):
    with pytest.raises(hi.InputError, match=message):
        values(expression, selection)


def test_the_fixes_for_refused_rows_work(stored):
    chosen = [event for event in stored if len(event["jet_pt"]) > event["nmu"]]
    assert values("met", "nmu<njet && jet_pt[nmu]!=0").tolist() == [event["met"] for event in chosen]
    assert len(values("met", "Sum$(jet_pt[nmu]>0)>0 && met>0")) == len(chosen)
    expected = [pt + event["jet_eta"][0] for event in stored for pt in event["jet_pt"]]
    assert values("jet_pt+Sum$(Alt$(jet_eta[0],0))") == pytest.approx(expected)


def test_a_nan_weight_is_reported():
    assert hi.draw(EVENTS, "-1", "iso", BINS).notes == ("a weight is NaN or infinite, and so is its bin",)


def test_a_stored_alias_counts_entries_through_all_files(three, monkeypatch):
    monkeypatch.setattr(uproot.behaviors.TTree.TTree, "aliases", {"number": "Entry$"})
    assert values("x-number", source=three).tolist() == [0] * 30


def test_aliases_that_explode_are_refused():
    with pytest.raises(hi.InputError, match="aliases written out"):
        values("a40", aliases={"a0": "x"} | {f"a{k + 1}": f"a{k}*a{k}" for k in range(40)})


def test_a_rewritten_file_is_read_afresh(tmp_path):
    for number in range(3):
        assert values("x", source=write(tmp_path / "a.root", {"x": np.full(2, number)})).tolist() == [number] * 2
