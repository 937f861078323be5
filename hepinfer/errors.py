"""Every error and warning that hepinfer raises on purpose."""

import difflib
from collections.abc import Iterable
from numbers import Real


class HepinferError(Exception):
    """Base of all deliberate errors. The message is one sentence for the user."""


class InputError(HepinferError, ValueError):
    """An argument has a value that cannot be right."""


class FileError(HepinferError):
    """A file is missing, broken, past a stated limit or cannot be written."""


class ModelError(InputError):
    """A model is inconsistent, or cannot describe its data."""


class FitError(HepinferError):
    """A fit that a result depends on failed, also after retries."""


class UnsupportedError(HepinferError):
    """A method cannot work on this model, or a format cannot express it."""


class PluginError(HepinferError):
    """A plugin is broken, or two plugins claim one name."""


class HepinferWarning(UserWarning):
    """Base of all warnings."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest ones that do."""
    names = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    if near := difflib.get_close_matches(str(name).lower(), by_lower_case, n=1):
        hint = f"did you mean {by_lower_case[near[0]]!r}?"
    elif names:
        hint = "choose from " + ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    else:
        hint = "there are none"
    return f"unknown {kind} {name!r}; {hint}"


def check_level(cl: float) -> float:
    """Refuse a confidence level outside (0, 1), saying what was probably meant."""
    if not (isinstance(cl, Real) or getattr(cl, "shape", None) == ()):
        raise InputError(f"the confidence level must be one number, not {cl!r}")
    if not 0 < cl < 1:
        hint = f"; for {cl:g}% write {cl / 100:g}" if 1 < cl < 100 else ""
        raise InputError(f"the confidence level must lie between 0 and 1, not {cl:g}{hint}")
    return float(cl)
