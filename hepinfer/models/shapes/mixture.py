"""A shape on a region, as a sum of products of densities of one observable."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hepinfer import graph
from hepinfer.arrays import Array
from hepinfer.errors import ModelError
from hepinfer.graph import ONE, ZERO, Node, variable, where
from hepinfer.models.shapes.arguments import as_graph
from hepinfer.models.shapes.density import Density, Setting, all_of, any_of
from hepinfer.models.shapes.region import Region
from hepinfer.stats.quadrature import LADDER, panel_edges, product_rule

MOST_CHECKS = 4000  # places where a density must not be negative
PEAK_CHECKS = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0)  # of those, the ones that move with a peak, in its widths


def axis_variables(kind: str, count: int) -> list[Node]:
    return [variable((kind, axis)) for axis in range(count)]


class Mixture:
    """The *intensity* is the density times `visible`, which for an extended shape is the expected number of events.

    `x` are the variables of the observables, and `low` and `high` those of the ends of a bin.
    """

    def __init__(self, terms: Iterable[Any], region: Region, setting: Setting) -> None:
        """`terms` are those of a shape."""
        self.region, self.setting = region, setting
        self.x, self.low, self.high = (axis_variables(kind, len(region.names)) for kind in ("x", "low", "high"))
        self.leaves: list[tuple[int, Density]] = []  # with the number of its observable
        self.terms: list[tuple[Node, list[int]]] = []  # a coefficient, and the number of its leaf for each observable
        known: dict[tuple[int, int], int] = {}
        for coefficient, factors in terms:
            named = {region.names[0] if name is None else name: leaf for name, leaf in factors.items()}
            if named.keys() != set(region.names):
                raise ModelError(
                    f"each part of the shape must describe {', '.join(region.names)}, but one describes "
                    + (", ".join(named) if None not in factors else "only one; use Product")
                )
            members = []
            for axis, name in enumerate(region.names):
                members.append(known.setdefault((axis, id(named[name])), len(self.leaves)))
                if members[-1] == len(self.leaves):
                    self.leaves.append((axis, named[name].bind(region.ranges[axis], setting)))
            self.terms.append((as_graph(coefficient, setting.variables), members))
        self.norms = [leaf.mass(*region.yield_ranges[axis]) for axis, leaf in self.leaves]
        self.shares = [  # of each leaf, that is fitted
            ONE if region.is_plain(axis) else sum(leaf.mass(*piece) for piece in region.pieces[axis].tolist()) / norm
            for (axis, leaf), norm in zip(self.leaves, self.norms, strict=True)
        ]
        self.visible = graph.joined(self._sum(self.shares))
        self.validities = [
            leaf.is_valid(*leaf.values) & _is_positive(norm)
            for (_, leaf), norm in zip(self.leaves, self.norms, strict=True)
        ]
        signs = [leaf.may_be_negative(*leaf.values) for _, leaf in self.leaves]
        self.may_be_negative = any_of([*signs, *(coefficient < 0 for coefficient, _ in self.terms)])
        self.is_valid = all_of(self.validities)

    def _sum(self, leaves: Sequence[Node], terms: Iterable[int] | None = None) -> Node:
        chosen = self.terms if terms is None else [self.terms[term] for term in terms]
        return sum((math.prod((leaves[k] for k in members), start=factor) for factor, members in chosen), ZERO)

    def _normalised(self, leaves: Iterable[Node], terms: Iterable[int] | None) -> Node:
        return self._sum([own / norm for own, norm in zip(leaves, self.norms, strict=True)], terms)

    def intensity(self, terms: Iterable[int] | None = None, x: Sequence[Node] = ()) -> Node:
        """Of some terms, or by default of all."""
        return self._normalised((leaf.at((x or self.x)[axis]) for axis, leaf in self.leaves), terms)

    def masses(self, terms: Iterable[int] | None = None) -> Node:
        """The integral of the intensity over a bin."""
        return self._normalised((leaf.mass(self.low[axis], self.high[axis]) for axis, leaf in self.leaves), terms)

    def projected(self, axis: int, terms: Iterable[int] | None = None, in_bins: bool = True) -> Node:
        """Along one observable, with the others integrated over what is fitted."""
        leaves = list(self.shares)
        for k, (own, leaf) in enumerate(self.leaves):
            if own == axis:
                leaves[k] = (
                    leaf.mass(self.low[axis], self.high[axis]) if in_bins else leaf.at(self.x[axis])
                ) / self.norms[k]
        return self._sum(leaves, terms)

    def peaks(self) -> list[tuple[int, Node, Node]]:
        """The observable, centre and width of each."""
        return list(dict.fromkeys((axis, *own) for axis, leaf in self.leaves for own in leaf.peaks(*leaf.values)))

    @functools.cached_property
    def checkpoints(self) -> tuple[list[Node], dict[Node, Array]]:
        """Fitted places where the sign of the density is watched: a node for each observable, and their columns."""
        region, axes, places = self.region, [], []
        for axis, pieces in enumerate(region.pieces):
            knots = [graph.as_node(k) for own, leaf in self.leaves if own == axis for k in leaf.knots(*leaf.values)]
            fixed = np.array([knot.payload for knot in knots if isinstance(knot.payload, float)])
            even = panel_edges(pieces, fixed, min(128, int(MOST_CHECKS ** (1 / len(region.names)))))
            even = even[region.visible(axis, even)]
            inset = 1e-12 * np.diff(even).clip(max=np.abs(even[1:]) + np.abs(even[:-1]))
            even[[0, -1]] += inset[0], -inset[-1]  # a density may be singular at an end
            peaks = [(centre, width) for own, centre, width in self.peaks() if own == axis]
            base, chosen = variable(("checked", axis)), variable(("near peak", axis))
            place = base
            for number, (centre, width) in enumerate(peaks, 1):
                moved = centre + base * width
                is_fitted = any_of((low < moved) & (moved < high) for low, high in pieces.tolist())
                place = where(chosen == number, where(is_fitted, moved, even[0]), place)
            numbers = np.repeat(np.arange(len(peaks) + 1.0), [len(even), *[len(PEAK_CHECKS)] * len(peaks)])
            axes.append({base: np.concatenate([even, np.tile(PEAK_CHECKS, len(peaks))]), chosen: numbers})
            places.append(place)
        counts = [np.arange(len(next(iter(own.values())))) for own in axes]
        rows = product_rule(counts, counts)[0].T
        return places, {
            node: column[own] for columns, own in zip(axes, rows, strict=True) for node, column in columns.items()
        }

    @functools.cached_property
    def watched(self) -> Node:
        """The intensity at the checkpoints, over a positive sum of its leaves so that it does not fade in the tails."""
        x = self.checkpoints[0]
        sizes = [
            leaf.at(x[axis]) / norm if leaf.may_be_negative(*leaf.values) is ZERO else 1 / graph.as_node(_length(leaf))
            for (axis, leaf), norm in zip(self.leaves, self.norms, strict=True)
        ]
        envelope = sum(math.prod(sizes[k] for k in members) for _, members in self.terms)
        return graph.joined(self.intensity(x=x) / envelope)


def _length(leaf: Density) -> float:
    return length if math.isfinite(length := leaf.span[1] - leaf.span[0]) else 1.0


def _is_positive(node: Node) -> Node:
    """Also for a number that would underflow."""
    factor, shift = graph.scaled(node)
    return (factor > 0) & (factor < math.inf) & (abs(shift) < math.inf)


class State:
    """A mixture at one point, in numbers."""

    def __init__(self, mixture: Mixture, point: Mapping[Node, float]) -> None:
        self.mixture, self.point = mixture, dict(point)

    def numbers(self, nodes: Iterable[Any]) -> Array:
        return graph.evaluate(list(map(graph.as_node, nodes)), self.point)

    def column(self, node: Node, columns: Mapping[Node, Array]) -> Array:
        """With no underflow on the way."""
        return graph.evaluate([graph.joined(node)], {**self.point, **columns})[0]

    @functools.cached_property
    def visible(self) -> float:
        return float(self.numbers([self.mixture.visible])[0])

    @functools.cached_property
    def may_be_negative(self) -> bool:
        return bool(self.numbers([self.mixture.may_be_negative])[0])

    def checked(self) -> "State":
        """Itself; an error if the shape is not a density here."""
        mixture, at = self.mixture, ", ".join(f"{node.payload} = {value:g}" for node, value in self.point.items())
        for (_, leaf), is_valid in zip(mixture.leaves, self.numbers(mixture.validities), strict=True):
            if not is_valid:
                raise ModelError(
                    f"{leaf!r} is not defined, or has no positive, finite integral over its range"
                    + (f", at {at}" if at else "")
                )
        if self.may_be_negative:
            places, columns = mixture.checkpoints
            density, *x = graph.evaluate([graph.joined(mixture.intensity(x=places)), *places], self.point | columns)
            if len(bad := np.flatnonzero(~(density >= -1e-13 * np.median(np.abs(density))))):
                place = mixture.region.place(np.array(x)[:, bad[0]])
                raise ModelError(f"the density is negative or not a number at {place}" + (f" for {at}" if at else ""))
        if not math.isfinite(self.visible):
            raise ModelError(f"the yields or fractions are not finite at {at}")
        return self

    def intensity(self, x: Array, terms: Iterable[int] | None = None) -> Array:
        """`x` has a row for each observable."""
        return self.column(self.mixture.intensity(terms), dict(zip(self.mixture.x, x, strict=True)))

    def leaf(self, number: int, x: Array) -> Array:
        """One leaf's normalised density."""
        (axis, leaf), own = self.mixture.leaves[number], self.mixture.x
        return self.column(leaf.at(own[axis]) / self.mixture.norms[number], {own[axis]: x})

    def project(self, axis: int, low: Array, high: Array, terms: Iterable[int] | None = None) -> Array:
        """The integrals over intervals of one observable, and over what is fitted of the others."""
        mixture = self.mixture
        return self.column(mixture.projected(axis, terms), {mixture.low[axis]: low, mixture.high[axis]: high})

    def edges(self, axis: int, even: int = 8) -> Array:
        """Panels across one observable's range, on each of which the density is smooth."""
        leaves = [leaf for own, leaf in self.mixture.leaves if own == axis]
        knots = [self.numbers(knot for leaf in leaves for knot in leaf.knots(*leaf.values))]
        for own, centre, width in self.mixture.peaks():
            if own == axis:
                knots.append(np.polyval(self.numbers([abs(width), centre]), LADDER))
        return panel_edges(self.mixture.region.pieces[axis], np.concatenate(knots), even)


def bin_columns(axes: Sequence[tuple[Array, Array]], kept: Any = ...) -> dict[Node, Array]:
    """The ends of the bins that intervals on each axis make together, or of the `kept` ones, by their variables."""
    chosen = np.indices([len(low) for low, _ in axes]).reshape(len(axes), -1)[:, kept]
    ends = (axis_variables(kind, len(axes)) for kind in ("low", "high"))
    return {node: axes[axis][side][chosen[axis]] for side, own in enumerate(ends) for axis, node in enumerate(own)}
