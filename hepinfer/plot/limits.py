"""The plot of CLs against the tested value."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from hepinfer.arrays import Array
from hepinfer.plot.canvas import BAND_COLOURS, literal, new_axes


def cls_figure(poi: str, tested: Array, curves: Array, cl: float, upper: float) -> Figure:
    """`curves` has the observed CLs and the five expected ones as columns."""
    figure, axes = new_axes(literal(poi), r"$\mathrm{CL_s}$")
    known, grid = np.append(0.0, tested), np.linspace(0, tested.max(initial=0) or 1, 300)
    # On the scale of Gaussian deviates the curves are nearly straight between the tested values.
    deviates = -ndtri(np.clip(np.vstack([np.ones(6), curves.reshape(-1, 6)]), 1e-300, 1) / 2)
    observed, *expected = (2 * ndtr(-np.interp(grid, known, column)) for column in deviates.T)
    axes.plot(grid, observed, color="black", linewidth=2, label="Observed", zorder=4)
    axes.plot(grid, expected[2], "--", color="black", label="Expected", zorder=3)
    axes.fill_between(grid, expected[1], expected[3], color=BAND_COLOURS[0], label="±1σ", zorder=2)
    axes.fill_between(grid, expected[0], expected[4], color=BAND_COLOURS[1], label="±2σ", zorder=1)
    axes.axhline(1 - cl, color="red", linewidth=1, zorder=5)
    axes.set(xlim=(0, grid[-1]), ylim=(0, 1.02))
    axes.legend(frameon=False, title=f"{literal(poi)} < {upper:.3g} at {100 * cl:g}% CL")
    return figure
