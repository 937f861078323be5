"""What an unfolding algorithm is given, and what it returns. M counts true bins and N measured ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from hepinfer.arrays import Array
from hepinfer.stats.binning import Binning
from hepinfer.unfolding.noise import Noise


@dataclass(frozen=True, eq=False)
class UnfoldingProblem:
    """Find the values for which `matrix @ values + background` describes `data`.

    True bins that are never measured are left out, and `background` includes the fakes, scaled to the data.
    """

    data: Array  # N
    noise: Noise
    matrix: Array  # N × M probabilities
    background: Array  # N
    prior: Array  # M, positive: the simulated truth, in its own normalisation
    bins: Array  # M: the flat index of each column in `true_binning`
    true_binning: Binning
    measured_binning: Binning
    variations: Mapping[str, Sequence["UnfoldingProblem"]] = field(default_factory=dict)  # up and perhaps down


class Sensitivity(NamedTuple):
    """How the values follow small changes of the problem, in a form that needs no array of bins³.

    d values = background @ d_background + prior @ d_prior + Σ P @ d_matrix @ x + Σ Q @ d_matrix.T @ y,
    with the pairs (P, x) from `forward` and (Q, y) from `backward`.
    """

    background: Array  # M × N
    forward: Sequence[tuple[Array, Array]]  # M × N and M
    backward: Sequence[tuple[Array, Array]] = ()  # M × M and N
    prior: Array | None = None  # M × M


@dataclass(frozen=True, eq=False)
class Unfolded:
    """An algorithm's answer. Only `values` is needed; NaN marks a bin that it cannot measure.

    Without `jacobian`, the derivatives by the data are taken numerically. Without `sensitivity`, the simulation's
    errors are propagated with toys. Functions are called only if their result is needed.
    """

    values: Array  # M
    jacobian: Array | Callable[[], Array] | None = None  # M × N
    sensitivity: Callable[[], Sensitivity] | None = None
    noise: Noise | None = None  # the errors of the data, if the algorithm fits them
    penalty: float | None = None  # the regulariser's value, for the L-curve
    shifts: Mapping[str, Array] | None = None  # of the values by each variation, if the algorithm profiles them
    chi2: tuple[float, float] | None = None  # the algorithm's own goodness of fit and its degrees of freedom
    details: Mapping[str, Any] = field(default_factory=dict)  # numbers and arrays for the result
    notes: tuple[str, ...] = ()
    positive: bool = False  # the values cannot go negative, so that their derivatives vanish as they near zero


@dataclass(frozen=True, eq=False)
class Strengths:
    """Returned in place of an answer, this leaves the option called `option` to a criterion.

    `solve` takes its value, from `low` (smoothest) to `high` (closest to the data).
    """

    option: str
    solve: Callable[[Any], Unfolded]
    low: float
    high: float
    whole: bool = False  # only whole numbers
    criterion: str | None = None  # in place of the usual default
    default_low: float = 0.0  # the least strength that the default criterion takes
    fractions: bool = False  # for the default criterion, a whole strength may also be any number below `high` + 1
    defaults: Mapping[str, Any] = field(default_factory=dict)  # options to add unless another criterion is named


@dataclass(frozen=True)
class Unfolder:
    """An algorithm, `solve(problem, **options)`, with its default treatment of fakes. A bare function has "scaled".

    "scaled": they are a background in proportion to the data. "frozen": the same, but the errors take the
    proportion as fixed, as RooUnfold does, which overstates that of the total. "bin": they are one more true bin, the
    last, with the index -1.
    """

    solve: Callable[..., Unfolded | Strengths]
    fakes: Literal["scaled", "frozen", "bin"] = "scaled"
