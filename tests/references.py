"""The reference answers in tests/reference."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent
ROOT_WRITTEN = FOLDER / "data" / "root-written"


def _read(name):
    return json.loads((FOLDER / "reference" / name).read_text())


WORKED = {case["id"]: case for case in _read("worked-examples.json")["cases"]}
MODELS = _read("models.json")
ROOT = _read("root-6.38.json")["sections"]
