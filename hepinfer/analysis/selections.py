"""Settings that would count an event more than once. Extra histograms in the pass over the ntuples find most."""

import itertools
from collections.abc import Iterator

import numpy as np

from hepinfer.analysis.configuration import Setup
from hepinfer.analysis.grid import Grid
from hepinfer.analysis.inputs import EVERYTHING, Inputs, Order
from hepinfer.errors import InputError, ModelError
from hepinfer.expressions import Binary, Name, Node, Number, parse
from hepinfer.ntuple.filling import REPEATED, Tally
from hepinfer.ntuple.passes import Passes
from hepinfer.ntuple.terms import TRUTHS

_KINDS = np.array([0.5, 1.5]).tobytes()  # of a selection's values: conditions below, counts inside, fractions above


def refuse_repeats(what: object, tally: Tally) -> None:
    if tally.notes[REPEATED]:
        raise ModelError(
            f"{what}: an array in the variable, a selection or a weight fills some events more than once, which the "
            "errors would take for independent ones; use an index, Sum$ or Max$, or set allow_repeats: true"
        )


def _range_cuts(grid: Grid) -> Iterator[str]:
    for variable, (low, high) in zip(grid.variables, grid.spans, strict=False):
        if low > -np.inf:
            yield f"({variable})>={low!r}"
        if high < np.inf:
            yield f"({variable})<{high!r}"


def refuse_shared_histograms(setup: Setup, grids: dict[str, Grid]) -> None:
    """One ready histogram can be the data of several fitted regions only if they take separate ranges of it."""
    for sample in () if setup.config.allow_overlap else setup.data:
        if "{region}" in (setup.samples[sample].histograms or "{region}"):
            continue
        fitted = [name for name in setup.regions_of[sample] if name in setup.fitted]
        for first, second in itertools.combinations(fitted, 2):
            spans = zip(grids[first].spans, grids[second].spans, strict=False)
            if all(one[0] < other[1] and other[0] < one[1] for one, other in spans):
                raise setup.document.error(
                    ("samples", sample, "histograms"),
                    f"{first} and {second} would get the same data; put {{region}} in the path, or list the regions",
                )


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


def _may_count(node: Node, is_factor: bool = False) -> bool:
    """Conditions do not. Nor do the names and numbers in a product, which are meant as weights, as in `w*(x>0)`."""
    if isinstance(node, Binary) and node.operator in ("*", "/"):
        return _may_count(node.left, True) or _may_count(node.right, True)
    return getattr(node, "operator", "") not in TRUTHS and not (is_factor and isinstance(node, Name | Number))


def _is_doubtful(cut: str) -> bool:
    try:
        return _may_count(parse(cut, "draw"))
    except InputError:
        return False  # the fill reports it, with its line


def count_orders(inputs: Inputs) -> dict[tuple[str, str, str], Order]:
    """The kinds of value that each selection has in simulation, unless it is plainly a condition or a weight."""
    setup, orders = inputs.setup, {}
    for name in (name for name in setup.simulated if setup.samples[name].files):
        for region in setup.regions_of[name]:
            own = setup.regions[region].selection
            for cut in filter(_is_doubtful, setup.config.selection + setup.samples[name].selection + own):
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
