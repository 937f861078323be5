"""The numbers of an unfolding. `result` adds printing, files and plots to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.results.result import Result
from hepinfer.stats.binning import Binning
from hepinfer.unfolding.goodness import Goodness


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Estimate(Result):
    """The true spectrum, its errors by source, and how far to trust it."""

    values: Array
    binning: Binning
    options: dict[str, Any]  # with the strength, also if it was chosen
    criterion: str | None
    strength: float | None  # as the criterion chose it
    statistical_covariances: dict[str, Array]  # from "data" and, if they have errors, "response" and "background"
    shifts: dict[str, Array]  # for each systematic, a row for each variation
    details: dict[str, Array]  # whatever else the algorithm reports
    _quality: Any

    @cached_property
    def covariance(self) -> Array:
        """The sum of `covariances`."""
        first, *others = self.statistical_covariances.values()
        if self.shifts:
            rows = np.concatenate([shift / np.sqrt(len(shift)) for shift in self.shifts.values()])
            others.append(rows.T @ rows)
        return sum(others, first)

    @property
    def covariances(self) -> dict[str, Array]:
        """The covariance by source. That of a systematic is the mean over its variations."""
        return self.statistical_covariances | {name: rows.T @ rows / len(rows) for name, rows in self.shifts.items()}

    @property
    def errors(self) -> Array:
        return np.sqrt(self.covariance.diagonal()).reshape(self.values.shape)

    @property
    def error_parts(self) -> dict[str, Array]:
        """The errors by source, flat."""
        parts = {name: np.sqrt(np.abs(matrix.diagonal())) for name, matrix in self.statistical_covariances.items()}
        return parts | {name: np.sqrt(np.square(rows).mean(axis=0)) for name, rows in self.shifts.items()}

    @property
    def correlation(self) -> Array:
        scale = np.outer(self.errors, self.errors)
        return np.divide(self.covariance, scale, out=np.eye(len(scale)), where=scale != 0)

    @property
    def bias(self) -> Array:
        """An estimate that takes the result for the truth, and so misses what regularisation has removed from it."""
        return self._quality.bias

    @property
    def bias_covariance(self) -> Array:
        return self._quality.bias_covariance

    @property
    def bias_errors(self) -> Array:
        return np.sqrt(self.bias_covariance.diagonal()).reshape(self.values.shape)

    @property
    def refolded(self) -> Array:
        """The data that the result predicts, with background and fakes."""
        return self._quality.refolded

    @property
    def goodness(self) -> Goodness:
        """`refolded` against the data: `.statistic`, `.ndf` and `.p`."""
        return self._quality.goodness

    @property
    def rank(self) -> int | None:
        """Of the response; None beyond 1,000 bins, where `Response.rank` has it."""
        return self._quality.rank

    def title(self) -> str:
        settings = [
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in self.options.items()
        ]
        settings += [f"chosen by {self.criterion}"] if self.criterion else []
        return f"{self.method} ({', '.join(settings)})" if settings else self.method
