"""From a column of a datacard and its histograms to a sample, with Combine's interpolation."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import FileError, InputError, ModelError, UnsupportedError
from hepinfer_plugins.formats.datacard.card import SHAPE_KINDS, Bin, Effect, Process, Shapes
from hepinfer_plugins.formats.datacard.edits import down_up, has_effect
from hepinfer_plugins.formats.datacard.parser import EXPORT_AS_HS3
from hepinfer_plugins.formats.places import at
from hepinfer_plugins.formats.templates import Template, Templates

FLOOR = 1e-9
_HERE = Path()


class Histograms:
    """Looks up the histograms of one channel."""

    def __init__(self, templates: Templates, channel: Bin, mass: str | None) -> None:
        self._templates, self._channel, self._mass = templates, channel, mass
        self._shape: tuple[int, ...] | None = None

    def _address(self, shapes: Shapes, process: str, systematic: str | None) -> tuple[Path, str]:
        pattern = shapes.nominal if systematic is None else shapes.systematic
        if pattern is None:
            raise FileError(f"this line has no pattern for systematics, which {process!r} needs for {systematic}")
        if ":" in pattern:
            raise UnsupportedError(f"the shape {pattern} is in a binary RooWorkspace; {EXPORT_AS_HS3}")
        file, name = (self._substituted(part, process, systematic) for part in (shapes.file, pattern))
        return self._templates.locate(file, (shapes.folder, _HERE)), name

    def _substituted(self, pattern: str, process: str, systematic: str | None) -> str:
        if "$MASS" in pattern and self._mass is None:
            raise InputError("this line uses $MASS, so give the mass: mass= in Python, or --mass")
        values = {"PROCESS": process, "CHANNEL": self._channel.written, "SYSTEMATIC": systematic, "MASS": self._mass}
        for key, value in values.items():
            pattern = pattern.replace(f"${key}", value or "")
        return pattern

    def has(self, shapes: Shapes | None, process: str, systematic: str) -> bool:
        if shapes is None or shapes.systematic is None:
            return False
        with at(shapes.place):
            return any(self._templates.has(*self._address(shapes, process, systematic + end)) for end in ("Up", "Down"))

    def read(self, shapes: Shapes, process: str, systematic: str | None = None) -> Template:
        with at(shapes.place):
            file, name = self._address(shapes, process, systematic)
            template = self._templates.read(file, name)
            if len(template.shape) > 1:
                raise UnsupportedError(f"{file}:{name} is not a TH1; unroll it into one")
            self._shape = self._shape or template.shape
            if template.shape != self._shape:
                raise FileError(f"{file}:{name} has {template.shape[0]} bins, but its channel has {self._shape[0]}")
            return template


def observed(channel: Bin, histograms: Histograms) -> tuple[Array, Array | None]:
    """The data and the edges of their bins."""
    stated = channel.observation
    if channel.shapes is None:
        if stated is None or stated < 0:
            raise FileError(f"channel {channel.written!r} needs an observation, or `shapes` for its data_obs")
        return np.array([stated]), None
    template = histograms.read(channel.shapes, "data_obs")
    total = template.values.sum()
    if stated not in (None, -1) and abs(total - stated) > 0.005 * max(total, 1e-9):
        raise FileError(f"the observation of {channel.written!r} is {stated:g}, but its histogram holds {total:g}")
    return template.values, template.edges


@dataclass
class Draft:
    """A sample that still lacks its free factors and its terms for simulation statistics."""

    process: Process
    contents: Array  # as in the histogram, negative bins included
    errors: Array
    modifiers: list[Any] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)  # with each `shape?` decided
    options: dict[str, Any] = field(default_factory=dict)
    clipped: Array | None = None  # replaces `contents` if they have negative bins and no morphing floors them

    def sample(self) -> "hi.Sample":
        nominal = self.contents if self.clipped is None else self.clipped
        return hi.Sample(self.process.name, nominal, tuple(self.modifiers), **self.options)


def draft(channel: Bin, process: Process, histograms: Histograms) -> Draft | None:
    """None for a process without events."""
    gammas = [effect for effect in process.effects if effect.kind == "gmN"]
    if process.rate == 0 and not gammas:
        return None
    if (process.shapes is None) != (channel.shapes is None):
        missing = process.name if process.shapes is None else "data_obs"
        raise FileError(f"channel {channel.written!r} has histograms, but no `shapes` line covers {missing!r}")
    if process.shapes is None:
        if process.rate == -1:
            raise FileError(f"the rate -1 of {process.name!r} in {channel.written!r} needs a `shapes` line")
        contents, errors, total = np.ones(1), np.zeros(1), 1.0
    else:
        contents, errors, *_ = histograms.read(process.shapes, process.name)
        total = float(contents.sum())
        what = f"{process.name!r} in {channel.written!r}"
        if total == 0 and process.rate == -1 and not contents.any():
            return None
        if process.rate not in (-1, 0) and abs(total - process.rate) > 0.01 * max(1, process.rate):
            raise FileError(f"the rate of {what} is {process.rate:g}, but its histogram holds {total:g}")
        if total <= 0:
            raise ModelError(f"the histogram of {what} holds {total:g} events; give it the rate 0 to leave it out")
    rate = total if process.rate == -1 else process.rate
    if gammas:
        rate = _per_sideband_event(gammas, process, rate)
    elif channel.mc_stats and process.shapes:
        rate = total
    scale = rate / total
    made = Draft(process, contents * scale, errors * scale)
    for effect in process.effects:
        if effect.kind.endswith("?"):
            exists = histograms.has(process.shapes, process.name, effect.template)
            effect = effect._replace(kind=effect.kind[:-1] if exists else "lnN")
        with at(effect.place):
            if has_effect(effect.kind, effect.value):
                made.effects.append(effect)
    made.modifiers += [_factor(effect) for effect in made.effects if effect.kind not in SHAPE_KINDS]
    _add_morphing(made, channel, histograms, scale)
    if not made.options and contents.min() < 0:
        made.clipped = contents.clip(0) * (scale if channel.mc_stats else rate / contents.clip(0).sum())
    return made


def _per_sideband_event(gammas: list[Effect], process: Process, rate: float) -> float:
    with at(gammas[-1].place):
        if len(gammas) > 1:
            raise FileError(f"{process.name!r} has more than one gmN")
        alpha, count = down_up(gammas[0].value)[1], gammas[0].events
        if abs(alpha * count - rate) > max(0.05 * rate, alpha):
            raise FileError(f"{count:g} × {alpha:g} is not the rate {rate:g} of {process.name!r}")
    return alpha


def _factor(effect: Effect) -> Any:
    if effect.kind in ("gmN", "gmM"):
        return hi.NormFactor(effect.name)
    down, up = down_up(effect.value)
    return hi.NormSys(effect.name, up, down, "combine")


def _add_morphing(made: Draft, channel: Bin, histograms: Histograms, scale: float) -> None:
    process, effects = made.process, [effect for effect in made.effects if effect.kind in SHAPE_KINDS]
    if not effects:
        return
    logarithmic, total = effects[0].kind == "shapeN", float(made.contents.sum())
    sizes = [down_up(effect.value)[1] for effect in effects]
    joined_within = min(1.0, *sizes)
    keeps_norm = channel.mc_stats is not None and channel.mc_stats.mode == 2
    for effect, size in zip(effects, sizes, strict=True):
        with at(effect.place):
            if process.shapes is None:
                raise FileError(f"{process.name!r} in {channel.written!r} has no histogram to vary; use lnN or shape?")
            if (effect.kind == "shapeN") != logarithmic:
                raise FileError(f"{process.name!r} in {channel.written!r} cannot mix shape and shapeN")
            up, down = (
                scale * histograms.read(process.shapes, process.name, effect.template + end).values
                for end in ("Up", "Down")
            )
            if not keeps_norm:
                high, low = float(up.sum()) / total, float(down.sum()) / total
                if min(high, low) <= 0:
                    raise ModelError(
                        f"channel {channel.written!r}, process {process.name!r}: "
                        f"the sum of a variation of {effect.name!r} is not positive"
                    )
                if size * max(abs(math.log(high)), abs(math.log(low))) > 700:
                    raise FileError(f"the entry {size:g} of {effect.name!r} is too large")
                up, down = up / high, down / low
                if max(abs(high - 1), abs(low - 1)) >= 1e-3:
                    made.modifiers.append(hi.NormSys(effect.name, high**size, low**size, "combine"))
            made.modifiers.append(hi.HistoSys(effect.name, up, down, width=joined_within / size, scale=size))
    made.options = {
        "log_morph": logarithmic,
        "floor": FLOOR if channel.mc_stats else FLOOR * total,  # without autoMCStats, of the normalised template
        "renormalize": logarithmic or channel.mc_stats is None,
    }
