"""Random numbers from histograms, and histograms filled at random. They consume the stream as ROOT does."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

import hepinfer.root
from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.base import store_each
from hepinfer.root.generators import TRandom, batches, chosen
from hepinfer.root.histograms.arithmetic import Arithmetic


class Sampling(Arithmetic):
    def _shares(self) -> list[float]:
        fractions = self._fractions()
        if self._has_negative_bins or not fractions[-1]:
            fault = "has negative bins" if self._has_negative_bins else "is empty"
            raise InputError(f"cannot draw random numbers from {self._name}, which {fault}")
        return fractions

    def _random_point(self, generator: TRandom | None) -> list[float]:
        fractions, generator = self._shares(), chosen(generator)
        u = generator.Rndm()
        rest = cell = bisect_right(fractions, u) - 1
        point: list[float] = []
        for axis in self._axes[: self.dimension]:
            rest, bin = divmod(rest, len(axis.edge_list) - 1)
            within = generator.Rndm() if point else (u - fractions[cell]) / (fractions[cell + 1] - fractions[cell])
            point.append(axis.edge_list[bin] + axis.GetBinWidth(bin + 1) * within)
        return point

    def GetRandom(self, generator: TRandom | None = None) -> float:
        if self.dimension > 1:
            raise InputError(f"{self._name} has {self.dimension} axes; use GetRandom{self.dimension}")
        return self._shortcut(Sampling.GetRandom, self._sampler)(generator)

    def _sampler(self) -> Callable[..., float]:
        store, pending, edges = self._store, self._pending, self._store.axes[0].edge_list
        checked = None

        def draw(generator: TRandom | None = None) -> float:
            nonlocal checked
            if pending or (shares := store.cumulative) is None or shares is not checked:
                shares = checked = self._shares()
            u = (generator or hepinfer.root.gRandom).Rndm()
            at = bisect_right(shares, u)
            low, below = edges[at - 1], shares[at - 1]
            return low + (edges[at] - low) * (u - below) / (shares[at] - below)

        return draw

    def GetRandom2(self, x: Any, y: Any, generator: TRandom | None = None) -> None:
        store_each((x, y), self._random_point(generator))

    def GetRandom3(self, x: Any, y: Any, z: Any, generator: TRandom | None = None) -> None:
        store_each((x, y, z), self._random_point(generator))

    def FillRandom(self, source: Any, ntimes: int = 5000, rng: TRandom | None = None) -> None:
        """From a function, the name of one, or a histogram."""
        from hepinfer.root.functions.classes import find_function

        generator, count = chosen(rng), int(ntimes)
        if not isinstance(source, Sampling):
            for size in batches(count):
                self._fill_from_function(find_function(source), generator.uniforms(size))
        elif source.dimension != self.dimension:
            raise InputError(f"cannot fill {self._name} from {source._name}, which has another number of axes")
        elif self.dimension > 1:
            for size in batches(count):
                self.fill_arrays(list(np.transpose([source._random_point(generator) for _ in range(size)])))
        elif count > 10 * self.GetNbinsX() and self._axes[0].same_bins(source._axes[0]):
            self._add_poisson_counts(source, count, generator)
        else:
            for size in batches(count):
                self.fill_arrays([np.interp(generator.uniforms(size), source._shares(), source._axes[0].edges)])

    def _fill_from_function(self, function: Any, uniforms: Array) -> None:
        axes = self._axes[: self.dimension]
        edges = [axis.edges[max(axis.GetFirst(), 1) - 1 : axis.GetLast() + 1] for axis in axes]
        integrals = function.bin_integrals(edges)
        sums = np.concatenate([[0.0], integrals.ravel(order="F").cumsum()])
        if not sums[-1] > 0 or (integrals < -1e-12 * sums[-1]).any():
            raise InputError(f"cannot fill {self._name}: {function.GetName()} is negative in a bin, or zero in all")
        if self.dimension == 1:
            self.fill_arrays([np.interp(uniforms, sums / sums[-1], edges[0])])
        else:  # at the bin centres, as in ROOT
            cells = np.searchsorted(sums / sums[-1], uniforms, side="right") - 1
            bins = np.unravel_index(cells, integrals.shape, order="F")
            self.fill_arrays([(each[bin] + each[bin + 1]) / 2 for each, bin in zip(edges, bins, strict=True)])

    def _add_poisson_counts(self, source: "Sampling", count: int, generator: TRandom) -> None:
        """ROOT's short cut for many entries: a Poisson count in each bin, then single entries added or removed."""
        source._shares()
        total = source.GetSumOfWeights()
        counts = np.array([generator.Poisson(y * count / total) for y in source.values().tolist()])
        excess = int(counts.sum()) - count
        while excess:
            bin, step = self.FindBin(source.GetRandom(generator)) - 1, 1 if excess < 0 else -1
            if counts[bin] + step >= 0:
                counts[bin] += step
                excess += step
        self._cells[:, 1:-1] += counts
        self.ResetStats()
