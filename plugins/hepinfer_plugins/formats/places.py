"""Saying where in a file an error or a warning arose."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from hepinfer.errors import HepinferError, HepinferWarning


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put "file: line N" before any error that does not yet name a line of that file."""
    try:
        yield
    except HepinferError as error:
        if not str(error).startswith(place.rpartition(" ")[0]):
            error.args = (f"{place}: {error}",)
        raise


def warn_at(place: str, message: str) -> None:
    warnings.warn(f"{place}: {message}", HepinferWarning, stacklevel=3)
