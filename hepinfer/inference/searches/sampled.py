"""Tail probabilities from toys.

In the LHC convention the likelihood is the toys' own density. All toys are then pooled, and weighted under each
hypothesis by its likelihood over the mixture that generated them. Background toys thereby fill the signal's far tail.
Where neither hypothesis reaches the observed data, toys from points in between join the mixture: importance sampling.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.inference.searches.search import BANDS, Search, Verdict
from hepinfer.inference.searches.statistic import TestStatistic
from hepinfer.inference.searches.tails import Tails
from hepinfer.toys.checkpoint import Checkpoint
from hepinfer.toys.engine import Ensemble, Thrown, ToyRun, check_failures
from hepinfer.toys.outcomes import Outcomes

UNREACHED = 4.0  # -2 ln λ beyond which a hypothesis's own toys seldom resemble the observed data
GROUPS = 8  # into which toys are split to find the errors of the expected values


@dataclass(frozen=True)
class _Measure:
    """The statistic, then ln L at each point of the mixture."""

    statistic: TestStatistic
    points: Sequence[Array]

    def __call__(self, outcomes: Outcomes) -> Array:
        densities = [-0.5 * outcomes.model.evaluate_batch(point, outcomes.data) for point in self.points]
        return np.column_stack([self.statistic(outcomes), *densities])


class Sampled:
    name = "toys"

    def __init__(self, search: Search, toys: int, importance: bool, checkpoint: Checkpoint, **options: Any) -> None:
        """`options` are those of a ToyRun."""
        self._search, self.toys = search, toys
        self._weighted = importance and not search.draws_nuisances
        self._run = ToyRun(search.model, checkpoint=checkpoint, minimizer=search.minimizer, **options)

    def test(self, mu: float, toys: int | None = None) -> Verdict:
        if mu > self._search.stated_upper and not self._can_generate(self._search.point(mu)):
            return Verdict.impossible()
        return self._verdict(mu, 0.0, toys or self.toys)

    def discover(self) -> Verdict:
        return self._verdict(0.0, 1.0, self.toys)

    def _bridges(self, null: float, other: float) -> list[Array]:
        """Points whose toys resemble the observed data, where the hypotheses' own do not."""
        search = self._search
        observed = search.observed
        if search.discovery:
            best = search.estimate
            return [search.point(share * best) for share in (0.8, 1.0)] if observed.delta(null)[0] > UNREACHED else []
        if search.unbounded_best is None or search.unbounded_best[observed.indices[0]] > null:
            return []
        floor = search.model.twice_nll(search.unbounded_best)
        if min(observed.at(mu).twice_nll[0] for mu in (null, other)) - floor < UNREACHED:
            return []
        return [search.unbounded_best] if self._can_generate(search.unbounded_best) else []

    def _can_generate(self, point: Array) -> bool:
        """Not where a negative signal, or a probability above 1, leaves the model without a density."""
        try:
            self._search.model.generate(point, np.random.default_rng(0), 1)
        except InputError:
            return False
        return True

    def _verdict(self, null: float, other: float, toys: int) -> Verdict:
        search = self._search
        points = [search.point(null), search.point(other), *(self._bridges(null, other) if self._weighted else ())]
        priors = search.draws_nuisances
        sizes = [toys, toys, *[max(toys // 2, 1)] * (len(points) - 2)]
        ensembles = [Ensemble(f"{null:.12g}/{k}", point, sizes[k], null, priors) for k, point in enumerate(points)]
        thrown = self._run.throw(_Measure(search.statistic, points if self._weighted else ()), *ensembles)
        return _estimate(search, search.observed_statistic(null), thrown, self._weighted)


def _estimate(search: Search, observed: float, thrown: list[Thrown], weighted: bool) -> Verdict:
    sizes = np.array([len(part.failed) for part in thrown])
    source = np.repeat(np.arange(len(thrown), dtype=np.int8), sizes)
    measured = np.concatenate([part.measured for part in thrown]).reshape(len(source), -1)
    failed = np.concatenate([part.failed for part in thrown]) | np.isnan(measured[:, 0])
    check_failures(failed)
    if weighted:
        logs = measured[:, 1:3].T - functools.reduce(np.logaddexp, (measured[:, 1:] + np.log(sizes)).T)
    else:
        logs = np.where(source == np.arange(2)[:, None], 0.0, -np.inf)
    lost = math.exp(logsumexp(logs[0][failed]) - logsumexp(logs[0])) if failed.any() else 0.0
    statistics, logs, source = measured[~failed, 0], logs[:, ~failed], source[~failed]
    del measured
    expected_errors = _expected_errors(statistics, logs, search.discovery)

    tails = Tails(statistics, *logs)
    log_tails = tails.log_tails(observed)
    in_tail = np.zeros(len(source), bool)
    in_tail[tails.order[: tails.count(observed)]] = True
    # Each toy's influence on the logarithm of each tail; their spread within each ensemble gives the errors.
    influences = []
    for log_weights, log_total, log_tail in zip(logs, tails.log_totals, log_tails, strict=True):
        share = log_weights - log_total
        reached = in_tail & (log_tail > -math.inf)
        influences.append(np.exp(np.where(reached, share, -np.inf) - max(log_tail, -1e300)) - np.exp(share))

    def error(influence: Array) -> float:
        parts = [influence[source == k] for k in range(len(thrown))]
        return math.sqrt(sum(len(part) * part.var() for part in parts if len(part)))

    is_bound = log_tails[0] == -math.inf
    log_bound = math.log(-math.expm1(math.log(0.05) / sizes[0]))  # on a tail without a toy, at 95% confidence
    log_null = log_bound if is_bound else log_tails[0]
    bounds = [log_bound if search.discovery else min(log_bound - log_ndtr(band), 0.0) for band in BANDS]
    expected = np.array(tails.expected(search.discovery))
    return Verdict(
        observed,
        log_null,
        log_tails[1],
        tuple(np.where(expected > -np.inf, expected, bounds).tolist()),
        null_error=1.0 if is_bound else error(influences[0]),
        other_error=error(influences[1]),
        cls_error=1.0 if is_bound else error(influences[0] - influences[1]),
        expected_errors=expected_errors,
        is_bound=is_bound,
        toys=int(sizes.sum()),
        failed=int(failed.sum()),
        failure_shift=lost * max(math.exp(log_null), -math.expm1(log_null)),
    )


def _expected_errors(statistics: Array, logs: Array, discovery: bool) -> tuple[float, ...]:
    """A jackknife over groups of toys, which includes the error of the quantiles themselves."""
    if len(statistics) < 4 * GROUPS:
        return (1.0,) * len(BANDS)
    order = np.argsort(-statistics, kind="stable")
    kept = (order[order % GROUPS != group] for group in range(GROUPS))
    replicas = np.array([Tails(statistics[rows], *logs[:, rows]).expected(discovery) for rows in kept])
    finite = np.isfinite(replicas).all(axis=0)
    return tuple(np.where(finite, np.where(finite, replicas, 0.0).std(axis=0) * math.sqrt(GROUPS - 1), 1.0).tolist())
