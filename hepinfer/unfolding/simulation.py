"""The three simulated histograms of a response, checked against each other."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import HepinferWarning, InputError
from hepinfer.stats.binning import Binning
from hepinfer.stats.spectra import Spectrum, refuse_negative, simulation_variances
from hepinfer.unfolding.spectra import opened, spectrum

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
    counted: bool  # bare whole numbers gave the variances


def simulation(migrations: Any, truth: Any, measured: Any, variances: Any) -> Simulation:
    """See `Response`."""
    migrations = opened(migrations)
    cells = spectrum(migrations, "the migrations")
    true = None if truth is None else spectrum(truth, "the simulated truth")
    seen = None if measured is None else spectrum(measured, "the simulated measured spectrum")
    split = _measured_axes(cells.binning, true, seen)
    measured_axes, true_axes = range(split), range(split, len(cells.binning.shape))
    bare = cells.variances is None and variances is None
    cells = cells._replace(variances=_variances(cells, variances))
    cells, true, seen = _with_same_categories(cells, true, seen, true_axes, measured_axes)
    rows, columns = _binnings(cells.binning.part(measured_axes), cells.binning.part(true_axes), true, seen)
    if max(rows.size, columns.size) > MAX_BINS:
        raise InputError(f"a response may have at most {MAX_BINS} true and {MAX_BINS} measured bins")
    counts, squares = cells.values.reshape(rows.size, columns.size), cells.variances
    if negative := counts.min() < 0:
        significant = True if squares is None else cells.values < -3 * np.sqrt(squares)
        refuse_negative(cells.values * significant, cells.binning, "the migrations")
    if counts.max() <= 0:
        raise InputError("the migrations are empty")
    if bare and squares is None:
        _warn_of_probabilities(counts.sum(axis=0), true)
    true = true or _projection(migrations, true_axes, columns)
    seen = seen or _projection(migrations, measured_axes, rows)

    squares = None if squares is None else squares.reshape(counts.shape)
    misses, fakes = _remainder(true, counts, squares, 0), _remainder(seen, counts, squares, 1)
    if misses is None or fakes is None:
        raise InputError(_excess(counts, true, seen, (columns, rows), 0 if misses is None else 1))
    counts = _without_negative_cells(counts) if negative else counts
    errors = None if squares is None else Events(squares, misses[1], fakes[1])
    return Simulation(Events(counts, misses[0], fakes[0]), errors, rows, columns, bare and errors is not None)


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


def _with_same_categories(
    cells: Spectrum, true: Spectrum | None, seen: Spectrum | None, true_axes: range, measured_axes: range
) -> tuple[Spectrum, Spectrum | None, Spectrum | None]:
    """A category that is never measured, or holds only fakes, is missing from migrations whose axes grow."""
    if not any(cells.binning.categories):
        return cells, true, seen
    rows, columns = cells.binning.part(measured_axes), cells.binning.part(true_axes)
    rows, columns = rows.widened(seen.binning) if seen else rows, columns.widened(true.binning) if true else columns
    both = Binning(rows.shape + columns.shape, rows.edges + columns.edges, (), rows.categories + columns.categories)
    return (
        cells.matched(both, "the migrations"),
        true and true.matched(columns, "the simulated truth", "the migrations"),
        seen and seen.matched(rows, "the simulated measured spectrum", "the migrations"),
    )


def _variances(cells: Spectrum, stated: Any) -> Array | None:
    if isinstance(stated, str):
        if stated not in ("poisson", "none"):
            raise InputError(f"variances must be an array, 0 or 'poisson', not {stated!r}")
        refuse_negative(cells.values, cells.binning, "the migrations")
        stated = cells.values if stated == "poisson" else 0
    return simulation_variances(cells, "the migrations", stated)


def _warn_of_probabilities(sums: Array, true: Spectrum | None) -> None:
    """The migrations are events at any scale. If they could be probabilities, that reading would give other values."""
    differs = sums[sums > 0].min() < 1 / TYPED_SUM if true is None else true.values.max() > 10
    if differs and sums.max() <= TYPED_SUM:
        warnings.warn(
            "the migrations are taken as weighted events; for probabilities use Response.from_probabilities, "
            "and for events give variances= (0 if they are exact)",
            HepinferWarning,
            stacklevel=4,
        )


def _without_negative_cells(counts: Array) -> Array:
    """A few negative weights can outweigh a sparse cell. It is emptied, and its true bin keeps its efficiency."""
    positive = np.maximum(counts, 0.0)
    count = np.count_nonzero(counts < 0)
    message = f"negative weights leave {count} cells of the response below zero; they were emptied"
    warnings.warn(message, HepinferWarning, stacklevel=4)
    return positive * (np.maximum(counts.sum(axis=0), 0.0) / np.maximum(positive.sum(axis=0), 1e-300))


def _projection(migrations: Any, axes: range, binning: Binning) -> Spectrum | None:
    """Events in the flow bins of the other side are misses or fakes."""
    migrations = migrations.to_boost() if hasattr(migrations, "to_boost") else migrations
    if not hasattr(migrations, "project"):
        return None
    return spectrum(migrations.project(*axes), "the migrations").matched(binning, "the migrations")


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
