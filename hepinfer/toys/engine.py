"""The one toy engine: pseudo-experiments in blocks, each with a random stream of its own.

Toy number i of an ensemble is the same whatever the number of toys, of workers or of interruptions.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import FitError, PluginError
from hepinfer.fitting.profile import Profile, Value
from hepinfer.models.model import Model, check_model
from hepinfer.parallel.tasks import Workers, map_tasks
from hepinfer.stats.scalars import as_count
from hepinfer.toys.checkpoint import Checkpoint
from hepinfer.toys.outcomes import Outcomes
from hepinfer.toys.streams import DEFAULT_SEED, stream

BLOCK_SIZES = (250, 50, 10, 1)
BLOCK_NUMBERS = 1_000_000  # the most that one block's data may hold
MOST_TOYS = 100_000_000
MOST_FAILED = 0.05

Measure = Callable[[Outcomes], Array]  # one number, or one row, for each outcome
Progress = Callable[[int, int], None]  # toys finished, and toys planned so far


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`size` toys generated at the parameters' `values`, and handed to the measure with `tested` as their value.

    `key` names the random stream: equal keys give equal random numbers. With `priors`, nuisance parameters are drawn
    for each toy in place of the auxiliary data. `names` are the tested parameters; by default, the first of interest.
    """

    key: str
    values: Array
    size: int
    tested: Value = 0.0
    priors: bool = False
    names: Sequence[str] | None = None


class Thrown(NamedTuple):
    measured: Array  # what the measure returned, for each toy
    failed: Array  # whether one of its fits failed, also after retries


def _numbers(data: Any) -> int:
    if dataclasses.is_dataclass(data):
        return sum(_numbers(getattr(data, field.name)) for field in dataclasses.fields(data))
    if isinstance(data, tuple | list | Mapping):
        return sum(map(_numbers, data.values() if isinstance(data, Mapping) else data))
    return getattr(data, "size", 1)


def block_size(model: Model) -> int:
    numbers = _numbers(model.data)
    return next((size for size in BLOCK_SIZES if size * numbers <= BLOCK_NUMBERS), 1)


def check_count(toys: Any) -> int:
    return as_count(toys, "the number of toys", 1, MOST_TOYS)


def check_failures(failed: Array) -> None:
    if failed.mean() > MOST_FAILED:
        raise FitError(f"the fits to {failed.sum()} of {len(failed)} toys failed, also after retries")


def measure_outcomes(measure: Measure, outcomes: Outcomes) -> Array:
    """Apply a measure and check its shape. Returns its columns, followed by one that flags failed fits."""
    measured = np.asarray(measure(outcomes), dtype=float)
    if measured.ndim not in (1, 2) or len(measured) != len(outcomes):
        raise PluginError(f"a function of {len(outcomes)} outcomes returned an array of shape {measured.shape}")
    return np.column_stack([measured, outcomes.profile.failed])


class _Task(NamedTuple):
    position: int  # of the ensemble
    ensemble: Ensemble
    counts: dict[int, int]  # of toys, by block


def _run_task(model: Model, measure: Measure, seed: int, minimizer: str, task: _Task) -> Array:
    ensemble, size = task.ensemble, block_size(model)
    generate = model.generate_from_priors if ensemble.priors else model.generate
    blocks = [
        generate(ensemble.values, stream(seed, ensemble.key, block), size)[:count]
        for block, count in task.counts.items()
    ]
    batch = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    names = model.pois[:1] if ensemble.names is None else ensemble.names
    profile = Profile(model, batch, names=names, start=ensemble.values, minimizer=minimizer)
    return measure_outcomes(measure, Outcomes(profile, ensemble.tested))


class ToyRun:
    """Throws ensembles of one model. With a `checkpoint`, blocks that it holds are not run again."""

    def __init__(
        self,
        model: Model,
        *,
        seed: int = DEFAULT_SEED,
        workers: Workers = None,
        minimizer: str = "auto",
        checkpoint: Checkpoint | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._model, self._workers, self._checkpoint, self._progress = model, workers, checkpoint, progress
        self._seed, self._minimizer = seed, minimizer
        self._finished = self._planned = 0

    def _plan(self, ensemble: Ensemble) -> tuple[list[Array | None], dict[int, int]]:
        """Each block as the checkpoint holds it, or None; and the number of toys in each block that is missing."""
        size, total = block_size(self._model), check_count(ensemble.size)
        stored = self._checkpoint.blocks(ensemble.key) if self._checkpoint else {}
        counts = dict(enumerate(min(size, total - first) for first in range(0, total, size)))
        missing = {block: count for block, count in counts.items() if len(stored.get(block, ())) < count}
        return [None if block in missing else stored[block][:count] for block, count in counts.items()], missing

    def throw(self, measure: Measure, *ensembles: Ensemble) -> list[Thrown]:
        """The toys of each ensemble. A measure that returns one column gives a 1-D array."""
        blocks: list[list[Any]] = []
        tasks: list[_Task] = []
        for position, ensemble in enumerate(ensembles):
            stored, missing = self._plan(ensemble)
            blocks.append(stored)
            groups = itertools.groupby(missing.items(), lambda item: item[0] // self._model.blocks_per_call)
            tasks += [_Task(position, ensemble, dict(group)) for _, group in groups]
            self._planned += sum(missing.values())

        def keep(index: int, rows: Array) -> None:
            position, ensemble, counts = tasks[index]
            for (block, count), end in zip(counts.items(), itertools.accumulate(counts.values()), strict=True):
                blocks[position][block] = rows[end - count : end]
                if self._checkpoint:
                    self._checkpoint.store(ensemble.key, block, blocks[position][block])
            self._finished += len(rows)
            if self._progress:
                self._progress(self._finished, self._planned)

        run_task = functools.partial(_run_task, self._model, measure, self._seed, self._minimizer)
        map_tasks(run_task, tasks, self._workers, threads=self._model.releases_gil, done=keep)
        thrown = []
        for ensemble, own in zip(ensembles, blocks, strict=True):
            rows = np.concatenate(own + (self._checkpoint.merged_blocks(ensemble.key) if self._checkpoint else []))
            thrown.append(Thrown(rows[:, 0] if rows.shape[1] == 2 else rows[:, :-1], rows[:, -1] > 0))
        return thrown


def throw(
    model: Model,
    measure: Measure,
    *ensembles: Ensemble,
    seed: int = DEFAULT_SEED,
    workers: Workers = None,
    progress: Progress | None = None,
) -> list[Thrown]:
    """Generate each ensemble's toys and apply `measure` to them, a block of `Outcomes` at a time."""
    vector = check_model(model).parameters.vector
    ensembles = tuple(dataclasses.replace(own, values=vector(own.values)) for own in ensembles)
    return ToyRun(model, seed=seed, workers=workers, progress=progress).throw(measure, *ensembles)
