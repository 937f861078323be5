"""From an HS3 document to a model."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import hepinfer as hi
from hepinfer.errors import FileError, InputError, UnsupportedError, unknown
from hepinfer_plugins.formats.documents import by_name, check_keys, get, numbers
from hepinfer_plugins.formats.hs3.datasets import axes_of, events_of, variances_of
from hepinfer_plugins.formats.hs3.densities import Densities
from hepinfer_plugins.formats.hs3.graph import Graph, names, place
from hepinfer_plugins.formats.hs3.histfactory import read_histfactory


def _template_channel(graph: Graph, name: str) -> tuple[dict[str, Any] | None, list[str]]:
    """The histfactory_dist that a distribution is or has as a factor, and the names of the other factors."""
    node = graph.find("distributions", name)
    factors = names(node, "factors", place("distribution", node)) if node.get("type") == "product_dist" else [name]
    for index, factor in enumerate(factors):
        if (found := graph.find("distributions", factor)).get("type") == "histfactory_dist":
            return found, factors[:index] + factors[index + 1 :]
    return None, []


def _uncounted(constrained: Iterable[tuple[str, Any]], used: Collection[str], models: list[Any]) -> dict[str, Any]:
    """The terms on a channel's parameters that no earlier model holds, since many channels may name one term."""
    counted = {name for model in models for name in model.prior_widths()}
    constraints: dict[str, Any] = {}
    for parameter, constraint in constrained:
        if parameter in constraints:
            raise UnsupportedError(f"two terms constrain {parameter!r}; merge them into one")
        if parameter in used and parameter not in counted:
            constraints[parameter] = constraint
    return constraints


def read_document(
    document: dict[str, Any], analysis: str | None, histosys: str | None, counts: bool | None
) -> "hi.Model":
    if histosys not in (None, "yields", "shifts"):
        raise InputError(unknown("meaning of histosys", histosys, ("yields", "shifts")))
    graph = Graph(document, analysis)
    where = place("likelihood", graph.likelihood)
    check_keys(graph.likelihood, ("name", "distributions", "data", "aux_distributions"), where)
    distributions, datasets = (names(graph.likelihood, key, where) for key in ("distributions", "data"))
    if len(distributions) != len(datasets) or not datasets:
        raise FileError(f"{where} needs one data set for each distribution")
    terms = names(graph.likelihood, "aux_distributions", where)
    templates, parametric = [], []
    for name, data_name in zip(distributions, datasets, strict=True):
        (channel, factors), data = _template_channel(graph, name), graph.find("data", data_name)
        if channel:
            templates.append((channel, data))
            terms = terms + factors
        else:
            densities = Densities(graph, by_name(data, "axes", place("data set", data)))
            parametric.append((densities, densities.convert(name), data))
            terms = terms + densities.constraints
    in_shapes = {name for densities, *_ in parametric for name in densities.parameters}
    constrained = {}
    for name in terms:
        ends = (str(graph.find("distributions", name).get(key)) for key in ("x", "mean"))
        constrained[name] = graph.constraint(name, next((end for end in ends if end in in_shapes), None))
    elsewhere = [name for name, (parameter, _) in constrained.items() if parameter not in in_shapes]
    if elsewhere and not templates:
        raise UnsupportedError(f"no distribution uses the parameter that {elsewhere[0]!r} constrains; remove that term")
    models = [read_histfactory(graph, templates, elsewhere, histosys)] if templates else []
    for densities, density, data in parametric:
        constraints = _uncounted(constrained.values(), densities.parameters, models)
        models.append(_parametric(graph, densities, density, data, constraints, counts))
    model = hi.combine(*models) if len(models) > 1 else models[0]
    for name in graph.pois:  # one that is declared may belong to another likelihood, or to a signal that is left out
        if name not in model.parameters and not graph.is_parameter(name):
            raise FileError(unknown("parameter of interest", name, model.parameters))
    return model.configure(poi=[name for name in graph.pois if name in model.parameters]) if parametric else model


def _parametric(
    graph: Graph, densities: Densities, density: Any, data: dict[str, Any], constraints: Any, counts: bool | None
) -> "hi.Model":
    where = place("data set", data)
    if missing := [name for name in densities.parameters if name not in graph.values]:
        raise FileError(f"the parameter {missing[0]!r} has no value in 'default_values'")
    parameters = [graph.parameter(name, hi.Parameter(name)) for name in densities.parameters]
    settings = {"parameters": parameters, "constraints": constraints}
    if (kind := get(data, "type", str, where)) == "binned":
        contents = numbers(data, "contents", where)
        if len(axes := axes_of(data, where, len(contents))) > 1:
            raise UnsupportedError(f"{where}: a shape can be fitted to bins of one axis only; export the events")
        variances = contents if counts else variances_of(data)
        return hi.histogram(density.shape(), contents, next(iter(axes.values())), variances=variances, **settings)
    if kind != "unbinned":
        raise UnsupportedError(f"{where}: the type {kind} is not supported; use binned or unbinned")
    columns, weights = events_of(data)
    ranges = {}
    for name in (name for name in columns if name in density.observables):
        axis = by_name(data, "axes", where)[name]
        lower, upper = graph.bounds.get(name, (-math.inf, math.inf))
        ranges[name] = get(axis, "min", float, where, lower), get(axis, "max", float, where, upper)
    counts = get(graph.hints, "weights_are_counts", bool, "'misc'", False) if counts is None else counts
    weighting: dict[str, Any] = {"counts" if counts else "weights": weights}
    model = hi.unbinned(density.shape(), {name: columns[name] for name in ranges}, ranges, **weighting, **settings)
    if weights is None or (weights == 1).all():
        return model
    rule = "taken as counts, as declared" if counts else "event weights; if they count events, load with counts=True"
    return model.replace(notes=(*model.notes, f"the weights of {where}: {rule}"))
