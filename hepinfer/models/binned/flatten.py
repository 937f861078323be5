"""From channels and modifiers to the engine's arrays. Modifiers with no effect are dropped."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.engine import layout as engine
from hepinfer.engine.formulas import PARAMETER
from hepinfer.errors import ModelError, UnsupportedError
from hepinfer.models.binned.elimination import BinNames, bin_factors, local_parameters
from hepinfer.models.binned.formula import Nodes, Tree, formula_tree
from hepinfer.models.binned.inputs import place
from hepinfer.models.binned.modifiers import BinShifts, Formula, Lumi, NormFactor
from hepinfer.models.binned.prepared import Prepared, Slot
from hepinfer.models.binned.spec import Channel, Constraint, GaussianConstraint, Sample
from hepinfer.models.parameters import Parameters

MONOTONIC = 0.2
MOST_ENTRIES = 300_000_000  # (bins + parameters) × the parameters that are not per-bin: about 7 GB of scratch space


def flatten(
    channels: Sequence[Channel], parameters: Parameters, constraints: Mapping[str, Constraint], bin_names: BinNames
) -> engine.Layout:
    """Cells come in the order of channels, samples and bins; auxiliary data follow the bins as in `constraints`."""
    local = local_parameters(channels, bin_names, constraints)
    names = [*(name for name in parameters if name not in local), *local]
    n_global, bins = len(names) - len(local), sum(len(channel.samples[0].nominal) for channel in channels)
    if (bins + len(names)) * n_global > MOST_ENTRIES:
        raise ModelError(
            f"the model is too large: {bins} bins and {len(names)} parameters, {n_global} of which act on several bins"
        )
    terms = _Terms({name: index for index, name in enumerate(names)}, n_global)
    first = 0
    for channel in channels:
        for sample in channel.samples:
            terms.add_sample(channel, sample, first, bin_names)
        first += len(channel.samples[0].nominal)

    order = np.array([parameters.index(name) for name in names], np.int64)
    kind, strength = np.zeros(len(names), np.int64), np.zeros((len(names), 2))
    auxiliary_index = np.full(len(names), -1, np.int64)
    for position, (name, constraint) in enumerate(constraints.items(), bins):
        index = terms.index_of[name]
        auxiliary_index[index] = position
        if isinstance(constraint, GaussianConstraint):
            kind[index] = engine.GAUSSIAN
            strength[index] = constraint.sigma**-2, (constraint.sigma_below or constraint.sigma) ** -2
        else:
            kind[index], strength[index] = engine.POISSON, constraint.rate
    return engine.Layout(
        n_global=n_global,
        order=order,
        fallback=parameters.start[order],
        constraint=kind,
        strength=strength,
        auxiliary_index=auxiliary_index,
        local_start=n_global + np.searchsorted(list(local.values()), np.arange(bins + 1)).astype(np.int64),
        **terms.arrays(),
    )


class _Terms:
    """Collects the terms, sample by sample."""

    def __init__(self, index_of: Mapping[str, int], n_global: int) -> None:
        self.index_of, self.n_global = index_of, n_global
        self.nodes = Nodes(index_of)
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
            formula_tree(modifier) if isinstance(modifier, Formula) else (PARAMETER, modifier.name)
            for modifier in prepared.others
            if isinstance(modifier, NormFactor | Lumi | Formula)
        ]
        logs = [(self.slot(slot), weight) for slot, weight in prepared.logs]
        polynomials = [(self.index_of[norm.name], norm.hi, norm.lo) for norm in prepared.polynomials]
        slots = [self.slot(slot) for slot in prepared.slots]
        local = [-1] * bins
        shared: dict[int, list[Tree]] = {}
        for names in bin_factors(channel, sample, bin_names):
            for index, name in enumerate(names):
                if name is not None and self.index_of[name] >= self.n_global:
                    local[index] = self.index_of[name]
                elif name is not None:
                    shared.setdefault(index, []).append((PARAMETER, name))
        self.cells.append((prepared.morphed, local, *self._shifts(channel, sample)))

        size_squared = float(sample.nominal @ sample.nominal)
        renormalized = sample.renormalize and sample.nominal.sum() > 0
        flags = (
            engine.LOG_MORPH * sample.log_morph
            + engine.FLOORED * (sample.floor is not None)
            + engine.RENORMALIZED * renormalized
        )
        if shared and renormalized and bins > 1:
            raise UnsupportedError(f"{place(channel.name, sample.name)}: shared bin factors rule out renormalizing")
        # A global parameter on a single bin becomes an ordinary factor of a term of that bin alone.
        for start, size in [(index, 1) for index in range(bins)] if shared else [(0, bins)]:
            root = self.nodes.product(factors + shared.get(start, []))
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
        place_of = np.array([2 * self.index_of[name] + (kind != engine.LINEAR) for name, kind, _ in self.slots], int)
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
        kinked = {self.index_of[name] for name, kind, _ in self.slots if kind == engine.KINKED}
        return {
            "has_floors": any(
                row[5] & engine.FLOORED and slots for row, slots in zip(self.rows, self.shape_slots, strict=True)
            ),
            "monotonic": self._monotonic(logs, polynomials),
            "kinked": np.array(sorted(kinked), np.int64),
            "slot_parameter": np.array([self.index_of[name] for name, _, _ in self.slots], np.uint32),
            "slot_kind": np.array([kind for _, kind, _ in self.slots], np.int64),
            "slot_width": np.array([width for _, _, width in self.slots], float),
            "node": np.array(self.nodes.rows, np.int64),
            "node_constant": np.array(self.nodes.constants),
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
