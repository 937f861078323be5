"""cout, file streams and string streams."""

import io
import re
import sys
from collections.abc import Callable
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from hepinfer.errors import FileError, InputError
from hepinfer.root.cpp.arithmetic import f32
from hepinfer.root.cpp.formatting import INTEGER, REAL
from hepinfer.root.cpp.memory import Pointer


class Manipulator:
    """Changes the settings of the stream that it is written to."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings


class ostream:
    digits, columns, padding = 6, 0, " "
    notation, base, sign, point = "g", "d", "", ""
    to_left = words_for_bool = False

    def __init__(self, write: Callable[[str], object]) -> None:
        self.write = write

    def _text(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if type(value).__name__ == "bool":  # numpy's too
            return str(bool(value)).lower() if self.words_for_bool else str(int(value))
        if isinstance(value, Integral):
            return format(int(value), self.sign + self.base)
        if isinstance(value, Real):
            return format(float(value), f"{self.sign}{self.point}.{self.digits}{self.notation}")
        return "0" if value is None else str(value)

    def __lshift__(self, value: Any) -> Self:
        if isinstance(value, Manipulator):
            self.setf(value)
        elif value is endl:
            self.write("\n")
        else:
            pad = str.ljust if self.to_left else str.rjust
            self.write(pad(self._text(value), self.columns, self.padding))
            self.columns = 0
        return self

    def setf(self, flag: Manipulator, field: object = None) -> None:
        vars(self).update(flag.settings)

    def precision(self, digits: int | None = None) -> int:
        before, self.digits = self.digits, self.digits if digits is None else digits
        return before

    def width(self, columns: int) -> None:
        self.columns = columns

    def fill(self, padding: str) -> None:
        self.padding = padding

    def flush(self) -> None:
        sys.stdout.flush()


endl = object()
cout = ostream(lambda text: sys.stdout.write(text))
cerr = ostream(lambda text: sys.stderr.write(text))


class ofstream(ostream):
    def __init__(self, path: str | None = None, mode: str = "w") -> None:
        self._file: Any = None
        if path is not None:
            self.open(path, mode)

    def open(self, path: str, mode: str = "w") -> None:
        try:
            self._file = Path(path).open(mode, encoding="utf-8", buffering=1)  # noqa: SIM115
        except OSError as error:
            raise FileError(f"cannot write {path}: {error.strerror}") from None
        self.write = self._file.write

    def is_open(self) -> bool:
        return self._file is not None and not self._file.closed

    good = __bool__ = is_open

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    __del__ = close


def fopen(path: str, mode: str) -> ofstream:
    if mode[:1] not in ("w", "a"):
        raise InputError(f"fopen can only write here, and {path} has the mode {mode!r}; read it with ifstream")
    return ofstream(path, mode[0])


_SPACE = re.compile(r"\s*")
_PATTERNS = {int: re.compile(INTEGER), float: re.compile(REAL), str: re.compile(r"\S+")}


class istream:
    """Reads into cells and pointers, as the type of the value that is there."""

    def __init__(self, text: str = "") -> None:
        self._start(text)

    def _start(self, text: str) -> None:
        self._content, self._place = text, 0
        self.clear()

    def clear(self) -> None:
        self._failed = self._ended = False

    def __rshift__(self, target: Any) -> Self:
        if self._failed:
            return self
        kind = next(kind for kind in _PATTERNS if isinstance(target[0], kind))
        space = _SPACE.match(self._content, self._place)
        self._place = space.end() if space else self._place
        if match := _PATTERNS[kind].match(self._content, self._place):
            single = getattr(Pointer(target).items, "typecode", None) == "f"
            target[0], self._place = f32(float(match[0])) if single else kind(match[0]), match.end()
        elif self._place < len(self._content):
            target[0] = kind()
        self._failed, self._ended = match is None, self._place == len(self._content)
        return self

    def getline(self, target: Any, separator: str = "\n") -> Self:
        if not self._failed:
            end = self._content.find(separator, self._place)
            self._failed, self._ended = self._place == len(self._content), end < 0
            target[0] = self._content[self._place : None if end < 0 else end]
            self._place = len(self._content) if end < 0 else end + 1
        return self

    def good(self) -> bool:
        return not (self._failed or self._ended)

    def eof(self) -> bool:
        return self._ended

    def fail(self) -> bool:
        return self._failed

    def __bool__(self) -> bool:
        return not self._failed


class ifstream(istream):
    def __init__(self, path: str | None = None, mode: str = "r") -> None:
        self.close()
        if path is not None:
            self.open(path)

    def open(self, path: str, mode: str = "r") -> None:
        try:
            self._start(Path(path).read_text(encoding="utf-8-sig", errors="replace"))
            self._open = True
        except OSError:
            self._failed = True  # a macro tests for this

    def is_open(self) -> bool:
        return self._open

    def close(self) -> None:
        self._start("")
        self._open = False


class stringstream(ostream, istream):
    def __init__(self, text: str = "") -> None:
        self.str(text)

    def __rshift__(self, target: Any) -> Self:
        self._content = self._buffer.getvalue()
        return super().__rshift__(target)

    def getline(self, target: Any, separator: str = "\n") -> Self:
        self._content = self._buffer.getvalue()
        return super().getline(target, separator)

    def str(self, text: Any = None) -> Any:
        if text is not None:
            self._buffer = io.StringIO(text)
            self.write = self._buffer.write
            self._start(text)
        return self._buffer.getvalue()
