"""Where events are fitted, and where yields are counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, unknown
from hepinfer.stats.scalars import check_range

Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Region:
    """Each field has an entry for each observable."""

    names: tuple[str, ...]
    ranges: tuple[Range, ...]
    pieces: tuple[Array, ...]  # rows (low, high): the range without the excluded windows
    yield_ranges: tuple[Range, ...]

    @classmethod
    def of(cls, range: Any, exclude: Any = None, yield_range: Any = None, names: Sequence[str] = ()) -> "Region":
        """With several observables, each of the three settings is a mapping from their names."""
        names = tuple(names or (range if isinstance(range, Mapping) else ["x"]))
        ranges, windows, counted = (_by_name(setting, names) for setting in (range, exclude, yield_range))
        spans = tuple(check_range(ranges.get(name), f"the range of {name}") for name in names)
        pairs = list(zip(names, spans, strict=True))
        pieces = tuple(_pieces(span, windows.get(name, ())) for name, span in pairs)
        yield_ranges = tuple(check_range(counted.get(name, span), "the yield range") for name, span in pairs)
        return cls(names, spans, pieces, yield_ranges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Region) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[Any, ...]:
        return self.names, self.ranges, self.yield_ranges, *(pieces.tobytes() for pieces in self.pieces)

    def is_plain(self, axis: int) -> bool:
        """Whether yields count exactly what is fitted."""
        return self.pieces[axis].tolist() == [list(self.yield_ranges[axis])]

    def within(self, x: Array) -> Array:
        """Which columns of `x` lie in the ranges."""
        low, high = np.array(self.ranges).T[..., None]
        return ((x >= low) & (x <= high)).all(axis=0)

    def visible(self, axis: int, x: Array) -> Array:
        return np.logical_or.reduce([(x >= low) & (x <= high) for low, high in self.pieces[axis]])

    def covers(self, axis: int, edges: Array) -> Array:
        """Which intervals between `edges` are fitted as a whole."""
        low, high = self.pieces[axis].T[..., None]
        return ((edges[:-1] >= low) & (edges[1:] <= high)).any(axis=0)

    def place(self, x: Array) -> str:
        return ", ".join(f"{name} = {value:.6g}" for name, value in zip(self.names, x, strict=True))

    def describe(self, spans: Sequence[Range | Array]) -> str:
        return ", ".join(
            f"{name} in " + " and ".join(f"[{low:g}, {high:g}]" for low, high in np.reshape(span, (-1, 2)))
            for name, span in zip(self.names, spans, strict=True)
        )

    def note(self, extended: bool) -> str:
        """What a result must say about ranges."""
        counted = f"{'yields' if extended else 'fractions'} refer to {self.describe(self.yield_ranges)}"
        if all(map(self.is_plain, range(len(self.names)))):
            return counted
        return f"{counted}; the fit uses {self.describe(self.pieces)}"


def _by_name(setting: Any, names: tuple[str, ...]) -> Mapping[str, Any]:
    if isinstance(setting, Mapping):
        for name in setting.keys() - set(names):
            raise InputError(unknown("observable", name, names))
        return setting
    if setting is not None and len(names) > 1:
        raise InputError(f"with several observables, give ranges by name, such as {{{names[0]!r}: (low, high)}}")
    return {} if setting is None else {names[0]: setting}


def _pieces(span: Range, windows: Any) -> Array:
    if not hasattr(windows, "__len__") or (len(windows) and not np.ndim(windows[0])):
        windows = [windows]
    pieces, start = [], span[0]
    for low, high in sorted(check_range(window, "an excluded window") for window in windows):
        if high <= span[0] or low >= span[1]:
            raise InputError(f"the excluded window ({low:g}, {high:g}) lies outside the range")
        pieces.append((start, low))
        start = max(start, high)
    kept = [piece for piece in (*pieces, (start, span[1])) if piece[0] < piece[1]]
    if not kept:
        raise InputError("the excluded windows cover the whole range")
    return np.array(kept)
