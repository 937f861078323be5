"""The result of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.results.codec import decode, encode
from hepinfer.results.result import Result


class Asymmetric(NamedTuple):
    """Distances from the best fit; the lower one is negative, or zero at a bound."""

    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FitResult(Result):
    """A fixed parameter has the error 0. One at a bound has none (NaN); `minos` can hold its one-sided interval."""

    values: dict[str, float]
    errors: dict[str, float]
    minos: dict[str, Asymmetric]
    twice_nll: float
    valid: bool
    message: str  # why the fit is not valid
    at_bound: tuple[str, ...]
    on_edge: bool  # an expected yield is zero at the minimum
    fixed: tuple[str, ...]
    _covariance: Any = None  # the matrix, or the factors from which `dense` builds it

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.values)

    @cached_property
    def covariance(self) -> Array:
        """In the order of `names`, with zeros for parameters that are fixed or at a bound."""
        return (
            self._covariance
            if isinstance(self._covariance, np.ndarray)
            else self._covariance.columns(np.arange(len(self.values)))
        )

    @property
    def correlation(self) -> Array:
        errors = np.sqrt(self.covariance.diagonal())
        scale = np.outer(errors, errors)
        return np.divide(self.covariance, scale, out=np.eye(len(errors)), where=scale != 0)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"covariance": encode(self.covariance)}

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        fields = {"_covariance" if name == "covariance" else name: value for name, value in plain.items()}
        return super().from_dict(fields | {"_covariance": decode(Array, plain["covariance"])})

    def rows(self) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = [("-2 ln L", f"{self.twice_nll:.6f}"), ("valid", "yes" if self.valid else "NO")]
        for name, value in self.values.items():
            error = "" if np.isnan(self.errors[name]) else f"± {self.errors[name]:.4g}"
            error = "fixed" if name in self.fixed else "at bound" if name in self.at_bound else error
            minos = "{:+.4g} {:+.4g}".format(*self.minos[name]) if name in self.minos else ""
            rows.append((name, value, error, minos))
        return rows

    def plot(self, most: int = 25) -> Any:
        """The correlations of the `most` parameters that have the strongest ones."""
        from hepinfer.plot.fits import correlation_figure

        correlation = np.nan_to_num(self.correlation)
        strength = np.abs(correlation - np.eye(len(correlation))).max(axis=0)
        shown = np.sort(np.argsort(-strength, kind="stable")[:most])
        return correlation_figure([self.names[index] for index in shown], correlation[np.ix_(shown, shown)])
