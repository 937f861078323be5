"""The Python side of the solver: it lays out the parameters, owns one thread's memory, and calls the kernels."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import ModelError
from hepinfer.jit.interrupts import this_thread
from hepinfer.solve import blas, descent, metric, minimum
from hepinfer.solve.algebra import BLAS_FROM
from hepinfer.solve.minimum import MINIMA_AND_RESTARTS, Job
from hepinfer.solve.workspace import GRAM, HISTORY, RESTARTS, TASKS, TRIANGULAR, WOODBURY, Work

GROUPED_FROM = 500  # parameters; fewer are quicker as one dense matrix
SMALLEST_GROUP = 32  # smaller ones are joined, since each costs a pass over the shared parameters' matrix
PRODUCTS_PER_EFFORT = 25  # with BLAS
LEAST_COST, MOST_COST = 8, 60  # of a metric, in evaluations; a cheaper one is renewed whenever that helps
MOST_ENTRIES = 300_000_000  # of a matrix: 2.4 GB


class Arrangement(NamedTuple):
    """The parameters that are not local: first those that groups share, then each group's own."""

    order: Array
    group_start: Array


def arrange(size: int, blocks: Sequence[Array]) -> Arrangement:
    """Find groups of parameters that meet only through shared ones. Each of `blocks` lists some that meet directly.

    The shared ones are taken to be those in the most blocks, as many as makes the factorisation cheapest.
    """
    best, least_cost = Arrangement(np.arange(size), np.array([size])), size**3 / 2
    if size < GROUPED_FROM or len(blocks) < 2:
        return best
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    parameter, block = np.concatenate(blocks), np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    uses = np.bincount(parameter, minlength=size)
    for most_uses in 2 ** np.arange(len(blocks).bit_length()):
        is_shared = uses > most_uses
        is_shared[uses.argmax()] = True
        own = ~is_shared[parameter]
        links = coo_array((np.ones(own.sum()), (parameter[own], size + block[own])), (size + len(blocks),) * 2)
        label = np.where(is_shared, -1, connected_components(links, directed=False)[1][:size])
        order = np.argsort(label, kind="stable")
        starts = [shared := int(is_shared.sum())]
        for end in [*(np.flatnonzero(np.diff(label[order])) + 1), size]:
            if end - starts[-1] >= (SMALLEST_GROUP if end < size else 1):
                starts.append(end)
        sizes = np.diff(starts).astype(float)
        if (cost := shared**3 + 3 * sizes @ (sizes + shared) ** 2) < least_cost:
            best, least_cost = Arrangement(order, np.array(starts)), cost
    return best


class Needs(NamedTuple):
    """What the terms of a likelihood ask of the solver."""

    rows: int  # of the metric, in all
    most_rows: int  # that are handed over at once
    widest: int  # the most parameters of such rows
    effort: int  # of one evaluation, roughly in nanoseconds
    keeps_digits: bool  # whether nearly collinear parameters are to be expected
    is_smooth: bool  # whether there are neither local parameters nor kinks


def allocate(size: int, arrangement: Arrangement, needs: Needs, terms: int, sources: int, **given: Any) -> Work:
    """For `size` parameters, the local ones included. Pages that are never touched cost no memory."""
    n, starts = len(arrangement.order), arrangement.group_start
    column = np.arange(n)
    for first, last in itertools.pairwise(starts):
        column[first:last] -= first - starts[0]
    width = int(column.max(initial=-1)) + 1
    if max(n * width, (size - n) * needs.widest) > MOST_ENTRIES:
        raise ModelError(f"the model is too large: {size:,} parameters, {n:,} of which act on several bins")
    is_wide = needs.rows < (n if n < GROUPED_FROM else n // 2) and len(starts) == 1
    form = TRIANGULAR if needs.keeps_digits else WOODBURY if is_wide else GRAM
    wide = (needs.rows, n) if form == WOODBURY else None
    is_large = max(n**3 / 3, needs.widest**2 * needs.most_rows) > BLAS_FROM
    products = (
        needs.rows * needs.widest**2 + n * width**2 if form == GRAM and needs.effort and not needs.is_smooth else 0
    )
    cost = min(products // (PRODUCTS_PER_EFFORT * needs.effort + 1), MOST_COST)
    vectors = dict.fromkeys(("x", "lower", "upper", "fallback", "gradient", "observed", "stiffness"), size)
    vectors |= dict.fromkeys(("diagonal", "scale", "information", "held", "direction", "columns", "places"), n)
    work = Work(
        size=n,
        routines=(terms, TASKS),
        terms=terms,
        sources=sources,
        aborted=this_thread.watch.aborted,
        watch=this_thread.watch,
        effort_per_call=needs.effort,
        box=(2, size),
        restarts=RESTARTS * n,
        form=form,
        linear_algebra=metric.linear_algebra.address,
        form_routine=0 if form == GRAM else (metric.woodbury if wide else metric.triangular).address,
        blas=blas.addresses() if is_large else None,
        blas_arguments=12,
        group_start=starts,
        column=column,
        matrix=(n, width),
        factor=(n, width),
        triangle=(n, n) if form == TRIANGULAR else None,
        wide=wide,
        scaled=wide,
        small=needs.rows if wide else 0,
        rows=(needs.most_rows, needs.widest),
        weights=needs.most_rows,
        weighted=(needs.most_rows, needs.widest),
        panel=(n, max(needs.most_rows, n)) if form == TRIANGULAR else None,
        product=(needs.widest, needs.widest),
        descend=descent.descend.address,
        exact_after=12 if needs.is_smooth else 30 + 2 * cost,  # a binned model's Hessian costs dozens of gradients
        metric_cost=cost if cost >= LEAST_COST else 0,
        is_smooth=needs.is_smooth,
        previous=(2, n),
        steps=(HISTORY, n),
        changes=(HISTORY, n),
        history=(2, HISTORY),
        tally=3,
        **vectors,
        **given,
    )
    return work


class Found(NamedTuple):
    """For each row of work."""

    values: Array
    nll: Array
    converged: Array
    on_edge: Array
    restarts: Array | None  # by row and RESTARTS × the solver's parameter: other values to try, or NaN


class Solver:
    """One thread's memory for a likelihood. `order` gives the model's index of each of its parameters."""

    def __init__(self, work: Work, order: Array, measured: Array, records: list[Any]) -> None:
        self.work, self.order, self.records = work, order, records
        self._measured, self._fallback, self._patience = measured, np.zeros(0), 300 + 3 * work.size
        self._job = self._new_job(1)
        self._uses_blas = len(work.blas) > 0

    def _new_job(self, rows: int) -> Job:
        self._settings: tuple[Any, ...] = ()  # as the job has them
        by_parameter = dict.fromkeys(("values", "lower", "upper"), (rows, len(self.order)))
        return Job(
            work=self.work,
            order=self.order,
            measured=self._measured,
            sources=(rows, len(self.work.sources)),
            auxiliary=(rows, len(self._measured)),
            outcome=(3, rows),
            restarts=(rows, len(self.work.restarts)),
            **by_parameter,
        )

    def start_from(self, fallback: Array) -> None:
        """Name the point to which a fit goes if the model is not defined at its start."""
        if fallback is not self._fallback:
            self._fallback, self.work.fallback[:] = fallback, fallback[self.order]

    def run(
        self,
        task: int,
        data: tuple[Array, Array],
        values: Array,
        box: tuple[Array, Array],
        tolerance: float = 0.0,
        patience: int = 0,
    ) -> Found:
        """Do a task of `minimum.run`. `data` are the sources and the auxiliary measurements; all arrays broadcast."""
        count = len(values) if len(data[0]) == 1 and values.ndim > 1 else len(data[0])
        if count > len(self._job.values):
            self._job = self._new_job(count)
        job, boxes = self._job, count if box[0].ndim > 1 else 1
        if (settings := (count, boxes == 1, tolerance, patience or self._patience)) != self._settings:
            job.count, job.has_one_box, job.tolerance, job.patience = self._settings = settings
        job.sources[:count], job.auxiliary[:count], job.values[:count] = *data, values
        job.lower[:boxes], job.upper[:boxes] = box
        if self._uses_blas:
            with blas.one_thread:
                suggested = minimum.run(task, job)
        else:
            suggested = minimum.run(task, job)
        nll, converged, on_edge = job.outcome[:, :count]
        restarts = job.restarts[:count].copy() if task == MINIMA_AND_RESTARTS and suggested else None
        return Found(job.values[:count].copy(), nll.copy(), converged > 0, on_edge > 0, restarts)
