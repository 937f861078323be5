"""From a Card to a model."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import hepinfer as hi
from hepinfer import expressions
from hepinfer.arrays import Array
from hepinfer.errors import FileError, InputError, unknown
from hepinfer.io.patterns import Patterns, matching
from hepinfer_plugins.formats.datacard.card import Bin, Card, Effect, Param
from hepinfer_plugins.formats.datacard.edits import down_up
from hepinfer_plugins.formats.datacard.mc_stats import add_mc_stats
from hepinfer_plugins.formats.datacard.samples import Draft, Histograms, draft, observed
from hepinfer_plugins.formats.formulas import Function, expand
from hepinfer_plugins.formats.places import at
from hepinfer_plugins.formats.templates import Templates

Strengths = str | Mapping[str, str] | None
_UNIT = hi.GaussianConstraint()


def build(card: Card, mass: str | None, strengths: Strengths, mask: Patterns, freeze: Patterns) -> "hi.Model":
    masked = _selected("channel", mask, card.bins)
    signals = _signal_strengths(card, strengths)
    parameters = _Parameters(card, mass, signals.values())
    with Templates() as templates:
        read = {
            name: _read(name, channel, templates, mass) for name, channel in card.bins.items() if name not in masked
        }
    every_draft = [made for drafts, *_ in read.values() for made in drafts]
    for made in every_draft:
        for effect in made.effects:
            parameters.add_nuisance(effect)
    for name, param in card.params.items():
        parameters.add_param(name, param)
    channels = []
    for name, (drafts, data, edges) in read.items():
        factors = [parameters.add_factors(made, signals.get(made.process.name)) for made in drafts]
        if (settings := card.bins[name].mc_stats) and settings.threshold >= 0:
            parameters.constraints |= add_mc_stats(name, settings, drafts, factors)
        channels.append(hi.Channel(name, [made.sample() for made in drafts], data, edges))
    used = parameters.used
    pois = [name for name in dict.fromkeys(signals.values()) if name in used]
    model = hi.binned(channels, poi=pois or None, parameters=list(used.values()), constraints=parameters.constraints)
    clipped = sorted({made.process.name for made in every_draft if made.process.shapes and made.contents.min() < 0})
    if clipped:
        note = f"as in Combine, negative bins of {', '.join(clipped[:12])} are raised to zero"
        model = model.replace(notes=(*model.notes, note))
    frozen = card.frozen | _frozen(card, freeze, model.parameters)
    return templates.noted(model.configure(fix=[name for name in model.parameters if name in frozen]))


def _read(name: str, channel: Bin, templates: Templates, mass: str | None) -> tuple[list[Draft], Array, Array | None]:
    """The samples of a channel, its data and their edges."""
    histograms, drafts = Histograms(templates, channel, mass), []
    with at(channel.place):
        data, edges = observed(channel, histograms)
    for process in channel.processes.values():
        with at(process.place):
            if made := draft(channel, process, histograms):
                drafts.append(made)
    if not drafts:
        raise FileError(f"{channel.place}: no process contributes to the channel {name!r}")
    return drafts, data, edges


def _selected(kind: str, patterns: Patterns, names: Collection[str]) -> set[str]:
    """The patterns may be given as one text with commas."""
    return matching(kind, map(str.strip, patterns.split(",")) if isinstance(patterns, str) else patterns, names)


def _frozen(card: Card, freeze: Patterns, parameters: Iterable[str]) -> set[str]:
    known = card.names()
    for group, members in card.groups.items():
        if missing := sorted(members - known - card.functions.keys()):
            raise FileError(f"{card.places[group]}: in the group {group!r}, {unknown('nuisance', missing[0], known)}")
    groups = {"autoMCStats": {name for name in parameters if name.startswith("prop_bin")}, **card.groups}
    chosen = _selected("group or parameter", freeze, {*groups, *known, *parameters})
    return chosen.union(*(groups[name] for name in chosen & groups.keys()))


def _signal_strengths(card: Card, strengths: Strengths) -> dict[str, str]:
    """The parameter that scales each signal process."""
    is_signal: dict[str, bool] = {}
    for _, process in card.columns():
        if is_signal.setdefault(process.name, process.is_signal) != process.is_signal:
            raise FileError(f"{process.place}: {process.name!r} is a signal in one card and a background in another")
    signals = {name: "r" for name in is_signal if is_signal[name]}
    if strengths == "per-process":
        return {name: f"r_{name}" for name in signals}
    if isinstance(strengths, str):
        pairs = [tuple(map(str.strip, part.partition(":")[::2])) for part in strengths.split(",")]
    else:
        pairs = list(strengths.items()) if isinstance(strengths, Mapping) else [("", "")] if strengths else []
    for pattern, name in pairs:
        if not name or not isinstance(name, str):
            raise InputError(f"strengths must be 'per-process' or pairs such as 'ggH*:r_ggH', not {strengths!r}")
        signals |= dict.fromkeys(matching("signal process", [pattern], signals), name)
    return signals


class _Parameters:
    """Gathers the parameters that the model uses, with their constraints."""

    def __init__(self, card: Card, mass: str | None, strengths: Iterable[str]) -> None:
        self._card, self._functions = card, dict(card.functions)
        self._declared = {name: hi.Parameter(name, 1.0, 0.0) for name in strengths}
        if taken := sorted(self._declared.keys() & {*card.nuisances, *card.functions}):
            raise FileError(f"the name {taken[0]!r} belongs to the signal strength; give the nuisance another")
        for name, variable in card.variables.items():
            lower, upper = variable.bounds or (-math.inf, math.inf)
            self._declared[name] = hi.Parameter(name, variable.start, lower, upper, variable.constant)
        if mass is not None and "MH" not in card.names():
            self._functions.setdefault("MH", Function(mass))
        self._first: dict[str, Effect] = {}
        self.used: dict[str, hi.Parameter] = {}
        self.constraints: dict[str, Any] = {}

    def add_nuisance(self, effect: Effect) -> None:
        name = effect.name
        first = self._first.setdefault(name, effect)
        if name in self._declared or name in self._functions:
            raise FileError(f"{effect.place}: {name!r} cannot be both a {effect.kind} and a rateParam")
        constraint: Any
        if effect.kind in ("lnU", "shapeU"):
            parameter, constraint = hi.Parameter(name, 0.0, -1.0, 1.0), None
        elif effect.kind == "gmN":
            parameter, constraint = hi.Parameter(name, effect.events + 1, 0.0), hi.PoissonConstraint(effect.events, 1.0)
        elif effect.kind == "gmM":  # a gamma density with mean 1 and this width
            width = down_up(effect.value)[1]
            if not 1e-9 < width < 1:
                raise FileError(f"{effect.place}: the width of the gmM {name!r} must lie between 0 and 1")
            parameter, constraint = hi.Parameter(name, 1.0, 0.0), hi.PoissonConstraint(width**-2 - 1, width**-2)
        else:
            parameter, constraint = hi.Parameter(name), _UNIT
        if self.constraints.setdefault(name, constraint) != constraint:
            raise FileError(f"{effect.place}: {name!r} has another constraint as a {first.kind} ({first.place})")
        self.used[name] = parameter

    def add_param(self, name: str, param: Param) -> None:
        constraint = hi.GaussianConstraint(param.mean, param.sigma, param.sigma_below)
        if name in self._functions or self.constraints.setdefault(name, constraint) != constraint:
            raise FileError(f"{param.place}: {name!r} is a formula, or already has another constraint")
        declared = self._declared.get(name, hi.Parameter(name))
        lower, upper = param.bounds or (declared.lower, declared.upper)
        self.used[name] = declared._replace(start=min(max(param.mean, lower), upper), lower=lower, upper=upper)

    def _use(self, name: str) -> float:
        """The starting value. A nuisance that only a formula uses is a unit Gaussian."""
        if name not in self.used:
            if name not in self._declared:
                self.constraints[name] = _UNIT
            self.used[name] = self._declared.get(name, hi.Parameter(name))
        return self.used[name].start

    def _is_parameter(self, name: str) -> bool:
        return name in self._declared or name in self.used or name in self._card.nuisances

    def add_factors(self, made: Draft, strength: str | None) -> float:
        """Add the signal strength and the rateParams, and return the sample's normalisation at the start."""
        product = math.prod(self.used[effect.name].start for effect in made.effects if effect.kind == "gmN")
        for name in [strength, *made.process.factors] if strength else made.process.factors:
            if name in self._functions:
                with at(self._card.places[name]):
                    formula = expand(name, self._functions, self._is_parameter)
                    starts = [self._use(argument) for argument in formula.arguments]
                    value = float(expressions.evaluate(formula.expression, {"x": starts}))
                    if not math.isfinite(value):
                        raise FileError(f"the formula of {name!r} is {value} at the starting values")
                made.modifiers.append(formula)
            else:
                value = self._use(name)
                made.modifiers.append(hi.NormFactor(name))
            product *= value
        return product
