"""A table of measurements to average: a row for each, with its value and a column for each source of error."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hepinfer.errors import FileError, unknown
from hepinfer.io.tables import Row, TextTable, is_number, read_table

VALUE = ("value", "values", "x", "result", "central", "central value", "estimate", "measured", "measurement")
NAME = ("name", "names", "label", "experiment", "measurement", "channel", "source", "id")
ERROR = "(err|errors?|sigma|unc|uncertainty)"
INDEPENDENT = f"(stat|stats|statistical|uncorrelated|uncorr|independent)( {ERROR})?|{ERROR}"
COMMON = r"(common )?(offset|scale)|common|correlated"
SUMMARIES = ("total", "sum", "average", "mean", "combined", "combination")
BLANK = ("", "-", "–", "—")


class Column(NamedTuple):
    errors: list[float]
    correlation: float
    relative: bool  # the errors are shares of the value


class Measurements(NamedTuple):
    names: list[str]
    values: list[float]
    sources: dict[str, Column]
    notes: list[str]


def _key(heading: str) -> str:
    """A heading without its unit, letter case and punctuation."""
    return " ".join(re.sub(r"\(.*?\)|\[.*?\]|[%._-]", " ", heading[:200]).casefold().split())


def _unit(heading: str) -> str:
    found = re.search(r"[(\[](.*?)[)\]]", heading[:200])
    return found[1].strip() if found else "%" * ("%" in heading)


def _is_header(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(_key(cell) in VALUE for cell in cells[:50])


def read_measurements(
    path: str | os.PathLike[str], correlations: Mapping[str, float] | None = None, ignore: Iterable[str] = ()
) -> Measurements:
    """The correlation of a column is in `correlations`, in a row named "correlation", or follows from its heading."""
    table = read_table(path, _is_header, "header row with a column named value, such as: name,value,stat")
    (top, header), rows = table.rows[0], table.rows[1:]
    keys = [_key(heading) for heading in header]
    width = max(k for k, key in enumerate(keys) if key) + 1
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]) or any(cells[k] for k in range(1, width) if not keys[k]):
            raise table.error(line, f"the row's {len(cells)} cells do not match the header's {width} columns")
    if repeated := [heading for key, heading in zip(keys, header, strict=True) if key and keys.count(key) > 1]:
        raise table.error(top, f"two columns are named {repeated[0]!r}")
    value = next(keys.index(key) for key in VALUE if key in keys)
    name = _name_column(keys, rows, value)
    stated = {_key(key): number for key, number in (correlations or {}).items()}
    for key in (*stated, *(ignored := set(map(_key, ignore)))):
        if key not in keys:
            raise FileError(f"{path}: {unknown('column', key, filter(None, header))}")
    columns = [k for k, key in enumerate(keys) if key and key not in ignored and k not in (value, name)]
    measured = []
    for line, cells in rows:
        label = _key(cells[name]) if name is not None else _key(cells[value])
        if label in ("correlation", "correlations", "corr", "rho"):
            filled = [k for k in columns if cells[k] not in BLANK and keys[k] not in stated]
            stated |= {keys[k]: _share(table, line, cells[k]) for k in filled if re.match(r"\W*\d", cells[k])}
        elif label in SUMMARIES:
            raise table.error(line, f"the row {label!r} looks like a summary of the others; remove or rename it")
        else:
            measured.append((line, cells))
    if not measured:
        raise FileError(f"{path}: the table has no measurements")
    remarks = [
        k for k in columns if not _is_error(keys[k]) and not any(re.match(r"\W*\d", row[k]) for _, row in measured)
    ]
    columns = [k for k in columns if k not in remarks]
    rhos = [_correlation(table, header[k], stated) for k in columns]
    entries = [(line, row[k]) for k in (value, *columns) for line, row in measured]
    optional = [k != value and not re.fullmatch(INDEPENDENT, keys[k]) for k in (value, *columns) for _ in measured]
    blanks = [may and text in BLANK for may, (_, text) in zip(optional, entries, strict=True)]
    bare = [(line, "0" if blank else _bare(text)) for blank, (line, text) in zip(blanks, entries, strict=True)]
    numbers, size, sources = table.numbers(bare), len(measured), {}
    in_percent = _unit(header[value]) == "%" or any(text.endswith("%") for _, text in entries[:size])
    for position, (k, rho) in enumerate(zip(columns, rhos, strict=True), 1):
        part = slice(position * size, (position + 1) * size)
        percent = {text.endswith("%") or _unit(header[k]) == "%" for _, text in entries[part] if text not in BLANK}
        if len(percent) > 1:
            raise table.error(top, f"the column {header[k]!r} mixes percentages with plain numbers")
        is_scale = keys[k].endswith("scale") and bool(re.fullmatch(COMMON, keys[k]))
        divisor = 100 if percent == {True} and (is_scale or not in_percent) else 1
        if divisor == 1 and not is_scale and _unit(header[k]) not in ("", _unit(header[value]) or _unit(header[k])):
            raise table.error(top, f"the columns {header[value]!r} and {header[k]!r} have different units")
        sources[header[k]] = Column([number / divisor for number in numbers[part]], rho, is_scale or divisor == 100)
    names = [row[name] if name is not None and row[name] else str(k) for k, (_, row) in enumerate(measured, 1)]
    notes = [f"{sum(blanks)} empty cells count as zero"] * any(blanks)
    notes += [f"the column {header[k]!r} holds no numbers and is left out" for k in remarks]
    return Measurements(names, numbers[:size], sources, notes)


def _bare(text: str) -> str:
    return text.removeprefix("±").removesuffix("%")


def _is_error(key: str) -> bool:
    return re.fullmatch(f"{INDEPENDENT}|{COMMON}", key) is not None


def _name_column(keys: list[str], rows: list[Row], value: int) -> int | None:
    named = [k for k, key in enumerate(keys) if key in NAME and k != value]
    wordy = value and not any(is_number(cells[0].removesuffix("%")) for _, cells in rows) and any(c[0] for _, c in rows)
    return named[0] if named else 0 if wordy or (value and not keys[0]) else None


def _share(table: TextTable, line: int, text: str) -> float:
    return table.numbers([(line, text.removesuffix("%"))])[0] / (100 if text.endswith("%") else 1)


def _correlation(table: TextTable, heading: str, stated: Mapping[str, float]) -> float:
    if (key := _key(heading)) in stated:
        return stated[key]
    if _is_error(key):
        return float(bool(re.fullmatch(COMMON, key)))
    raise table.error(
        table.rows[0][0],
        f"say how the errors in the column {heading!r} are correlated, from 0 to 1, in a row named correlation "
        "or with --correlation; or leave the column out with --ignore",
    )
