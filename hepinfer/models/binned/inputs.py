"""Channels as users give them, turned into checked channels of plain arrays."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, ModelError, unknown
from hepinfer.models.binned.modifiers import BinFactors, BinShifts, HistoSys, Modifier, NormSys, ShapeSys, StatError
from hepinfer.models.binned.prepared import prepare
from hepinfer.models.binned.spec import Channel, Sample
from hepinfer.stats.plottable import axis_edges, is_histogram, own_variances

INTERPOLATIONS = {NormSys: ("code4", "code1", "combine"), HistoSys: ("code4p", "code0", "code2")}


def place(channel: str, sample: str | None = None, modifier: str | None = None) -> str:
    parts = {"channel": channel, "sample": sample, "systematic": modifier}
    return ", ".join(f"{kind} {name!r}" for kind, name in parts.items() if name is not None)


def bin_contents(given: Any, where: str, bins: int | None = None, edges: list[Array] | None = None) -> Array:
    """A flat, read-only array from numbers or a histogram. A histogram's axes must have the `edges`, if given."""
    own = _edges(given)
    if own and edges and not _same_edges(own, edges):
        raise ModelError(f"{where}: the histogram's bin edges differ from those of the channel's first sample")
    try:
        contents = as_floats(given.values() if hasattr(given, "axes") and callable(given.values) else given, "bins")
    except InputError as error:
        raise ModelError(f"{where}: {error}") from None
    if not contents.size or contents.size != (bins or contents.size):
        raise ModelError(f"{where}: expected {bins or 'some'} bins, but found {contents.size}")
    contents = contents.ravel()
    contents.flags.writeable = False
    return contents


def _edges(given: Any) -> list[Array]:
    return [axis_edges(axis) for axis in given.axes] if is_histogram(given) else []


def _same_edges(first: list[Array], second: list[Array]) -> bool:
    if [len(edges) for edges in first] != [len(edges) for edges in second]:
        return False
    return all((np.abs(a - b) <= 1e-4 * np.diff(a).min()).all() for a, b in zip(first, second, strict=True))


def _refuse_repeats(names: Iterable[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ModelError(f"{what} is named {name!r}")


def _is_list_of(given: Any, kind: type) -> bool:
    return isinstance(given, Sequence) and all(isinstance(item, kind) for item in given)


def plain_channels(channels: Iterable[Channel]) -> tuple[Channel, ...]:
    given: Any = list(channels) if isinstance(channels, Iterable) else [channels]
    if not (_is_list_of(given, Channel) and given):
        raise ModelError("a binned model needs a list of one or more hepinfer.Channel")
    _refuse_repeats((channel.name for channel in given), "more than one channel")
    return tuple(_plain_channel(channel) for channel in given)


def _plain_channel(channel: Channel) -> Channel:
    if not (_is_list_of(channel.samples, Sample) and channel.samples):
        raise ModelError(f"{place(channel.name)} needs a list of one or more hepinfer.Sample")
    _refuse_repeats((sample.name for sample in channel.samples), f"more than one sample of {place(channel.name)}")
    first = channel.samples[0]
    bins, axes = len(bin_contents(first.nominal, place(channel.name, first.name))), _edges(first.nominal)
    samples = tuple(_plain_sample(channel.name, sample, bins, axes) for sample in channel.samples)
    where = f"the data of {place(channel.name)}"
    data = None if channel.data is None else bin_contents(channel.data, where, bins, axes)
    edges = axes[0] if len(axes) == 1 else None
    if channel.edges is not None:
        edges = bin_contents(channel.edges, f"the edges of {place(channel.name)}", bins + 1)
    return Channel(channel.name, samples, data, edges)


def checked_sample(channel: str, sample: Sample) -> Sample:
    """An immutable copy of one of a channel's samples. Models that share it do not check or convert it again."""
    return _plain_sample(channel, sample, len(bin_contents(sample.nominal, place(channel, sample.name))), [])


def _plain_sample(channel: str, sample: Sample, bins: int, axes: list[Array]) -> Sample:
    if sample.prepared is not None and len(sample.nominal) == bins:
        return sample
    if not isinstance(sample.modifiers, Iterable):
        raise ModelError(f"{place(channel, sample.name)}: the modifiers must be a list, not {sample.modifiers!r}")
    if not isinstance(sample.modifiers, Sequence):  # a generator can be read only once
        sample = replace(sample, modifiers=tuple(sample.modifiers))
    if not (sample.floor is None or _is_finite(sample.floor)):
        raise ModelError(f"{place(channel, sample.name)}: the floor must be a number, not {sample.floor!r}")
    nominal = bin_contents(sample.nominal, place(channel, sample.name), bins, axes)
    templates = iter(_templates(channel, sample, bins, axes))
    modifiers = []
    for modifier in sample.modifiers:
        if isinstance(modifier, NormSys | HistoSys) and modifier.interpolation not in INTERPOLATIONS[type(modifier)]:
            problem = unknown("interpolation", modifier.interpolation, INTERPOLATIONS[type(modifier)])
            raise ModelError(f"{place(channel, sample.name, modifier.name)}: {problem}")
        if isinstance(modifier, HistoSys):
            if not (_is_finite(modifier.scale) and _is_finite(modifier.width) and modifier.width > 0):
                raise ModelError(f"{place(channel, sample.name, modifier.name)} needs a scale and a positive width")
            hi, lo = next(templates), next(templates)
            modifier = HistoSys(modifier.name, hi, lo, modifier.interpolation, modifier.width, modifier.scale)
        elif isinstance(modifier, NormSys):
            _check_factors(channel, sample.name, modifier)
        elif isinstance(modifier, StatError | ShapeSys | BinFactors | BinShifts):
            modifier = _plain_per_bin(channel, sample, modifier, bins)
        elif not isinstance(modifier, Modifier):
            raise ModelError(f"{place(channel, sample.name)}: {modifier!r} is not a modifier")
        modifiers.append(modifier)
    plain = replace(sample, nominal=nominal, modifiers=tuple(modifiers))
    object.__setattr__(plain, "prepared", prepare(plain))
    return plain


def _templates(channel: str, sample: Sample, bins: int, axes: list[Array]) -> Iterable[Array]:
    """The up and down templates of each HistoSys in turn. Lists of numbers convert fastest all at once."""
    given = [(m.name, side) for m in sample.modifiers if isinstance(m, HistoSys) for side in (m.hi, m.lo)]
    if all(isinstance(side, list | np.ndarray) and len(side) == bins for _, side in given):
        try:
            return bin_contents([side for _, side in given], "", len(given) * bins).reshape(-1, bins) if given else []
        except ModelError:
            pass  # the search below names the template
    return [bin_contents(side, place(channel, sample.name, name), bins, axes) for name, side in given]


def _is_finite(number: Any) -> bool:
    return isinstance(number, float | Real) and math.isfinite(number)


def _check_factors(channel: str, sample: str, modifier: NormSys) -> None:
    try:
        usable = 0 < modifier.hi < math.inf and 0 < modifier.lo < math.inf
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise ModelError(
            f"{place(channel, sample, modifier.name)}: exponential interpolation needs positive factors, "
            f"not up {modifier.hi!r} and down {modifier.lo!r}; a template variation can reach zero"
        )


def _plain_per_bin(channel: str, sample: Sample, modifier: Any, bins: int) -> Any:
    if isinstance(modifier, BinFactors | BinShifts):
        if len(modifier.names) != bins:
            raise ModelError(f"{place(channel, sample.name)}: expected {bins} names, but found {len(modifier.names)}")
        if isinstance(modifier, BinFactors):
            return modifier
    elif modifier.constraint not in ("gaussian", "poisson"):
        problem = unknown("constraint", modifier.constraint, ("gaussian", "poisson"))
        raise ModelError(f"{place(channel, sample.name, modifier.name)}: {problem}")
    elif modifier.name is None:
        modifier = replace(modifier, name=f"staterror_{channel}")
    where, errors = place(channel, sample.name, getattr(modifier, "name", None)), modifier.errors
    if errors is None:
        if (variances := own_variances(sample.nominal)) is None:
            raise ModelError(f"{where}: give errors=, or a histogram that keeps its variances (Weight storage)")
        errors = np.sqrt(variances)
    errors = bin_contents(errors, where, bins)
    if errors.min() < 0:
        raise ModelError(f"{where}: bin {errors.argmin()} has the negative error {errors.min():g}")
    return replace(modifier, errors=errors)
