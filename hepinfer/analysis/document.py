"""A YAML file as plain values that remember their lines."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.reader import Reader
from ruamel.yaml.scalarbool import ScalarBoolean
from ruamel.yaml.tokens import AnchorToken, TagToken

from hepinfer.errors import FileError
from hepinfer.io.rootfile import reading

MAX_BYTES = 2_000_000
MAX_ITEMS = 100_000  # lines and commas, which bound the time to parse
MAX_VALUES = 200_000  # once anchors are written out
MAX_DEPTH = 30

Place = Sequence[str | int]


class Document:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._lines: dict[tuple[str | int, ...], int] = {}
        self._texts: dict[str, tuple[str | int, ...]] = {}
        with reading(path), open(self.path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise FileError(f"{path} is larger than the limit of {MAX_BYTES} bytes for an analysis file")
        if content.count(b"\n") + content.count(b",") > MAX_ITEMS:
            raise FileError(f"{path} has more lines and commas than the limit of {MAX_ITEMS} for an analysis file")
        try:
            self.text = content.decode(str(Reader(content).encoding)).removeprefix("\ufeff")
        except YAMLError:
            raise FileError(f"{path} is not plain text in UTF-8") from None
        self.values = self._plain(self._parsed(), ())

    def _parsed(self) -> Any:
        # YAML allows tabs except in the indentation, but this parser does not.
        content, depth = re.sub(r"(?<=\S)[ \t]+", lambda gap: gap[0].replace("\t", " "), self.text), 0
        try:
            for token in YAML().scan(content):
                depth += type(token).__name__.endswith("StartToken") - type(token).__name__.endswith("EndToken")
                if depth > MAX_DEPTH:
                    raise FileError(f"{self.path} nests deeper than the limit of {MAX_DEPTH} levels")
                # YAML would drop the negation from `!pass`, and take `&&x>1` for an anchor.
                if isinstance(token, TagToken) or (isinstance(token, AnchorToken) and token.value.startswith("&")):
                    line, start = token.start_mark.line + 1, "!" if isinstance(token, TagToken) else "&"
                    raise FileError(f"{self.path}, line {line}: put a value that starts with {start} in quotes")
            return YAML().load(content)
        except (YAMLError, ValueError, TypeError) as error:
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
            problem = problem.strip().partition("\n")[0].partition(" with value")[0]
            if "'\\t'" in problem:
                problem += "; indent with spaces"
            elif "\xa0" in self.text:
                problem += "; the file holds non-breaking spaces, which YAML does not take for spaces"
            elif "duplicate" not in problem and mark:
                problem += "; check the indentation, and put values that hold : , [ { or start with * in quotes"
            raise FileError(
                f"{self.path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML: {problem}"
            ) from None

    def _plain(self, value: Any, place: tuple[str | int, ...]) -> Any:
        if len(place) > MAX_DEPTH or len(self._lines) > MAX_VALUES:
            raise FileError(f"{self.path} holds more than {MAX_VALUES} values or {MAX_DEPTH} levels with its anchors")
        if isinstance(value, dict | list):
            marks = getattr(getattr(value, "lc", None), "data", None) or {}
            items = {}
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                inner = (*place, str(key) if isinstance(value, dict) else key)
                self._lines[inner] = marks[key][0] + 1 if key in marks else self._lines.get(place, 1)
                if item is None and isinstance(key, int) and isinstance(value, CommentedMap) and value.fa.flow_style():
                    raise self.error(inner, "a comma ends a value inside {...}; write decimals with a point")
                items[inner[-1]] = self._plain(item, inner)
            return items if isinstance(value, dict) else list(items.values())
        if value is None:
            return None
        kind = next((kind for kind in (bool, int, float) if isinstance(value, kind)), str)
        if kind is str:
            self._texts.setdefault(str(value), place)
        return bool(value) if isinstance(value, ScalarBoolean) else kind(value)

    def where(self, place: Place) -> str:
        """The file and the line of a key, or of the nearest block around it that was written."""
        known = (tuple(place[:length]) for length in range(len(place), 0, -1))
        line = next((self._lines[each] for each in known if each in self._lines), None)
        return f"{self.path}, line {line}" if line else str(self.path)

    def where_is(self, text: str) -> str:
        """The file and the line of the first value, or else key, that reads `text`."""
        return self.where(self._texts.get(text) or next((place for place in self._lines if place[-1] == text), ()))

    def error(self, place: Place, message: str) -> FileError:
        return FileError(f"{self.where(place)}: {message}")

    def error_at(self, text: str, problem: object) -> FileError:
        return FileError(f"{self.where_is(text)}: {problem}")
