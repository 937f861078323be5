"""A shape on a region, flattened into a sum of products of leaves, with its derivatives."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import ModelError
from hepinfer.models.parametric import jets
from hepinfer.models.parametric.arguments import Variables, compute, unpack
from hepinfer.models.parametric.jets import Expansion, Jet
from hepinfer.models.parametric.peaks import Peak
from hepinfer.models.parametric.region import Region
from hepinfer.models.parametric.shape import Leaf, Shape
from hepinfer.stats.quadrature import panel_edges, product_rule, subdivide

CHECKS = 4000  # at most, of places where a density of several observables must not be negative


class Mixture:
    """`starts` are the starting values, and `hints` places on each axis where events lie."""

    @np.errstate(all="ignore")
    def __init__(self, shape: Shape, region: Region, starts: Variables, hints: Sequence[Array] = ()) -> None:
        self.region, self.hints = region, hints
        self.leaves: list[tuple[int, Leaf]] = []  # with the number of its observable
        self.terms = []  # a coefficient and the numbers of its leaves
        known: dict[tuple[int, int], int] = {}
        for coefficient, factors in shape.terms():
            named = {region.names[0] if name is None else name: leaf for name, leaf in factors.items()}
            if named.keys() != set(region.names):
                raise ModelError(
                    f"each part of the shape must describe {', '.join(region.names)}, but one describes "
                    + (", ".join(named) if None not in factors else "only one; use Product")
                )
            for axis, name in enumerate(region.names):
                if known.setdefault((axis, id(leaf := named[name])), len(self.leaves)) == len(self.leaves):
                    values = [np.ravel(compute(node, starts))[0] for node in leaf.nodes]
                    own = hints[axis] if len(hints) else np.zeros(0)
                    self.leaves.append((axis, leaf.bind(region.ranges[axis], values, own)))
            self.terms.append((coefficient, [known[axis, id(named[name])] for axis, name in enumerate(region.names)]))
        self.starts, self.cost = starts, sum(leaf.cost for _, leaf in self.leaves)
        self.intervals = [
            np.array([counted] if region.is_plain(axis) else [counted, *region.pieces[axis]]).T
            for axis, counted in enumerate(region.yield_ranges)
        ]

    @functools.cached_property
    def checkpoints(self) -> Array:
        """Fitted places, one in each column, where the sign of the density is watched."""
        state, most = State(self, self.starts), int(CHECKS ** (1 / len(self.region.names)))
        axes = []
        for axis, pieces in enumerate(self.region.pieces):
            places = subdivide(state.edges(axis, 32), 4 if len(self.region.names) == 1 else 1)
            places = places[self.region.visible(axis, places)]
            inset = 1e-12 * np.diff(places).clip(max=np.abs(places[1:]) + np.abs(places[:-1]))
            places[[0, -1]] += inset[0], -inset[-1]  # a density may be singular at an end
            axes.append(places[np.unique(np.linspace(0, len(places) - 1, most + len(pieces)).round().astype(int))])
        return product_rule(axes, axes)[0].T

    def watched(self, arguments: Iterable[tuple[Leaf, Sequence[Array]]], size: int) -> Array:
        """For each of `size` points, the checkpoints and the places to which the leaves' arguments move their peaks."""
        places = np.repeat(self.checkpoints[:, None], size, axis=1)
        peaks = [np.ravel(values[0]) for leaf, values in arguments if isinstance(leaf, Peak)]
        if len(places) > 1 or not peaks:
            return places
        moved = np.column_stack(peaks)
        return np.concatenate([places, np.where(self.region.visible(0, moved), moved, places[0, :, :1])[None]], axis=2)

    @np.errstate(all="ignore")
    def checked(self, variables: Variables) -> "State":
        """The state at one point; an error if the shape is not a density there."""
        state = State(self, variables)
        at = ", ".join(f"{name} = {value[0]:g}" for name, value in variables.items())
        for use in state.uses:
            if not np.all(use.valid):
                raise ModelError(
                    f"{use.leaf!r} is not defined, or has no positive, finite integral over its range"
                    + (f", at {at}" if at else "")
                )
        if state.may_be_negative():
            density = state.intensity(places := state.watched()).value[0]
            if len(bad := np.flatnonzero(~is_allowed(density))):
                place = self.region.place(places[:, 0, bad[0]])
                raise ModelError(f"the density is negative or not a number at {place}" + (f" for {at}" if at else ""))
        if not np.all(np.isfinite(state.visible)):
            raise ModelError(f"the yields or fractions are not finite at {at}")
        return state


def is_allowed(density: Array) -> Array:
    """Not negative, to rounding."""
    return density >= -1e-13 * np.median(np.abs(density), axis=-1, keepdims=True)


class Use(NamedTuple):
    """A leaf with its arguments' values."""

    axis: int
    leaf: Leaf
    values: list[Array]
    active: list[int]
    inner: list[Jet]
    prepared: Any
    norm: jets.Number  # its integral over the yield range
    share: jets.Number  # its integral over what is fitted, divided by the norm
    valid: Array


class State:
    """A mixture at T parameter points. Its expansions are functions of the numbers `inner`.

    The intensity is the density times `visible`, which for an extended shape is the expected number of fitted events.
    """

    def __init__(self, mixture: Mixture, variables: Variables) -> None:
        self.mixture = mixture
        self.size = len(jets.plain(next(iter(variables.values())))) if variables else 1
        self.uses = [self._use(axis, leaf, variables) for axis, leaf in mixture.leaves]
        self.valid = functools.reduce(np.logical_and, (use.valid for use in self.uses))
        self.amplitudes: list[jets.Number] = []
        self.visible: jets.Number = np.zeros(self.size)
        self.inner: list[Jet] = []
        for coefficient, members in mixture.terms:
            amplitude = seen = compute(coefficient, variables)
            for use in (self.uses[member] for member in members):
                amplitude, seen = amplitude / use.norm, seen if use.share is None else seen * use.share
            self.amplitudes.append(amplitude)
            self.visible = self.visible + seen
            self.inner += [amplitude] * isinstance(amplitude, Jet) + [
                jet for k in members for jet in self.uses[k].inner
            ]

    def _use(self, axis: int, leaf: Leaf, variables: Variables) -> Use:
        values, active, inner = unpack([compute(node, variables) for node in leaf.nodes], self.size)
        prepared, (low, high) = leaf.prepare(values, active), self.mixture.intervals[axis]
        integrals, counted = leaf.expand_integral(low, high, values, active, prepared), np.arange(len(low)) == 0
        norm = integrals.weighted(counted * 1.0, inner)
        share = integrals.weighted(~counted * 1.0, inner) / norm if len(low) > 1 else None
        valid = np.ravel(leaf.is_valid(*values)) & (jets.plain(norm) > 0) & (jets.plain(norm) < np.inf)
        return Use(axis, leaf, values, active, inner, prepared, norm, share, valid)

    def may_be_negative(self) -> bool:
        negative = any(np.any(jets.plain(amplitude) < 0) for amplitude in self.amplitudes)
        return negative or any(use.leaf.may_be_negative(*use.values) for use in self.uses)

    def watched(self) -> Array:
        return self.mixture.watched(((use.leaf, use.values) for use in self.uses), self.size)

    def edges(self, axis: int, even: int = 8) -> Array:
        """Panels across one observable's range, on each of which the density at the first point is smooth."""
        knots = [use.leaf.knots(*(float(v[0, 0]) for v in use.values)) for use in self.uses if use.axis == axis]
        return panel_edges(self.mixture.region.pieces[axis], np.concatenate(knots), even)

    def intensity(self, x: Array, terms: Sequence[int] | None = None) -> Expansion:
        """At `x` of shape (observables, T or 1, n); of all terms by default."""
        return self._assemble([part.exp() if use.leaf.logarithmic else part for use, part in self._leaves(x)], terms)

    def lifted(self, x: Array) -> tuple[Expansion, Array]:
        """The intensity divided by exp(shift), and that shift, for events so far out that it would underflow."""
        parts, total = list(self._leaves(x)), np.zeros((self.size, x.shape[-1]))
        shifts = []
        for axis in range(len(x)):
            own = [(use.leaf.logarithmic, part.value) for use, part in parts if use.axis == axis]
            shifts.append(np.max([value for _, value in own], axis=0) if all(flag for flag, _ in own) else 0 * total)
        leaves = [
            part._replace(value=part.value - shifts[use.axis]).exp() if use.leaf.logarithmic else part
            for use, part in parts
        ]
        return self._assemble(leaves, None), sum(shifts, total)

    def _leaves(self, x: Array) -> list[tuple[Use, Expansion]]:
        if x.shape[1] != self.size:
            x = np.broadcast_to(x, (len(x), self.size, x.shape[2]))
        return [(use, use.leaf.expand(x[use.axis], use.values, use.active, use.prepared)) for use in self.uses]

    def integrals(self, bins: Sequence[tuple[Array, Array, Array]], terms: Sequence[int] | None = None) -> Expansion:
        """Of the intensity. For each observable, `bins` has the low and high ends of intervals, and each bin's."""
        leaves = []
        for use in self.uses:
            low, high, chosen = bins[use.axis]
            part = use.leaf.expand_integral(low, high, use.values, use.active, use.prepared)
            leaves.append(part if len(bins) == 1 else _take(part, chosen))
        return self._assemble(leaves, terms)

    def project(self, axis: int, low: Array, high: Array, terms: Sequence[int] | None = None) -> Array:
        """At the first point, the integrals over intervals of one observable and over what is fitted of the others."""
        axes = [(low, high) if k == axis else tuple(pieces.T) for k, pieces in enumerate(self.mixture.region.pieces)]
        cells = self.integrals(grid_bins(axes), terms).value[0].reshape([len(ends[0]) for ends in axes])
        return cells.swapaxes(axis, 0).reshape(len(low), -1).sum(axis=1)

    def _assemble(self, leaves: list[Expansion], terms: Sequence[int] | None) -> Expansion:
        slopes = np.empty((len(self.inner), self.size, leaves[0].value.shape[-1]))
        value, blocks, row = np.zeros(slopes.shape[1:]), [], 0
        for term in range(len(self.amplitudes)) if terms is None else terms:
            product = functools.reduce(Expansion.times, (leaves[member] for member in self.mixture.terms[term][1]))
            amplitude = np.reshape(jets.plain(self.amplitudes[term]), (-1, 1))
            value += amplitude * product.value
            if isinstance(self.amplitudes[term], Jet):
                slopes[row] = product.value
                own = slice(row + 1, row := row + 1 + len(product.slopes))
                if len(product.slopes):
                    np.multiply(product.slopes, amplitude, out=slopes[own])
                    blocks.append((product, amplitude, own))

        def curvature(weights: Array) -> Array:
            total = np.zeros((self.size, len(slopes), len(slopes)))
            for product, amplitude, own in blocks:
                total[:, own, own] = product.curvature(weights) * amplitude[..., None]
                total[:, own.start - 1, own] = total[:, own, own.start - 1] = jets.sums(product.slopes, weights)
            return total

        return Expansion(value, slopes, curvature)


def _take(part: Expansion, chosen: Array) -> Expansion:
    def curvature(weights: Array) -> Array:
        return part.curvature(np.array([np.bincount(chosen, row, part.value.shape[-1]) for row in weights]))

    return Expansion(part.value[..., chosen], part.slopes[..., chosen], curvature)


def grid_bins(axes: Sequence[tuple[Array, Array]], kept: Array | None = None) -> list[tuple[Array, Array, Array]]:
    """The argument of `State.integrals` for all combinations of the intervals on each axis, or the `kept` ones."""
    if len(axes) == 1 and kept is None:
        return [(*axes[0], np.arange(len(axes[0][0])))]
    chosen = np.indices([len(low) for low, _ in axes]).reshape(len(axes), -1)[:, ... if kept is None else kept]
    if len(axes) == 1:
        return [(axes[0][0][chosen[0]], axes[0][1][chosen[0]], np.arange(chosen.shape[1]))]
    return [(low, high, own) for (low, high), own in zip(axes, chosen, strict=True)]
