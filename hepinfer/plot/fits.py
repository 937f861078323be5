"""Plots of fits: scans, contours, correlations and rankings."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from hepinfer.arrays import Array
from hepinfer.plot.canvas import COLOURS, literal, new_axes, new_figure, style


def scan_figure(name: str, values: Array, deltas: Array) -> Figure:
    figure, axes = new_axes(literal(name), r"$-2\,\Delta\ln L$")
    order = np.argsort(values)
    axes.plot(values[order], np.where(np.isfinite(deltas), deltas, np.nan)[order], linewidth=2)
    for sigma in (1, 2):
        axes.axhline(sigma**2, color="grey", linestyle="--", linewidth=0.8)
        axes.text(1.01, sigma**2, f"{sigma}σ", transform=axes.get_yaxis_transform(), va="center", color="grey")
    axes.set_ylim(bottom=0)
    axes.margins(x=0)
    return figure


def contour_figure(
    names: Sequence[str],
    values: Sequence[Array],
    deltas: Array,
    contours: Mapping[str, Sequence[Array]],
    best: Sequence[float],
) -> Figure:
    figure, axes = new_axes(literal(names[0]), literal(names[1]))
    mesh = axes.pcolormesh(*values, np.minimum(deltas.T, 12), cmap="Blues_r", shading="gouraud", vmin=-6, vmax=12)
    figure.colorbar(mesh, label=r"$-2\,\Delta\ln L$", extend="max").ax.set_ylim(0, 12)
    for (label, lines), dashes in zip(contours.items(), ("-", "--"), strict=True):
        for index, line in enumerate(lines):
            axes.plot(*line.T, dashes, color="black", label=None if index else label)
    axes.plot(*best, "P", color="black", label="Best fit")
    axes.legend(frameon=False)
    return figure


def correlation_figure(names: Sequence[str], correlation: Array) -> Figure:
    side = 3.5 + 0.25 * len(names)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(correlation, cmap="RdBu_r", vmin=-1, vmax=1), label="Correlation", shrink=0.8)
    labels = [literal(name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
    axes.set_yticks(range(len(names)), labels, fontsize=8)
    for (row, column), value in np.ndenumerate(correlation):
        if row != column and abs(value) >= 0.1:
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=6, color=colour)
    return figure


def ranking_figure(poi: str, names: Sequence[str], prefit: Array, postfit: Array, pulls: Array) -> Figure:
    """Impacts have the columns (down, up), and pulls (value, error). The first name is drawn at the top."""
    figure = new_figure(7.5, 2.0 + 0.3 * len(names))
    axes = style(figure.subplots(), f"Change in {literal(poi)}")
    rows = np.arange(len(names))
    for column, sign, colour in ((1, "+", COLOURS[0]), (0, "−", COLOURS[1])):
        axes.barh(rows, prefit[:, column], 0.7, fill=False, edgecolor=colour, label=f"Pre-fit {sign}1σ")
        axes.barh(rows, postfit[:, column], 0.7, color=colour, alpha=0.8, label=f"Post-fit {sign}1σ")
    reach = 1.1 * np.nan_to_num(np.abs([prefit, postfit])).max(initial=1e-12)
    axes.set(xlim=(-reach, reach), ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(rows, [literal(name) for name in names], fontsize=9)
    axes.set_yticks([], minor=True)
    top = axes.twiny()
    top.errorbar(pulls[:, 0], rows, xerr=pulls[:, 1], fmt="o", color="black", markersize=4, label="Pull")
    for sigma in (-1, 1):
        top.axvline(sigma, color="grey", linestyle="--", linewidth=0.8)
    reach = max(2.0, 1.1 * np.nan_to_num(np.abs(pulls)).sum(axis=1).max(initial=0))
    top.set(xlim=(-reach, reach), xlabel=r"$(\hat\theta - \theta_0)\,/\,\Delta\theta$")
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure
