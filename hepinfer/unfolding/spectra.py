"""Histograms that may also be named as "file.root:name", and the edges of bare arrays."""

import os
from typing import Any

import numpy as np

from hepinfer.arrays import as_floats
from hepinfer.errors import InputError
from hepinfer.stats.binning import Binning
from hepinfer.stats.spectra import Spectrum, read_spectrum


def is_location(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def opened(given: Any) -> Any:
    """The histogram at "file.root:name"; anything else as it is."""
    if not is_location(given):
        return given
    from hepinfer.io.rootobjects import read_histogram

    return read_histogram(given)


def spectrum(given: Any, what: str) -> Spectrum:
    """`what` names it in errors."""
    return read_spectrum(opened(given), f"{what} ({given})" if is_location(given) else what)


def matching(given: Any, binning: Binning, what: str, side: str) -> Spectrum:
    """A spectrum that must have the response's true or measured bins."""
    return spectrum(given, what).matched(binning, what, f"the response's {side} bins")


def with_edges(binning: Binning, edges: Any, what: str) -> Binning:
    """`edges` is a list of edges, or one such list for each axis."""
    if edges is None:
        return binning
    listed = list(edges) if np.iterable(edges) else []
    axes = tuple(as_floats(axis, what) for axis in ([listed] if listed and np.isscalar(listed[0]) else listed))
    if not axes or any(axis.ndim != 1 or len(axis) < 2 or (np.diff(axis) <= 0).any() for axis in axes):
        raise InputError(f"{what} must be increasing numbers, or one list of them for each axis")
    given = Binning(tuple(len(axis) - 1 for axis in axes), axes)
    if misfit := binning.mismatch(given):
        raise InputError(f"{what} do not match the response: {misfit}")
    return binning.merged(given)
