"""The formula of a sample's yield, as a graph."""

import functools

from hepinfer import graph
from hepinfer.errors import HepinferError, InputError, ModelError
from hepinfer.models.binned.modifiers import Formula


@functools.lru_cache(maxsize=4096)
def _read(text: str, arguments: tuple[str, ...]) -> tuple[graph.Node, list[str]]:
    from hepinfer import expressions as ex  # the grammar takes time to load, and most models have no formula

    tree, names = ex.parse(text), {}
    for part in ex.walk(tree):
        match part:
            case ex.Name(name) if name not in ex.CONSTANTS:
                names[name] = name
            case ex.Index("x", (ex.Number(index),)):
                if not 0 <= index < len(arguments):
                    raise ModelError(f"there is no argument number {index:g}")
                names[f"x[{int(index)}]"] = arguments[int(index)]
            case ex.Index(name, (ex.Number(index),)):
                names[f"{name}[{int(index)}]"] = f"{name}[{int(index)}]"
    try:
        return graph.formula(tree, {key: graph.variable(name) for key, name in names.items()}), list(names.values())
    except InputError as error:
        raise ModelError(f"this is not supported in a yield: {error}") from None


def read_formula(formula: Formula, where: str = "") -> tuple[graph.Node, list[str]]:
    """Its graph, and its parameters in the order in which they are written."""
    try:
        return _read(formula.expression, tuple(formula.arguments))
    except HepinferError as error:
        raise ModelError(f"{where}, formula {formula.expression!r}: {error}") from None


def formula_parameters(formula: Formula, where: str = "") -> list[str]:
    return read_formula(formula, where)[1]
