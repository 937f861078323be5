"""A TF1 as a distribution: its quantiles and random numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import hepinfer.root
from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.base import doubles, parse_options, store_array, with_defaults
from hepinfer.root.functions.calculus import Calculus, integrate
from hepinfer.root.functions.parabolas import Parabolas
from hepinfer.root.generators import chosen
from hepinfer.solve.crossing import roots_between
from hepinfer.stats import quadrature


class Sampling(Calculus):
    def _cumulative(self, integrals: Array) -> Array:
        sums = np.concatenate([[0.0], np.abs(integrals).ravel(order="F").cumsum()])
        if not 0 < sums[-1] < math.inf:
            raise InputError(f"the integral of {self._name} is {sums[-1]:g}, so it is not a distribution")
        if integrals.sum() < 0.999 * sums[-1]:
            raise InputError(f"{self._name} is negative in part of its range, so it is not a distribution")
        return sums

    def GetQuantiles(self, count: int, quantiles: Any, levels: Any) -> int:
        edges = np.linspace(*self.ranges[0], self._points + 1)
        sums = self._cumulative(integrate(self.sample, edges))
        areas = np.clip(doubles(levels, count), 0, 1) * sums[-1]
        cells = np.minimum(np.searchsorted(sums, areas, side="right") - 1, self._points - 1)

        @np.errstate(all="ignore")
        def excess(x: Array) -> Array:
            return sums[cells] + np.abs(quadrature.integrate(self.sample, edges[cells], x, edges)) - areas

        store_array(
            quantiles, roots_between(excess, edges[cells], edges[cells + 1], 1e-12 * (edges[1] - edges[0])).tolist()
        )
        return count

    def _parabolas(self, option: str) -> Parabolas:
        options, (low, high) = parse_options(option, "LOG LIN", "TF1::GetRandom"), self.ranges[0]
        logarithmic = low > 0 and ("LOG" in options or (high / low > self._points and "LIN" not in options))
        return Parabolas(lambda x: self._cumulative(integrate(self.sample, x)), low, high, self._points, logarithmic)

    def GetRandom(self, *arguments: Any) -> float:
        """Optionally a lower and an upper end, then a generator, then "LOG" or "LIN" for the table."""
        return self._shortcut(Sampling.GetRandom, self._sampler)(*arguments)

    def _sampler(self) -> Callable[..., float]:
        tables, state = self._tables, self.parameters.tobytes

        def draw(*arguments: Any) -> float:
            if arguments or (kept := tables.get("")) is None or kept[0] != state():
                return self._draw(*arguments)
            return kept[1].quantile(hepinfer.root.gRandom.Rndm())

        return draw

    def _draw(self, *arguments: Any) -> float:
        has_ends = bool(arguments) and np.isscalar(arguments[0])
        generator, option = with_defaults(arguments[2 * has_ends :], None, "")
        table, generator = self._table(option or "", lambda: self._parabolas(option)), chosen(generator)
        if not has_ends:
            return table.quantile(generator.Rndm())
        low, high = arguments[:2]
        if high <= max(low, self.GetXmin()) or low >= self.GetXmax():
            raise InputError(f"({low:g}, {high:g}) is not within the range of {self._name}")
        first, last = table.shares_around(max(low, self.GetXmin()), min(high, self.GetXmax()))
        for _ in range(1_000_000 if last - first > 1e-13 else 0):
            if low <= (x := table.quantile(generator.Uniform(first, last))) <= high:
                return x
        raise InputError(f"too little of {self._name} lies between {low:g} and {high:g}; make that its range")
