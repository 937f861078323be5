"""Tables of numbers, as people type them or spreadsheets save them."""

import csv
import io
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from hepinfer.errors import FileError

MAX_BYTES = 2**24
MAX_ROWS = 200_000
MAX_CELLS = 2_000_000
MAX_TITLE_ROWS = 100
SEPARATORS = ("\t", ";", ",", "|", " ")
Row = tuple[int, list[str]]  # its line number and its cells

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?")
_UNSURE = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # one mark, which may be a decimal or a thousands separator
_GROUPED = {group: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{group}]\d{{3}})+") for group in ".,"}
_GAP = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")


@dataclass(frozen=True)
class TextTable:
    """The rows from the first one on that the caller recognises, without empty ones and comments."""

    name: str
    rows: list[Row]
    separator: str

    def error(self, line: int, problem: str) -> FileError:
        return FileError(f"{self.name}: line {line}: {problem}")

    def numbers(self, cells: Sequence[tuple[int, str]]) -> list[float]:
        """Cells, each with its line, that share one decimal mark: a point, or a comma if any of them shows that."""
        texts = [_tidy(text) for _, text in cells]
        marks: dict[str, tuple[int, str]] = {}
        for text, cell in zip(texts, cells, strict=True):
            if (shown := _decimal_mark(text)) and shown not in marks and not _UNSURE.fullmatch(text):
                marks[shown] = cell
        if len(marks) > 1:
            line, text = marks[","]
            raise self.error(line, f"{text!r} has a decimal comma but {marks['.'][1]!r} a point; use one of them")
        mark = next(iter(marks), "," if self.separator == ";" else ".")
        return [self._number(*cell, text, mark) for cell, text in zip(cells, texts, strict=True)]

    def _number(self, line: int, written: str, text: str, mark: str) -> float:
        group = "." if mark == "," else ","
        if group in text:
            if _UNSURE.fullmatch(text):
                raise self.error(
                    line, f"{written!r} may have a decimal mark or a thousands separator; write it plainly"
                )
            if _GROUPED[group].fullmatch(text.partition(mark)[0]):
                text = text.replace(group, "")
        if not _NUMBER.fullmatch(text := text.replace(mark, ".")) or math.isinf(number := float(text)):
            raise self.error(line, f"{written[:60]!r} is not a finite number" if written else "a number is missing")
        return number


def _tidy(text: str) -> str:
    """With a plain minus sign, and without spaces or apostrophes between groups of digits."""
    return _GAP.sub("", text.replace("−", "-").replace("–", "-").strip())


def _decimal_mark(text: str) -> str:
    """The last mark, unless it is repeated."""
    mark = "," if text.rfind(",") > text.rfind(".") else "."
    return mark if text.count(mark) == 1 else ""


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(_tidy(text).replace(",", ".")) is not None


def _rows(name: str, lines: list[str], separator: str, first: int = 0) -> Iterator[Row]:
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#"):
                yield (
                    first + reader.line_num,
                    [cell for cell in cells if cell not in ("", "±")] if separator == " " else cells,
                )
    except csv.Error as error:
        raise FileError(f"{name}: line {first + reader.line_num}: {error}") from None


def read_table(path: str | os.PathLike[str], starts: Callable[[list[str]], bool], wanted: str) -> TextTable:
    """The table begins at the first row that satisfies `starts` under some separator; `wanted` describes that row."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise FileError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB for a table")
        text = io.StringIO(content.decode("utf-8-sig").rstrip("\x1a"), newline=None)
    except UnicodeDecodeError as error:
        raise FileError(f"{path}: byte {error.start} is not UTF-8 text; save the table as CSV in UTF-8") from None
    except (OSError, ValueError) as error:
        raise FileError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    lines = list(itertools.islice(text, MAX_ROWS + 1))
    if len(lines) > MAX_ROWS:
        raise FileError(f"{path}: longer than the limit of {MAX_ROWS:,} lines for a table")
    for first, line in enumerate(lines[:MAX_TITLE_ROWS]):
        for separator in SEPARATORS:
            if any(starts(cells) for _, cells in _rows(str(path), [line], separator)):
                rows = list(_rows(str(path), lines, separator, first))
                if sum(len(cells) for _, cells in rows) > MAX_CELLS:
                    raise FileError(f"{path}: more than the limit of {MAX_CELLS:,} cells for a table")
                if separator != " " or _is_aligned(rows):
                    return TextTable(str(path), rows, separator)
    raise FileError(f"{path}: found no {wanted}")


def _is_aligned(rows: list[Row]) -> bool:
    """Whether the words of the first row head columns, and are no title."""
    return len(rows) < 2 or (len(rows[0][1]) <= len(rows[1][1]) and any(map(is_number, rows[1][1])))


def read_matrix(path: str | os.PathLike[str], names: Sequence[str]) -> list[list[float]]:
    """A square matrix. Rows or columns that are labelled with the `names` may come in any order."""
    size, wanted = len(names), [name.casefold() for name in names]

    def order(labels: Sequence[str]) -> list[int] | None:
        """The place of each name, if the labels are the names."""
        places = {label.casefold(): place for place, label in enumerate(labels)}
        return [places[name] for name in wanted] if sorted(places) == sorted(wanted) else None

    def starts(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        return len(filled) in (size, size + 1) and (all(map(is_number, filled[-size:])) or bool(order(filled[-size:])))

    table = read_table(path, starts, f"row of {size} numbers")
    rows = [(line, [cell for cell in cells if cell]) for line, cells in table.rows]
    columns = order(rows[0][1][-size:]) if len(rows) != size or not is_number(rows[0][1][-1]) else None
    rows = rows[1:] if columns else rows
    for line, cells in rows:
        if len(cells) != len(rows[0][1]) or len(cells) not in (size, size + 1):
            raise table.error(line, f"the row has {len(cells)} entries, but each needs {size} numbers")
    if len(rows) != size:
        raise FileError(f"{path}: the matrix has {len(rows)} full rows for {size} measurements")
    places = order([cells[0] for _, cells in rows]) if len(rows[0][1]) > size else columns or list(range(size))
    if places is None:
        raise FileError(f"{path}: the rows must be labelled with the measurements' names, {', '.join(names[:10])}")
    flat = table.numbers([(line, cell) for line, cells in rows for cell in cells[-size:]])
    return [[flat[row * size + column] for column in columns or places] for row in places]
