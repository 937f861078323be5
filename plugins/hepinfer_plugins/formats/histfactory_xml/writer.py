"""From a model to a Combination, its Channel files and their histograms."""

import math
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer.io.atomic import write_text
from hepinfer_plugins.formats.histfactory_xml.measurement import NO_LUMI
from hepinfer_plugins.formats.portable import (
    Gammas,
    finite_bounds,
    is_fixed,
    modifiers_of,
    pooled_gammas,
    reaches,
    refusal,
)
from hepinfer_plugins.formats.root_export import for_root, repeated, spelled_out
from hepinfer_plugins.formats.th1 import Bins, write_th1s

LOOSE = 4.0  # standard deviations beyond which a bound on a constrained parameter may be left out
_NO_LUMI_NAME = "without_lumi"


def write_combination(model: Any, path: Path) -> None:
    """The other files go into a folder beside `path`, and paths start in the folder of `path`."""
    folder = f"{path.stem}_files"
    model, channels = for_root(model)
    writer = _Writer(model, channels, f"{folder}/histograms.root")
    files = {f"{folder}/{index}_{channel.name}.xml": writer.channel(channel) for index, channel in enumerate(channels)}
    top = writer.combination(list(files), f"{folder}/workspace")
    write_th1s(path.parent / writer.file, writer.histograms)
    for name, text in files.items():
        write_text(path.parent / name, text)
    write_text(path, top)


def _text(element: Element, note: str = "") -> str:
    indent(element)
    return f"{note}{tostring(element, encoding='unicode')}\n"


def _number(value: float) -> str:
    return repr(float(value))


class _Writer:
    def __init__(self, model: "hi.BinnedModel", channels: list["hi.Channel"], file: str) -> None:
        self.pois, self.parameters, self.constraints, self.file = model.pois, model.parameters, model.constraints, file
        self.reaches = reaches(model, channels)
        self.histograms: dict[str, Bins] = {}
        self.functions: dict[tuple[str, str], str] = {}  # names by expression and dependents
        self.in_root: dict[str, str] = {}  # ROOT's name of each parameter
        factors = (m.name for *_, m in modifiers_of(channels) if isinstance(m, hi.NormFactor))
        self.lumi = next((name for name in factors if name in self.constraints), None)

    def channel(self, channel: "hi.Channel") -> str:
        element = Element("Channel", Name=channel.name, InputFile=self.file, HistoPath=f"{channel.name}/")
        SubElement(element, "Data", HistoName=self._histogram(channel, "data", channel.data))
        pooled = pooled_gammas(channel)
        if pooled:
            SubElement(element, "StatErrorConfig", RelErrorThreshold="0", ConstraintType=str(pooled.kind).title())
        for sample in channel.samples:
            try:
                element.append(self._sample(channel, sample, pooled.name if pooled else None))
            except UnsupportedError as error:
                raise refusal(channel, sample, str(error)) from None
        renamed = pooled and pooled.name != f"staterror_{channel.name}"
        return _text(element, f"<?staterror {pooled.name}?>\n" if pooled and renamed else "")

    def _histogram(self, channel: "hi.Channel", name: str, values: Array, errors: Array | None = None) -> str:
        while f"{channel.name}/{name}" in self.histograms:
            name += "_"
        edges = np.arange(len(values) + 1.0) if channel.edges is None else channel.edges
        variances = np.zeros(len(values)) if errors is None else errors**2
        self.histograms[f"{channel.name}/{name}"] = values, variances, edges
        return name

    def _sample(self, channel: "hi.Channel", sample: "hi.Sample", pooled: str | None) -> Element:
        element = Element("Sample", Name=sample.name)
        errors, has_lumi = None, False
        if name := repeated(sample, hi.NormSys):
            raise UnsupportedError(f"{name!r} acting twice")
        for modifier in sample.modifiers:
            if isinstance(modifier, hi.NormFactor) and modifier.name == self.lumi and not has_lumi:
                has_lumi = True
            elif isinstance(modifier, Gammas) and modifier.name == pooled and errors is None:
                errors = modifier.errors
                self._name_bins(modifier, f"stat_{channel.name}")
                SubElement(element, "StatError", Activate="True")
            else:
                element.append(self._modifier(channel, sample.name, modifier))
        if self.lumi and not has_lumi:
            self.functions[NO_LUMI, self._dependent(self.lumi)] = _NO_LUMI_NAME
            SubElement(element, "NormFactor", Name=_NO_LUMI_NAME, Val="1", Low="0", High="10")
        element.set("HistoName", self._histogram(channel, sample.name, sample.nominal, errors))
        element.set("NormalizeByTheory", str(has_lumi))
        return element

    def _name_bins(self, gammas: Gammas, name: str) -> None:
        for index, own in enumerate(gammas.names):
            if self.in_root.setdefault(own, f"gamma_{name}_bin_{index}") != f"gamma_{name}_bin_{index}":
                raise UnsupportedError(f"{own!r}, which belongs to two different modifiers")

    def _modifier(self, channel: "hi.Channel", sample: str, modifier: Any) -> Element:
        if isinstance(modifier, hi.Formula):
            dependents = ",".join(map(self._dependent, modifier.arguments))
            expression = spelled_out(modifier, [self.in_root[name] for name in modifier.arguments])
            name = self.functions.setdefault((expression, dependents), f"function_{len(self.functions)}")
            return Element("NormFactor", Name=name, Val="1", Low="0", High="10")
        name = modifier.name
        if isinstance(modifier, Gammas):
            self._name_bins(modifier, name)
            if modifier.kind is None:
                return Element("ShapeFactor", Name=name)
            histogram = self._histogram(channel, f"{sample}_{name}", modifier.relative)
            return Element("ShapeSys", Name=name, HistoName=histogram, ConstraintType=modifier.kind.title())
        if isinstance(modifier, hi.NormFactor):
            self._dependent(name)
            if name == self.lumi:
                raise UnsupportedError(f"the luminosity {name!r} acting twice")
            start, lower, upper = map(_number, (self.parameters[name].start, *self._bounds(name)))
            return Element("NormFactor", Name=name, Val=start, Low=lower, High=upper)
        if self.constraints.get(name) != hi.GaussianConstraint():
            raise UnsupportedError(f"any constraint on {name!r} but a unit Gaussian around zero; write HS3")
        self.in_root[name] = f"alpha_{name}"
        if isinstance(modifier, hi.HistoSys):
            high = self._histogram(channel, f"{sample}_{name}_high", modifier.hi)
            low = self._histogram(channel, f"{sample}_{name}_low", modifier.lo)
            paths = dict.fromkeys(("HistoPathHigh", "HistoPathLow"), f"{channel.name}/")  # pyhf does not inherit them
            return Element("HistoSys", paths, Name=name, HistoNameHigh=high, HistoNameLow=low)
        if modifier.interpolation != "code4":
            raise UnsupportedError(f"the log-normal (lnN) interpolation of {name!r}; write HS3")
        return Element("OverallSys", Name=name, High=_number(modifier.hi), Low=_number(modifier.lo))

    def _bounds(self, name: str) -> list[float]:
        return finite_bounds(self.parameters[name], self.reaches.get(name, 1.0))

    def _dependent(self, name: str) -> str:
        """A free factor or the luminosity, in the syntax of a Function's Dependents."""
        if name != self.lumi and (name in self.constraints or name == "Lumi"):
            raise UnsupportedError(f"the constrained {name!r} as a factor or in a formula; write HS3")
        self.in_root[name] = "Lumi" if name == self.lumi else name
        start = self.parameters[name].start
        ends = [0, 10 * start] if name == self.lumi else self._bounds(name)
        return f"{self.in_root[name]}[{','.join(map(_number, (start, *ends)))}]"

    def combination(self, inputs: list[str], prefix: str) -> str:
        element = Element("Combination", OutputFilePrefix=prefix)
        for (expression, dependents), name in self.functions.items():
            SubElement(element, "Function", Name=name, Expression=expression, Dependents=dependents)
        for name in inputs:
            SubElement(element, "Input").text = name
        value, error = self._luminosity()
        measurement = SubElement(
            element, "Measurement", Name="measurement", Lumi=_number(value), LumiRelErr=_number(error / value)
        )
        SubElement(measurement, "POI").text = " ".join(self.in_root[name] for name in self.pois if name in self.in_root)
        constant = [] if self.lumi else ["Lumi"]
        constant += [_NO_LUMI_NAME] * (_NO_LUMI_NAME in self.functions.values())  # pyhf takes it for a parameter
        for name, in_root in self.in_root.items():
            parameter = self.parameters[name]
            if is_fixed(parameter):
                constant.append(in_root)
            elif in_root != name or name == self.lumi:
                self._check_bounds(parameter)
            default = value if name == self.lumi else float(in_root != f"alpha_{name}")
            if (in_root != name or name == self.lumi) and parameter.start != default:
                SubElement(measurement, "ParamSetting", Val=_number(parameter.start)).text = in_root
        if constant:
            SubElement(measurement, "ParamSetting", Const="True").text = " ".join(constant)
        return _text(element)

    def _luminosity(self) -> tuple[float, float]:
        if self.lumi is None:
            return 1.0, 0.0
        constraint = self.constraints[self.lumi]
        if not isinstance(constraint, hi.GaussianConstraint) or constraint.sigma_below or constraint.observed <= 0:
            raise UnsupportedError(f"it cannot express the constraint on the factor {self.lumi!r}; write HS3")
        self.in_root[self.lumi] = "Lumi"
        return constraint.observed, constraint.sigma

    def _check_bounds(self, parameter: "hi.Parameter") -> None:
        """Only a NormFactor has bounds in XML. Others are dropped if their constraints keep the fit away from them."""
        name, _, lower, upper, _ = parameter
        constraint: Any = self.constraints.get(name)
        if isinstance(constraint, hi.PoissonConstraint):
            centre, width = 1.0, constraint.rate**-0.5
        else:
            centre, width = (constraint.observed, constraint.sigma) if constraint else (1.0, math.inf)
        is_factor = self.in_root[name] != f"alpha_{name}"
        loose_below = lower <= centre - LOOSE * width or (is_factor and 0 <= lower <= 1e-10)
        if not loose_below or upper < min(centre + LOOSE * width, 10.0):
            raise UnsupportedError(f"it cannot express the bounds [{lower:g}, {upper:g}] of {name!r}; write HS3")
