"""Counts in classes with a fixed total."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import chdtri, xlogy

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, ModelError
from hepinfer.models.model import Batch
from hepinfer.models.parametric.arguments import Declared, Variables, declared, unpack
from hepinfer.models.parametric.counted import CountedModel
from hepinfer.models.parametric.curves import Curve, first_call, signature
from hepinfer.models.parametric.differences import Differences
from hepinfer.models.parametric.jets import Expansion, Jet
from hepinfer.models.parametric.smooth import Constraints
from hepinfer.stats import costs


class _ByClass:
    """A function that lists probabilities, as a function of the class number."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, classes: Array, *values: Any) -> Array:
        listed = self.function(*values)
        if not np.ndim(values[0]):
            return np.asarray(listed, dtype=float)[classes.astype(int)]
        table = np.empty((*np.broadcast_shapes(*map(np.shape, values))[:-1], len(listed)))
        for k, item in enumerate(listed):
            table[..., k : k + 1] = item
        return np.take_along_axis(
            table, classes.astype(int).reshape((1,) * (table.ndim - classes.ndim) + classes.shape), -1
        )


class MultinomialModel(CountedModel):
    fixed_total = True

    def __init__(
        self, probabilities: Callable[..., Any], counts: Array, cost: str, given: Declared, constraints: Constraints
    ) -> None:
        self._bins = np.arange(len(counts))
        self._take(counts, None, cost)
        self.notes = tuple(self._cost_notes(counts))
        own = signature(probabilities, 0, list(declared(given)))
        self.data = np.append(counts, self._declare(own, own, given, constraints))
        starts = self.parameters.start.tolist()
        if np.shape(listed := first_call(probabilities, *starts)) != counts.shape:
            raise ModelError(f"the function gives {np.size(listed)} probabilities for {len(counts)} counts")
        self.curve = Curve(_ByClass(probabilities), [self._bins], starts)
        self._differences = Differences(self._probabilities, self.parameters.start)
        self.means(self.parameters.start)

    def _size(self, data: Array) -> int:
        return len(self.parameters) * len(data)

    def _probabilities(self, *values: Array) -> Array:
        return self.curve(self._bins, *values)

    def _predict(self, variables: Variables, observed: Array) -> tuple[Expansion, list[Jet]]:
        values, active, inner = unpack(list(variables.values()))
        shares = self._differences.expand(self._probabilities, values, active)
        sums = shares.value.sum(axis=-1)
        if len(wrong := np.flatnonzero(np.abs(sums - 1) > 1e-9 * np.abs(shares.value).sum(axis=-1))):
            point = self.parameters.named(np.array([value[wrong[0], 0] for value in values]))
            raise ModelError(f"the probabilities sum to {sums[wrong[0]]:.10g} and not to 1 at {point}")
        totals = observed.sum(axis=-1, keepdims=True)
        return shares.times(Expansion.linear(np.broadcast_to(totals, shares.value.shape))), inner

    def _constants(self, counts: Array) -> Array:
        return super()._constants(counts) - costs.saturated(counts.sum(axis=-1))

    @property
    def ndf(self) -> int:
        return super().ndf - 1

    def _law(self, values: Array) -> tuple[int, Array]:
        means = self._expectation(values)
        return round(means.sum()), means / means.sum()

    def _draw(self, values: Array, rng: np.random.Generator, size: int) -> Array:
        return rng.multinomial(*self._law(values), size)

    def enumerate(self, values: Array, tail: float, most: int) -> Batch | None:
        """One class after another, each binomial in what is left, while the summed deviance is within a χ² quantile."""
        if self.cost != "likelihood" or self.constraints:
            return None
        total, shares = self._law(values)
        budget = chdtri(len(shares) - 1, 0.1 * tail)
        rows, spent, left = np.zeros((1, 0)), np.zeros(1), np.array([float(total)])
        for share, rest in zip(shares[:-1], shares[::-1].cumsum()[::-1], strict=False):
            chance = share / rest if share else 0.0
            reach = np.sqrt(budget * left * chance * (1 - chance)) + budget / 2
            first, last = np.ceil(left * chance - reach).clip(0), np.floor(left * chance + reach).clip(max=left)
            sizes = (last - first + 1).astype(int)
            if sizes.sum() > 20 * most + 1000:
                return None
            parent = np.repeat(np.arange(len(rows)), sizes)
            count, left = first[parent] + np.arange(len(parent)) - (sizes.cumsum() - sizes)[parent], left[parent]
            sides = (count, left * chance), (left - count, left * (1 - chance))
            spent = spent[parent] + 2 * sum(xlogy(n, n) - xlogy(n, mean) for n, mean in sides)
            kept = spent <= budget
            rows, spent, left = np.column_stack([rows[parent], count])[kept], spent[kept], (left - count)[kept]
        return np.column_stack([rows, left]) if len(rows) <= most else None


def multinomial(
    probabilities: Callable[..., Any],
    counts: Any,
    *,
    cost: str = "likelihood",
    parameters: Declared = None,
    constraints: Constraints = None,
    poi: str | Sequence[str] | None = None,
) -> MultinomialModel:
    """`counts` in classes with the probabilities that `probabilities(a, b, ...)` lists."""
    observed = as_floats(counts, "the counts")
    if observed.ndim != 1 or len(observed) < 2 or not observed.sum() > 0:
        raise InputError("a multinomial model needs a list of two or more counts, not all zero")
    if (observed % 1).any() and not (observed.sum() > 1.5 and np.isclose(observed.sum(), observed.sum().round())):
        raise InputError(f"the counts sum to {observed.sum():g}; give numbers of events, not shares or weights")
    return MultinomialModel(probabilities, observed, cost, parameters, constraints).configure(poi)
