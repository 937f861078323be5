"""Saying where in a text file an error arose."""

from collections.abc import Iterator
from contextlib import contextmanager

from hepinfer.errors import HepinferError


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put "file: line N" before any error that does not yet name a line of that file."""
    try:
        yield
    except HepinferError as error:
        if not str(error).startswith(place.rpartition(" ")[0]):
            error.args = (f"{place}: {error}",)
        raise
