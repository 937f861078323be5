"""From templates to binned models."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from hepinfer.analysis import checks, variations
from hepinfer.analysis.configuration import Setup
from hepinfer.analysis.templates import SIDES, Key, Template, Templates
from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError, unknown
from hepinfer.fitting.profile import Profile
from hepinfer.likelihood.constraints import GaussianConstraint
from hepinfer.models.binned.model import BinnedModel, binned
from hepinfer.models.binned.modifiers import Formula, Modifier, NormFactor, ShapeFactor, StatError
from hepinfer.models.binned.spec import Channel, Sample
from hepinfer.stats.binning import Binning
from hepinfer.stats.spectra import Spectrum, data_errors

MAX_PARAMETERS = 5_000  # the outputs hold their covariance


class Models(NamedTuple):
    fitted: BinnedModel  # with the data, or Asimov data in their place
    whole: BinnedModel  # with the validation regions too, and without data
    observed: BinnedModel | None  # the fitted regions that have open data
    unexplained: str  # the first bins whose events no background can give

    def require_background(self) -> None:
        if self.unexplained:
            raise UnsupportedError(
                f"{self.unexplained}: events without any background would be a certain discovery; merge the bin"
            )


class Builder:
    """Prepares the samples once, and makes the models of any mass from them."""

    def __init__(self, setup: Setup, templates: Templates) -> None:
        self.setup, self.templates = setup, templates
        self.checks: list[str] = list(templates.notes)
        self.pruned: list[str] = []
        checks.refuse_non_finite(templates)
        observed = {
            region: [self._observed(Key(region, name)) for name in names]
            for region in setup.regions
            if (names := setup.data_in(region))
        }
        self.data = {region: np.sum([each.values for each in parts], axis=0) for region, parts in observed.items()}
        self.data_variances = {
            region: np.sum([each.variances for each in parts], axis=0) for region, parts in observed.items()
        }
        self._samples = {
            key: self._sample(key) for key in templates.filled if not key.systematic and key.sample not in setup.data
        }

    def _observed(self, key: Key) -> Template:
        values, variances = self.templates.filled[key]
        spectrum = Spectrum(values, variances, Binning(values.shape))
        errors = data_errors(spectrum, str(key), counts=self.setup.samples[key.sample].counts)
        self.checks += errors.notes
        return Template(values, errors.variances)

    def _with_variances(self, data: dict[str, Array]) -> dict[str, Any]:
        """The data by region, for a model. Weighted ones come with their variances."""
        return data | {
            name: Spectrum(values, self.data_variances[name], Binning(values.shape))
            for name, values in self.data.items()
            if name in data and not np.array_equal(values, self.data_variances[name])
        }

    def _clipped(self, values: Array) -> Array:
        return np.maximum(values, 0) if self.setup.config.negative_bins == "clip" else values

    def _sample(self, key: Key) -> Sample:
        setup, config, raw = self.setup, self.setup.config, self.templates.filled[key]
        sample, is_signal = setup.samples[key.sample], setup.types[key.sample] == "signal"
        grid, nominal = self.templates.grids[key.region], Template(self._clipped(raw.values), raw.variances)
        self.checks += checks.check_negative(key, grid, raw.values, config.negative_bins == "clip")
        needs_poi = is_signal and not set(config.poi) & set(setup.parameters_of(key.sample))
        modifiers: list[Modifier] = [NormFactor(name) for name in [*config.poi[:needs_poi], *sample.factors]]
        modifiers += [Formula(sample.formula)] if sample.formula else []
        modifiers += [ShapeFactor(sample.bin_factors)] if sample.bin_factors else []
        for name in config.systematics:
            if (key.region, key.sample) in setup.affected[name]:
                modifiers += self._systematic(key._replace(systematic=name), nominal)
        sharing = sample.mc_statistics or ("own" if is_signal else "shared")
        if config.mc_statistics is not None and sharing != "none" and raw.variances.any():
            name = f"staterror_{key.region}" + (f"_{key.sample}" if sharing == "own" else "")
            if sharing == "own" and name.removeprefix("staterror_") in setup.regions:
                name += "_own"  # apart from the shared factors of the region with that name
            settings = config.mc_statistics.constraint, config.mc_statistics.threshold
            modifiers.append(StatError(name, np.sqrt(raw.variances), *settings))
        return Sample(key.sample, nominal.values, modifiers)

    def _systematic(self, key: Key, nominal: Template) -> list[Modifier]:
        systematic, grid = self.setup.config.systematics[key.systematic], self.templates.grids[key.region]
        given = [self.templates.filled.get(key._replace(side=side)) for side in SIDES]
        raw = [None if template is None else self._clipped(template.values) for template in given]
        if systematic.smooth:
            raw = [
                None if side is None else variations.smoothed(nominal, side, grid.shape, systematic.smooth)
                for side in raw
            ]
        up, down = map(self._clipped, variations.symmetrised(nominal.values, raw[0], raw[1], systematic.symmetrise))
        self.checks += checks.check_variation(key, grid, nominal.values, up, down)
        parameter, pruning = systematic.parameter or key.systematic, self.setup.config.pruning
        modifiers, pruned = variations.modifiers_of(parameter, systematic, pruning, nominal.values, up, down)
        self.pruned += [f"{key}: {' and '.join(pruned)}"] if pruned else []
        return modifiers

    def _channels(self, mass: float | None) -> Iterator[Channel]:
        setup = self.setup
        for region, grid in self.templates.grids.items():
            names = [name for name in setup.simulated if setup.samples[name].mass in (None, mass)]
            samples = [self._samples[key] for name in names if (key := Key(region, name)) in self._samples]
            backgrounds, signals = (
                {sample.name: sample.nominal for sample in samples if setup.types[sample.name] == kind}
                for kind in ("background", "signal")
            )
            fitted_data = self.data.get(region) if region in setup.fitted else None
            found = checks.check_totals(region, grid, backgrounds, signals, fitted_data)
            self.checks += [problem for problem in found if problem not in self.checks]
            yield Channel(region, samples, edges=grid.edges[0] if len(grid.edges) == 1 else None)

    def _model(self, channels: Iterable[Channel]) -> BinnedModel:
        """With the settings of those parameters that it has."""
        channels, config = list(channels), self.setup.config
        model = binned(channels, poi=None)
        if len(model.parameters) > MAX_PARAMETERS:
            problem = f"the model has {len(model.parameters)} parameters, and may have {MAX_PARAMETERS}"
            raise self.setup.document.error(["regions"], f"{problem}; merge bins, or set mc_statistics: false")
        known = _with_groups(model)
        given = {name: each for name, each in config.parameters.items() if name in known}
        measured = {name: GaussianConstraint(*each.measured) for name, each in given.items() if each.measured}
        if measured:
            model = binned(channels, poi=None, constraints=measured)
        for name, each in given.items():
            start = each.measured[0] if each.start is None and each.measured else each.start
            try:
                model = model.configure(
                    fix=[name] * each.fixed,
                    bounds={} if each.bounds is None else {name: each.bounds},
                    start={} if start is None else {name: start},
                )
            except InputError as error:
                raise self.setup.document.error(("parameters", name), str(error)) from None
        return model.configure(poi=[name for name in config.poi if name in model.parameters] or None)

    def _check_names(self, model: BinnedModel) -> None:
        setup, config = self.setup, self.setup.config
        in_samples = (name for sample in setup.simulated for name in setup.parameters_of(sample))
        systematics = (each.parameter or name for name, each in config.systematics.items())
        known = dict.fromkeys((*_with_groups(model), *in_samples, *systematics))
        for name in config.parameters:
            if name not in known:
                raise setup.document.error(
                    ("parameters", name), f"no sample uses it: {unknown('parameter', name, known)}"
                )
        for name in config.poi if "poi" in config.model_fields_set else ():
            if name not in model.parameters:
                raise setup.document.error(["poi"], unknown("parameter", name, model.parameters))

    def models(self, mass: float | None = None) -> Models:
        setup = self.setup
        default = setup.config.mass if setup.config.mass is not None else next(iter(setup.masses), None)
        channels = list(self._channels(default if mass is None else mass))
        whole = self._model(channels)
        fitted = (
            whole if len(setup.fitted) == len(channels) else self._model(c for c in channels if c.name in setup.fitted)
        )
        self._check_names(fitted)
        observed = {name: counts for name, counts in self.data.items() if name in setup.fitted}
        if len(observed) == len(setup.fitted):
            fitted = fitted.with_data(self._with_variances(observed))
            return Models(fitted, whole, fitted, next(self._without_background(channels, observed), ""))
        point, open_model = self._asimov_point(fitted, channels, observed)
        expected = np.maximum(fitted.expected(point), 0)
        data = {name: expected[span] for name, span in fitted.bins.items()} | observed
        return Models(
            fitted.with_data(self._with_variances(data)),
            whole,
            open_model,
            next(self._without_background(channels, data), ""),
        )

    def _asimov_point(
        self, fitted: BinnedModel, channels: list[Channel], observed: dict[str, Array]
    ) -> tuple[dict[str, float], BinnedModel | None]:
        """The values that a fit to the open regions gives at the strength `asimov`, and the model of those regions."""
        point = dict.fromkeys(fitted.pois[:1], self.setup.config.asimov)
        if not observed:
            return point, None
        model = self._model(c for c in channels if c.name in observed).with_data(self._with_variances(observed))
        held = {name: value for name, value in point.items() if name in model.parameters}
        values = Profile(model, names=list(held)).at(list(held.values())).values[0]
        only_controls = all(self.setup.regions[name].type == "control" for name in observed)
        return model.parameters.named(values) | point, model.configure(fix=held) if only_controls else model

    def _without_background(self, channels: list[Channel], data: dict[str, Array]) -> Iterator[str]:
        """Where a region has backgrounds, but data in a bin that they leave empty."""
        for channel in (each for each in channels if each.name in data):
            yields = [each.nominal for each in channel.samples if self.setup.types[each.name] == "background"]
            if yields and (bare := (np.sum(yields, axis=0) == 0) & (data[channel.name] > 0)).any():
                yield f"region {channel.name!r}, {self.templates.grids[channel.name].name_bins(bare)}"


def _with_groups(model: BinnedModel) -> dict[str, None]:
    """The parameters' names, and `name` for `name[0]`, `name[1]`, ..."""
    return dict.fromkeys(part for name in model.parameters.names for part in (name, name.partition("[")[0]))
