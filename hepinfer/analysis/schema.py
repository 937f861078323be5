"""The analysis file's own blocks. The docstrings are the descriptions in its JSON schema."""
# ruff: noqa: RUF012  (pydantic copies mutable defaults)

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from hepinfer.analysis.axis import Axes
from hepinfer.analysis.section import Settings

VERSION = 1


def one_or_more(item: Any) -> BeforeValidator:
    """Lets a single item stand for a list."""
    return BeforeValidator(
        lambda given: given if isinstance(given, list) else [given], json_schema_input_type=item | list[item]
    )


def _check_names(names: list[str]) -> list[str]:
    for name in names:
        if re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?|.*[,*].*", name):
            raise ValueError(f"{name!r} is not one parameter's name; write a list as [a, b], and a constant as scale")
    return names


Texts = Annotated[list[str], one_or_more(str | float)]
Names = Annotated[Texts, AfterValidator(_check_names)]
Definitions = dict[str, Annotated[str, BeforeValidator(lambda given: given, json_schema_input_type=str | float)]]
Level = Annotated[float, Field(gt=0, lt=1)]


def switch(block: type[Settings]) -> BeforeValidator:
    """Lets a block be written as true, for its defaults, or as false, to leave it out."""

    def expand(given: Any) -> Any:
        words: dict[str, Any] = {"true": {}, "yes": {}, "on": {}, "false": None, "no": None, "off": None}
        return words.get(str(given).lower(), given) if isinstance(given, bool | str) else given

    return BeforeValidator(expand, json_schema_input_type=block | bool | None)


class Region(Axes):
    """A selection and the histogram that is filled in it. Without a variable, it counts events."""

    type: Literal["signal", "control", "validation"] = "signal"
    """A validation region is predicted and plotted, but not fitted."""
    selection: Texts = []
    weight: Texts = []
    """Further weights for simulated events in this region."""
    overflow: Literal["merge", "drop"] = "merge"
    """Whether events beyond the last edge join the last bin."""
    underflow: Literal["merge", "drop"] | None = None
    """The same for the first edge; as `overflow` by default."""
    blind: bool | None = None
    """Never read the data of this region, and use Asimov data in their place."""
    allow_repeats: bool = False
    """Fit several rows of one event, such as one for each jet, as if they were independent."""
    log: bool = False
    """Plot on a logarithmic scale."""


class SumOfWeights(Settings):
    """The sum of generator weights before any skim: a number, or where to find it in the sample's files."""

    value: PositiveFloat | None = None
    histogram: str | None = None
    """A histogram in each file."""
    bin: PositiveInt = 1
    """Its bin, counted from 1 as in ROOT."""
    expression: str | None = None
    """An expression to sum over all entries of `tree`."""
    tree: str | None = None
    """The sample's own tree by default."""

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if sum(source is not None for source in (self.value, self.histogram, self.expression)) != 1:
            raise ValueError("give a number, or one of histogram and expression")
        return self


class Source(Settings):
    """Where events or ready histograms come from. Paths may hold {sample}, and those of histograms {region}."""

    files: Texts = []
    """Paths, globs or URLs of ntuples, each optionally followed by :tree."""
    tree: str | None = None
    friends: Texts = []
    """Trees with the same entries, as files:tree."""
    histograms: str | None = None
    """Ready histograms, as file.root:path."""
    cross_section: PositiveFloat | None = None
    """Scales the sample by cross_section × luminosity / sum_of_weights."""
    sum_of_weights: (
        Annotated[
            SumOfWeights,
            BeforeValidator(
                lambda given: given if isinstance(given, dict) else {"value": given},
                json_schema_input_type=SumOfWeights | float,
            ),
        ]
        | None
    ) = None
    weight: Texts = []
    """Factors on each event. In a variation they multiply the nominal weight."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.histograms and (self.files or self.tree or self.friends or self.weight):
            raise ValueError("ready histograms take no files, tree, friends or weight")
        return self


class Sample(Source):
    """A process, or the data."""

    type: Literal["data", "signal", "background"] | None = None
    """By default, background, unless the sample is named data or signal."""
    label: str | None = None
    """Its name in plots, where samples with one label are drawn as one."""
    selection: Texts = []
    definitions: Definitions = {}
    """Names for expressions, in addition to or in place of the file's."""
    unique: Texts = []
    """Expressions such as [run, event]. Of the selected entries that agree in all of them, only the first counts."""
    regions: Texts = ["*"]
    """Names or patterns of the regions in which it takes part."""
    scale: float = 1.0
    """A constant factor."""
    factors: Names = []
    """Free parameters that multiply the sample."""
    formula: str | None = None
    """A formula of parameters that multiplies the sample."""
    bin_factors: str | None = None
    """The name of a set of free factors, one for each bin, shared by the sample's regions."""
    mc_statistics: Literal["shared", "own", "none"] | None = None
    """By default, backgrounds share one factor for each bin, and a signal has factors of its own."""
    counts: bool = False
    """Take ready histograms of data as counts whatever their errors, as for pseudo-data made from a simulation."""
    mass: float | None = None
    """Samples with different masses are alternatives, never in one model."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if not (self.files or self.histograms):
            raise ValueError("a sample needs files or histograms")
        if self.histograms and (self.selection or self.definitions or self.unique):
            raise ValueError("ready histograms take no selection, definitions or unique")
        if (self.cross_section is None) != (self.sum_of_weights is None):
            raise ValueError("cross_section and sum_of_weights go together; for weights that sum to 1, say so")
        return self


class Variation(Source):
    """One side of a systematic. What it leaves out stays as in the nominal sample."""

    normalisation: float = Field(default=0.0, gt=-1)
    """A relative change of the yield, such as -0.03."""
    replace: Definitions = {}
    """Expressions that take the place of branches or definitions, written in terms of the nominal ones."""


class Systematic(Settings):
    """A source of uncertainty, with a parameter that is constrained by a unit Gaussian."""

    normalisation: float | None = None
    """A symmetric relative uncertainty on the yield: 0.05 means ±5%."""
    up: Variation | None = None
    down: Variation | None = None
    """If one side is left out, it is the other one mirrored."""
    samples: Texts = ["*"]
    """Names or patterns of the simulated samples that it affects."""
    regions: Texts = ["*"]
    symmetrise: Literal["none", "average", "maximum"] = "none"
    """Use half the difference of the two sides, or the larger one, in each bin."""
    smooth: Annotated[float, Field(ge=0), BeforeValidator(lambda given: given, json_schema_input_type=float | bool)] = 0
    """The width, in bins, over which the relative change is smoothed; true means 1."""
    keep: Literal["both", "shape", "normalisation"] = "both"
    parameter: str | None = None
    """Systematics with one parameter are fully correlated. The systematic's name by default."""
    group: str | None = None
    """The group in which its impact is summed."""

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if (self.normalisation is None) == (self.up is None and self.down is None):
            raise ValueError("a systematic needs either normalisation, or up and/or down")
        if self.normalisation is not None and abs(self.normalisation) >= 1:
            raise ValueError(
                "normalisation is a relative change, as in 0.05 for ±5%, and must leave a positive yield; "
                "for a larger one give up and down each their own"
            )
        return self

    @property
    def sides(self) -> tuple[Variation | None, Variation | None]:
        if self.normalisation is None:
            return self.up, self.down
        return Variation(normalisation=self.normalisation), Variation(normalisation=-self.normalisation)


class Parameter(Settings):
    """Settings of a factor, a formula's parameter or a systematic's."""

    start: float | None = None
    bounds: tuple[float | None, float | None] | None = None
    """null leaves a side open. A factor is not negative by default."""
    fixed: bool = False
    measured: tuple[float, PositiveFloat] | None = None
    """A Gaussian constraint, as [value, error]."""


class McStatistics(Settings):
    """The uncertainty from the size of the simulated samples."""

    threshold: float = Field(default=0.0, ge=0, lt=1)
    """Bins with a smaller relative error get no parameter."""
    constraint: Literal["gaussian", "poisson"] = "gaussian"


class Pruning(Settings):
    """Relative changes below these are left out, for each region and sample."""

    normalisation: float = Field(default=0.0, ge=0, lt=1)
    shape: float = Field(default=0.0, ge=0, lt=1)


class Fit(Settings):
    minos: Texts = []
    """Parameters that get asymmetric errors, besides those of interest."""


class Significance(Settings):
    calculator: Literal["auto", "exact", "asymptotic", "toys"] = "auto"
    convention: Literal["lhc-discrete", "lhc", "tevatron", "lep"] | None = None
    toys: PositiveInt | None = None
    seed: int | None = Field(default=None, ge=0)


class Limit(Significance):
    cl: Level = 0.95


class Interval(Settings):
    """An interval for the parameter of interest, by any installed method."""

    method: str = "profile"
    cl: Level = 0.95
    ordering: str | None = None
    """The ordering rule of the neyman method."""
    options: dict[str, Any] = {}
    """Further options of the method, such as toys."""


class Impacts(Settings):
    most: PositiveInt = 20
    """How many parameters are refitted, and shown in the ranking plot."""


class Report(Settings):
    checksums: bool = True
    """Record the SHA-256 of each local input, which reads all of it once."""


class Core(Settings):
    """An analysis, from ntuples or histograms to results."""

    version: int = VERSION
    """The version of this format."""
    name: str = "Analysis"
    output: str = "results"
    """The folder of the outputs. All paths start at the folder of this file."""
    luminosity: PositiveFloat | None = None
    """In the inverse unit of the cross sections."""
    tree: str = ""
    """The tree in files that name none."""
    definitions: Definitions = {}
    """Names for expressions."""
    selection: Texts = []
    """Applies to every sample and region."""
    weight: Texts = []
    """Applies to every simulated event."""
    regions: dict[str, Region] = {}
    samples: dict[str, Sample] = {}
    systematics: dict[str, Systematic] = {}
    poi: Texts = Field(default=["mu"], min_length=1)
    """The parameters of interest. The first multiplies each signal sample that uses none of them."""
    parameters: dict[str, Parameter] = {}
    mass: float | None = None
    """Which of the samples' masses to fit; the lowest by default."""
    mc_statistics: Annotated[McStatistics | None, switch(McStatistics)] = Field(default_factory=McStatistics)
    pruning: Pruning = Field(default_factory=Pruning)
    negative_bins: Literal["refuse", "clip"] = "refuse"
    """Refuse a bin whose total is negative, or set every sample's negative bins to zero."""
    allow_overlap: bool = False
    """Accept events that are in two fitted regions, or in a blinded and an open one."""
    blind: bool = False
    """Blind every signal region that does not say otherwise."""
    asimov: float = 0.0
    """The value of the parameter of interest in the Asimov data of blinded regions."""
    fit: Fit = Field(default_factory=Fit)
    limit: Annotated[Limit | None, switch(Limit)] = Field(default_factory=Limit)
    significance: Annotated[Significance | None, switch(Significance)] = Field(default_factory=Significance)
    impacts: Annotated[Impacts | None, switch(Impacts)] = Field(default_factory=Impacts)
    scan: bool = True
    """Scan the likelihood in the parameters of interest."""
    intervals: Annotated[list[Interval], one_or_more(Interval)] = []
    report: Annotated[Report | None, switch(Report)] = Field(default_factory=Report)
    """false leaves out the HTML report and the plots."""
