"""An unfolded result as ROOT objects and HEPData tables."""

import itertools
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.io.hepdata import Table, Variable, bins, matrix_table
from hepinfer.io.rootwrite import make_histogram
from hepinfer.stats.binning import Binning
from hepinfer.unfolding.estimate import Estimate

TABULATED_BINS = 200  # the covariance of more is too long a table for HEPData


def true_histogram(binning: Binning, values: Array, variances: Array | None = None, title: str = "") -> Any:
    """With more than ROOT's three axes, the bins are flattened."""
    if len(binning.shape) > 3:
        binning = Binning((binning.size,))
    variances = np.zeros(binning.size) if variances is None else variances
    histogram = make_histogram(binning.axes(), values.reshape(binning.shape), variances.reshape(binning.shape), title)
    for axis, label in zip(histogram.axes, binning.labels, strict=False):
        axis.label = label
    return histogram


def root_objects(result: Estimate) -> dict[str, Any]:
    """Matrices are TH2D over the flattened bins, with the true edges if there is one axis."""
    binning = result.binning
    edges = binning.axes()[0] if len(binning.shape) == 1 else np.arange(binning.size + 1.0)

    def matrix(values: Array) -> Any:
        return make_histogram([edges, edges], values, np.zeros(values.shape))

    objects = {
        "unfolded": true_histogram(binning, result.values, result.errors**2, result.title()),
        "covariance": matrix(result.covariance),
        "bias": true_histogram(binning, result.bias, result.bias_errors**2),
        "bias_covariance": matrix(result.bias_covariance),
        "summary": str(result),
    }
    objects |= {f"covariances/{name}": matrix(part) for name, part in result.statistical_covariances.items()}
    for name, rows in result.shifts.items():
        key = name.translate({ord(character): f"%{ord(character):02X}" for character in "%/;:"})  # special in paths
        objects[f"covariances/{key}"] = matrix(rows.T @ rows / len(rows))
        for side, row in zip(("up", "down"), rows, strict=False):
            objects[f"shifts/{key}_{side}"] = true_histogram(binning, row, title=name)
    return objects


def hepdata_tables(result: Estimate, name: str = "Unfolded spectrum") -> tuple[Table, ...]:
    """The values with each error and the bias; and, up to 200 bins, the covariance."""
    binning = result.binning
    cells = list(itertools.product(*map(bins, binning.axes())))
    axes = [Variable(binning.label(axis), [cell[axis] for cell in cells]) for axis in range(len(binning.shape))]
    errors: dict[str, Any] = {
        f"stat,{source}" if source in result.statistical_covariances else f"sys,{source}": part
        for source, part in result.error_parts.items()
    }
    errors |= {
        f"sys,{source}": (-rows[-1] if len(rows) > 1 else rows[0], rows[0]) for source, rows in result.shifts.items()
    }
    columns = [
        Variable("Events", result.values.ravel(), errors=errors),
        Variable("Estimated bias", result.bias.ravel(), errors={"stat": result.bias_errors.ravel()}),
    ]
    tables = [Table(name, f"Events in each true bin, unfolded with {result.title()}.", axes, columns)]
    if binning.size <= TABULATED_BINS:
        index = axes[0] if len(axes) == 1 else Variable("Row of the table of values", np.arange(1, binning.size + 1))
        description = f"The total covariance of the events in the table '{name}'."
        tables.append(
            matrix_table(f"Covariance: {name}", description, index, index, Variable("Covariance", result.covariance))
        )
    return tuple(tables)
