"""Python handles Ctrl-C only when it runs, so a long kernel calls it now and then."""

import threading

from hepinfer.jit.calls import Callback, call, failures
from hepinfer.jit.kernels import inline_kernel
from hepinfer.jit.records import Flags, Record

POLL_AFTER = 20_000_000  # units of effort, each about a nanosecond


class Watch(Record):
    aborted: Flags  # one flag: a Python function has failed, or the user has interrupted
    effort: int  # since Python last ran
    poll: int


class _Threads(threading.local):
    def __init__(self) -> None:
        self.poll = Callback(float)  # any Python code will do: it runs the handlers of pending signals
        self.watch = Watch(aborted=failures.flag, poll=self.poll.address)


this_thread = _Threads()


@inline_kernel
def is_aborted(watch: Watch, effort: int) -> bool:
    """Count the effort of some work, and say whether to give up."""
    watch.effort += effort
    if watch.effort > POLL_AFTER:
        watch.effort = 0
        call(watch.poll, 0, watch)
    return watch.aborted[0]
