"""From a sample and a variation to files, requests and ready histograms."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hepinfer.analysis.configuration import Setup
from hepinfer.analysis.schema import Variation
from hepinfer.errors import FileError, HepinferError
from hepinfer.io.atomic import write_text
from hepinfer.io.rootfile import find_object, is_remote, open_root, reading, split_location
from hepinfer.io.rootobjects import as_histogram, read_histogram
from hepinfer.ntuple.binning import Edges
from hepinfer.ntuple.cache import Cache, stamp
from hepinfer.ntuple.drawing import factors_of
from hepinfer.ntuple.duplicates import without_duplicates
from hepinfer.ntuple.filling import Request, Tally
from hepinfer.ntuple.passes import Passes, fill_parts
from hepinfer.ntuple.sources import Part, find_parts
from hepinfer.ntuple.terms import Expression, ExpressionError
from hepinfer.ntuple.trees import number_entries
from hepinfer.parallel.tasks import Workers, map_tasks

NOMINAL = Variation()
EVERYTHING: Edges = np.array([-0.5, 0.5]).tobytes()  # the one bin of the variable "0"
OPEN_FILES = 32  # of ready histograms


class Order(NamedTuple):
    """One histogram, summed over files."""

    parts: tuple[Part, ...]
    request: Request

    def tally(self, passes: Passes) -> Tally:
        return passes.total(self.parts, self.request)


def by_part(orders: Iterable[Order]) -> dict[Part, dict[Request, None]]:
    wanted: dict[Part, dict[Request, None]] = {}
    for order in orders:
        for part in order.parts:
            wanted.setdefault(part, {})[order.request] = None
    return wanted


def _sha256(file: str) -> str:
    with reading(file), open(file, "rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


class Inputs(ExitStack):
    """Reads for one run, and remembers which files it used. Leaving it closes the files of ready histograms."""

    def __init__(
        self, setup: Setup, functions: Mapping[str, Expression], cache: Path, caching: bool, workers: Workers
    ) -> None:
        super().__init__()
        self.setup, self.functions, self.workers = setup, functions, workers
        self.cache, self.caching = Cache(cache), caching
        self.files: dict[str, None] = {}
        self._parts: dict[Any, tuple[Part, ...]] = {}
        self._open: dict[str, Any] = {}
        self._stored_sums: dict[Any, float] = {}
        self._numbered = "Entry$" in setup.document.text

    def number_entries(self) -> None:
        """From now on, parts know their place in their sample."""
        self._numbered, self._parts = True, {}

    def parts(self, name: str, variation: Variation = NOMINAL) -> tuple[Part, ...]:
        setup, sample = self.setup, self.setup.samples[name]
        files = variation.files or sample.files
        friends = variation.friends or ([] if variation.files else sample.friends)
        if (key := (name, tuple(files), tuple(friends), variation.tree)) not in self._parts:
            paths, others = (
                [setup.resolve(each, {"sample": name}, True) for each in group] for group in (files, friends)
            )
            try:
                parts = find_parts(paths, variation.tree or sample.tree or setup.config.tree, others)
            except HepinferError as error:
                raise setup.document.error_at(files[0], error) from None
            if variation.tree:
                parts = [dataclasses.replace(part, tree=variation.tree) for part in parts]
            parts = number_entries(parts) if self._numbered else parts
            if sample.unique:
                with self.located():
                    parts = without_duplicates(parts, self._request(name, sample.unique, (), ()), self.workers)
            self._parts[key] = tuple(parts)
        return self._parts[key]

    def _request(self, name: str, variables: Sequence[str], edges: Sequence[Edges], factors: Sequence[str]) -> Request:
        config, sample = self.setup.config, self.setup.samples[name]
        aliases = (*config.definitions.items(), *self.functions.items(), *sample.definitions.items())
        return Request(tuple(variables), tuple(edges), factors_of(config.selection, sample.selection, factors), aliases)

    def order(
        self,
        name: str,
        variables: Sequence[Any],
        edges: Sequence[Edges],
        factors: Sequence[Any],
        variation: Variation = NOMINAL,
        weighted: bool = True,
    ) -> Order:
        """A histogram of a sample, with the file's and the sample's definitions, selections and weights."""
        if weighted and name not in self.setup.data:
            factors = [*factors, *self.setup.config.weight, *self.setup.samples[name].weight, *variation.weight]
        request = self._request(name, variables, edges, factors)
        varied = dataclasses.replace(request, replacements=tuple(variation.replace.items()))
        return Order(self.parts(name, variation), varied)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Give the error of an expression its line."""
        try:
            yield
        except ExpressionError as error:
            raise self.setup.document.error_at(error.text, error) from None

    def fill(self, orders: Iterable[Order]) -> Passes:
        with self.located():
            passes = fill_parts(by_part(orders), self.workers, self.cache if self.caching else None)
        self.files.update(dict.fromkeys(passes.files))
        return passes

    def histogram(self, written: str, sample: str, region: str) -> Any:
        location = self.setup.resolve(written, {"sample": sample, "region": region})
        file, inner = split_location(location)
        try:
            if file not in self._open:
                if len(self._open) >= OPEN_FILES:
                    self.close()
                    self._open.clear()
                self._open[file], self.files[file] = self.enter_context(open_root(file)), None
            return as_histogram(find_object(self._open[file], inner), location)
        except FileError as error:
            raise self.setup.document.error_at(written, error) from None

    def weight_orders(self, name: str, variation: Variation = NOMINAL) -> list[Order]:
        """What must be filled for the sample's sum of weights."""
        rule = variation.sum_of_weights or self.setup.samples[name].sum_of_weights
        if rule is None or rule.expression is None:
            return []
        # Another tree of the same files holds the same generated events, though perhaps not all of them.
        parts = self.parts(name, variation if variation.files else NOMINAL)
        parts = tuple(Part(part.file, rule.tree) for part in parts) if rule.tree else parts
        return [Order(tuple(dict.fromkeys(parts)), Request(("0",), (EVERYTHING,), (rule.expression,)))]

    def stored_weight(self, name: str, variation: Variation = NOMINAL) -> float:
        """The sum of the sample's weights over all entries of its files, without any selection."""
        parts, request = self.order(name, ["0"], [EVERYTHING], [], variation)
        weights = factors_of(self.setup.config.weight, self.setup.samples[name].weight, variation.weight)
        order = Order(parts, dataclasses.replace(request, factors=weights))
        return float(order.tally(self.fill([order])).sums[..., 0].sum())

    def _stored_sum(self, file: str, inner: str, number: int) -> float:
        if (file, inner, number) not in self._stored_sums:
            values = read_histogram(f"{file}:{inner}").values()
            if values.ndim != 1 or number > len(values):
                raise FileError(f"{file}:{inner} has no bin {number} to hold a sum of weights")
            self._stored_sums[file, inner, number] = float(values[number - 1])
        return self._stored_sums[file, inner, number]

    def scale(self, name: str, passes: Passes, variation: Variation = NOMINAL) -> float:
        """The factor from summed weights to expected events. `passes` must hold the `weight_orders`."""
        setup, sample = self.setup, self.setup.samples[name]
        factor, rule = sample.scale * (1 + variation.normalisation), variation.sum_of_weights or sample.sum_of_weights
        if rule is None:
            return factor
        if rule.value is None and not (sample.files or variation.files):
            raise setup.document.error(("samples", name), "with ready histograms, sum_of_weights must be a number")
        if rule.histogram is not None:
            files = dict.fromkeys(part.file for part in self.parts(name, variation))
            total = sum(self._stored_sum(file, rule.histogram, rule.bin) for file in files)
        else:
            total = rule.value or self.weight_orders(name, variation)[0].tally(passes).sums[..., 0].sum()
        if not 0 < total < np.inf:
            raise setup.document.error(("samples", name, "sum_of_weights"), f"the weights of {name} sum to {total:g}")
        return factor * (variation.cross_section or sample.cross_section or 1) * (setup.config.luminosity or 1) / total

    def checksums(self) -> dict[str, str]:
        """Each input's SHA-256, computed once for each state of the file; a remote file's ROOT identifier."""
        store, known = self.cache.folder / "checksums-1.json", {}
        with suppress(OSError, ValueError, TypeError):
            known = dict(json.loads(store.read_bytes())) if self.caching else {}
        keys = {file: f"{os.path.realpath(file)} {stamp(file)}" for file in self.files if not is_remote(file)}
        if new := [file for file, key in keys.items() if key not in known]:
            known.update(zip(map(keys.get, new), map_tasks(_sha256, new, self.workers, threads=True), strict=True))
            if self.caching:
                write_text(store, json.dumps({key: known[key] for key in keys.values()}))
        return {file: f"sha256:{known[keys[file]]}" if file in keys else _identifier(file) for file in self.files}


def _identifier(url: str) -> str:
    with open_root(url) as directory:
        return f"uuid:{directory.file.uuid}"
