"""HistFactory XML with its ROOT files, with the likelihood that ROOT's hist2workspace gives it."""

import re
from pathlib import Path

import hepinfer as hi


def recognizes(source: "hi.Source") -> bool:
    return re.match(rb"\s*<", source.content) is not None


def read(source: "hi.Source", measurement: str | None = None, data: str | None = None) -> "hi.Model":
    from hepinfer_plugins.formats.histfactory_xml.reader import read_combination

    return read_combination(source, measurement, data)


def write(model: "hi.Model", path: Path) -> None:
    from hepinfer_plugins.formats.histfactory_xml.writer import write_combination

    write_combination(model, path)


FORMAT = hi.ModelFormat(recognizes, read, write, (".xml",))
