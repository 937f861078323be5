"""HistFactory JSON workspaces, with the likelihood that pyhf gives them."""

from pathlib import Path

import hepinfer as hi
from hepinfer_plugins.formats.documents import write_json
from hepinfer_plugins.formats.histfactory_json.reader import read


def recognizes(source: "hi.Source") -> bool:
    return source.has_keys("channels", "measurements", "observations")


def write(model: "hi.Model", path: Path) -> None:
    from hepinfer_plugins.formats.histfactory_json.writer import workspace

    write_json(path, workspace(model))


FORMAT = hi.ModelFormat(recognizes, read, write, (".json", ".json.gz"))
