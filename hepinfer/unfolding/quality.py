"""The part of a result that says how far to trust it, over all true bins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepinfer.arrays import Array
from hepinfer.unfolding.diagnostics import Diagnostics, Goodness
from hepinfer.unfolding.job import expand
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

    def __init__(self, diagnostics: Diagnostics, response: Response, live: Array, missing: Array) -> None:
        self._diagnostics, self._response, self._live, self._missing = diagnostics, response, live, missing

    def _expand(self, array: Array) -> Array:
        whole = expand(array, self._live, len(self._missing)).copy()
        whole[self._missing] = whole[..., self._missing] = np.nan
        return whole

    @cached_property
    def bias(self) -> Array:
        return self._expand(self._diagnostics.bias).reshape(self._response.true_binning.shape)

    @cached_property
    def bias_covariance(self) -> Array:
        return self._expand(self._diagnostics.bias_covariance())

    @property
    def refolded(self) -> Array:
        return self._diagnostics.refolded.reshape(self._response.measured_binning.shape)

    @cached_property
    def goodness(self) -> Goodness:
        return self._diagnostics.goodness()

    @property
    def rank(self) -> int | None:
        return self._response.rank if min(self._response.matrix.shape) <= RANKED_BINS else None
