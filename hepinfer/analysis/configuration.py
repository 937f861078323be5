"""An analysis file, read and checked against itself."""

import functools
import glob
import importlib
import os
import re
import reprlib
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

import pydantic

from hepinfer import expressions
from hepinfer.analysis import schema
from hepinfer.analysis.document import Document, Place
from hepinfer.errors import InputError, unknown
from hepinfer.io.patterns import matching
from hepinfer.io.rootfile import is_remote

SECTIONS = ("unbinned", "gof", "mass_scan", "unfolding")  # the modules of `sections`, in the order in which they run

_TYPES_IN_NAMES = {"data": r"data(?!.?driven)|obs(erved)?(?![a-z])", "signal": r"signal|sig(?![a-z])"}  # at the start
_SIMULATION_ONLY = ("weight", "cross_section", "scale", "factors", "formula", "bin_factors", "mc_statistics", "mass")


def section(key: str) -> Any:
    return importlib.import_module(f"hepinfer.analysis.sections.{key}")


@functools.cache
def _file_model() -> Any:
    blocks = {key: section(key).Config for key in SECTIONS}
    fields: Any = {key: (Annotated[block | None, schema.switch(block)], None) for key, block in blocks.items()}
    return pydantic.create_model("Analysis", __base__=schema.Core, __doc__=schema.Core.__doc__, **fields)


def json_schema() -> dict[str, Any]:
    """The JSON schema of the analysis file, for editors and validators."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_file_model().model_json_schema()}


def _validated(document: Document) -> Any:
    values = document.values
    if not isinstance(values, dict) or not values:
        raise document.error((), "an analysis file must hold keys such as regions and samples")
    if isinstance(version := values.get("version"), int) and version > schema.VERSION:
        newer = f"format version {version} is newer than the version {schema.VERSION} that this hepinfer reads"
        raise document.error(["version"], f"{newer}; upgrade hepinfer")
    try:
        return _file_model().model_validate(values | {key: {} for key in SECTIONS if values.get(key, 0) is None})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
    place, message = first["loc"], first["msg"].removeprefix("Value error, ")
    if first["type"] in ("model_type", "dict_type"):
        message = "it must be a block of `name: value` lines"
    elif first["type"] == "missing":
        message = "it is missing"
    elif first["type"] in ("too_long", "tuple_type") and place[-1] == "bins":
        message = "it must be [number, low, high]; for a list of edges, write edges"
    elif not isinstance(first["input"], dict | list):
        message += f", not {reprlib.repr(first['input'])}"
    inside = f"in {'.'.join(map(str, place))}: " if place else ""
    exact = (*place, first["ctx"]["key"]) if first["type"] == "unknown_key" else place
    raise document.error(exact, f"{inside}{message[0].lower()}{message[1:]}")


class Setup:
    """The settings, with names and patterns resolved."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.document = Document(path)
        self.config: schema.Core = _validated(self.document)
        self.regions, self.samples = self.config.regions, self.config.samples
        self.sections = {key: block for key in SECTIONS if (block := getattr(self.config, key)) is not None}
        if not (self.regions and self.samples) and (self.regions or not self.sections):
            raise self.document.error((), "an analysis needs regions and samples")
        self.types = {
            name: sample.type or (name.lower() if name.lower() in ("data", "signal") else "background")
            for name, sample in self.samples.items()
        }
        self.data = [name for name, kind in self.types.items() if kind == "data"]
        self.simulated = [name for name in self.samples if name not in self.data]
        self.masses = tuple(sorted({sample.mass for sample in self.samples.values() if sample.mass is not None}))
        self.regions_of = {
            name: self._matching(sample.regions, "region", self.regions, ("samples", name, "regions"))
            for name, sample in self.samples.items()
        }
        self.varied_samples = {
            name: self._matching(each.samples, "simulated sample", self.simulated, ("systematics", name, "samples"))
            for name, each in self.config.systematics.items()
        }
        self.affected = {name: self._affected(name) for name in self.config.systematics}
        self.fitted = [name for name, region in self.regions.items() if region.type != "validation"]
        self.blinded = [
            name
            for name, region in self.regions.items()
            if (self.config.blind and region.type == "signal" if region.blind is None else region.blind)
        ]
        self._check_regions()
        for name in self.samples:
            self._check_sample(name)

    def _matching(self, patterns: Iterable[str], kind: str, names: Collection[str], place: Place) -> list[str]:
        matched: set[str] = set()
        for number, pattern in enumerate(patterns):
            try:
                matched |= set(names) if pattern == "*" else matching(kind, pattern, names)
            except InputError as error:
                raise self.document.error((*place, number), str(error)) from None
        return [name for name in names if name in matched]

    def _affected(self, name: str) -> set[tuple[str, str]]:
        """The pairs (region, sample) on which a systematic acts."""
        systematic, place = self.config.systematics[name], ("systematics", name)
        samples = self.varied_samples[name]
        regions = self._matching(systematic.regions, "region", self.regions, (*place, "regions"))
        for side in filter(None, systematic.sides):
            if problem := self._misfit(side, samples):
                raise self.document.error(place, f"{name} {problem}")
        pairs = {(region, sample) for sample in samples for region in regions if region in self.regions_of[sample]}
        if self.regions and not pairs:
            raise self.document.error(place, f"none of the samples of {name} takes part in any of its regions")
        return pairs

    def _misfit(self, side: schema.Variation, samples: list[str]) -> str:
        """Why a variation cannot apply to these samples, if it cannot."""
        paths = [*side.files, *filter(None, [side.histograms])]
        if len(samples) > 1 and paths and not any("{sample}" in path for path in paths):
            return "gives the same input to several samples; name its sample"
        needs_events = (side.weight or side.replace or side.tree or side.friends) and not side.files
        for sample in samples:
            if needs_events and (side.histograms or self.samples[sample].histograms):
                return f"varies events, but {sample} comes from histograms; list the samples it affects"
            if (side.cross_section or side.sum_of_weights) and not self.samples[sample].cross_section:
                return f"changes a cross section or sum of weights that {sample} lacks"
        return ""

    def _check_regions(self) -> None:
        if self.regions and not self.fitted:
            raise self.document.error(["regions"], "there is nothing to fit: every region is a validation region")
        if self.config.mass is not None and self.config.mass not in self.masses:
            raise self.document.error(["mass"], f"no sample has the mass {self.config.mass:g}")
        for name in self.regions:
            if not any(name in self.regions_of[sample] for sample in self.simulated):
                raise self.document.error(("regions", name), f"no simulated sample takes part in {name}")

    def _seems_no_background(self, name: str) -> bool:
        """True of data18 or sig_m500, and of data_muons or signal_ggH if the file has no sample of that type."""
        for kind, start in _TYPES_IN_NAMES.items():
            if (self.regions or kind == "data") and re.match(start, name, re.IGNORECASE):
                numbered = re.fullmatch(rf"({start})[-_ ]?[a-z]?\d+[a-z]?", name, re.IGNORECASE)
                return bool(numbered) or kind not in self.types.values()
        return False

    def _check_sample(self, name: str) -> None:
        sample, place = self.samples[name], ("samples", name)
        for key in _SIMULATION_ONLY if name in self.data else ():
            if key in sample.model_fields_set:
                raise self.document.error((*place, key), f"data are counted as they are, and take no {key}")
        if sample.type is None and self.types[name] == "background" and self._seems_no_background(name):
            problem = f"{name} would be a background; give it type: data, type: signal or type: background"
            raise self.document.error(place, problem)
        if sample.cross_section and self.config.luminosity is None:
            raise self.document.error((*place, "cross_section"), "a cross section needs the file's luminosity")
        systematics = (each.parameter or key for key, each in self.config.systematics.items())
        factors = (factor for each in self.samples.values() for factor in each.factors)
        known = dict.fromkeys((*self.config.poi, *self.config.parameters, *factors, *systematics))
        for parameter in self.parameters_of(name):
            if parameter not in known and parameter not in expressions.CONSTANTS:
                problem = f"{unknown('parameter', parameter, known)} (declare a new one under parameters)"
                raise self.document.error((*place, "formula"), problem)

    def parameters_of(self, name: str) -> tuple[str, ...]:
        """The parameters in a sample's factors and formula."""
        sample = self.samples[name]
        try:
            in_formula = expressions.names(expressions.parse(sample.formula)) if sample.formula else ()
        except InputError as error:
            raise self.document.error(("samples", name, "formula"), str(error)) from None
        return (*sample.factors, *in_formula)

    def data_in(self, region: str) -> list[str]:
        """The data samples that may be read in a region."""
        return [] if region in self.blinded else [name for name in self.data if region in self.regions_of[name]]

    def resolve(self, written: str, placeholders: Mapping[str, str] = {}, pattern: bool = False) -> str:
        """A path as seen from the file's folder. In a `pattern`, only the written part may be a glob."""
        for key, value in placeholders.items():
            written = written.replace(f"{{{key}}}", value)
        folder, path = os.path.dirname(self.document.path), os.path.expanduser(written)
        if is_remote(path):
            return path
        return os.path.join(glob.escape(folder) if pattern and glob.has_magic(path) else folder, path)
