"""A likelihood with some of its parameters eliminated, so that MIGRAD and the errors need only the rest."""

from abc import ABC, abstractmethod

from hepinfer.arrays import Array
from hepinfer.solve.covariance import Information


class Reduction(ABC):
    """Both methods take all parameters' values, and set the eliminated ones in place."""

    outer: Array  # the indices of the parameters that remain

    @abstractmethod
    def value_and_gradient(self, values: Array) -> tuple[float, Array | None]:
        """-2 ln L, and its gradient by the outer parameters if that is known."""

    @abstractmethod
    def information(self, values: Array) -> Information: ...
