"""The look that all plots share. Figures are made without pyplot, so that there is no global state."""

import io
from typing import Any

from matplotlib.figure import Figure

BAND_COLOURS = ("#00cc00", "#ffcc00")  # ±1 and ±2 sigma
COLOURS = ("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6", "#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd")


class Canvas(Figure):
    """A figure that a notebook displays even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def literal(text: object) -> str:
    """A user's text as a label that matplotlib neither parses as mathematics nor hides from the legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def style(axes: Any, xlabel: str = "", ylabel: str = "") -> Any:
    axes.minorticks_on()
    axes.tick_params(which="both", direction="in", top=True, right=True)
    axes.set_prop_cycle(color=COLOURS)
    axes.set_xlabel(xlabel, loc="right", fontsize=12)
    axes.set_ylabel(ylabel, loc="top", fontsize=12)
    return axes


def new_figure(width: float = 6.4, height: float = 4.8) -> Figure:
    return Canvas(figsize=(width, height), layout="constrained")


def new_axes(xlabel: str = "", ylabel: str = "") -> tuple[Figure, Any]:
    figure = new_figure()
    return figure, style(figure.subplots(), xlabel, ylabel)
