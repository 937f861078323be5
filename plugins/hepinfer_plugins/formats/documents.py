"""Checked access to parsed JSON, with errors that name the place, and writing it."""

import gzip
from pathlib import Path
from typing import Any

import orjson

from hepinfer.errors import FileError, InputError, unknown
from hepinfer.io.atomic import atomic_path

_KINDS = {dict: "an object", list: "a list", str: "text", float: "a number", bool: "true or false"}
_REQUIRED: Any = object()


def get(node: Any, key: str, kind: type, place: str, default: Any = _REQUIRED) -> Any:
    """`node[key]`, which must be of this kind; `float` stands for any number."""
    if not isinstance(node, dict):
        raise FileError(f"{place} must be an object")
    value = node.get(key)
    if value is None:
        if default is _REQUIRED:
            raise FileError(f"{place} has no {key!r}")
        return default
    if type(value) is not kind and not (kind is float and type(value) is int):
        raise FileError(f"{place}: {key!r} must be {_KINDS[kind]}, not {str(value)[:40]!r}")
    return value


def numbers(node: Any, key: str, place: str, default: Any = _REQUIRED) -> Any:
    """`node[key]`, which must be a list of numbers."""
    values = get(node, key, list, place, default)
    if values is not default and not {float, int}.issuperset(map(type, values)):
        raise FileError(f"{place}: {key!r} must be a list of numbers")
    return values


def by_name(node: Any, key: str, place: str, default: Any = _REQUIRED) -> dict[str, Any]:
    """The objects in the list `node[key]`, by their distinct names."""
    found: dict[str, Any] = {}
    for index, item in enumerate(get(node, key, list, place, default)):
        name = get(item, "name", str, f"entry {index} of {key!r} in {place}")
        if found.setdefault(name, item) != item:
            raise FileError(f"{place} has two different {key} named {name!r}")
    return found


def check_keys(node: dict[str, Any], known: tuple[str, ...], place: str) -> None:
    """Refuse what would otherwise be ignored."""
    for key in node:
        if key not in known:
            raise FileError(f"{place}: {unknown('key', key, known)}")


def choose(kind: str, name: str | None, offered: dict[str, Any]) -> Any:
    """The named one of a file's measurements or analyses, or else the first."""
    if not offered:
        raise FileError(f"there is no {kind}")
    if name is not None and not (isinstance(name, str) and name in offered):
        raise InputError(unknown(kind, name, offered))
    return offered[next(iter(offered)) if name is None else name]


def write_json(path: Path, document: Any) -> None:
    content = orjson.dumps(document, default=lambda array: array.tolist(), option=orjson.OPT_INDENT_2) + b"\n"
    with atomic_path(path) as temporary:
        temporary.write_bytes(gzip.compress(content, 6, mtime=0) if path.suffix.lower() == ".gz" else content)
