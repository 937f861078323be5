"""Data with a fitted curve and their pulls; and measurements with their average."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from hepinfer.arrays import Array
from hepinfer.plot.canvas import COLOURS, literal, new_axes, new_figure, style


class Points(NamedTuple):
    x: Array
    y: Array
    x_errors: Array
    y_errors: Array  # the rows are below and above
    pulls: Array


def fit_figure(
    points: Points,
    grid: Array,
    total: Array,
    parts: Mapping[str, Array],
    labels: tuple[str, str],
    log: bool,
    excluded: Sequence[tuple[float, float]] = (),
) -> Figure:
    figure = new_figure(6.4, 5.6)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    style(top, ylabel=literal(labels[1]))
    style(bottom, literal(labels[0]))
    look = {"fmt": "o", "color": "black", "markersize": 3.5, "linewidth": 1, "zorder": 3}
    top.errorbar(points.x, points.y, points.y_errors, points.x_errors, label="Data", **look)
    top.plot(grid, total, color=COLOURS[0], linewidth=2, label="Fit")
    for number, (name, heights) in enumerate(parts.items()):
        top.plot(
            grid, heights, "--", linewidth=1.2, color=COLOURS[1 + number % (len(COLOURS) - 1)], label=literal(name)
        )
    for axes in (top, bottom):
        for low, high in excluded:
            axes.axvspan(low, high, color="0.92", zorder=0)
    if log and (points.y > 0).any():
        top.set(yscale="log", ylim=(0.3 * points.y[points.y > 0].min(), 3 * (points.y + points.y_errors[1]).max()))
    elif (points.y >= 0).all() and labels[1].startswith("Events") and np.nanmin([total, *parts.values()]) >= 0:
        top.set_ylim(bottom=0)
    top.legend(frameon=False)
    bottom.axhspan(-2, 2, color=COLOURS[0], alpha=0.12, linewidth=0)
    bottom.axhline(0, color=COLOURS[0], linewidth=1)
    bottom.errorbar(points.x, points.pulls, 1, **look)
    reach = max(3.9, 1.1 * np.abs(points.pulls[np.isfinite(points.pulls)]).max(initial=0) + 1)
    bottom.set(xlim=(grid[0], grid[-1]), ylim=(-reach, reach))
    bottom.set_ylabel("Pull", fontsize=12)
    return figure


def average_figure(names: Sequence[str], values: Array, errors: Array, value: float, sigma: float) -> Figure:
    figure, axes = new_axes("Value")
    figure.set_figheight(min(1.6 + 0.35 * len(names), 30))
    axes.axvspan(value - sigma, value + sigma, color=COLOURS[0], alpha=0.2, linewidth=0)
    axes.errorbar(values, range(len(names)), xerr=errors, fmt="o", color="black", capsize=3)
    axes.errorbar(value, len(names), xerr=sigma, fmt="s", color=COLOURS[2], capsize=3)
    axes.set_yticks(range(len(names) + 1), [*map(literal, names), "Average"])
    axes.tick_params(axis="y", which="both", length=0)
    axes.set_ylim(len(names) + 0.6, -0.6)
    return figure
