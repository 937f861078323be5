"""Progress: the caller's own function, or a bar in a notebook and on a command's terminal."""

import contextvars
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

Progress = Callable[[int, int], None]  # the work finished, and the whole

QUIET_SECONDS = 1.0  # before a bar appears
REDRAW_SECONDS = 0.2  # in a notebook

_on_terminal = contextvars.ContextVar("bars on the terminal", default=False)
_nested = contextvars.ContextVar("an outer call reports", default=False)


def silent(finished: int, total: int) -> None:
    """The `progress=` that shows nothing."""


@contextmanager
def _setting(variable: contextvars.ContextVar[bool]) -> Iterator[None]:
    token = variable.set(True)
    try:
        yield
    finally:
        variable.reset(token)


def draw_no_bars() -> None:
    """For the rest of this thread, whose caller reports."""
    _nested.set(True)


def terminal_bars() -> Any:
    """A context in which calls without `progress=` draw on the terminal, if there is one."""
    return _setting(_on_terminal)


@contextmanager
def reporting(progress: Progress | None, label: str) -> Iterator[Progress]:
    """`progress`, or else a bar that appears after a while and leaves nothing behind. Inner calls draw none."""
    draw = _notebook_bar if _in_notebook() else _terminal_bar if _on_terminal.get() else None
    if progress is not None or draw is None or _nested.get():
        with _setting(_nested):
            yield silent if progress is None else progress
        return
    started, bar = time.monotonic(), None
    with _setting(_nested), ExitStack() as stack:

        def update(finished: int, total: int) -> None:
            nonlocal bar
            if bar is None and time.monotonic() >= started + QUIET_SECONDS:
                bar = stack.enter_context(draw(label))
            if bar is not None:
                bar(finished, total)

        yield update


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextmanager
def _terminal_bar(label: str) -> Iterator[Progress]:
    from rich import console, progress

    screen, columns = console.Console(stderr=True), progress.Progress.get_default_columns()
    settings: dict[str, Any] = {"console": screen, "transient": True, "disable": not screen.is_terminal}
    with progress.Progress(*columns, progress.MofNCompleteColumn(), **settings) as bars:
        task = bars.add_task(label)
        yield lambda finished, total: bars.update(task, completed=finished, total=total)


@contextmanager
def _notebook_bar(label: str) -> Iterator[Progress]:
    """Plain HTML, which needs no widgets."""
    handle, drawn = sys.modules["IPython"].display.display({"text/plain": label}, raw=True, display_id=True), 0.0

    def update(finished: int, total: int) -> None:
        nonlocal drawn
        if time.monotonic() > drawn + REDRAW_SECONDS:
            drawn, bar = time.monotonic(), f'<progress value="{finished}" max="{total}"></progress>'
            handle.update({"text/html": f"{label} {bar} {finished:,} of {total:,}"}, raw=True)

    try:
        yield update
    finally:
        handle.update({"text/plain": ""}, raw=True)
