"""The result of an unfolding."""

import os
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, unknown
from hepinfer.results.codec import decode, encode
from hepinfer.results.result import Result
from hepinfer.unfolding.goodness import Goodness
from hepinfer.unfolding.quality import Quality
from hepinfer.unfolding.spectra import Binning

PRINTED_BINS = 60
PLOTS = ("result", "correlation", "bias", "errors")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class UnfoldingResult(Result):
    """`values`, `errors` and `bias` have the shape of the true bins; matrices cover the flattened bins.

    A bin that is not measured holds NaN everywhere. Errors are those at the given or chosen strength.
    """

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

    def to_dict(self) -> dict[str, Any]:
        derived = ("errors", "covariance", *(each.name for each in fields(Quality)))
        return super().to_dict() | {name: encode(getattr(self, name)) for name in derived}

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        own = {name: value for name, value in plain.items() if name not in ("errors", "covariance")}
        quality = decode(Quality, {each.name: own.pop(each.name) for each in fields(Quality)})
        return super().from_dict(own | {"_quality": quality})

    def title(self) -> str:
        settings = [
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in self.options.items()
        ]
        settings += [f"chosen by {self.criterion}"] if self.criterion else []
        return f"{self.method} ({', '.join(settings)})" if settings else self.method

    def bin_names(self) -> list[str]:
        edges = self.binning.edges
        if len(edges) == 1:
            return [f"{low:g} to {high:g}" for low, high in zip(edges[0], edges[0][1:], strict=False)]
        return [self.binning.name(index) for index in range(self.binning.size)]

    def rows(self) -> list[tuple[Any, ...]]:
        parts = self.error_parts
        columns = {name: parts[name] for name in self.statistical_covariances}
        if self.shifts:
            columns["systematics"] = np.sqrt(sum(parts[name] ** 2 for name in self.shifts))
        columns = {"error": self.errors.ravel(), **(columns if len(columns) > 1 else {}), "bias": self.bias.ravel()}
        rows: list[tuple[Any, ...]] = [(self.binning.label(0) if self.values.ndim == 1 else "bin", "value", *columns)]
        for index, (name, value) in enumerate(zip(self.bin_names()[:PRINTED_BINS], self.values.flat, strict=False)):
            numbers = (float(value), *(f"{column[index]:.4g}" for column in columns.values()))
            rows.append((name, "not measured") if np.isnan(value) else (name, *numbers))
        if self.values.size > PRINTED_BINS:
            rows.append(("...", f"{self.values.size - PRINTED_BINS} more bins"))
        statistic, ndf, p = self.goodness
        verdict = "too few for a test" if np.isnan(p) else f"p = {p:.3g}"
        if not np.isnan(ndf):
            rows.append(("refolded", f"{round(statistic, 6):.4g} for {ndf:.3g} degrees of freedom, {verdict}"))
        if self.rank is not None and self.rank < self.values.size:
            rows.append(("response", f"rank {self.rank}, fewer than the {self.values.size} true bins"))
        return rows

    def histogram(self) -> Any:
        """A boost histogram of the values, with their total errors."""
        from hepinfer.unfolding.export import true_histogram

        return true_histogram(self.binning, self.values, self.errors**2)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write histograms if the name ends in .root, or else a JSON file that `read_result` opens."""
        if not os.fspath(path).lower().endswith(".root"):
            return super().save(path)
        from hepinfer.io.rootwrite import write_root
        from hepinfer.unfolding.export import root_objects

        write_root(path, root_objects(self))

    def save_hepdata(self, folder: str | os.PathLike[str]) -> None:
        """Write a HEPData submission: the values with each error, and the covariance."""
        from hepinfer.io.hepdata import write_hepdata
        from hepinfer.unfolding.export import hepdata_tables

        write_hepdata(folder, hepdata_tables(self), f"Unfolded with {self.title()}")

    def plot(self, kind: str = "result", truth: Any = None) -> Any:
        """The "result", its "correlation", its "bias" or its "errors". `truth` is a spectrum, or several by name."""
        from hepinfer.unfolding import plots

        if kind not in PLOTS:
            raise InputError(unknown("plot", kind, PLOTS))
        return plots.result_figure(self, truth) if kind == "result" else getattr(plots, f"{kind}_figure")(self)
