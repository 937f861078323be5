"""The description of a binned model: its channels and their samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hepinfer.models.binned.modifiers import Modifier


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """One process in one channel: (`nominal` + shifts) × factors. `nominal` is an array or a histogram.

    The last three options shape the morphed template as Combine and ROOT do: morph its logarithm, hold each bin
    at or above `floor`, and scale it back to the nominal sum.
    """

    name: str
    nominal: Any
    modifiers: Sequence[Modifier] = ()
    log_morph: bool = False
    floor: float | None = None
    renormalize: bool = False
    prepared: Any = field(default=None, init=False, repr=False)  # set on the samples that `checked_sample` returns


@dataclass(frozen=True, slots=True, eq=False)
class Channel:
    """A set of bins with its observed counts. Without `data` it holds the expectation at the starting values."""

    name: str
    samples: Sequence[Sample]
    data: Any = None
    edges: Any = None  # for plots; taken from a 1-D histogram if there is one
