"""A table of measurements to average: a row for each, with its value and a column for each source of error."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from hepinfer.errors import FileError, unknown
from hepinfer.io.tables import Row, TextTable, is_number, read_table

VALUE = ("value", "values", "x", "result", "central", "central value", "estimate", "measured", "measurement")
NAME = ("name", "names", "label", "experiment", "measurement", "channel", "source", "id")
ERROR = "(err|errors?|sigma|unc|uncertainty)"
INDEPENDENT = f"(stat|stats|statistical|uncorrelated|uncorr|independent)( {ERROR})?|{ERROR}"
COMMON = r"(common )?(offset|scale)|common|correlated"
SUMMARIES = ("total", "sum", "average", "mean", "combined", "combination")
CORRELATION = ("correlation", "correlations", "corr", "rho")
RELATIVE = ("", "%", "rel", "rel.", "relative")  # the units of a scale error
BLANK = ("", "-", "–", "—")
PLUS_MINUS = re.compile(r"±|\+/?-")
MOST_COLUMNS = 1000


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
    sheet = _Sheet(read_table(path, _is_header, "header row with a column named value, such as: name,value,stat"))
    stated = {sheet.column(heading): rho for heading, rho in (correlations or {}).items()}
    left_out = {sheet.value, sheet.name, *map(sheet.column, [ignore] if isinstance(ignore, str) else ignore)}
    others = [k for k, key in enumerate(sheet.keys) if key and k not in left_out]
    remarks = [k for k in others if k not in stated and sheet.is_remark(k)]
    columns = [k for k in others if k not in remarks]
    rhos = [stated[k] if k in stated else sheet.correlation(k) for k in columns]
    values, *errors = sheet.numbers([sheet.value, *columns])
    sources = {sheet.header[k]: sheet.source(k, own, rho) for k, own, rho in zip(columns, errors, rhos, strict=True)}
    _refuse_a_total(sheet, sources)
    blanks = sum(text in BLANK for k in columns for text in sheet.cells(k))
    notes = [f"{blanks} empty cells count as zero"] * bool(blanks)
    notes += [f"the column {sheet.header[k]!r} holds no numbers and is left out" for k in remarks]
    labels = [""] * len(values) if sheet.name is None else sheet.cells(sheet.name)
    return Measurements([label or str(place) for place, label in enumerate(labels, 1)], values, sources, notes)


class _Sheet:
    """The header, the rows of measurements, and the row of correlations. Columns go by their numbers."""

    def __init__(self, table: TextTable) -> None:
        self.table, ((self.top, self.header), *rows) = table, table.rows
        self.keys = keys = [_key(heading) for heading in self.header]
        width = max(k for k, key in enumerate(keys) if key) + 1
        if width > MOST_COLUMNS:
            raise self.error(f"{width} columns are past the limit of {MOST_COLUMNS}")
        unnamed = [k for k in range(1, width) if not keys[k]]
        for line, cells in rows:
            if len(cells) < width or any(cells[width:]) or any(cells[k] for k in unnamed):
                raise table.error(line, f"the row's {len(cells)} cells do not match the header's {width} columns")
        if repeated := [self.header[k] for k, key in enumerate(keys) if key and key in keys[:k]]:
            raise self.error(f"two columns are named {repeated[0]!r}")
        self.value = next(keys.index(key) for key in VALUE if key in keys)
        self.name = _name_column(keys, rows, self.value)
        self.rows: list[Row] = []
        self._correlations: Row | None = None
        for line, cells in rows:
            label = _key(cells[self.value if self.name is None else self.name])
            if label in SUMMARIES:
                raise table.error(line, f"the row {label!r} looks like a summary of the others; remove or rename it")
            if label not in CORRELATION:
                self.rows.append((line, cells[:width]))
            elif self._correlations:
                raise table.error(line, "there is already a row of correlations")
            else:
                self._correlations = line, cells[:width]
        if not self.rows:
            raise FileError(f"{table.name}: the table has no measurements")
        self.header, self.keys = self.header[:width], keys[:width]
        if all(len(PLUS_MINUS.split(text)) == 2 for text in self.cells(self.value)) and "error" not in keys:
            self._split_values()

    def _split_values(self) -> None:
        """Turn cells such as 10 ± 0.5 into a value and a further column."""
        self.header, self.keys = [*self.header, "error"], [*self.keys, "error"]
        for _, cells in self.rows:
            cells[self.value], error = PLUS_MINUS.split(cells[self.value])
            cells.append(error)
        if self._correlations:
            self._correlations[1].append("")

    def error(self, problem: str) -> FileError:
        return self.table.error(self.top, problem)

    def column(self, heading: str) -> int:
        if (key := _key(str(heading))) not in self.keys:
            raise FileError(f"{self.table.name}: {unknown('column', key, filter(None, self.header))}")
        return self.keys.index(key)

    def cells(self, k: int) -> list[str]:
        return [cells[k] for _, cells in self.rows]

    def is_remark(self, k: int) -> bool:
        return not _is_error(self.keys[k]) and not any(re.match(r"\W*\d", text) for text in self.cells(k))

    def correlation(self, k: int) -> float:
        if self._correlations and (text := self._correlations[1][k]) not in BLANK:
            return self.table.numbers([(self._correlations[0], _bare(text))])[0] / (100 if text.endswith("%") else 1)
        if _is_error(self.keys[k]):
            return float(bool(re.fullmatch(COMMON, self.keys[k])))
        raise self.error(
            f"say how the errors in the column {self.header[k]!r} are correlated, from 0 to 1, in a row named "
            "correlation or with --correlation; or leave the column out with --ignore"
        )

    def numbers(self, columns: list[int]) -> list[list[float]]:
        """The columns are read together, as they share a decimal mark. A blank systematic error is zero."""
        entries = []
        for k in columns:
            zeros = () if k == self.value or re.fullmatch(INDEPENDENT, self.keys[k]) else BLANK
            bare = _bare if k != self.value else lambda text: text.removesuffix("%")
            entries += [(line, "0" if cells[k] in zeros else bare(cells[k])) for line, cells in self.rows]
        flat, size = self.table.numbers(entries), len(self.rows)
        return [flat[first : first + size] for first in range(0, len(flat), size)]

    def _in_percent(self, k: int) -> set[bool]:
        heading_says = _unit(self.header[k]) == "%"
        return {heading_says or text.endswith("%") for text in self.cells(k) if text not in BLANK}

    def source(self, k: int, errors: list[float], correlation: float) -> Column:
        heading, percent = self.header[k], self._in_percent(k)
        if len(percent) > 1:
            raise self.error(f"the column {heading!r} mixes percentages with plain numbers")
        unit, own_unit = _unit(self.header[self.value]), _unit(heading)
        is_scale = self.keys[k] in ("scale", "common scale") and own_unit.casefold() in RELATIVE
        if percent == {True} and (is_scale or True not in self._in_percent(self.value)):
            return Column([error / 100 for error in errors], correlation, True)
        relative = is_scale or own_unit.casefold() in RELATIVE[2:]
        if not relative and unit and own_unit and unit != own_unit:
            raise self.error(f"the columns {self.header[self.value]!r} and {heading!r} have different units")
        return Column(errors, correlation, relative)


def _refuse_a_total(sheet: _Sheet, sources: Mapping[str, Column]) -> None:
    """Beside a statistical error, an `error` that is the others added in quadrature would count each twice."""
    squares = {heading: np.square(column.errors) for heading, column in sources.items()}
    uncorrelated = [heading for heading, column in sources.items() if column.correlation == 0]
    if len(sources) < 3 or len(uncorrelated) < 2:
        return
    total = sum(squares.values())
    for heading, own in squares.items():
        if re.fullmatch(ERROR, _key(heading)) and np.allclose(total - own, own, rtol=0.15, atol=0):
            raise sheet.error(
                f"the column {heading!r} looks like the total of the other errors; "
                "leave it out with --ignore, or name it stat if it is not"
            )


def _bare(text: str) -> str:
    return re.sub(r"^(±|\+/?-)", "", text).removesuffix("%")


def _is_error(key: str) -> bool:
    return re.fullmatch(f"{INDEPENDENT}|{COMMON}", key) is not None


def _name_column(keys: list[str], rows: list[Row], value: int) -> int | None:
    """The one with such a heading, or else a first one that has no heading or holds only words."""
    if named := [k for k, key in enumerate(keys) if key in NAME and k != value]:
        return named[0]
    first = [cells[0].removesuffix("%") for _, cells in rows]
    holds_words = any(first) and not any(map(is_number, first))
    return 0 if value > 0 and (holds_words or not keys[0]) else None
