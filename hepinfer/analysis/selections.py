"""Selections that would count an event more than once, found by extra histograms in the pass over the ntuples."""

import itertools
from collections.abc import Iterator

import numpy as np

from hepinfer.analysis.configuration import Setup
from hepinfer.analysis.grid import Grid
from hepinfer.analysis.inputs import EVERYTHING, Inputs, Order
from hepinfer.expressions import parse
from hepinfer.ntuple.passes import Passes
from hepinfer.ntuple.terms import TRUTHS

_KINDS = np.array([0.5, 1.5]).tobytes()  # of a selection's values: conditions below, counts inside, fractions above


def _range_cuts(grid: Grid) -> Iterator[str]:
    for variable, edges in zip(grid.variables, grid.edges, strict=False):
        if (grid.region.underflow or grid.region.overflow) == "drop":
            yield f"({variable})>={float(edges[0])!r}"
        if grid.region.overflow == "drop":
            yield f"({variable})<{float(edges[-1])!r}"


def _same_data(setup: Setup, pair: tuple[str, str]) -> bool:
    return not setup.data or any(all(name in setup.regions_of[sample] for name in pair) for sample in setup.data)


def overlap_orders(inputs: Inputs, grids: dict[str, Grid]) -> dict[tuple[str, str, str], Order]:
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


def refuse_overlaps(setup: Setup, orders: dict[tuple[str, str, str], Order], passes: Passes) -> None:
    for (first, second, sample), order in orders.items():
        if order.tally(passes).rows:
            both_fitted = first in setup.fitted and second in setup.fitted
            harm = "the fit would count twice" if both_fitted else "would show data that are blinded"
            problem = f"{first} and {second} share events of {sample}, which {harm}"
            raise setup.document.error(("regions", second), f"{problem}; change a selection, or set allow_overlap")


def _is_condition(cut: str) -> bool:
    try:
        return getattr(parse(cut, "draw"), "operator", "") in TRUTHS
    except ValueError:
        return True  # the fill reports it, with its line


def count_orders(inputs: Inputs) -> dict[tuple[str, str, str], Order]:
    """The kinds of value that each selection has in simulation, unless it is plainly a condition."""
    setup, orders = inputs.setup, {}
    for name in (name for name in setup.simulated if setup.samples[name].files):
        for region in setup.regions_of[name]:
            own = setup.regions[region].selection
            for cut in itertools.filterfalse(
                _is_condition, setup.config.selection + setup.samples[name].selection + own
            ):
                kind = f"({cut})!=int({cut}) ? 2 : abs({cut})>1"
                orders[region, name, cut] = inputs.order(name, [kind], [_KINDS], own, weighted=False)
    return orders


def refuse_counts(setup: Setup, orders: dict[tuple[str, str, str], Order], passes: Passes) -> None:
    """A selection with only whole values, such as `bits&4` or `njets`, is meant as a condition."""
    for (region, sample, cut), order in orders.items():
        _, counts, fractions = order.tally(passes).sums[:, 1]
        if counts and not fractions:
            raise setup.document.error_at(
                cut,
                f"in {region}, the selection {cut} multiplies events of {sample} by whole numbers; "
                f"write ({cut})!=0, or move it to weight",
            )
