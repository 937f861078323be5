"""The text of a macro with its own headers pasted in, and where each line came from."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from hepinfer.errors import FileError
from hepinfer.root.port.preprocess import COMMENT, QUOTED, UNITS

MAX_CHARACTERS = 2_000_000

_SUFFIXES = (*UNITS, ".h", ".hh", ".hpp", ".hxx", ".icc", ".inc")
_INCLUDE = re.compile(
    rf'{COMMENT} | ^[ \t]*\#[ \t]*include[ \t]*"(?P<header>[^"\n]{{1,200}})" | {QUOTED}', re.S | re.X | re.M
)


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_CHARACTERS + 1)
    except (OSError, ValueError) as error:
        raise FileError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


@dataclass
class Listing:
    name: str
    lines: list[str] = field(default_factory=list)
    _origins: list[tuple[int, str]] = field(default_factory=list)  # the macro's line, and the place in a header
    _pasted: set[Path] = field(default_factory=set)
    _room: int = MAX_CHARACTERS

    def add(self, source: str, path: Path | None, included_at: int = 0) -> None:
        """Headers are looked for beside `path`. Each is pasted once, after the line that first includes it."""
        self._room -= len(source)
        if self._room < 0:
            raise FileError(f"{self.name}: longer than the limit of {MAX_CHARACTERS} characters for a macro")
        if "\0" in source:
            raise FileError(
                f"{path or self.name}: not C++ in UTF-8 (it holds zero bytes, as UTF-16 and binary files do)"
            )
        source = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
        self._pasted |= {path.resolve()} if path else set()
        headers = _headers(source, path.parent) if path else {}
        for number, line in enumerate(source.split("\n"), 1):
            header = headers.get(number)
            self.lines.append(re.sub(r'#\s*include\s*"[^"]*"', "", line, count=1) if header else line)
            self._origins.append((included_at or number, f"{path.name}:{number}" if path and included_at else ""))
            if header and header.resolve() not in self._pasted:
                self.add(read_text(header), header, included_at or number)

    def origin(self, line: int) -> tuple[int, str]:
        """The line of the macro itself, and the place in a header if it includes one there."""
        return self._origins[min(line, len(self._origins)) - 1]

    def place(self, line: int) -> str:
        number, in_header = self.origin(line)
        return in_header or f"{self.name}:{number}"


def _headers(source: str, folder: Path) -> dict[int, Path]:
    """The files of C++ that exist and are included, by line."""
    found, line, counted = {}, 1, 0
    for match in _INCLUDE.finditer(source):
        if (name := match["header"]) and name.endswith(_SUFFIXES) and os.path.isfile(folder / name):
            line, counted = line + source.count("\n", counted, match.start()), match.start()
            found[line] = folder / name
    return found
