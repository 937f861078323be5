"""Columns of numbers in a text file, for TGraph and TTree::ReadFile."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FileError

_NUMBER = re.compile(r"[-+.,]*\d[-+.,\deE]*")


def _fields(line: str) -> list[str]:
    """Beside semicolons, tabs or blanks, a comma between digits is a decimal one."""
    line = unicodedata.normalize("NFKC", line).replace('"', "").replace("\u2212", "-")
    for separator in (";", r"\|", "\t", r",\s+|\s+,", r"\s+"):
        if len(fields := re.split(separator, line)) > 1:
            return [field.strip() for field in fields if field.strip() or separator != "\t"]
    return line.split(",")


def read_table(path: Any) -> tuple[str, Array]:
    """The last line of text above the numbers, and the numbers. Empty lines and comments after # are passed over."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    heading, rows, marks = "", list[list[float]](), set[str]()
    for number, whole in enumerate(text.splitlines(), start=1):
        if not (line := whole.partition("#")[0].rstrip(" \t,;").strip()):
            continue
        try:
            rows.append([float(field.replace(",", ".")) for field in _fields(line)])
            marks |= set("".join(_fields(line))) & set(".,")
        except ValueError:
            if rows or 2 * sum(bool(_NUMBER.fullmatch(field)) for field in _fields(line)) >= len(_fields(line)):
                raise FileError(f"{path}: line {number} is not a row of numbers: {line[:60]!r}") from None
            heading = line
        if len(marks) > 1:
            raise FileError(f"{path}: by line {number} numbers hold both points and commas; use one decimal mark only")
        if rows and len(rows[-1]) != len(rows[0]):
            raise FileError(f"{path}: line {number} has {len(rows[-1])} numbers, but the first row has {len(rows[0])}")
    if not rows:
        raise FileError(f"{path} holds no rows of numbers")
    return heading, np.array(rows)


def read_columns(path: Any, most: int, scan_format: str = "", delimiters: str = "") -> list[Array]:
    """A graph's arrays. Of the scanf format only the columns count, where %* passes over one."""
    table = read_table(path)[1].T
    taken = [at for at, star in enumerate(re.findall(r"%(\*?)", scan_format)) if not star] or range(most)
    if len(taken) < 2 or taken[-1] >= len(table):
        hint = '; for x, y and the error of y, give the format "%lg %lg %lg"' if most > 2 else ""
        raise FileError(f"{path} has {len(table)} columns, which is too few{hint}")
    columns = [table[at] for at in taken]
    if most > 2 and len(columns) == most // 2 + 1:  # errors in y only
        columns[2:2] = [0 * columns[0]] * (most // 2 - 1)
    return columns
