"""Figures of responses, unfolded results, scans and studies. Several axes are drawn flattened, or two as images."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hepinfer.arrays import Array
from hepinfer.plot.canvas import COLOURS, literal, new_axes, new_figure, style
from hepinfer.stats.binning import Binning
from hepinfer.unfolding.estimate import Estimate
from hepinfer.unfolding.spectra import matching

ONE_SIGMA = 0.6827


def _axis(binning: Binning) -> tuple[Array, str]:
    if len(binning.shape) == 1:
        return binning.axes()[0], literal(binning.label(0))
    return np.arange(binning.size + 1.0), "flattened bin"


def _points(axes: Any, edges: Array, values: Array, errors: Array, label: str | None = None) -> None:
    half = np.diff(edges) / 2
    size = 4 if len(half) <= 60 else 1
    axes.errorbar(
        edges[:-1] + half, values, errors, half, "o", color="black", markersize=size, linewidth=1, label=label
    )
    axes.set_xlim(edges[0], edges[-1])


def _mesh(axes: Any, x: Array, y: Array, values: Array, label: str, **options: Any) -> None:
    """`values[i][j]` is drawn at x bin i and y bin j."""
    axes.figure.colorbar(axes.pcolormesh(x, y, values.T, rasterized=True, **options), label=label, shrink=0.9)


def _images(binning: Binning, images: Mapping[str, Array], label: str, **options: Any) -> Figure:
    figure, (x, y) = new_figure(5 * len(images) + 0.3, 4.3), binning.axes()
    for axes, (title, values) in zip(figure.subplots(1, len(images), squeeze=False)[0], images.items(), strict=True):
        style(axes, literal(binning.label(0)), literal(binning.label(1))).set_title(literal(title))
        _mesh(axes, x, y, values.reshape(binning.shape), label, **options)
    return figure


def result_figure(result: Estimate, truth: Any = None) -> Figure:
    named = truth if isinstance(truth, Mapping) else {} if truth is None else {"Truth": truth}
    truths = {
        name: matching(given, result.binning, f"the truth {name!r}", "true").values for name, given in named.items()
    }
    if len(result.binning.shape) == 2:
        from matplotlib.colors import AsinhNorm

        images = {"Unfolded": result.values, **truths}
        low, high = min(map(np.nanmin, images.values())), max(map(np.nanmax, images.values()))
        norm = AsinhNorm(np.nanmedian(np.abs(result.values)) or 1.0, min(low, 0.0), high)
        return _images(result.binning, images, "Events", norm=norm)
    (edges, xlabel), figure = _axis(result.binning), new_figure(6.4, 5.6 if truths else 4.8)
    widths = np.diff(edges)
    equal = np.allclose(widths, widths[0])
    scale, values, errors = np.ones(len(widths)) if equal else 1 / widths, result.values.ravel(), result.errors.ravel()
    panels = figure.subplots(2, sharex=True, height_ratios=(3, 1)) if truths else [figure.subplots()]
    axes = style(panels[0], "" if truths else xlabel, "Events" if equal else "Events / bin width")
    for name, each in truths.items():
        axes.stairs(each * scale, edges, baseline=None, linewidth=2, label=literal(name))
    _points(axes, edges, values * scale, errors * scale, "Unfolded")
    if (lowest := np.nanmin(values * scale)) > 0 and np.nanmax(values * scale) > 100 * lowest:
        axes.set_yscale("log")
    axes.set_title(literal(result.title()), fontsize=10)
    axes.legend(frameon=False)
    if truths:
        first = next(iter(truths.values()))
        first = np.where(first > 0, first, np.nan)
        style(panels[1], xlabel, "Ratio").axhline(1, color=COLOURS[0])
        _points(panels[1], edges, values / first, errors / first)
    return figure


def correlation_figure(result: Estimate) -> Figure:
    edges, label = _axis(result.binning)
    figure, axes = new_axes(label, label)
    _mesh(axes, edges, edges, result.correlation, "Correlation", cmap="RdBu_r", vmin=-1, vmax=1)
    return figure


def bias_figure(result: Estimate) -> Figure:
    if len(result.binning.shape) == 2:
        most = np.nanmax(np.abs(result.bias)) or 1.0
        return _images(result.binning, {"Estimated bias": result.bias}, "Events", cmap="RdBu_r", vmin=-most, vmax=most)
    edges, label = _axis(result.binning)
    figure, axes = new_axes(label, "Estimated bias / error of the result")
    errors = np.where(result.errors > 0, result.errors, np.nan).ravel()
    axes.axhspan(-1, 1, color=COLOURS[0], alpha=0.2, linewidth=0)
    axes.axhline(0, color=COLOURS[0])
    _points(axes, edges, result.bias.ravel() / errors, result.bias_errors.ravel() / errors)
    return figure


def errors_figure(result: Estimate) -> Figure:
    edges, label = _axis(result.binning)
    figure, axes = new_axes(label, "Relative error [%]")
    percent = 100 / np.where(result.values != 0, np.abs(result.values), np.nan).ravel()
    axes.stairs(result.errors.ravel() * percent, edges, baseline=None, color="black", linewidth=2, label="total")
    parts = sorted(result.error_parts.items(), key=lambda item: -np.nansum(item[1] * percent))
    for name, part in parts[: len(COLOURS)]:
        axes.stairs(part * percent, edges, baseline=None, linewidth=1.5, label=literal(name))
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, None))
    axes.legend(frameon=False)
    return figure


def response_figure(
    matrix: Array, measured: Binning, truth: Binning, efficiency: Array, purity: Array, fake_shares: Array
) -> Figure:
    (seen, seen_label), (true, true_label) = _axis(measured), _axis(truth)
    figure = new_figure(10.5, 4.6)
    left, right = figure.subplots(1, 2, width_ratios=(5, 4))
    style(left, f"Measured: {seen_label}", f"True: {true_label}")
    _mesh(left, seen, true, matrix, "P(measured | true)", cmap="Blues", vmin=0)
    style(right, true_label if true_label == seen_label else f"{true_label}, {seen_label}")
    if len(truth.edges) != len(measured.edges) or not truth.edges:
        seen = np.linspace(true[0], true[-1], len(seen))
    curves = ("Efficiency", efficiency, true), ("Purity", purity, seen), ("Share of fakes", fake_shares, seen)
    for label, values, edges in curves:
        right.stairs(values, edges, baseline=None, linewidth=2, label=label)
    right.set_ylim(0, 1.25)
    right.margins(x=0)
    right.legend(frameon=False, ncols=3, loc="upper center", fontsize=9)
    return figure


def scan_figure(option: str, x: Array, table: Mapping[str, Array], chosen: Mapping[str, float]) -> Figure:
    """`table` has each statistic at the strengths `x`, and `chosen` each criterion's strength."""
    figure = new_figure(10.5, 8)
    (errors, targets), (curve, correlation) = figure.subplots(2, 2)
    style(errors, option, "Mean over the bins")
    for name, label in (("mean_variance", "variance"), ("mean_squared_bias", "estimated bias²"), ("mse", "MSE")):
        errors.loglog(
            x, np.where(table[name] > 1e-3 * np.nanmin(table["mean_variance"]), table[name], np.nan), label=label
        )
    style(targets, option, "Statistic / target").axhline(1, color="grey", linewidth=0.8)
    goals: dict[str, Any] = {
        "delta_ln_l": table["measured_count"] / 2,
        "chi2_eff": 1.0,
        "chi2_bias": table["true_count"],
    }
    for name, goal in goals.items():
        targets.loglog(x, np.where(table[name] > 1e-3 * goal, table[name] / goal, np.nan), label=name.replace("_", "-"))
    style(correlation, option, "Mean global correlation").semilogx(x, table["global_correlation"])
    drawn = (table["misfit"] > 1e-6) & (table["penalty"] > 0)
    style(curve, "Misfit", "Penalty").loglog(table["misfit"][drawn], table["penalty"][drawn], ".-")
    for (name, strength), marker in zip(chosen.items(), "*osD^v<>", strict=False):
        at = {
            key: np.exp(np.interp(np.log(strength), np.log(x), np.log(np.maximum(values, 1e-300))))
            for key, values in table.items()
        }
        errors.plot(strength, at["mse"], marker, color="black", fillstyle="none", label=name)
        correlation.plot(strength, at["global_correlation"], marker, color="black", fillstyle="none")
        if at["misfit"] > 1e-6:
            curve.plot(at["misfit"], at["penalty"], marker, color="black", fillstyle="none")
    for axes in (errors, targets):
        axes.legend(frameon=False)
    return figure


def study_figure(binning: Binning, curves: Mapping[str, Mapping[str, tuple[Array, Array]]]) -> Figure:
    """`curves[truth][method]` holds the bias over the error, and the coverage."""
    (edges, label), count = _axis(binning), len(curves)
    figure = new_figure(2.5 + 3.6 * count, 6.4)
    panels = figure.subplots(2, count, sharex=True, sharey="row", squeeze=False)
    for column, (above, below), truth in zip(range(count), panels.T, curves, strict=True):
        style(above, "", "" if column else "Bias / error").set_title(literal(truth))
        style(below, label, "" if column else "Coverage").set(ylim=(0, 1), xlim=(edges[0], edges[-1]))
        above.axhline(0, color="grey", linewidth=0.8)
        below.axhline(ONE_SIGMA, color="grey", linewidth=0.8)
        for method, (pulls, coverage) in curves[truth].items():
            above.stairs(pulls, edges, baseline=None, linewidth=1.5, label=None if column else literal(method))
            below.stairs(coverage, edges, baseline=None, linewidth=1.5)
    figure.legend(frameon=False, loc="outside right center")
    return figure
