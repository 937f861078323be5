"""Columns of numbers in a text file, for TGraph and TTree::ReadFile."""

import csv
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FileError
from hepinfer.io import tables

MAX_BYTES = 2**28  # of plain columns; other layouts have the limit of any table
_LONGEST_LINE = 2**20
_COMMENT = re.compile(r"#(?!N/A|DIV/0!|(VALUE|REF|NUM|NULL)!|NAME\?).*")  # but no spreadsheet's error
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
_LIKE_A_NUMBER = re.compile(rf"[-+−.,]*\d[-+.,\deE\s'’]*|{_NOT_FINITE.pattern}", re.IGNORECASE)


def _fields(line: str) -> list[str]:
    """Beside semicolons, tabs or blanks, a comma between digits belongs to the number."""
    if '"' in line:
        return next(csv.reader([line], delimiter=max(",;\t ", key=re.sub('"[^"]*"', "", line).count)))
    for separator in (";", r"\|", "\t", r",\s+|\s+,", r"\s+"):
        if len(fields := re.split(separator, line, flags=re.ASCII)) > 1:
            return [field.strip() for field in fields if field.strip() or separator != "\t"]
    return line.split(",")


def _lines(file: TextIO) -> Iterator[tuple[int, str]]:
    """Those that hold anything, with their numbers and without their comments."""
    for number, whole in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), start=1):
        if len(whole) == _LONGEST_LINE:
            raise FileError(f"{file.name}: line {number} is longer than the limit of {_LONGEST_LINE:,} characters")
        if line := (_COMMENT.sub("", whole) if "#" in whole else whole).rstrip(" \t\n,;\x1a").strip():
            yield number, line


def _as_saved(path: Any, lines: list[tuple[int, str]], wanted: Any) -> Array:
    """Columns as a spreadsheet saves them or a person types them."""
    rows = [(number, _fields(line)) for number, line in lines]
    table = tables.TextTable(str(path), rows, ";" if ";" in lines[0][1] else " ")
    width = len(table.rows[0][1])
    for number, fields in table.rows:
        if len(fields) != width:
            raise table.error(number, f"the row has {len(fields)} columns, but the first has {width}")
    numbers, taken = np.zeros((len(lines), width)), [at for at in wanted or range(width) if at < width]
    cells = [(number, fields[at]) for number, fields in table.rows for at in taken]
    finite = iter(table.numbers([cell for cell in cells if not _NOT_FINITE.fullmatch(cell[1])]))
    values = [float(text) if _NOT_FINITE.fullmatch(text) else next(finite) for _, text in cells]
    numbers[:, taken] = np.reshape(values, (len(lines), len(taken)))
    return numbers


def _read(path: Any, file: TextIO, wanted: Any) -> tuple[str, Array]:
    if (size := os.fstat(file.fileno()).st_size) > MAX_BYTES:
        raise FileError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB for columns of numbers")
    heading, lines = "", _lines(file)
    for number, first in itertools.islice(lines, tables.MAX_TITLE_ROWS):  # noqa: B007
        fields = _fields(first)
        if 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(each)) for each in fields) >= len(fields):
            break
        heading = first
    else:
        raise FileError(f"{path} holds no rows of numbers")
    try:
        delimiter = next((each for each in ";," if each in first), None)
        texts = itertools.chain([first], (line for _, line in lines))
        return heading, np.loadtxt(texts, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError as error:
        if size > tables.MAX_BYTES:
            fault, limit = str(error).partition(";")[0].rstrip("."), tables.MAX_BYTES // 2**20
            raise FileError(f"{path}: {fault}; above {limit} MiB only plain columns are read") from None
    file.seek(0)
    return heading, _as_saved(path, [row for row in _lines(file) if row[0] >= number], wanted)


def read_numbers(path: Any, wanted: Any = None) -> tuple[str, Array]:
    """The last line of text above the numbers, and the numbers. Only the `wanted` columns need to hold numbers."""
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig", errors="replace") as file:
            return _read(file.name, file, wanted)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None


def read_columns(path: Any, most: int, scan_format: str = "", delimiters: str = "") -> list[Array]:
    """A graph's arrays. Of the scanf format only the columns count, where %* passes over one."""
    taken = [at for at, star in enumerate(re.findall(r"%(\*?)", scan_format)) if not star] or range(most)
    table = read_numbers(path, taken)[1].T
    if len(taken) < 2 or taken[-1] >= len(table):
        hint = '; for x, y and the error of y, give the format "%lg %lg %lg"' if most > 2 else ""
        raise FileError(f"{path} has {len(table)} columns, which is too few{hint}")
    columns = [table[at] for at in taken]
    if most > 2 and len(columns) == most // 2 + 1:  # errors in y only
        columns[2:2] = [0 * columns[0]] * (most // 2 - 1)
    return columns
