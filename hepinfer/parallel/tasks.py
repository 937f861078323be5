"""Mapping a function over tasks: here, on local threads or processes, or on a Dask cluster."""

import functools
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, TypeVar

from hepinfer.errors import HepinferError, InputError

Task = TypeVar("Task")
Answer = TypeVar("Answer")
Workers = Any  # None, a count, a dask.distributed.Client or a scheduler's address
Record = Callable[[int, Any], None]

RESTARTS = 3  # of the local processes, when one of them is killed


def map_tasks(
    function: Callable[[Task], Answer],
    tasks: Iterable[Task],
    workers: Workers = None,
    *,
    threads: bool = False,
    done: Callable[[int, Answer], None] | None = None,
) -> list[Answer]:
    """Return `function(task)` for each task, in order. `done(index, answer)` is called here as each one finishes.

    A count of workers means local processes, or threads if `threads` says that `function` releases the GIL.
    Workers do not see plugins registered from a script, so send implementations and not their names.
    """
    pending = dict(enumerate(tasks))
    answers: list[Any] = [None] * len(pending)

    def record(index: int, answer: Answer) -> None:
        answers[index] = answer
        del pending[index]
        if done is not None:
            done(index, answer)

    workers = int(workers) if isinstance(workers, str) and workers.lstrip("-").isdigit() else workers
    if workers is not None and not isinstance(workers, Integral):
        _on_cluster(function, pending, workers, record)
    elif workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    elif workers in (None, 1) or len(pending) <= 1:
        for index, task in list(pending.items()):
            record(index, function(task))
    elif threads:
        _on_local_scheduler(function, pending, record, num_workers=int(workers))
    else:
        _on_processes(function, pending, int(workers), record)
    return answers


def _on_local_scheduler(function: Callable[[Any], Any], pending: dict[int, Any], record: Record, **pool: Any) -> None:
    import dask.threaded

    graph = {("task", index): (functools.partial(function, task),) for index, task in pending.items()}
    after_each = (None, None, None, lambda key, answer, *_: record(key[1], answer), None)
    dask.threaded.get(graph, list(graph), callbacks=[after_each], **pool)


def _on_processes(function: Callable[[Any], Any], pending: dict[int, Any], count: int, record: Record) -> None:
    """loky's processes, unlike multiprocessing's, start from a script that has no `__main__` guard."""
    import loky

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    for _ in range(RESTARTS + 1):
        pool = loky.get_reusable_executor(count, timeout=60, env=one_thread)
        try:
            return _on_local_scheduler(function, pending, record, pool=pool)
        except loky.BrokenProcessPool:
            continue
    raise HepinferError(f"worker processes died {RESTARTS + 1} times; they may be running out of memory")


def _on_cluster(function: Callable[[Any], Any], pending: dict[int, Any], workers: Workers, record: Record) -> None:
    import distributed

    if isinstance(workers, str):
        try:
            client = distributed.Client(workers, set_as_default=False, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {workers!r}: {error}") from None
        with client:
            return _on_cluster(function, pending, client, record)
    if not isinstance(workers, distributed.Client):
        raise InputError(f"workers must be a count, a Dask client or a scheduler address, not {workers!r}")
    # A task, unlike scattered data, is recomputed if the worker that holds it dies.
    shared = workers.submit(functools.partial(_same, function), pure=False)
    index_of = {workers.submit(_apply, shared, (task,), pure=False): index for index, task in pending.items()}
    try:
        for future in distributed.as_completed(index_of, loop=workers.loop):
            record(index_of.pop(future), future.result())
    except distributed.KilledWorker as error:
        raise HepinferError(f"a task killed every Dask worker that ran it: {error}") from None
    finally:
        workers.cancel([shared, *index_of])


def _same(value: Any) -> Any:
    return value


def _apply(function: Callable[[Any], Any], wrapped_task: tuple[Any]) -> Any:
    return function(wrapped_task[0])
