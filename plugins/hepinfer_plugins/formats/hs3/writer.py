"""From a model to an HS3 document that ROOT imports as simPdf, obsData and ModelConfig."""

import math
import re
from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.errors import UnsupportedError
from hepinfer_plugins.formats.portable import (
    Gammas,
    for_root,
    is_fixed,
    modifiers_of,
    parameters_of,
    refusal,
    spelled_out,
)
from hepinfer_plugins.formats.root_models import NO_ERROR

_KINDS = {"gaussian": "Gauss", "poisson": "Poisson", None: "Gauss"}


def document(model: Any) -> dict[str, Any]:
    model, channels = for_root(model)
    writer = _Writer(model)
    distributions = [writer.channel(channel) for channel in channels]
    used = dict.fromkeys(name for *_, modifier in modifiers_of(channels) for name in parameters_of(modifier))
    if missing := [name for name in used if name in writer.constraints and name not in writer.constrained]:
        raise UnsupportedError(f"it cannot express the constraint on {missing[0]!r}, which only a formula uses")
    parameters = [model.parameters[name]._replace(name=_written(name)) for name in used]
    pois = [_written(name) for name in model.pois if name in used]
    domains = {
        "default_domain": parameters + writer.observed,
        "nuisance_parameters": [item for item in parameters if item.name not in pois and not is_fixed(item)],
        "global_observables": writer.observed,
        "parameters_of_interest": [item for item in parameters if item.name in pois],
    }
    domains = {
        name if name == "default_domain" else f"analysis_{name}": items for name, items in domains.items() if items
    }
    data = [
        {"name": f"obsData_{channel.name}", "type": "binned", "axes": _axes(channel), "contents": channel.data}
        for channel in channels
    ]
    names = [distribution["name"] for distribution in distributions]
    labels = {"index_cat": "channelCat", "indices": list(range(len(channels))), "labels": [c.name for c in channels]}
    values = [{"name": p.name, "value": p.start, "const": is_fixed(p)} for p in domains.get("default_domain", ())]
    return {
        "metadata": {"hs3_version": "0.2", "packages": [{"name": "hepinfer", "version": hi.__version__}]},
        "analyses": [
            {
                "name": "analysis",
                "likelihood": "likelihood",
                "parameters_of_interest": pois,
                "domains": list(domains)[1:],
            }
        ],
        "likelihoods": [{"name": "likelihood", "distributions": names, "data": [item["name"] for item in data]}],
        "distributions": distributions + list(writer.terms.values()),
        "functions": list(writer.functions.values()),
        "data": data,
        "domains": [_domain(name, items) for name, items in domains.items()],
        "parameter_points": [{"name": "default_values", "parameters": values}],
        "misc": {
            "ROOT_internal": {
                "ModelConfigs": {"analysis": {"mcName": "ModelConfig", "pdfName": "simPdf"}},
                "combined_datasets": {"obsData": labels},
                "combined_distributions": {"simPdf": {"distributions": names, **labels}},
            }
        },
    }


def _written(name: str) -> str:
    return re.sub(r"\[([0-9]+)\]$", r"_bin_\1", name)


def _domain(name: str, parameters: list["hi.Parameter"]) -> dict[str, Any]:
    axes = [
        {"name": item.name}
        | {key: end for key, end in (("min", item.lower), ("max", item.upper)) if math.isfinite(end)}
        for item in parameters
    ]
    return {"name": name, "type": "product_domain", "axes": axes}


def _axes(channel: "hi.Channel") -> list[dict[str, Any]]:
    name, size = f"obs_x_{channel.name}", len(channel.data)
    edges = np.arange(size + 1.0) if channel.edges is None else channel.edges
    if np.array_equal(edges, np.linspace(edges[0], edges[-1], size + 1)):
        return [{"name": name, "min": float(edges[0]), "max": float(edges[-1]), "nbins": size}]
    return [{"name": name, "edges": edges}]


class _Writer:
    def __init__(self, model: "hi.BinnedModel") -> None:
        self.constraints = model.constraints
        self.terms: dict[str, dict[str, Any]] = {}  # the constraints' distributions, by parameter
        self.functions: dict[str, dict[str, Any]] = {}
        self.observed: list[hi.Parameter] = []
        self.constrained: set[str] = set()

    def channel(self, channel: "hi.Channel") -> dict[str, Any]:
        node: dict[str, Any] = {"name": f"model_{channel.name}", "type": "histfactory_dist", "axes": _axes(channel)}
        pooled = next((m for *_, m in modifiers_of([channel]) if isinstance(m, Gammas) and m.errors is not None), None)
        if pooled and not pooled.relative.all():  # ROOT would divide by an empty bin
            pooled = None
        if pooled:
            node["staterror"] = {"constraint_type": _KINDS[pooled.kind]}  # ROOT does not read the modifier's own
        node["samples"] = []
        for sample in channel.samples:
            data, modifiers = {"contents": sample.nominal}, []
            for modifier in sample.modifiers:
                try:
                    modifiers.append(self._modifier(modifier))
                except UnsupportedError as error:
                    raise refusal(channel, sample, str(error)) from None
                if pooled and isinstance(modifier, Gammas) and modifier.names == pooled.names:
                    data["errors"] = np.maximum(modifier.errors, NO_ERROR * (sample.nominal != 0))
                    modifiers[-1] |= {"name": "staterror", "type": "staterror"}
                    del modifiers[-1]["data"]
            node["samples"].append({"name": sample.name, "data": data, "modifiers": modifiers})
        return node

    def _modifier(self, modifier: Any) -> dict[str, Any]:
        if isinstance(modifier, hi.Formula):
            expression = spelled_out(modifier, list(modifier.arguments))
            function = {"name": f"function_{len(self.functions)}", "type": "generic_function", "expression": expression}
            return {"name": self.functions.setdefault(expression, function)["name"], "type": "custom"}
        if isinstance(modifier, Gammas):  # as ROOT writes them, free factors are those without errors
            self.constrained.update(modifier.names)
            return {
                "name": modifier.name,
                "type": "shapesys",
                "parameters": list(map(_written, modifier.names)),
                "constraint_type": _KINDS[modifier.kind],
                "data": {"vals": modifier.relative},
            }
        node: dict[str, Any] = {"name": modifier.name, "parameter": modifier.name}
        if modifier.name in self.constraints:
            node["constraint_name"] = self._term(modifier.name)
        if isinstance(modifier, hi.NormFactor):
            return node | {"type": "normfactor"}
        if modifier.name not in self.constraints:
            raise UnsupportedError(f"the systematic {modifier.name!r} without a constraint (lnU)")
        if isinstance(modifier, hi.HistoSys):
            return node | {
                "type": "histosys",
                "data": {"hi": {"contents": modifier.hi}, "lo": {"contents": modifier.lo}},
            }
        code = {} if modifier.interpolation == "code4" else {"interpolation": 1}
        return node | code | {"type": "normsys", "data": {"hi": float(modifier.hi), "lo": float(modifier.lo)}}

    def _term(self, name: str) -> str:
        if name not in self.terms:
            constraint, observed = self.constraints[name], f"nom_{name}"
            node: dict[str, Any] = {"name": f"{name}Constraint"}
            if isinstance(constraint, hi.PoissonConstraint):
                mean = {"name": f"{name}_poisMean", "type": "product", "factors": [name, constraint.rate]}
                self.functions[f"the mean of {name}"] = mean
                node |= {"type": "poisson_dist", "x": observed, "mean": mean["name"], "integer": False}
                ends = 0.0, math.inf
            elif constraint.sigma_below is None:
                node |= {"type": "gaussian_dist", "x": name, "mean": observed, "sigma": constraint.sigma}
                ends = constraint.observed - 20 * constraint.sigma, constraint.observed + 20 * constraint.sigma
            else:
                raise UnsupportedError(f"the two-sided width of {name!r}")
            self.terms[name] = node
            self.constrained.add(name)
            self.observed.append(hi.Parameter(observed, constraint.observed, *ends, fixed=True))
        return str(self.terms[name]["name"])
