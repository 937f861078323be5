"""Sums of shapes, and products over observables."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hepinfer import expressions as ex
from hepinfer.errors import ModelError
from hepinfer.models.parameters import Parameter
from hepinfer.models.shapes.arguments import Argument, as_node
from hepinfer.models.shapes.shape import Shape, Term

ONE: ex.Node = ex.Number(1.0)


def _times(left: ex.Node, right: ex.Node) -> ex.Node:
    return left if right == ONE else right if left == ONE else ex.Binary("*", left, right)


def densities(parts: Any, whole: str) -> tuple[Shape, ...]:
    """The parts of a composite shape, checked."""
    found = tuple(parts) if isinstance(parts, Iterable) else ()
    if not found or not all(isinstance(part, Shape) for part in found):
        raise ModelError(f"{whole} takes one or more shapes")
    if any(part.extended for part in found):
        raise ModelError(
            f"a part of {whole} cannot have yields; give it fractions, and the yields to the outermost Sum"
        )
    return found


class Sum(Shape):
    """Shapes with a yield each, which makes the fit extended, or with `fractions` for all but the last.

    `parts` is a list, or maps labels for plots and sWeights to the shapes. A yield or fraction that is just a
    name needs no declaration: it is then at least 0, and a fraction at most 1.
    """

    def __init__(
        self,
        parts: Sequence[Shape] | Mapping[str, Shape],
        yields: Sequence[Argument] | None = None,
        *,
        fractions: Sequence[Argument] | None = None,
    ) -> None:
        self.parts = densities(parts.values() if isinstance(parts, Mapping) else parts, "a Sum")
        self.extended = yields is not None
        given = yields if yields is not None else fractions
        given = given.tolist() if isinstance(given, np.ndarray) else given
        wanted = len(self.parts) - (not self.extended)
        if (yields is None) == (fractions is None) or not isinstance(given, list | tuple) or len(given) != wanted:
            count = len(self.parts)
            raise ModelError(f"a Sum of {count} shapes takes a list of either {count} yields or {count - 1} fractions")
        self.coefficients = tuple(given)
        self.arguments = {f"{'yield' if self.extended else 'fraction'}{k}": item for k, item in enumerate(given)}
        self.nodes = [as_node(item) for item in given]
        if not self.extended:
            self.nodes.append(functools.reduce(lambda rest, node: ex.Binary("-", rest, node), self.nodes, ONE))
        kinds = [type(part).__name__ for part in self.parts]
        numbered = [f"{kind} {k}" if kinds.count(kind) > 1 else kind for k, kind in enumerate(kinds, 1)]
        named = [node.name for node in self.nodes if isinstance(node, ex.Name)]
        by_yield = self.extended and len(set(named)) == len(self.parts)
        self.labels = tuple(parts if isinstance(parts, Mapping) else named if by_yield else numbered)

    def terms(self) -> list[Term]:
        pairs = zip(self.nodes, self.parts, strict=True)
        return [(_times(node, inner), leaves) for node, part in pairs for inner, leaves in part.terms()]

    def defaults(self, events: float) -> dict[str, Parameter]:
        share = 1 / len(self.parts)
        setting = (max(events, 1.0) * share, 0.0) if self.extended else (share, 0.0, 1.0)
        names = [item for item in self.coefficients if isinstance(item, str) and item.isidentifier()]
        return super().defaults(events) | {name: Parameter(name, *setting) for name in names}


def Extended(shape: Shape, events: Argument = "events") -> Sum:
    """One shape with a yield."""
    return Sum([shape], [events])


class Product(Shape):
    """Independent observables: `factors` maps the name of each to its shape."""

    def __init__(self, factors: Mapping[str, Shape]) -> None:
        if not isinstance(factors, Mapping):
            raise ModelError("a Product takes a mapping from the names of observables to their shapes")
        self.factors, self.arguments = dict(factors), {}
        self.parts = densities(factors.values(), "a Product")
        if any(isinstance(shape, Product) for part in self.parts for shape in part.walk()):
            raise ModelError("each factor of a Product is a shape of one observable")

    def terms(self) -> list[Term]:
        return [
            (
                functools.reduce(_times, (node for node, _ in choice)),
                {name: leaves[None] for name, (_, leaves) in zip(self.factors, choice, strict=True)},
            )
            for choice in itertools.product(*(part.terms() for part in self.parts))
        ]
