"""From a Combination and its Channel files to a model."""

import os
from pathlib import Path
from typing import Any

import hepinfer as hi
from hepinfer.errors import FileError, InputError, unknown
from hepinfer_plugins.formats.documents import choose
from hepinfer_plugins.formats.histfactory_xml.elements import Element, parse
from hepinfer_plugins.formats.histfactory_xml.measurement import Measurement
from hepinfer_plugins.formats.places import at, warn_at
from hepinfer_plugins.formats.root_models import SMALLEST_FACTOR, components, floored
from hepinfer_plugins.formats.templates import Template, Templates, locate

_CONSTRAINTS = {"Gaussian": "gaussian", "Gauss": "gaussian", "Poisson": "poisson", "Pois": "poisson"}
EXPECTED = "expected"  # the data set that holds the yields at the starting values
Location = dict[str, str]  # InputFile, HistoPath and HistoName, as far as they are known


def read_combination(source: "hi.Source", measurement: str | None, data: str | None) -> "hi.Model":
    combination = parse(source, "Combination")
    inputs = combination.all("Input")
    if not inputs:
        raise FileError(f"{combination.place}: <Combination> has no <Input>")
    folders = _folders(source.folder, inputs[0].text)
    files = []
    for element in inputs:
        with at(element.place):
            files.append(locate(element.text, folders))
    elements = [parse(hi.Source.read(file), "Channel") for file in files]
    chosen = choose("measurement", measurement, {item.get("Name"): item for item in combination.all("Measurement")})
    parameters = Measurement(chosen, combination.all("Function"), elements)
    if data is None and not any(element.all("Data") for element in elements):
        warn_at(combination.place, "no channel has <Data>, so the yields at the starting values take their place")
        data = EXPECTED
    with Templates() as templates:
        channels = [
            _ChannelReader(element, (*folders, file.parent), templates, parameters).read(data)
            for element, file in zip(elements, files, strict=True)
        ]
    _warn_of_luminosity(elements, parameters)
    return templates.noted(parameters.model(channels))


def _warn_of_luminosity(channels: list[Element], parameters: Measurement) -> None:
    if not parameters.lumi_matters():
        return
    for sample in (sample for channel in channels for sample in channel.all("Sample")):
        if not sample.flag("NormalizeByTheory", "True") and not any(map(parameters.cancels_lumi, sample.children)):
            warn_at(sample.place, 'as in ROOT 6.38, Lumi scales samples with NormalizeByTheory="False" too')
            return


def _folders(own: Path, first_input: str) -> list[Path]:
    """Where paths may start. ROOT would be run from the nearest folder that has the first channel file below it."""
    absolute = Path(os.path.abspath(own))
    folders = [own, *absolute.parents, Path()]
    found = [folder for folder in folders if os.path.isfile(os.path.join(folder, first_input))]
    return list(dict.fromkeys([*found[:1], *folders]))


def _location(element: Element, inherited: Location, suffix: str = "") -> Location:
    keys = {"InputFile": f"HistoFile{suffix}", "HistoPath": f"HistoPath{suffix}", "HistoName": f"HistoName{suffix}"}
    location = {key: element.attributes[key] for key in keys if key in element.attributes}
    return (
        inherited | location | {key: element.attributes[own] for key, own in keys.items() if own in element.attributes}
    )


class _ChannelReader:
    def __init__(
        self, element: Element, folders: tuple[Path, ...], templates: Templates, parameters: Measurement
    ) -> None:
        self.element, self.folders, self.templates, self.parameters = element, folders, templates, parameters
        self.name = element.get("Name")
        self.first: Template | None = None

    def read(self, data_name: str | None) -> "hi.Channel":
        location = _location(self.element, {})
        samples = [self._sample(element, _location(element, location)) for element in self.element.all("Sample")]
        if self.first is None:
            raise FileError(f"{self.element.place}: <Channel> has no <Sample>")
        element = self._data(data_name or "")
        data = element and self._template(element, _location(element, location)).values
        return hi.Channel(self.name, floored(samples), data, self.first.edges)

    def _data(self, name: str) -> Element | None:
        """None stands for the expectation."""
        names = [element.get("Name", "") for element in self.element.all("Data")]
        if names.count(name) > 1:
            raise FileError(f"{self.element.place}: two <Data> have the same Name, or none")
        if name in names:
            return self.element.all("Data")[names.index(name)]
        if name == EXPECTED:
            return None
        choices = [*filter(None, names), EXPECTED]
        if name:
            raise InputError(f"{self.element.place}: {unknown('data set', name, choices)}")
        raise FileError(f"{self.element.place}: there is no observed <Data>; give data={' or data='.join(choices)}")

    def _template(self, element: Element, location: Location) -> Template:
        with at(element.place):
            for key in ("InputFile", "HistoName"):
                if not location.get(key):
                    raise FileError(f"<{element.tag}> has no {key}")
            name = "/".join(filter(None, f"{location.get('HistoPath', '')}/{location['HistoName']}".split("/")))
            template = self.templates.read(self.templates.locate(location["InputFile"], self.folders), name)
            self.first = self.first or template
            if template.shape != self.first.shape:
                sizes = ["×".join(map(str, each.shape)) for each in (template, self.first)]
                raise FileError(f"{name} has {sizes[0]} bins, but the channel has {sizes[1]}")
            return template

    def _sample(self, element: Element, location: Location) -> "hi.Sample":
        nominal = self._template(element, location)
        inherited = {key: value for key, value in location.items() if key != "HistoName"}
        modifiers, lumi = [], self.parameters.lumi
        for child in element.children:
            with at(child.place):
                if lumi is self.parameters.lumi and self.parameters.cancels_lumi(child):
                    lumi = []
                else:
                    modifiers += self._modifiers(child, inherited, nominal)
        return hi.Sample(element.get("Name"), nominal.values, (*lumi, *modifiers))

    def _modifiers(self, element: Element, inherited: Location, nominal: Template) -> list[Any]:
        parameters, location = self.parameters, _location(element, inherited)
        match element.tag:
            case "OverallSys":
                return parameters.overall_sys(element)
            case "NormFactor":
                return [parameters.norm_factor(element)]
            case "HistoSys":
                up, down = (self._template(element, _location(element, inherited, end)) for end in ("High", "Low"))
                return [hi.HistoSys(parameters.systematic(element.get("Name")), up.values, down.values)]
            case "ShapeSys":
                name = parameters.per_bin(element, nominal.shape)
                kind = element.choice("ConstraintType", _CONSTRAINTS, "Gauss")
                relative = self._template(element, location).values.clip(0)
                return [parameters.overrides.shape_sys(name, relative, kind, nominal.values)]
            case "ShapeFactor":
                return [self._shape_factor(element, location, nominal)]
        return [self._stat_error(element, location, nominal)] if element.flag("Activate") else []

    def _shape_factor(self, element: Element, location: Location, nominal: Template) -> "hi.ShapeFactor":
        name, size = self.parameters.per_bin(element, nominal.shape), len(nominal.values)
        has_starts, fixed = bool(location.get("HistoName")), element.flag("Const", "False")
        if has_starts or fixed:
            starts = self._template(element, location).values.tolist() if has_starts else [1.0] * size
            for own, start in zip(components(name, size), starts, strict=True):
                self.parameters.overrides.parameters[own] = hi.Parameter(
                    own, max(start, SMALLEST_FACTOR), 0.0, fixed=fixed
                )
        return hi.ShapeFactor(name)

    def _stat_error(self, element: Element, location: Location, nominal: Template) -> "hi.StatError":
        errors = nominal.errors
        if location.get("HistoName"):
            errors = abs(self._template(element, location).values * nominal.values)
        config = (self.element.all("StatErrorConfig") or [Element("StatErrorConfig", "", {})])[-1]
        name = self.element.notes.get("staterror", f"staterror_{self.name}")
        self.parameters.add_aliases(f"gamma_stat_{self.name}", name, nominal.shape)
        kind = config.choice("ConstraintType", _CONSTRAINTS, "Poisson")
        return hi.StatError(name, errors, kind, config.number("RelErrorThreshold", "0.05"))
