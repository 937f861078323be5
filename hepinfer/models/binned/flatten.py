"""From channels and modifiers to the arrays of the Poisson term. Modifiers with no effect are dropped."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from hepinfer import graph
from hepinfer.arrays import Array
from hepinfer.errors import ModelError, UnsupportedError
from hepinfer.likelihood.constraints import Constraint
from hepinfer.likelihood.poisson import layout
from hepinfer.likelihood.poisson.term import PoissonTerm
from hepinfer.models.binned.elimination import BinNames, bin_factors, local_parameters
from hepinfer.models.binned.formula import read_formula
from hepinfer.models.binned.inputs import place
from hepinfer.models.binned.modifiers import BinShifts, Formula, Lumi, NormFactor
from hepinfer.models.binned.prepared import Prepared, Slot
from hepinfer.models.binned.spec import Channel, Sample

MONOTONIC = 0.2  # the even part of a systematic's effect, beside the odd part, below which it has one best value


def flatten(
    channels: Sequence[Channel],
    names: Collection[str],
    constraints: Mapping[str, Constraint],
    bin_names: BinNames,
    used_elsewhere: Collection[str] = (),
) -> PoissonTerm:
    """Cells come in the order of channels, samples and bins. What is `used_elsewhere` cannot be local."""
    local = local_parameters(channels, bin_names, constraints, used_elsewhere)
    shared = [name for name in names if name not in local]
    terms = _Terms({name: index for index, name in enumerate([*shared, *local])}, len(shared))
    bins, channel_start = 0, [0]
    for channel in channels:
        for sample in channel.samples:
            terms.add_sample(channel, sample, bins, bin_names)
        bins += len(channel.samples[0].nominal)
        channel_start.append(len(terms.rows))
    local_start = len(shared) + np.searchsorted(list(local.values()), np.arange(bins + 1))
    arrays = terms.arrays() | {"local_start": local_start}
    return PoissonTerm(shared, list(local), list(terms.formulas), channel_start, arrays)


class _Terms:
    """Collects the terms, sample by sample."""

    def __init__(self, index_of: Mapping[str, int], n_global: int) -> None:
        self.index_of, self.n_global = index_of, n_global
        self.formulas: dict[graph.Node, int] = {}
        self.slots: dict[Slot, int] = {}
        self.rows: list[tuple[int, ...]] = []
        self.floors: list[float] = []
        self.totals: list[float] = []
        self.logs: list[list[tuple[int, float]]] = []
        self.polynomials: list[list[tuple[int, float, float]]] = []
        self.shape_slots: list[list[int]] = []
        self.shape_weights: list[Array] = []
        self.cells: list[tuple[Array, list[int], list[int], Array]] = []  # nominal, factor, shift and its error
        self.n_cells = self.n_weights = 0
        self.sizes: list[float] = []  # for each term, the sum of its sample's squared yields

    def slot(self, slot: Slot) -> int:
        return self.slots.setdefault(slot, len(self.slots))

    def add_sample(self, channel: Channel, sample: Sample, first_bin: int, bin_names: BinNames) -> None:
        bins = len(sample.nominal)
        prepared: Prepared = sample.prepared
        factors = [
            read_formula(modifier)[0] if isinstance(modifier, Formula) else graph.variable(modifier.name)
            for modifier in prepared.others
            if isinstance(modifier, NormFactor | Lumi | Formula)
        ]
        logs = [(self.slot(slot), weight) for slot, weight in prepared.logs]
        polynomials = [(self.index_of[norm.name], norm.hi, norm.lo) for norm in prepared.polynomials]
        slots = [self.slot(slot) for slot in prepared.slots]
        local = [-1] * bins
        shared: dict[int, list[graph.Node]] = {}
        for names in bin_factors(channel, sample, bin_names):
            for index, name in enumerate(names):
                if name is not None and self.index_of[name] >= self.n_global:
                    local[index] = self.index_of[name]
                elif name is not None:
                    shared.setdefault(index, []).append(graph.variable(name))
        self.cells.append((prepared.morphed, local, *self._shifts(channel, sample)))

        size_squared = float(sample.nominal @ sample.nominal)
        renormalized = sample.renormalize and sample.nominal.sum() > 0
        flags = (
            layout.LOG_MORPH * sample.log_morph
            + layout.FLOORED * (sample.floor is not None)
            + layout.RENORMALIZED * renormalized
        )
        if shared and renormalized and bins > 1:
            raise UnsupportedError(f"{place(channel.name, sample.name)}: shared bin factors rule out renormalizing")
        # A global parameter on a single bin becomes an ordinary factor of a term of that bin alone.
        for start, size in [(index, 1) for index in range(bins)] if shared else [(0, bins)]:
            product = math.prod(factors + shared.get(start, []), start=graph.ONE)
            root = self.formulas.setdefault(product, len(self.formulas))
            self.rows.append((first_bin + start, size, self.n_cells, root, self.n_weights, int(flags)))
            self.floors.append(sample.floor or 0.0)
            self.totals.append(sample.nominal.sum() if renormalized else 0.0)
            self.logs.append(logs)
            self.sizes.append(size_squared)
            self.polynomials.append(polynomials)
            self.shape_slots.append(slots)
            self.shape_weights.append(prepared.weights[start : start + size].ravel())
            self.n_cells += size
            self.n_weights += size * len(slots)

    def _shifts(self, channel: Channel, sample: Sample) -> tuple[list[int], Array]:
        shifts, errors = [-1] * len(sample.nominal), np.zeros(len(sample.nominal))
        for modifier in sample.prepared.others:
            for index, name in enumerate(modifier.names) if isinstance(modifier, BinShifts) else ():
                if name is not None:
                    if shifts[index] >= 0:
                        raise ModelError(f"{place(channel.name, sample.name)}: bin {index} has more than one shift")
                    shifts[index], errors[index] = self.index_of[name], modifier.errors[index]
        return shifts, errors

    def _monotonic(self, logs: Array, polynomials: Array) -> Array:
        """Whether the even part of each parameter's effect on the yields is small beside the odd part."""
        place_of = np.array([2 * self.index_of[name] + (kind != layout.LINEAR) for name, kind, _ in self.slots], int)
        squares = np.zeros(2 * len(self.index_of))  # odd and even, by parameter
        for slots, weights in zip(self.shape_slots, self.shape_weights, strict=True):
            if slots:
                np.add.at(squares, place_of[slots], np.square(weights).reshape(-1, len(slots)).sum(axis=0))
        sizes = np.repeat(self.sizes, list(map(len, self.logs)))
        np.add.at(squares, place_of[logs[:, 0].astype(int)], sizes * logs[:, 1] ** 2)
        sizes, (parameter, hi, lo) = np.repeat(self.sizes, list(map(len, self.polynomials))), polynomials.T
        np.add.at(squares, 2 * parameter.astype(int), sizes * (hi - lo) ** 2 / 4)
        np.add.at(squares, 2 * parameter.astype(int) + 1, sizes * (hi + lo - 2) ** 2 / 4)
        return squares[1::2] < MONOTONIC**2 * squares[::2]

    def arrays(self) -> dict[str, Any]:
        def starts(rows: Sequence[Sequence[Any]]) -> Array:
            return np.cumsum([0, *map(len, rows)], dtype=np.int64)

        nominal, factor, shift, error = (np.concatenate(column) for column in zip(*self.cells, strict=True))
        logs = np.array([entry for row in self.logs for entry in row]).reshape(-1, 2)
        polynomials = np.array([entry for row in self.polynomials for entry in row]).reshape(-1, 3)
        return {
            "monotonic": self._monotonic(logs, polynomials),
            "slot_parameter": np.array([self.index_of[name] for name, _, _ in self.slots], np.uint32),
            "slot_kind": np.array([kind for _, kind, _ in self.slots], np.int64),
            "slot_width": np.array([width for _, _, width in self.slots], float),
            "term": np.array(self.rows, np.int64),
            "term_floor": np.array(self.floors, float),
            "term_total": np.array(self.totals, float),
            "log_start": starts(self.logs),
            "log_slot": logs[:, 0].astype(np.uint32),
            "log_weight": logs[:, 1],
            "polynomial_start": starts(self.polynomials),
            "polynomial_parameter": polynomials[:, 0].astype(np.uint32),
            "polynomial": _code4(polynomials[:, 1], polynomials[:, 2]),
            "shape_start": starts(self.shape_slots),
            "shape_slot": np.array([slot for row in self.shape_slots for slot in row], np.uint32),
            "shape_weight": np.concatenate(self.shape_weights),
            "nominal": nominal,
            "cell_factor": factor.astype(np.int64),
            "cell_shift": shift.astype(np.int64)[: len(shift) if shift.max() >= 0 else 0],  # empty if there is none
            "cell_error": error,
            "is_shift": np.isin(np.arange(len(self.index_of)), shift),
        }


def _code4(hi: Array, lo: Array) -> Array:
    """The polynomial that is 1 at 0, and meets hi^a at +1 and lo^-a at -1 in value, slope and curvature."""
    power = np.arange(1, 7)
    at_plus = np.array([np.ones(6), power, power * (power - 1)])
    at_minus = at_plus * (-1.0) ** (power - np.arange(3)[:, None])
    up, down = np.log(hi), -np.log(lo)
    targets = np.array([hi - 1, hi * up, hi * up**2, lo - 1, lo * down, lo * down**2])
    return np.vstack([np.linalg.solve(np.vstack([at_plus, at_minus]), targets), up, down]).T
