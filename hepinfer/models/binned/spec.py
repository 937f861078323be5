"""The description of a binned model: its channels and their samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hepinfer.arrays import Array
from hepinfer.models.binned.modifiers import Modifier
from hepinfer.stats.binning import Binning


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


class Reading(NamedTuple):
    """What a channel's histograms said beyond their contents."""

    binning: Binning
    scales: Array | None = None
    sample_notes: tuple[str, ...] = ()
    data_notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Channel:
    """A set of bins with its observed data. Without `data` it holds the expectation at the starting values.

    Data are counts, unless their histogram or `variances` shows them to be sums of weights. `counts=True` declares
    them to be counts all the same, as for pseudo-data made from a simulation.
    """

    name: str
    samples: Sequence[Sample]
    data: Any = None
    edges: Any = None  # for plots; taken from a 1-D histogram if there is one
    variances: Any = None
    counts: bool = False
    reading: Reading | None = field(default=None, repr=False)  # set on a model's own channels

    @property
    def scales(self) -> Array | None:
        """In a model's own channel with weighted data, the weight of one effective event in each bin."""
        return self.reading.scales if self.reading else None
