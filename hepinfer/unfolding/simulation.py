"""The three simulated histograms of a response, checked against each other."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import HepinferWarning, InputError
from hepinfer.stats.plottable import are_whole, refuse_lost_variances
from hepinfer.unfolding.spectra import (
    Binning,
    Spectrum,
    as_variances,
    lacks_variances,
    opened,
    refuse_negative,
    spectrum,
)

MAX_BINS = 10_000  # on either side; a covariance of that many takes 800 MB
ROUNDING = 1e-4  # by which sums of single-precision histograms may differ
TYPED_SUM = 1.02  # up to which probabilities with few digits may add
ORDER = "migrations[i][j] must hold measured bin i and true bin j"


class Events(NamedTuple):
    """Simulated events, or their variances, in three groups that share none."""

    migrations: Array  # measured × true
    misses: Array  # true but not measured
    fakes: Array  # measured but not true


class Simulation(NamedTuple):
    events: Events
    variances: Events | None
    measured_binning: Binning
    true_binning: Binning


def simulation(migrations: Any, truth: Any, measured: Any, variances: Any) -> Simulation:
    """See `Response`."""
    migrations = opened(migrations)
    if variances is None and lacks_variances(migrations):
        refuse_lost_variances(migrations, "the histogram of the migrations")
    cells = spectrum(migrations, "the migrations")
    true = None if truth is None else spectrum(truth, "the simulated truth")
    seen = None if measured is None else spectrum(measured, "the simulated measured spectrum")
    split = _measured_axes(cells.binning, true, seen)
    rows, columns = _binnings(cells.binning.part(slice(split)), cells.binning.part(slice(split, None)), true, seen)
    if max(rows.size, columns.size) > MAX_BINS:
        raise InputError(f"a response may have at most {MAX_BINS} true and {MAX_BINS} measured bins")
    counts = cells.values.reshape(rows.size, columns.size)
    squares = _variances(cells, variances)
    if negative := counts.min() < 0:
        significant = True if squares is None else cells.values < -3 * np.sqrt(squares)
        refuse_negative(cells.values * significant, cells.binning, "the migrations")
    if (largest := counts.max()) <= 0:
        raise InputError("the migrations are empty")
    if squares is None and largest <= 1 and not are_whole(counts):
        true = _truth_of_fractions(counts.sum(axis=0), true, columns, variances is None)
    true = true or _projection(migrations, range(split, len(cells.binning.shape)))
    seen = seen or _projection(migrations, range(split))

    squares = None if squares is None else squares.reshape(counts.shape)
    misses, fakes = _remainder(true, counts, squares, 0), _remainder(seen, counts, squares, 1)
    if misses is None or fakes is None:
        raise InputError(_excess(counts, true, seen, (columns, rows), 0 if misses is None else 1))
    counts = _without_negative_cells(counts) if negative else counts
    errors = None if squares is None else Events(squares, misses[1], fakes[1])
    return Simulation(Events(counts, misses[0], fakes[0]), errors, rows, columns)


def _measured_axes(cells: Binning, true: Spectrum | None, seen: Spectrum | None) -> int:
    count = len(cells.shape)
    if count == 2:
        return 1
    split = count - len(true.binning.shape) if true else len(seen.binning.shape) if seen else count / 2
    if not 0 < split < count or split % 1:
        raise InputError(f"the migrations have the shape {cells}, but need the measured axes and then the true axes")
    return int(split)


def _binnings(rows: Binning, columns: Binning, true: Spectrum | None, seen: Spectrum | None) -> tuple[Binning, Binning]:
    sides = [("true", true, columns, rows), ("measured", seen, rows, columns)]
    for name, given, own, _ in sides:
        if given and (misfit := own.mismatch(given.binning)):
            if all(each is None or not other.mismatch(each.binning) for _, each, _, other in sides):
                raise InputError(f"the response is transposed: {ORDER} (the {name} spectrum has {misfit})")
            raise InputError(f"the binning of the simulated {name} spectrum does not match the migrations: {misfit}")
    return rows.merged(seen.binning) if seen else rows, columns.merged(true.binning) if true else columns


def _variances(cells: Spectrum, stated: Any) -> Array | None:
    if stated is None:
        return cells.variances
    if not isinstance(stated, str):
        return as_variances(stated, cells.binning, "the migrations")
    if stated not in ("poisson", "none"):
        raise InputError(f"variances must be an array, 'poisson' or 'none', not {stated!r}")
    refuse_negative(cells.values, cells.binning, "the migrations")
    return cells.values if stated == "poisson" else None


def _truth_of_fractions(sums: Array, true: Spectrum | None, columns: Binning, doubt: bool) -> Spectrum:
    """Cells below one without errors are probabilities, unless a truth in the same units comes with them."""
    if true is None:
        if sums.max() > TYPED_SUM:
            raise InputError(
                f"the probabilities of true bin {columns.name(int(sums.argmax()))} add up to {sums.max():.5g}; "
                f"{ORDER}, and weighted events need truth="
            )
        return Spectrum(np.maximum(sums, 1.0), None, columns)
    if doubt and sums.max() <= 1 + ROUNDING and true.values.max() > 10:
        raise InputError(
            "the migrations look like probabilities, but the truth like events; use Response.from_probabilities, "
            "or give variances='none' if both have the same weights"
        )
    return true


def _without_negative_cells(counts: Array) -> Array:
    """A few negative weights can outweigh a sparse cell. It is emptied, and its true bin keeps its efficiency."""
    positive = np.maximum(counts, 0.0)
    count = np.count_nonzero(counts < 0)
    message = f"negative weights leave {count} cells of the response below zero; they were emptied"
    warnings.warn(message, HepinferWarning, stacklevel=4)
    return positive * (np.maximum(counts.sum(axis=0), 0.0) / np.maximum(positive.sum(axis=0), 1e-300))


def _projection(migrations: Any, axes: range) -> Spectrum | None:
    """Events in the flow bins of the other side are misses or fakes."""
    migrations = migrations.to_boost() if hasattr(migrations, "to_boost") else migrations
    return spectrum(migrations.project(*axes), "the migrations") if hasattr(migrations, "project") else None


def _remainder(whole: Spectrum | None, counts: Array, squares: Array | None, axis: int) -> tuple[Array, Array] | None:
    """The misses (axis 0) or fakes (axis 1) and their variances; None if the migrations exceed the whole."""
    if whole is None:
        return (np.zeros(counts.shape[1 - axis]),) * 2
    inside = counts.sum(axis=axis)
    rest, allowed = whole.values - inside, ROUNDING * inside
    rest[np.abs(rest) <= 1e-9 * inside] = 0.0
    if squares is None:
        variances = np.zeros(len(rest))
    elif whole.variances is None:  # the rest is taken to have the weights of the migrations
        variances = np.maximum(rest, 0.0) * (squares.sum() / counts.sum())
    else:
        variances = np.maximum(whole.variances - squares.sum(axis=axis), 0.0)
        allowed = allowed + 3 * np.sqrt(variances)  # negative weights
    return None if (rest < -allowed).any() else (np.maximum(rest, 0.0), variances)


def _excess(counts: Array, true: Spectrum | None, seen: Spectrum | None, bins: tuple[Binning, ...], axis: int) -> str:
    wholes, side = (true, seen), ("true", "measured")[axis]
    inside, whole = counts.sum(axis=axis), wholes[axis]
    assert whole is not None
    refuse_negative(whole.values, bins[axis], f"the simulated {side} spectrum")
    worst = int((inside - whole.values).argmax())
    found = f"{side} bin {bins[axis].name(worst)} has {inside[worst]:g} events in the migrations"
    found += f" but {whole.values[worst]:g} in all"
    if counts.shape[0] == counts.shape[1] and all(_remainder(wholes[k], counts.T, None, k) for k in (0, 1)):
        return f"the response is transposed: {ORDER} ({found})"
    return f"{found}; the {side} spectrum must hold the same events with the same weights, and {ORDER}"
