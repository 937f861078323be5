"""From an HS3 document to a model."""

from typing import Any

import hepinfer as hi
from hepinfer.errors import FileError, UnsupportedError
from hepinfer_plugins.formats.documents import check_keys, get
from hepinfer_plugins.formats.hs3.graph import Graph, names, place
from hepinfer_plugins.formats.hs3.histfactory import read_histfactory


def read_document(document: dict[str, Any], analysis: str | None) -> "hi.Model":
    graph = Graph(document, analysis)
    where = place("likelihood", graph.likelihood)
    check_keys(graph.likelihood, ("name", "distributions", "data", "aux_distributions"), where)
    distributions, data = (names(graph.likelihood, key, where) for key in ("distributions", "data"))
    if len(distributions) != len(data) or not data:
        raise FileError(f"{where} needs one data set for each distribution")
    constraints = names(graph.likelihood, "aux_distributions", where)
    binned = []
    for name, data_name in zip(distributions, data, strict=True):
        node = graph.find("distributions", name)
        if get(node, "type", str, place("distribution", node)) != "histfactory_dist":
            raise UnsupportedError(f"{place('distribution', node)}: the type {node['type']} is not supported")
        binned.append((node, graph.find("data", data_name)))
    return read_histfactory(graph, binned, constraints)
