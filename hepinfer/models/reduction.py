"""A likelihood with some of its parameters eliminated, so that MIGRAD and the errors need only the rest."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from hepinfer.arrays import Array


class Information(NamedTuple):
    """The curvature at a minimum. `inner` lists the eliminated parameters, which the other arrays describe."""

    hessian: Array  # of -2 ln L, by the outer parameters
    inner: Array = np.zeros(0, int)
    response: Array = np.zeros((0, 0))  # their derivatives by the outer parameters
    variance: Array = np.zeros(0)  # with the outer parameters held
    group: Array = np.zeros(0, int)  # two of one group then have the covariance -link × link, and others none
    link: Array = np.zeros(0)


class Reduction(ABC):
    """Both methods take all parameters' values, and set the eliminated ones in place."""

    outer: Array  # the indices of the parameters that remain

    @abstractmethod
    def value_and_gradient(self, values: Array) -> tuple[float, Array]:
        """-2 ln L, and its gradient by the outer parameters."""

    @abstractmethod
    def information(self, values: Array) -> Information: ...
