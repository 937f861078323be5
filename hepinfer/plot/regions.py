"""Data against a prediction, pulls, and plain histograms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hepinfer.arrays import Array
from hepinfer.plot.canvas import BAND_COLOURS, COLOURS, literal, new_axes, new_figure, style
from hepinfer.stats.poisson import garwood

_BAND = {"step": "post", "facecolor": "none", "edgecolor": "#555555", "hatch": "/////", "linewidth": 0, "zorder": 2}


def _band(axes: Any, edges: Array, low: Array, high: Array, label: str | None = None) -> None:
    axes.fill_between(edges, np.append(low, low[-1]), np.append(high, high[-1]), label=label, **_BAND)


def _points(axes: Any, edges: Array, data: Array, ends: Array, unit: Array, label: str | None = None) -> None:
    """Data with the `ends` of their intervals, in units of `unit`."""
    low, high = ends
    bars = np.array([data - low, high - data]) / unit
    centres = (edges[:-1] + edges[1:]) / 2
    axes.errorbar(centres, data / unit, bars, fmt="o", color="black", markersize=4, linewidth=1, label=label, zorder=3)


def prediction_figure(
    title: str,
    xlabel: str,
    edges: Array,
    stack: Mapping[str, tuple[int, Array]],
    errors: Array,
    data: Array | None,
    log: bool = False,
    scales: Array | float = 1.0,
) -> Figure:
    """`stack` maps each label to its colour's number and its yields, from the bottom up. Data are counts × `scales`."""
    figure = new_figure(6.4, 5.6)
    figure.set_layout_engine(None)  # measuring the labels would take as long as drawing
    margins = {"left": 0.14, "right": 0.96, "bottom": 0.1, "top": 0.96, "hspace": 0.06}
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1), gridspec_kw=margins)
    style(top, ylabel="Events / bin")
    style(bottom, literal(xlabel))
    colours, layers = zip(*stack.values(), strict=True)
    tops = np.cumsum(layers, axis=0)
    for label, colour, heights in reversed(list(zip(stack, colours, tops, strict=True))):
        look = {"color": COLOURS[colour % len(COLOURS)], "label": literal(label), "zorder": 1}
        top.stairs(heights, edges, fill=True, **look)
    total = tops[-1]
    unit = np.where(total > 0, total, np.nan)
    _band(top, edges, total - errors, total + errors, "Uncertainty")
    _band(bottom, edges, 1 - errors / unit, 1 + errors / unit)
    bottom.axhline(1, color="grey", linewidth=0.8)
    highest, ratios = max(tops.max(), np.max(total + np.nan_to_num(errors))), errors / unit
    if data is not None:
        ends = np.array(garwood(data / scales)) * scales
        _points(top, edges, data, ends, np.ones(len(data)), "Data")
        _points(bottom, edges, data, ends, unit)
        highest, ratios = max(highest, ends.max()), np.append(ratios, data / unit - 1)
    reach = max(0.1, 1.35 * np.abs(np.nan_to_num(ratios)).max())
    bottom.set(xlim=(edges[0], edges[-1]), ylim=(max(0, 1 - reach), 1 + min(reach, 2.9)))
    bottom.set_ylabel("Data / prediction", fontsize=10)
    if len(edges) == 2 and not xlabel:
        bottom.set_xticks([])
        bottom.set_xticks([], minor=True)
    columns = 1 + (len(stack) + 1) // 8
    headroom = 1 / (0.93 - 0.065 * min(np.ceil((len(stack) + 2) / columns), 8))  # keeps the legend clear
    if log and (total > 0).any():
        lowest = 0.2 * total[total > 0].min()
        top.set(yscale="log", ylim=(lowest, lowest * (highest / lowest) ** headroom))
    else:
        top.set_ylim(0, headroom * highest or 1)
    top.legend(frameon=False, loc="upper right", ncols=columns)
    top.text(0.03, 0.95, literal(title), transform=top.transAxes, va="top", fontsize=11)
    return figure


def pulls_figure(names: Sequence[str], pulls: Array, constraints: Array) -> Figure:
    figure = new_figure(6.4, 1.2 + 0.25 * len(names))
    axes = style(figure.subplots(), r"$(\hat\theta - \theta_0)\,/\,\Delta\theta$")
    for sigma, colour in zip((2, 1), reversed(BAND_COLOURS), strict=True):
        axes.axvspan(-sigma, sigma, color=colour, zorder=0)
    axes.axvline(0, color="black", linestyle="--", linewidth=0.8)
    axes.errorbar(pulls, np.arange(len(names)), xerr=constraints, fmt="o", color="black", markersize=4)
    axes.set_yticks(np.arange(len(names)), [literal(name) for name in names], fontsize=9)
    axes.set_yticks([], minor=True)
    reach = max(3.0, 1.1 * np.max(np.abs(pulls) + np.nan_to_num(constraints)))
    axes.set(xlim=(-reach, reach), ylim=(len(names) - 0.5, -0.5))
    return figure


def histogram_figure(histogram: Any) -> Figure:
    """A boost histogram of one or two labelled axes."""
    labels = [literal(axis.label) for axis in histogram.axes]
    figure, axes = new_axes(labels[0], labels[1] if len(labels) > 1 else "Entries / bin")
    values, edges = histogram.values(), [axis.edges for axis in histogram.axes]
    if len(labels) > 1:
        figure.colorbar(axes.pcolormesh(*edges, values.T), label="Entries / bin")
    else:
        axes.stairs(values, edges[0], color=COLOURS[0])
        axes.errorbar(histogram.axes[0].centers, values, np.sqrt(histogram.variances()), fmt="none", color=COLOURS[0])
        axes.margins(x=0)
    return figure
