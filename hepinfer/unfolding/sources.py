"""The histograms of a response, from a stored RooUnfoldResponse or an ntuple."""

from typing import Any, NamedTuple

from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer.stats.binning import Binning
from hepinfer.stats.spectra import Spectrum
from hepinfer.unfolding.spectra import spectrum


def read_stored(location: Any) -> tuple[Any, Any, Any]:
    """The migrations, truth and measured spectrum of a RooUnfoldResponse; only the first, of a plain histogram."""
    from hepinfer.io.rootfile import open_object, reading
    from hepinfer.io.rootobjects import as_histogram

    with open_object(location) as stored, reading(location):
        if not getattr(stored, "classname", "").startswith("RooUnfoldResponse"):
            return as_histogram(stored, location), None, None
        if stored.member("_overflow"):
            raise UnsupportedError(f"{location} unfolds its flow bins (UseOverflow); give them bins of their own")
        cells, true, seen = (
            spectrum(as_histogram(stored.member(member), location), f"{member} of {location}")
            for member in ("_res", "_tru", "_mes")
        )
    rows, columns = seen.binning.shape, true.binning.shape
    if len(rows + columns) == 2:
        return cells, true, seen

    def reordered(flat: Array) -> Array:
        """RooUnfold numbers the bins of each side with x running fastest."""
        return flat.reshape(cells.binning.shape).reshape(rows + columns, order="F").ravel()

    variances = None if cells.variances is None else reordered(cells.variances)
    return Spectrum(reordered(cells.values), variances, Binning(rows + columns)), true, seen


class Side(NamedTuple):
    """The true or the measured variables of an ntuple."""

    expression: Any
    selection: Any
    bins: Any


def requests(true: Side, measured: Side, weight: Any = "") -> dict[str, tuple[Any, Any, Any]]:
    """What to fill, by the name of the argument of `Response`."""
    from hepinfer.ntuple.binning import make_axes
    from hepinfer.ntuple.drawing import factors_of, split_axes

    variables = [split_axes(side.expression) for side in (measured, true)]
    axes = [make_axes(side.bins, len(each)) for side, each in zip((measured, true), variables, strict=True)]
    both = factors_of(weight, measured.selection, true.selection)
    return {
        "migrations": (variables[0] + variables[1], both, [*axes[0], *axes[1]]),
        "truth": (true.expression, factors_of(weight, true.selection), true.bins),
        "measured": (measured.expression, factors_of(weight, measured.selection), measured.bins),
    }
