"""Files in the first result format, one of each kind, keep opening whole."""

import json

import pytest

import hepinfer as hi
from references import FOLDER

STORED = [*sorted((FOLDER / "data" / "results-1").glob("*.json")), FOLDER / "data" / "analysis-result-1.json"]
LIMIT = FOLDER / "data" / "results-1" / "limit-with-sideband.json"


def holds(found, stored):
    """Later releases may add fields."""
    if isinstance(stored, dict):
        return all(key in found and holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_stored_result_opens_whole_and_prints(path):
    result = hi.read_result(path)
    assert holds(result.to_dict(), json.loads(path.read_text())["result"])
    assert result.method.lower() in str(result).lower() and "<table>" in result._repr_html_()


def test_every_kind_of_result_has_a_stored_example():
    public = (getattr(hi, name) for name in hi.__all__)
    kinds = {kind.__name__ for kind in public if isinstance(kind, type) and issubclass(kind, hi.Result)}
    assert kinds - {"Result"} == {json.loads(path.read_text())["kind"] for path in STORED}


def test_stored_limit_has_its_value():
    assert hi.read_result(LIMIT).upper == pytest.approx(2.04148, rel=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade"),
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[]", "not a hepinfer result"),
        (lambda text: text.replace('"upper":', '"other":'), "damaged"),
    ],
)
def test_newer_and_broken_results_are_refused(tmp_path, change, cause):
    (tmp_path / "result.json").write_text(change(LIMIT.read_text()))
    with pytest.raises(hi.FileError, match=cause):
        hi.read_result(tmp_path / "result.json")
