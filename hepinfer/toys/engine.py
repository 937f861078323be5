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
from hepinfer.models.model import Batch, Model, check_model
from hepinfer.parallel.progress import Progress, reporting, silent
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


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`size` toys generated at the parameters' `values`, and handed to the measure with `tested` as their value.

    `key` names the random stream: equal keys give equal random numbers. With `priors`, nuisance parameters are drawn
    for each toy in place of the auxiliary data. `names` are the tested parameters; by default, the first of interest.
    Fits start at `start`, by default at `values`.
    """

    key: str
    values: Array
    size: int
    tested: Value = 0.0
    priors: bool = False
    names: Sequence[str] | None = None
    start: Array | None = None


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
    parts: dict[int, slice]  # the toys to run, by block


def _generate(model: Model, ensemble: Ensemble, seed: int, block: int, part: slice) -> Batch:
    generate = model.generate_from_priors if ensemble.priors else model.generate
    return generate(ensemble.values, stream(seed, ensemble.key, block), block_size(model))[part]


def _run_task(model: Model, measure: Measure, seed: int, minimizer: str, task: _Task) -> Array:
    ensemble = task.ensemble
    blocks = [_generate(model, ensemble, seed, block, part) for block, part in task.parts.items()]
    batch = blocks[0] if len(blocks) == 1 else np.concatenate(list(map(np.asarray, blocks)))
    start = ensemble.values if ensemble.start is None else ensemble.start
    names = model.pois[:1] if ensemble.names is None else ensemble.names
    profile = Profile(model, batch, names=names, start=start, minimizer=minimizer)
    return measure_outcomes(measure, Outcomes(profile, ensemble.tested))


class ToyRun:
    """Throws ensembles of one model. With a `checkpoint`, blocks that it holds are not run again.

    A caller that may throw again sets `ahead` to the toys that it still expects, which `progress` gets in its total.
    """

    def __init__(
        self,
        model: Model,
        *,
        seed: int = DEFAULT_SEED,
        workers: Workers = None,
        minimizer: str = "auto",
        checkpoint: Checkpoint | None = None,
        progress: Progress = silent,
    ) -> None:
        self._model, self._workers, self._checkpoint, self._progress = model, workers, checkpoint, progress
        self._seed, self._minimizer = seed, minimizer
        self._finished = self._planned = self.ahead = 0

    def finish(self) -> None:
        """Say that no toys are ahead after all."""
        if self.ahead and self._finished:
            self._progress(self._finished, self._finished)
        self.ahead = 0

    def first_toys(self, ensemble: Ensemble) -> Batch:
        """The data of an ensemble's first block."""
        return _generate(self._model, ensemble, self._seed, 0, slice(ensemble.size))

    def _plan(self, ensemble: Ensemble) -> tuple[list[Array | None], dict[int, slice]]:
        """Each block as far as the checkpoint holds it, or None; and the toys that are missing from each."""
        size, total = block_size(self._model), check_count(ensemble.size)
        stored = self._checkpoint.blocks(ensemble.key) if self._checkpoint else {}
        counts = dict(enumerate(min(size, total - first) for first in range(0, total, size)))
        parts = {block: slice(len(stored.get(block, ())), count) for block, count in counts.items()}
        missing = {block: part for block, part in parts.items() if part.start < part.stop}
        return [stored[block][:count] if block in stored else None for block, count in counts.items()], missing

    def throw(self, measure: Measure, *ensembles: Ensemble) -> list[Thrown]:
        """The toys of each ensemble. A measure that returns one column gives a 1-D array."""
        blocks: list[list[Any]] = []
        tasks: list[_Task] = []
        for position, ensemble in enumerate(ensembles):
            stored, missing = self._plan(ensemble)
            blocks.append(stored)
            groups = itertools.groupby(missing.items(), lambda item: item[0] // self._model.blocks_per_call)
            tasks += [_Task(position, ensemble, dict(group)) for _, group in groups]
            self._planned += sum(part.stop - part.start for part in missing.values())

        def keep(index: int, rows: Array) -> None:
            position, ensemble, parts = tasks[index]
            ends = np.cumsum([part.stop - part.start for part in parts.values()])
            for block, new in zip(parts, np.split(rows, ends[:-1]), strict=True):
                earlier = blocks[position][block]
                blocks[position][block] = new if earlier is None else np.concatenate([earlier, new])
                if self._checkpoint:
                    self._checkpoint.store(ensemble.key, block, blocks[position][block])
            self._finished += len(rows)
            self._progress(self._finished, self._planned + self.ahead)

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
    with reporting(progress, "Toys") as report:
        return ToyRun(model, seed=seed, workers=workers, progress=report).throw(measure, *ensembles)
