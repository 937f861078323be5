"""A progress bar for toys."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

QUIET_SECONDS = 1.0


@contextmanager
def toy_progress(label: str = "Toys") -> Iterator[Callable[[int, int], None]]:
    """A `progress=` callback that draws on the terminal once a run has lasted a while, and leaves nothing behind."""
    started = time.monotonic()
    bars: list[Any] = []
    with ExitStack() as stack:

        def update(finished: int, planned: int) -> None:
            if not bars and time.monotonic() > started + QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import MofNCompleteColumn, Progress

                columns = (*Progress.get_default_columns(), MofNCompleteColumn())
                console = Console(stderr=True)
                bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
                bars.extend([stack.enter_context(bar), bar.add_task(label)])
            if bars:
                bars[0].update(bars[1], completed=finished, total=planned)

        yield update
