"""Histograms, graphs and functions."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.patches import StepPatch

from hepinfer.root.graphics.paint import looks
from hepinfer.root.graphics.series import Series
from hepinfer.root.graphics.style import gStyle


def is_solid(options: set[str]) -> bool:
    return any(option.startswith(("LEGO", "SURF")) for option in options)


def _error_bars(axes: Any, series: Series, x: Any, y: Any, x_errors: Any, y_errors: Any, caps: bool) -> None:
    look = looks.line(series.source)
    cap = gStyle.fEndErrorSize * caps
    axes.errorbar(x, y, y_errors, x_errors, fmt="none", ecolor=look["color"], elinewidth=look["linewidth"], capsize=cap)


def _boxes(axes: Any, left: Any, right: Any, bottom: Any, top: Any, look: dict[str, Any]) -> None:
    """As one artist, where `axes.bar` would make one for each."""
    corners = np.broadcast_arrays(left, bottom, right, bottom, right, top, left, top)
    axes.add_collection(PolyCollection(np.stack(corners, -1).reshape(-1, 4, 2), **look), autolim=False)  # type: ignore[arg-type]


def _error_boxes(axes: Any, series: Series, x: Any, y: Any, x_errors: Any, y_errors: Any) -> None:
    _boxes(axes, x - x_errors[0], x + x_errors[1], y - y_errors[0], y + y_errors[1], looks.fill(series.source))


def _number(value: float) -> str:
    return f"%{gStyle.fPaintTextFormat}" % value


def _bin_errors(axes: Any, series: Series, centres: Any, widths: Any) -> None:
    options, errors = series.options, series.y_errors
    shown = (series.y != 0) | (errors[1] != 0) | ("E0" in options)
    x, y, errors = centres[shown], series.y[shown], errors[:, shown]
    half = np.array([widths[shown] * gStyle.fErrorX] * 2)
    if options & {"E3", "E4"}:
        axes.fill_between(x, y - errors[0], y + errors[1], **looks.fill(series.source))
    elif "E2" in options:
        _error_boxes(axes, series, x, y, half, errors)
    else:
        _error_bars(axes, series, x, y, None if "X0" in options else half, errors, "E1" in options)
    axes.plot(x, y, **looks.marker(series.source))


def bins(axes: Any, series: Series) -> None:
    source, options, y = series.source, series.options, series.y
    centres, widths = (series.x[1:] + series.x[:-1]) / 2, np.diff(series.x)
    if options & {"AXIS", "AXIG", "FUNC"}:
        return
    has_bars = any(option == "B" or option.startswith("BAR") for option in options)
    has_text = any(option.startswith("TEXT") for option in options)
    is_plain = not (has_bars or has_text or options & {"P", "P0", "*", "L", "C"} or series.y_errors is not None)
    if is_plain or "H" in options or ("HIST" in options and not (has_bars or options & {"P", "L", "C"})):
        axes.add_artist(StepPatch(y, series.x, **looks.fill(source)))  # axes.stairs would walk through every bin
        baseline: Any = None if "][" in options else 0
        axes.add_artist(StepPatch(y, series.x, baseline=baseline, fill=False, **looks.line(source)))
    if has_bars:
        left = series.x[:-1] + source.fBarOffset * widths
        outline = {"edgecolor": looks.line(source)["color"], "linewidth": 0.7} if source.fFillColor == 0 else {}
        _boxes(axes, left, left + source.fBarWidth * widths, 0, y, looks.fill(source) | outline)
    if series.y_errors is not None:
        _bin_errors(axes, series, centres, widths)
    if options & {"L", "C"}:
        axes.plot(centres, y, **looks.line(source))
    if options & {"P", "P0", "*"}:
        shown = (y != 0) | ("P0" in options)
        axes.plot(centres[shown], y[shown], **looks.marker(source, 3 if "*" in options else None))
    for x, value in zip(centres[y != 0], y[y != 0], strict=True) if has_text else ():
        angle = 90 if "TEXT90" in options else 45 if "TEXT45" in options else 0
        axes.text(x, value, _number(value), ha="center", va="bottom", rotation=angle, fontsize=8, clip_on=True)


def points(axes: Any, series: Series) -> None:
    source, options, x, y = series.source, series.options, series.x, series.y
    styles = options & {"L", "C", "P", "*", "F", "B", "2", "3", "4", "5", "E2", "E3", "E4"} or {"L", "P"}
    if "X" not in options and series.y_errors is not None:
        errors = np.abs(series.y_errors)
        x_errors = np.zeros_like(errors) if series.x_errors is None else np.abs(series.x_errors)
        if styles & {"3", "4", "E3", "E4"}:
            axes.fill_between(x, y - errors[0], y + errors[1], **looks.fill(source))
        elif styles & {"2", "5", "E2"}:
            _error_boxes(axes, series, x, y, x_errors, errors)
        elif len(x):
            _error_bars(axes, series, x, y, x_errors if x_errors.any() else None, errors, "Z" not in options)
    if "F" in styles:
        axes.fill(x, y, **looks.fill(source))
    if "B" in styles and len(x):
        half = 0.45 * (np.ptp(x) / len(x) or 1)
        _boxes(axes, x - half, x + half, 0, y, looks.fill(source))
    if styles & {"L", "C"}:
        axes.plot(x, y, **looks.line(source))
    if styles & {"P", "*"}:
        axes.plot(x, y, **looks.marker(source, 3 if "*" in styles else None))


def curve(axes: Any, series: Series) -> None:
    if series.source.fFillColor:
        axes.fill_between(series.x, series.y, **looks.fill(series.source))
    axes.plot(series.x, series.y, **(looks.marker if "P" in series.options else looks.line)(series.source))


def plane(axes: Any, series: Series, scale: Normalize) -> Any:
    """Returns what a colour bar would explain."""
    options, z, colours = series.options, series.z, looks.palette()
    x, y = np.meshgrid(*((edges[1:] + edges[:-1]) / 2 for edges in (series.x, series.y)), indexing="ij")
    if is_solid(options):
        return _solid(axes, series, x, y, scale)
    filled, coloured = z != 0, None
    others = ("CONT", "BOX", "SCAT", "TEXT", "AXIS")
    if options & {"COL", "COLZ", "COL0"} or not any(option.startswith(others) for option in options):
        shown = np.ma.masked_where(~filled if z.min() >= 0 else np.isnan(z), z)
        coloured = axes.pcolormesh(series.x, series.y, shown.T, cmap=colours, norm=scale, rasterized=True)
    if options & {"CONT", "CONT0", "CONT4"} and np.ptp(z):
        coloured = axes.contourf(x, y, z, gStyle.fNumberContours, cmap=colours, norm=scale)
    if options & {"CONT1", "CONT2", "CONT3"} and np.ptp(z):
        look: dict[str, Any] = (
            {"cmap": colours} if "CONT1" in options else {"colors": [looks.line(series.source)["color"]]}
        )
        axes.contour(x, y, z, gStyle.fNumberContours, linewidths=0.8, **look)
    if options & {"BOX", "SCAT"} and filled.any():
        side = np.sqrt(np.abs(z) / np.abs(z).max())
        dx, dy = side * np.diff(series.x)[:, None] / 2, side * np.diff(series.y) / 2
        look = looks.fill(series.source) | {"edgecolor": looks.line(series.source)["color"], "linewidth": 0.6}
        _boxes(axes, (x - dx)[filled], (x + dx)[filled], (y - dy)[filled], (y + dy)[filled], look)
    for place in zip(x[filled], y[filled], map(_number, z[filled]), strict=True) if "TEXT" in options else ():
        axes.text(*place, ha="center", va="center", fontsize=7 * series.source.fMarkerSize, clip_on=True)
    return coloured


def _solid(axes: Any, series: Series, x: Any, y: Any, scale: Normalize) -> Any:
    z, colours = series.z, looks.palette()
    if any(option.startswith("SURF") for option in series.options):
        if series.options & {"SURF1", "SURF2", "SURF3", "SURF4"}:
            return axes.plot_surface(x, y, z, cmap=colours, norm=scale)
        axes.plot_wireframe(x, y, z, color=looks.line(series.source)["color"], linewidth=0.4)
    elif (filled := z != 0).any():
        width, depth = (each[filled] for each in np.meshgrid(np.diff(series.x), np.diff(series.y), indexing="ij"))
        corner = x[filled] - width / 2, y[filled] - depth / 2, 0
        axes.bar3d(*corner, width, depth, z[filled], color=colours(scale(z[filled])))
    return None
