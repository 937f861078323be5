"""The description of a binned model: channels, samples and the constraints on parameters."""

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


@dataclass(frozen=True, slots=True)
class GaussianConstraint:
    """The parameter was measured as `observed` ± `sigma`; `sigma_below`, if given, holds below that value."""

    observed: float = 0.0
    sigma: float = 1.0
    sigma_below: float | None = None


@dataclass(frozen=True, slots=True)
class PoissonConstraint:
    """A count `observed`, not necessarily an integer, whose mean is `rate` × the parameter."""

    observed: float
    rate: float


Constraint = GaussianConstraint | PoissonConstraint
