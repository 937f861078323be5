"""Mapping a function over tasks: here, on local threads or processes, or on a Dask cluster."""

import concurrent.futures
import functools
import itertools
import multiprocessing
import os
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, TypeVar

import hepinfer
from hepinfer.errors import HepinferError, InputError
from hepinfer.parallel.progress import Progress, draw_no_bars, silent

Task = TypeVar("Task")
Answer = TypeVar("Answer")
Workers = Any  # None, a count, a dask.distributed.Client or a scheduler's address
Record = Callable[[int, Any], None]

RESTARTS = 3  # of the local processes, when one of them is killed

_owners: list[int] = []  # the process that started local workers; a forked child inherits the pool, but not its threads


def map_tasks(
    function: Callable[[Task], Answer],
    tasks: Iterable[Task],
    workers: Workers = None,
    *,
    threads: bool = False,
    done: Callable[[int, Answer], None] | None = None,
    progress: Progress = silent,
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
        progress(len(answers) - len(pending), len(answers))

    workers = int(workers) if isinstance(workers, str) and workers.lstrip("-").isdigit() else workers
    if workers is not None and not isinstance(workers, Integral):
        _on_cluster(function, pending, workers, record)
    elif workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    elif workers in (None, 1) or len(pending) <= 1 or not (threads or _can_start_processes()):
        for index, task in list(pending.items()):
            record(index, function(task))
    elif threads:
        pool = concurrent.futures.ThreadPoolExecutor(int(workers), initializer=draw_no_bars)
        try:
            _on_pool(function, pending, pool, int(workers), record)
        finally:
            pool.shutdown(wait=False)
    else:
        _on_processes(function, pending, int(workers), record)
    return answers


def _can_start_processes() -> bool:
    return not multiprocessing.current_process().daemon and _owners in ([], [os.getpid()])


def _on_pool(function: Callable[[Any], Any], pending: dict[int, Any], pool: Any, count: int, record: Record) -> None:
    """Only a few tasks wait in the pool at a time, so that an interruption leaves little running."""
    waiting, running = iter(list(pending.items())), dict[concurrent.futures.Future[Any], int]()
    try:
        while pending:
            for index, task in itertools.islice(waiting, 2 * count - len(running)):
                running[pool.submit(function, task)] = index
            for future in concurrent.futures.wait(running, return_when=concurrent.futures.FIRST_COMPLETED).done:
                record(running.pop(future), future.result())
    finally:
        for future in running:
            future.cancel()


def _on_processes(function: Callable[[Any], Any], pending: dict[int, Any], count: int, record: Record) -> None:
    """loky's processes, unlike multiprocessing's, start from a script that has no `__main__` guard."""
    import loky

    _owners[:] = [os.getpid()]
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    for _ in range(RESTARTS + 1):
        pool = loky.get_reusable_executor(count, timeout=60, env=one_thread)
        try:
            return _on_pool(function, pending, pool, count, record)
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
    apply = functools.partial(_apply, installation())
    index_of = {workers.submit(apply, shared, (task,), pure=False): index for index, task in pending.items()}
    try:
        for future in distributed.as_completed(index_of, loop=workers.loop):
            record(index_of.pop(future), future.result())
    except distributed.KilledWorker as error:
        raise HepinferError(f"a task killed every Dask worker that ran it: {error}") from None
    finally:
        workers.cancel([shared, *index_of])


def _same(value: Any) -> Any:
    return value


@functools.cache
def installation() -> frozenset[str]:
    """The versions of hepinfer and of the packages that provide its plugins."""
    from importlib.metadata import entry_points

    packages = (entry.dist for entry in entry_points(group="hepinfer") if entry.dist)
    plugins = (f"{package.name} {package.version}" for package in packages if package.name != "hepinfer")
    return frozenset([f"hepinfer {hepinfer.__version__}", *plugins])


def _apply(wanted: frozenset[str], function: Callable[[Any], Any], wrapped_task: tuple[Any]) -> Any:
    """Each task checks its own worker, since workers join a cluster while it runs."""
    if (found := installation()) != wanted:
        there, here = (", ".join(sorted(own)) or "nothing" for own in (found - wanted, wanted - found))
        raise HepinferError(f"a Dask worker has {there} where this process has {here}; install the same on both")
    return function(wrapped_task[0])
