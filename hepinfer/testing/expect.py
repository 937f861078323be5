"""What all the checks share."""

from typing import Any

import cloudpickle

import hepinfer as hi


def expect(condition: Any, failure: str) -> None:
    """Like `assert`, but also under `python -O`."""
    if not condition:
        raise AssertionError(failure)


def as_on_a_worker(kind: str, plugin: Any) -> Any:
    """The implementation after the journey that it makes to a Dask worker."""
    implementation = hi.lookup(kind, plugin)
    try:
        return cloudpickle.loads(cloudpickle.dumps(implementation))
    except Exception as error:
        raise AssertionError(f"the {kind} cannot be sent to a worker: {error}") from error
