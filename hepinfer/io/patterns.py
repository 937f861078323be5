"""Choosing among names by wildcards."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from hepinfer.errors import InputError, unknown

Patterns = str | Iterable[str]


def listed(kind: str, patterns: Patterns | None) -> list[str]:
    if patterns is None:
        return []
    given = [patterns] if isinstance(patterns, str) or not isinstance(patterns, Iterable) else list(patterns)
    if not all(isinstance(pattern, str) for pattern in given):
        raise InputError(f"a {kind} is chosen by its name or a list of names, not by {patterns!r:.60}")
    return given


def matching(kind: str, patterns: Patterns | None, names: Collection[str]) -> set[str]:
    """The names that match any of the patterns, each of which must match one. An exact name is no pattern."""
    found: set[str] = set()
    for pattern in listed(kind, patterns):
        if not (matches := {pattern} if pattern in names else {name for name in names if fnmatchcase(name, pattern)}):
            raise InputError(unknown(kind, pattern, sorted(names)))
        found |= matches
    return found
