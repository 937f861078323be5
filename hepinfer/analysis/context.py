"""What a run offers to the sections of the analysis file."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from hepinfer.analysis.building import Builder, Models
from hepinfer.analysis.inputs import NOMINAL, Inputs
from hepinfer.analysis.schema import Variation
from hepinfer.analysis.selections import refuse_repeats
from hepinfer.arrays import Array
from hepinfer.errors import InputError, ModelError, unknown
from hepinfer.ntuple.binning import edges_of, make_axes
from hepinfer.ntuple.drawing import factors_of, labelled, read_rows, split_axes
from hepinfer.ntuple.filling import Tally
from hepinfer.toys.checkpoint import Folder


class Context:
    """Sample names are those under `samples`, and "data" means all data samples.

    Samples come with the file's definitions, selections, weights and normalisation applied. Reading data is
    refused while any region is blinded.
    """

    def __init__(self, inputs: Inputs, builder: Builder, checkpoint: Folder | None = None) -> None:
        self._inputs, self._builder, self._setup = inputs, builder, inputs.setup
        self.workers, self.masses = inputs.workers, inputs.setup.masses
        self.checkpoint = checkpoint  # for the option of that name, so that an interrupted run keeps its toys
        self.types, self.selection = inputs.setup.types, inputs.setup.config.selection
        self.checks: dict[str, None] = {}  # for the report

    def models_at(self, mass: float | None) -> Models:
        """With the samples of that mass and those that have none."""
        if not self._setup.regions:
            raise InputError("this section needs the model of the regions, but the file has none")
        return self._builder.models(mass)

    @functools.cached_property
    def models(self) -> Models:
        return self.models_at(None)

    def _samples(self, sample: str) -> list[str]:
        setup = self._setup
        names = setup.data if sample == "data" and setup.data else [sample]
        for name in names:
            if name not in setup.samples:
                raise InputError(unknown("sample", name, setup.samples))
            if not setup.samples[name].files:
                raise InputError(f"this section reads events, but {name} comes from histograms")
            if name in setup.data and setup.blinded:
                raise InputError(
                    f"this section reads the data, which could show the blinded {', '.join(setup.blinded)}"
                )
        return names

    def _check(self, name: str, what: str, tally: Tally, weights: Array, allow_repeats: bool) -> None:
        if not np.isfinite(weights).all():
            raise ModelError(f"sample {name!r}, {what}: a weight is NaN or infinite")
        if not allow_repeats:
            refuse_repeats(f"sample {name!r}, {what}", tally)
        self.checks.update(dict.fromkeys(f"sample {name!r}, {what}: {note}" for note in tally.describe()))

    def variations(self, sample: str) -> dict[str, tuple[Variation | None, Variation | None]]:
        """By parameter, the raw (up, down) of the sample's systematics that are not limited to named regions."""
        found = {}
        for name, systematic in self._setup.config.systematics.items():
            if sample in self._setup.varied_samples[name] and systematic.regions == ["*"]:
                if systematic.keep != "both" or any(side and side.histograms for side in systematic.sides):
                    raise InputError(f"this section cannot apply keep or histograms; limit {name} to named regions")
                parameter = systematic.parameter or name
                if parameter in found:
                    raise InputError(f"this section cannot vary {sample} twice with the parameter {parameter}")
                found[parameter] = systematic.sides
        return found

    def fill(
        self, sample: str, histograms: Mapping[str, Any], allow_repeats: bool, variation: Variation = NOMINAL
    ) -> dict[str, Any]:
        """Weighted boost histograms from {name: (expression, selection, bins)}, in one cached pass."""
        inputs, names = self._inputs, self._samples(sample)
        variables = {key: split_axes(expression) for key, (expression, _, _) in histograms.items()}
        axes = {key: make_axes(bins, len(variables[key])) for key, (_, _, bins) in histograms.items()}
        orders = {
            (key, name): inputs.order(
                name, variables[key], list(map(edges_of, axes[key])), [*factors_of(selection)], variation
            )
            for key, (_, selection, _) in histograms.items()
            for name in names
        }
        passes = inputs.fill(
            [*orders.values(), *(order for name in names for order in inputs.weight_orders(name, variation))]
        )
        totals: dict[str, Tally] = {}
        for (key, name), order in orders.items():
            tally, scale = order.tally(passes), inputs.scale(name, passes, variation)
            self._check(name, key, tally, tally.sums, allow_repeats)
            scaled = Tally(tally.sums * [scale, scale**2], tally.rows, tally.undefined, tally.notes)
            totals[key] = totals[key] + scaled if key in totals else scaled
        return {key: labelled(axes[key], variables[key], tally) for key, tally in totals.items()}

    def columns(
        self, sample: str, expressions: Mapping[str, str], selection: str, allow_repeats: bool
    ) -> tuple[dict[str, Array], Array]:
        """The values of {name: expression} in each selected row, and the rows' weights."""
        inputs, blocks = self._inputs, []
        for name in self._samples(sample):
            parts, request = inputs.order(name, list(expressions.values()), [], [selection])
            with inputs.located():
                rows, tally = read_rows(parts, request, self.workers)
            self._check(name, ", ".join(expressions), tally, rows[:, -1], allow_repeats)
            inputs.files.update(dict.fromkeys(part.file for part in parts))
            rows[:, -1] *= inputs.scale(name, inputs.fill(inputs.weight_orders(name)))
            blocks.append(rows)
        table = np.concatenate(blocks)
        return dict(zip(expressions, table.T[:-1], strict=True)), table[:, -1]
