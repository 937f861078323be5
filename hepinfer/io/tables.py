"""Tables of numbers, as people type them or spreadsheets save them."""

import csv
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from hepinfer.errors import FileError

MAX_BYTES = 2**24
MAX_TITLE_ROWS = 100
SEPARATORS = ("\t", ";", ",", "|", " ")
Row = tuple[int, list[str]]  # its line number and its cells

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_GROUPS = r"[+-]?[1-9]\d{0,2}(%s\d{3})+"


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
        unsure = [bool(re.fullmatch(_GROUPS % "[.,]", text)) and len(re.findall("[.,]", text)) == 1 for text in texts]
        marks = {_decimal_mark(text): cell for text, cell, doubt in zip(texts, cells, unsure, strict=True) if not doubt}
        marks.pop("", None)
        if len(marks) > 1:
            line, text = marks[","]
            raise self.error(line, f"{text!r} has a decimal comma but {marks['.'][1]!r} a point; use one of them")
        mark = next(iter(marks), "," if self.separator == ";" and not any("." in text for text in texts) else ".")
        group, found = "." if mark == "," else ",", []
        for (line, written), text, doubt in zip(cells, texts, unsure, strict=True):
            if group in text and doubt:
                raise self.error(
                    line, f"{written!r} may have a decimal mark or a thousands separator; write it plainly"
                )
            if re.fullmatch(_GROUPS % re.escape(group), text.partition(mark)[0]):
                text = text.replace(group, "")
            if not _NUMBER.fullmatch(text := text.replace(mark, ".")) or abs(float(text)) == float("inf"):
                raise self.error(line, f"{written!r} is not a finite number" if written else "a number is missing")
            found.append(float(text))
        return found


def _tidy(text: str) -> str:
    """With a plain minus sign, and without spaces or apostrophes between groups of digits."""
    return re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", text.replace("−", "-").strip())


def _decimal_mark(text: str) -> str:
    marks = re.findall("[.,]", text)
    return marks[-1] if marks and marks.count(marks[-1]) == 1 else ""


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(_tidy(text).replace(",", ".")) is not None


def _rows(name: str, lines: list[str], separator: str, first: int = 0) -> Iterator[Row]:
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#"):
                yield first + reader.line_num, [cell for cell in cells if cell] if separator == " " else cells
    except csv.Error as error:
        raise FileError(f"{name}: line {first + reader.line_num}: {error}") from None


def read_table(path: str | os.PathLike[str], starts: Callable[[list[str]], bool], wanted: str) -> TextTable:
    """The table begins at the first row that satisfies `starts` under some separator; `wanted` describes that row."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise FileError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB for a table")
        lines = re.sub("\r\n?", "\n", content.decode("utf-8-sig")).rstrip("\x1a").split("\n")
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise FileError(f"{path}: byte {error.start} is not UTF-8 text; save the table as CSV in UTF-8") from None
    lines = [line + "\n" for line in lines]
    for first, line in enumerate(lines[:MAX_TITLE_ROWS]):
        for separator in SEPARATORS:
            if any(starts(cells) for _, cells in _rows(str(path), [line], separator)):
                rows = list(_rows(str(path), lines, separator, first))
                if separator != " " or _is_aligned(rows):
                    return TextTable(str(path), rows, separator)
    raise FileError(f"{path}: found no {wanted}")


def _is_aligned(rows: list[Row]) -> bool:
    """Whether the words of the first row head columns, and are no title."""
    return len(rows) < 2 or (len(rows[0][1]) <= len(rows[1][1]) and any(map(is_number, rows[1][1])))


def read_matrix(path: str | os.PathLike[str], names: Sequence[str]) -> list[list[float]]:
    """A square matrix. If its rows start with the `names`, they may come in any order."""
    size = len(names)

    def starts(cells: list[str]) -> bool:
        filled = [cell for cell in cells if cell]
        return len(filled) in (size, size + 1) and all(map(is_number, filled[-size:])) and filled[-size:] != list(names)

    table = read_table(path, starts, f"row of {size} numbers")
    rows = [(line, [cell for cell in cells if cell]) for line, cells in table.rows]
    for line, cells in rows:
        if len(cells) != len(rows[0][1]):
            raise table.error(line, f"the row has {len(cells)} entries, but the first has {len(rows[0][1])}")
    if len(rows) != size:
        raise FileError(f"{path}: the matrix has {len(rows)} rows for {size} measurements")
    flat = table.numbers([(line, cell) for line, cells in rows for cell in cells[-size:]])
    order = list(range(size))
    if len(rows[0][1]) > size:
        labels = [cells[0].casefold() for _, cells in rows]
        if sorted(labels) != sorted(name.casefold() for name in names) or len(set(labels)) < size:
            raise FileError(f"{path}: the rows must be labelled with the measurements' names, {', '.join(names[:10])}")
        order = [labels.index(name.casefold()) for name in names]
    return [[flat[row * size + column] for column in order] for row in order]
