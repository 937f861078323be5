"""Every region's histograms for every sample and variation, from one pass over each file."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hepinfer.analysis import selections
from hepinfer.analysis.configuration import Setup
from hepinfer.analysis.grid import Grid
from hepinfer.analysis.inputs import EVERYTHING, NOMINAL, Inputs, Order, by_part
from hepinfer.analysis.schema import Variation
from hepinfer.arrays import Array
from hepinfer.errors import FileError, InputError, ModelError
from hepinfer.ntuple.binning import edges_of, make_axes
from hepinfer.ntuple.filling import Tally
from hepinfer.ntuple.passes import Passes
from hepinfer.ntuple.rows import Note
from hepinfer.stats.binning import Binning, binning_of

SIDES = ("up", "down")
MAX_BINS = 20_000
BORROWED_CHANGE = 0.25  # beyond which other files must confirm their sum of weights


class Key(NamedTuple):
    region: str
    sample: str
    systematic: str = ""
    side: str = ""

    def __str__(self) -> str:
        named = ", ".join(f"{kind} {name!r}" for kind, name in zip(self._fields[:3], self, strict=False) if name)
        return f"{named} ({self.side})" if self.side else named


class Template(NamedTuple):
    values: Array
    variances: Array


class Templates(NamedTuple):
    grids: dict[str, Grid]
    filled: dict[Key, Template]  # without the data of blinded regions
    notes: list[str]  # on rows that ROOT's rules dropped or altered


def _wanted(setup: Setup) -> Iterator[tuple[Key, Variation]]:
    sides = {name: systematic.sides for name, systematic in setup.config.systematics.items()}
    for region in setup.regions:
        yield from ((Key(region, sample), NOMINAL) for sample in setup.data_in(region))
        for sample in (name for name in setup.simulated if region in setup.regions_of[name]):
            yield Key(region, sample), NOMINAL
            for name in (name for name in sides if (region, sample) in setup.affected[name]):
                given = zip(SIDES, sides[name], strict=True)
                yield from ((Key(region, sample, name, side), variation) for side, variation in given if variation)


def _ready(setup: Setup, key: Key, variation: Variation) -> str | None:
    """The path of the ready histogram, if the template is one."""
    return variation.histograms or (None if variation.files else setup.samples[key.sample].histograms)


def _grid(inputs: Inputs, name: str, paths: dict[Key, str | None]) -> Grid:
    """A region without bins counts events if it reads ntuples, and otherwise has the bins of its histograms."""
    region, document = inputs.setup.regions[name], inputs.setup.document
    labels = [axis.label or axis.variable or "" for axis in region.axes]
    reads_events = None in paths.values()
    if region.y is not None and not all(axis.binning() for axis in region.axes):
        raise document.error(("regions", name), "both axes of a 2-D region need bins or edges")
    if region.binning() is not None:
        if reads_events and not all(axis.variable for axis in region.axes):
            raise document.error(("regions", name), f"{name} needs a variable to fill its bins from ntuples")
        axes = [make_axes(axis.binning(), 1)[0] for axis in region.axes]
        return Grid(region, tuple(np.frombuffer(edges_of(axis)) for axis in axes), tuple(labels))
    if reads_events:
        return Grid(region, (np.frombuffer(EVERYTHING),), tuple(labels), counting=True)
    key, path = next(iter(paths.items()))
    axes = list(inputs.histogram(str(path), key.sample, name).axes)
    return Grid(region, tuple(axis.edges for axis in axes), (labels[0] or axes[0].label, *(y.label for y in axes[1:])))


def _from_tally(setup: Setup, key: Key, grid: Grid, tally: Tally) -> tuple[Array, Array]:
    if tally.undefined and grid.region.overflow == "merge":
        raise ModelError(
            f"{key}: the variable is NaN in {tally.undefined} selected rows, which would join the last bin; "
            "cut them away, or set overflow: drop"
        )
    if key.region in setup.fitted and not grid.region.allow_repeats:
        selections.refuse_repeats(key, tally)
    values, variances = grid.flat(tally.sums[..., 0]), grid.flat(tally.sums[..., 1])
    if key.sample in setup.data and not np.array_equal(values, variances):
        raise ModelError(f"{key}: a selection acts as a weight on the data; make it a condition, as in (bits&4)!=0")
    return values, variances


def _from_histogram(inputs: Inputs, key: Key, grid: Grid, path: str, firsts: dict[str, Binning]) -> tuple[Array, Array]:
    """`firsts` keeps the binning of each region's first ready histogram, whose axes and labels the others must have."""
    try:
        histogram = inputs.histogram(path, key.sample, key.region)
        first = firsts.get(key.region) or firsts.setdefault(key.region, binning_of(histogram))
        if histogram.ndim != len(first.shape):
            raise InputError(f"the histogram has {histogram.ndim} axes, but the region's first has {len(first.shape)}")
        if any(first.categories):
            own, histogram = binning_of(histogram), histogram.copy()
            for cells in (histogram.view().value, histogram.view().variance):
                cells[...] = own.arranged(cells, first, "the histogram")[0].reshape(cells.shape)
        return grid.rebinned(histogram)
    except InputError as error:
        raise InputError(f"{inputs.setup.document.where_is(path)}: {key}: {error}") from None


def _differ(nominal: float, varied: float) -> bool:
    return abs(varied - nominal) > BORROWED_CHANGE * abs(nominal)


def _refuse_borrowed_sums(inputs: Inputs, wanted: dict[Key, Variation], filled: dict[Key, Template]) -> None:
    """A number for the sum of weights holds for other files only if they come from the same generated events.

    Such files hold about the same weight before any selection, however much a variation changes the regions.
    """
    setup = inputs.setup
    totals: dict[Key, Array] = {}  # over the regions
    variations = {key._replace(region=""): variation for key, variation in wanted.items()}
    for key, variation in wanted.items():
        rule = setup.samples[key.sample].sum_of_weights
        borrows = variation.files and rule and rule.value and not variation.sum_of_weights
        if borrows and setup.config.systematics[key.systematic].keep != "shape":
            sums = np.array([filled[each].values.sum() for each in (Key(key.region, key.sample), key)])
            totals[key._replace(region="")] = totals.get(key._replace(region=""), 0) + sums
    for key, (nominal, varied) in totals.items():
        if not (_differ(nominal, varied) and setup.samples[key.sample].files):
            continue
        if _differ(inputs.stored_weight(key.sample), inputs.stored_weight(key.sample, variations[key])):
            raise setup.document.error(
                ("systematics", key.systematic, key.side),
                f"with the sum of weights of {key.sample}, these files change its yield from {nominal:.4g} to "
                f"{varied:.4g}; give their own sum_of_weights, even if it is the same",
            )


def _pass_over_ntuples(inputs: Inputs, grids: dict[str, Grid], wanted: list[Order]) -> Passes:
    """Fills the `wanted` histograms, and those that show whether any event is counted twice."""
    setup, overlaps, counts = inputs.setup, selections.overlap_orders(inputs, grids), selections.count_orders(inputs)
    every = [*wanted, *counts.values(), *overlaps.values()]
    if setup.blinded:  # an earlier run may not have been blind
        inputs.cache.keep_only(by_part(every))
    passes = inputs.fill(every)
    try:
        selections.refuse_overlaps(setup, overlaps, passes)
    except FileError:
        if setup.blinded:  # an open region may just have been filled with blinded events
            data = {part for name in setup.data if setup.samples[name].files for part in inputs.parts(name)}
            inputs.cache.keep_only({part: kept for part, kept in by_part(every).items() if part not in data})
        raise
    selections.refuse_counts(setup, counts, passes)
    return passes


def _grids(inputs: Inputs, wanted: dict[Key, Variation]) -> dict[str, Grid]:
    setup = inputs.setup
    paths: dict[str, dict[Key, str | None]] = {name: {} for name in setup.regions}
    for key, variation in wanted.items():
        paths[key.region][key] = _ready(setup, key, variation)
    grids = {name: _grid(inputs, name, paths[name]) for name in setup.regions}
    if sum(math.prod(grid.shape) for grid in grids.values()) > MAX_BINS:
        raise setup.document.error(["regions"], f"the regions may have at most {MAX_BINS} bins in all")
    selections.refuse_shared_histograms(setup, grids)
    return grids


def _order(inputs: Inputs, key: Key, grid: Grid, variation: Variation) -> Order:
    factors = [*grid.region.selection, *(() if key.sample in inputs.setup.data else grid.region.weight)]
    return inputs.order(key.sample, grid.variables, [axis.tobytes() for axis in grid.edges], factors, variation)


def make_templates(inputs: Inputs) -> Templates:
    setup, wanted = inputs.setup, dict(_wanted(inputs.setup))
    grids, orders, sums = _grids(inputs, wanted), {}, []
    for key, variation in wanted.items():
        if _ready(setup, key, variation) is None:
            orders[key] = _order(inputs, key, grids[key.region], variation)
        if setup.samples[key.sample].files or variation.files:
            sums += inputs.weight_orders(key.sample, variation)
    passes = _pass_over_ntuples(inputs, grids, [*orders.values(), *sums])

    filled: dict[Key, Template] = {}
    firsts: dict[str, Binning] = {}
    notes: dict[tuple[str, str, Note], str] = {}  # each from the first template of a sample that has it
    for key, variation in wanted.items():
        if path := _ready(setup, key, variation):
            values, variances = _from_histogram(inputs, key, grids[key.region], path, firsts)
        else:
            values, variances = _from_tally(setup, key, grids[key.region], tally := orders[key].tally(passes))
            for note, count in (+tally.notes).items():
                notes.setdefault((key.region, key.sample, note), f"{key}: {note.describe(count)}")
        scale = inputs.scale(key.sample, passes, variation)
        filled[key] = Template(values * scale, variances * scale**2)
    _refuse_borrowed_sums(inputs, wanted, filled)
    return Templates(grids, filled, list(notes.values()))
