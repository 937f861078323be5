"""The part of a result that says how far to trust it, over all true bins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepinfer.arrays import Array
from hepinfer.unfolding.diagnostics import Diagnostics
from hepinfer.unfolding.goodness import Goodness, goodness
from hepinfer.unfolding.job import expand
from hepinfer.unfolding.noise import UnknownNoise
from hepinfer.unfolding.response import Response

RANKED_BINS = 1000  # beyond this, the rank takes longer than the unfolding


@dataclass(frozen=True, eq=False)
class Quality:
    """As stored in a file."""

    bias: Array
    bias_covariance: Array
    refolded: Array
    goodness: Goodness
    rank: int | None


class LazyQuality:
    """The same attributes, each computed on first use: together they cost more than most unfoldings."""

    def __init__(
        self, diagnostics: Diagnostics, response: Response, live: Array, values: Array, shifts: Array, exact: bool
    ) -> None:
        """`shifts` are the systematic changes of the prediction. `exact` leaves out the errors of the response."""
        self._diagnostics, self._response, self._live, self._values = diagnostics, response, live, values
        self._shifts, self._exact = shifts, exact
        self._unknown = isinstance(diagnostics.problem.noise, UnknownNoise)

    def _expand(self, array: Array) -> Array:
        whole, missing = expand(array, self._live, len(self._values)).copy(), np.isnan(self._values)
        whole[missing] = whole[..., missing] = np.nan
        return whole

    @cached_property
    def bias(self) -> Array:
        return self._expand(self._diagnostics.bias).reshape(self._response.true_binning.shape)

    @cached_property
    def bias_covariance(self) -> Array:
        return self._expand(self._diagnostics.bias_covariance() * (np.nan if self._unknown else 1.0))

    @property
    def refolded(self) -> Array:
        return self._diagnostics.refolded.reshape(self._response.measured_binning.shape)

    @cached_property
    def goodness(self) -> Goodness:
        if self._unknown:
            return Goodness(np.nan, np.nan, np.nan)
        variances = self._response.background_variances
        if not self._exact:
            variances = variances + self._response.folded_variances(np.nan_to_num(self._values))
        return goodness(self._diagnostics, variances, self._shifts)

    @property
    def rank(self) -> int | None:
        return self._response.rank if min(self._response.matrix.shape) <= RANKED_BINS else None
