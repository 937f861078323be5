"""Coverage, power and the quality of an estimator."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from hepinfer.arrays import Array
from hepinfer.plot.canvas import literal, new_axes, new_figure, style

Curve = tuple[Array, Array]  # values and their errors


def _draw(axes: object, x: Array, curve: Curve, label: str | None) -> None:
    order, marker = np.argsort(x), "o" if len(x) <= 40 else ""
    errors = curve[1][order] if np.any(curve[1] > 0) else None
    axes.errorbar(x[order], curve[0][order], errors, marker=marker, markersize=4, label=label)  # type: ignore[attr-defined]


def plot_probability(x: Array, curves: Mapping[str, Curve], nominal: float, xlabel: str, ylabel: str) -> Figure:
    figure, axes = new_axes(literal(xlabel), ylabel)
    for label, curve in curves.items():
        _draw(axes, x, curve, literal(label))
    axes.axhline(nominal, color="black", linestyle="--", linewidth=1, label=f"Nominal {nominal:.4g}")
    axes.legend(frameon=False)
    return figure


def plot_bias(x: Array, bias: Curve, spreads: Mapping[str, Array], pulls: Mapping[str, Curve], xlabel: str) -> Figure:
    """Panels for the bias, the spread and, if there are any, the pulls."""
    panels = 3 if pulls else 2
    figure = new_figure(height=2.3 * panels)
    top, middle, *rest = figure.subplots(panels, sharex=True)
    _draw(style(top, ylabel="Bias"), x, bias, None)
    top.axhline(0, color="black", linestyle="--", linewidth=1)
    style(middle, "" if rest else literal(xlabel), "Spread")
    for label, spread in spreads.items():
        _draw(middle, x, (spread, 0 * x), label)
    middle.legend(frameon=False)
    for axes in rest:
        style(axes, literal(xlabel), "Pull")
        for ideal, (label, curve) in enumerate(pulls.items()):
            _draw(axes, x, curve, label)
            axes.axhline(ideal, color="black", linestyle="--", linewidth=1)
        axes.legend(frameon=False, loc="center right")
    return figure
