"""Applying an ordering rule to a batch of outcomes."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, PluginError, unknown
from hepinfer.hooks.registry import lookup
from hepinfer.toys.outcomes import Outcomes


class Ordering:
    """A rule is `rule(outcomes) -> ranks`, higher ones admitted first, or `rule(outcomes, cl) -> accepted`.

    Ranks that differ by less than `tolerance` times their size are tied, and tied outcomes are admitted together.
    `options` go to the rule's further arguments; `others` are the names that a mistyped one may have meant.
    """

    def __init__(
        self, rule: str | Callable[..., Array], tolerance: float, options: Mapping[str, Any], others: Iterable[str] = ()
    ) -> None:
        self.rule, self.tolerance = lookup("ordering rule", rule), tolerance
        if not callable(self.rule):
            raise InputError(f"the ordering must be a name or a function, not {rule!r}")
        self.name = rule if isinstance(rule, str) else getattr(rule, "__name__", "custom")
        signature, self.options = inspect.signature(self.rule), dict(options)
        self.ranks = "cl" not in signature.parameters
        try:
            signature.bind(None, **options, **({} if self.ranks else {"cl": None}))
        except TypeError as error:
            known = [name for name in list(signature.parameters)[1:] if name != "cl"]
            wrong = [unknown("option", name, [*known, *others]) for name in options if name not in known]
            raise InputError(f"the ordering rule {self.name}: {wrong[0] if wrong else error}") from None

    def _call(self, outcomes: Outcomes, **level: float) -> Array:
        with np.errstate(invalid="ignore"):
            answer: Any = np.asarray(self.rule(outcomes, **level, **self.options))
        if answer.shape != (len(outcomes),) or answer.dtype.kind not in "biuf" or np.isnan(answer).any():
            raise PluginError(f"the ordering rule {self.name} must return one number, not NaN, for each outcome")
        if self.ranks and answer.dtype.kind == "b":
            raise PluginError(f"the ordering rule {self.name} returns an accepted set, so it must take an argument cl")
        return answer.astype(float if self.ranks else bool)

    def _tied_up_to(self, ranks: Array) -> Array:
        """For each rank, the highest that ties with it. A few enormous ranks must not set the scale for the rest."""
        sizes = np.where(np.isfinite(ranks), np.abs(ranks), 0)
        nonzero = sizes[sizes > 0]
        typical = np.partition(nonzero, len(nonzero) // 4)[len(nonzero) // 4] if nonzero.size else 0
        return ranks + self.tolerance * (sizes + min(typical, 1.0))

    def accepted(self, outcomes: Outcomes, cl: float) -> Array:
        """The accepted set: each outcome is in it if those of higher rank hold less than `cl`."""
        if not self.ranks:
            return self._call(outcomes, cl=cl)
        ranks = self._call(outcomes)
        order = np.argsort(ranks)
        at_most = np.cumsum(outcomes.probability[order])
        return at_most[np.searchsorted(ranks[order], self._tied_up_to(ranks), side="right") - 1] > 1 - cl

    def test(self, outcomes: Outcomes, cl: float, steps: int = 8) -> tuple[float, Array]:
        """The p-value of the observed outcome, and which outcomes are admitted before it.

        For a rule that returns sets the p-value is bisected in `steps` steps, starting at `cl`, so that it is always on
        the right side of 1 - cl.
        """
        if self.ranks:
            ranks = self._call(outcomes)
            before = ranks > self._tied_up_to(ranks)[outcomes.observed]
            return min(1.0, float(outcomes.probability[~before].sum())), before
        admits, excludes, trial = math.log((1 - cl) * 1e-4), 0.0, math.log(1 - cl)
        before, ever_admitted, ever_excluded = np.zeros(len(outcomes), bool), False, False
        for _ in range(steps):
            accepted = self._call(outcomes, cl=-math.expm1(trial))
            if accepted[outcomes.observed]:
                admits, ever_admitted = trial, True
            else:
                excludes, before, ever_excluded = trial, accepted, True
            trial = (admits + excludes) / 2
        return math.exp(trial) if ever_admitted and ever_excluded else float(ever_admitted), before
