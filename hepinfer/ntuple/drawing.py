"""`draw`, `fill` and `columns`: TTree::Draw for lists of files."""

import functools
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import boost_histogram as bh
import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import HepinferWarning, InputError
from hepinfer.expressions import parse_axes, unparse
from hepinfer.ntuple.binning import automatic_binning, edges_of, make_axes, to_histogram
from hepinfer.ntuple.cache import Cache
from hepinfer.ntuple.filling import Request, Tally, read_part
from hepinfer.ntuple.passes import fill_parts
from hepinfer.ntuple.sources import Files, Friends, Part, find_parts
from hepinfer.ntuple.terms import Aliases, Expression
from hepinfer.ntuple.trees import number_entries
from hepinfer.parallel.tasks import Workers, map_tasks

Entries = tuple[int, int | None]
AUTOMATIC_BINS = (100, 40, 20)  # for one, two and three axes, as in ROOT


def split_axes(expression: Expression | Sequence[Expression]) -> tuple[Expression, ...]:
    """The variables of "y:x" or of (x, y), x first."""
    if isinstance(expression, str):
        parts = parse_axes(expression)
        return (expression,) if len(parts) == 1 else tuple(map(unparse, reversed(parts)))
    return _checked(expression if isinstance(expression, tuple | list) and expression else [expression])


def _checked(expressions: Iterable[Any]) -> tuple[Expression, ...]:
    for expression in (listed := tuple(expressions)):
        if not (isinstance(expression, str) or callable(expression)):
            raise InputError(f"an expression must be text or a function of the arrays, not {expression!r}")
    return listed


def factors_of(*selections: Any) -> tuple[Expression, ...]:
    """The selections and weights that are not empty. A list is multiplied."""
    listed = [each for given in selections for each in (given if isinstance(given, tuple | list) else [given])]
    return _checked(each for each in listed if each is not None and (not isinstance(each, str) or each.strip()))


def placed(parts: list[Part], numbered: bool, entries: Entries | None = None) -> list[Part]:
    """The parts, with their place in the list of files if entries are `numbered` or chosen by number."""
    if entries is None:
        return number_entries(parts) if numbered and len(parts) > 1 else parts
    if len(entries) != 2 or entries[0] < 0 or (entries[1] is not None and entries[1] < entries[0]):
        raise InputError(f"entries must be (first, stop), where stop may be None, not {entries!r}")
    return number_entries(parts, (int(entries[0]), entries[1]))


def numbers_entries(texts: Iterable[Expression]) -> bool:
    return any(isinstance(text, str) and ("Entry$" in text or "Entries$" in text) for text in texts)


def _warn(tallies: Mapping[str, Tally]) -> None:
    names_by_note: dict[str, list[str]] = {}
    for name, tally in tallies.items():
        for note in tally.describe():
            names_by_note.setdefault(note, []).append(name)
    for note, (first, *others) in names_by_note.items():
        where = f" (in {first}{f' and {len(others)} more' if others else ''})" if len(tallies) > 1 else ""
        warnings.warn(note + where, HepinferWarning, stacklevel=4)


def _aliases(aliases: Mapping[str, Expression] | None) -> Aliases:
    return tuple(zip(aliases or {}, _checked((aliases or {}).values()), strict=True))


def read_rows(parts: Sequence[Part], request: Request, workers: Workers = None) -> tuple[Array, Tally]:
    """`read_part` for a list of files."""
    blocks, (first, *others) = zip(
        *map_tasks(functools.partial(read_part, request=request), parts, workers), strict=True
    )
    return np.concatenate(blocks), sum(others, first)


def _automatic_bins(parts: list[Part], request: Request, workers: Workers) -> Any:
    count = AUTOMATIC_BINS[min(len(request.variables), 3) - 1]
    binnings = [automatic_binning(column, count) for column in read_rows(parts, request, workers)[0].T[:-1]]
    return binnings if len(binnings) > 1 else binnings[0]


def labelled(axes: tuple[Any, ...], variables: tuple[Expression, ...], tally: Tally) -> bh.Histogram:
    histogram: Any = to_histogram(axes, tally.sums)
    for axis, variable in zip(histogram.axes, variables, strict=True):
        axis.label = variable if isinstance(variable, str) else getattr(variable, "__name__", "")
    histogram.rows, histogram.notes = tally.rows, tally.describe()
    histogram.dropped, histogram.altered = tally.count("dropped"), tally.count("altered")
    return histogram


def _fill(
    parts: list[Part],
    histograms: Mapping[str, Any],
    aliases: Mapping[str, Expression] | None,
    entries: Entries | None,
    workers: Workers,
    cache: str | os.PathLike[str] | None,
) -> dict[str, bh.Histogram]:
    unbinned, requests, axes = {}, {}, {}
    for name, given in histograms.items():
        if not isinstance(given, tuple | list) or len(given) != 3:
            raise InputError(f"the histogram {name!r} must be given as (expression, selection, bins)")
        unbinned[name] = Request(split_axes(given[0]), (), factors_of(given[1]), _aliases(aliases))
    parts = placed(parts, any(numbers_entries(request.expressions) for request in unbinned.values()), entries)
    for name, request in unbinned.items():
        bins = histograms[name][2]
        axes[name] = make_axes(
            _automatic_bins(parts, request, workers) if bins is None else bins, len(request.variables)
        )
        requests[name] = Request(request.variables, tuple(map(edges_of, axes[name])), request.factors, request.aliases)
    passes = fill_parts(dict.fromkeys(parts, requests.values()), workers, None if cache is None else Cache(cache))
    tallies = {name: passes.total(parts, request) for name, request in requests.items()}
    _warn(tallies)
    return {name: labelled(axes[name], requests[name].variables, tally) for name, tally in tallies.items()}


def fill(
    source: Files,
    histograms: Mapping[str, tuple[Any, Any, Any]],
    *,
    friends: Friends = (),
    aliases: Mapping[str, Expression] | None = None,
    entries: Entries | None = None,
    workers: Workers = None,
    cache: str | os.PathLike[str] | None = None,
) -> dict[str, bh.Histogram]:
    """Fill {name: (expression, selection, bins)} in one pass over each file. See `draw`.

    `cache` names a folder in which the histograms are kept until the files or the expressions change.
    """
    return _fill(find_parts(source, friends=friends), histograms, aliases, entries, workers, cache)


def draw(
    source: Files,
    expression: Expression | Sequence[Expression],
    selection: Expression | Sequence[Expression] = "",
    bins: Any = None,
    *,
    friends: Friends = (),
    aliases: Mapping[str, Expression] | None = None,
    entries: Entries | None = None,
    workers: Workers = None,
) -> bh.Histogram:
    """The weighted histogram that TTree::Draw fills.

    `source` is "file.root:tree", with a glob or URL as the file, or a list of such. The selection is a weight. A
    function of the arrays serves in place of any string. `bins` is a tuple (number, low, high), a list of edges
    or, for "y:x", one of these for each axis, x first; without it the range follows the values. `entries` is the
    range (first, stop) to read.

    The histogram's `.rows` counts the rows filled. `.dropped` and `.altered` count those that ROOT's rules removed
    or changed, and `.notes` says why; each note is also a warning.
    """
    parts = find_parts(source, friends=friends)
    return _fill(parts, {"": (expression, selection, bins)}, aliases, entries, workers, None)[""]


def columns(
    source: Files,
    expressions: Mapping[str, Expression] | Sequence[str],
    selection: Expression | Sequence[Expression] = "",
    *,
    friends: Friends = (),
    aliases: Mapping[str, Expression] | None = None,
    entries: Entries | None = None,
    workers: Workers = None,
) -> tuple[dict[str, Array], Array]:
    """The values of {name: expression} in each row that `draw` would fill, and the rows' weights."""
    if not isinstance(expressions, Mapping):
        expressions = {text: text for text in ([expressions] if isinstance(expressions, str) else expressions)}
    request = Request(_checked(expressions.values()), (), factors_of(selection), _aliases(aliases))
    parts = placed(find_parts(source, friends=friends), numbers_entries(request.expressions), entries)
    table, tally = read_rows(parts, request, workers)
    _warn({"": tally})
    return dict(zip(expressions, table.T[:-1], strict=True)), table[:, -1]
