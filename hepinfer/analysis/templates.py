"""Every region's histograms for every sample and variation, from one pass over each file."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hepinfer.analysis.configuration import Setup
from hepinfer.analysis.grid import Grid
from hepinfer.analysis.inputs import EVERYTHING, NOMINAL, Inputs, Order, by_part
from hepinfer.analysis.schema import Variation
from hepinfer.arrays import Array
from hepinfer.errors import InputError, ModelError
from hepinfer.ntuple.binning import edges_of, make_axes
from hepinfer.ntuple.filling import Tally
from hepinfer.ntuple.passes import Passes

SIDES = ("up", "down")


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


@dataclass
class Templates:
    grids: dict[str, Grid]
    filled: dict[Key, Template] = field(default_factory=dict)  # without the data of blinded regions
    notes: list[str] = field(default_factory=list)  # on rows that ROOT's rules dropped or altered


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


def _variables(grid: Grid) -> list[str]:
    return [axis.variable or "0" for axis in grid.region.axes]


def _overlap_orders(inputs: Inputs, grids: dict[str, Grid]) -> dict[tuple[str, str, str], Order]:
    """The rows common to two regions that must not share any. Blinded data are never asked."""
    setup, orders = inputs.setup, {}
    for pair in () if setup.config.allow_overlap else itertools.combinations(grids, 2):
        exposes = any(name in setup.blinded for name in pair) and any(map(setup.data_in, pair))
        if not (exposes or all(name in setup.fitted for name in pair)):
            continue
        cuts = [cut for name in pair for cut in (*setup.regions[name].selection, *_range_cuts(grids[name]))]
        shared_data = [name for name in setup.data_in(pair[0]) if name in setup.data_in(pair[1])]
        # Regions that take different samples are apart by that alone.
        for sample in shared_data or (name for name in setup.simulated if _same_data(setup, pair)):
            if setup.samples[sample].files and all(name in setup.regions_of[sample] for name in pair):
                orders[*pair, sample] = inputs.order(sample, ["0"], [EVERYTHING], cuts, weighted=False)
    return orders


def _same_data(setup: Setup, pair: tuple[str, str]) -> bool:
    return not setup.data or any(all(name in setup.regions_of[sample] for name in pair) for sample in setup.data)


def _range_cuts(grid: Grid) -> Iterator[str]:
    for variable, edges in zip(_variables(grid), grid.edges, strict=False):
        if (grid.region.underflow or grid.region.overflow) == "drop":
            yield f"({variable})>={float(edges[0])!r}"
        if grid.region.overflow == "drop":
            yield f"({variable})<{float(edges[-1])!r}"


def _refuse_overlaps(setup: Setup, overlaps: dict[tuple[str, str, str], Order], passes: Passes) -> None:
    for (first, second, sample), order in overlaps.items():
        if order.tally(passes).rows:
            both_fitted = first in setup.fitted and second in setup.fitted
            harm = "the fit would count twice" if both_fitted else "would show data that are blinded"
            problem = f"{first} and {second} share events of {sample}, which {harm}"
            raise setup.document.error(("regions", second), f"{problem}; change a selection, or set allow_overlap")


def _from_tally(setup: Setup, key: Key, grid: Grid, tally: Tally) -> tuple[Array, Array]:
    if tally.undefined and grid.region.overflow == "merge":
        raise ModelError(
            f"{key}: the variable is NaN in {tally.undefined} selected rows, which would join the last bin; "
            "cut them away, or set overflow: drop"
        )
    values, variances = grid.flat(tally.sums[..., 0]), grid.flat(tally.sums[..., 1])
    if key.sample in setup.data and not np.array_equal(values, variances):
        raise ModelError(f"{key}: a selection acts as a weight on the data; make it a condition, as in (bits&4)!=0")
    return values, variances


def make_templates(inputs: Inputs) -> Templates:
    setup = inputs.setup
    wanted = dict(_wanted(setup))
    paths: dict[str, dict[Key, str | None]] = {name: {} for name in setup.regions}
    for key, variation in wanted.items():
        paths[key.region][key] = _ready(setup, key, variation)
    templates = Templates({name: _grid(inputs, name, paths[name]) for name in setup.regions})
    orders, sums = {}, []
    for key, variation in wanted.items():
        if paths[key.region][key] is None:
            grid = templates.grids[key.region]
            factors = [*grid.region.selection, *(() if key.sample in setup.data else grid.region.weight)]
            edges = [axis.tobytes() for axis in grid.edges]
            orders[key] = inputs.order(key.sample, _variables(grid), edges, factors, variation)
        if setup.samples[key.sample].files or variation.files:
            sums += inputs.weight_orders(key.sample, variation)
    overlaps = _overlap_orders(inputs, templates.grids)
    every = [*orders.values(), *overlaps.values(), *sums]
    if setup.blinded:  # an earlier run may not have been blind
        inputs.cache.keep_only(by_part(every))
    passes = inputs.fill(every)
    _refuse_overlaps(setup, overlaps, passes)

    reported = set()
    for key, variation in wanted.items():
        grid = templates.grids[key.region]
        if path := paths[key.region][key]:
            try:
                values, variances = grid.rebinned(inputs.histogram(path, key.sample, key.region))
            except InputError as error:
                raise InputError(f"{setup.document.where_is(path)}: {key}: {error}") from None
        else:
            values, variances = _from_tally(setup, key, grid, tally := orders[key].tally(passes))
            for note, count in tally.notes.items():
                if count and (key.region, key.sample, note) not in reported:
                    reported.add((key.region, key.sample, note))
                    templates.notes.append(f"{key}: {note.describe(count)}")
        scale = inputs.scale(key.sample, passes, variation)
        templates.filled[key] = Template(values * scale, variances * scale**2)
    return templates
