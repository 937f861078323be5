"""From HS3's distributions of an observable to shapes."""

import functools
from collections.abc import Collection
from typing import Any, NamedTuple

import hepinfer as hi
from hepinfer import expressions as ex
from hepinfer.errors import FileError, UnsupportedError
from hepinfer_plugins.formats.documents import check_keys, get, numbers
from hepinfer_plugins.formats.formulas import Function
from hepinfer_plugins.formats.hs3.datasets import axes_of
from hepinfer_plugins.formats.hs3.graph import Graph, names, place, term

MAX_PARTS = 1000
MAX_DEPTH = 50
PLAIN = {  # the shape's class, the key of the observable, and the keys of the shape's arguments
    "gaussian_dist": ("Gaussian", "x", ("mean", "sigma")),
    "landau_dist": ("Landau", "x", ("mean", "sigma")),
    "crystalball_dist": ("CrystalBall", "m", ("m0", "sigma", "alpha", "n")),
    "crystalball_doublesided_dist": ("DoubleCrystalBall", "m", ("m0", "sigma_L", "alpha_L", "n_L", "alpha_R", "n_R")),
    "ARGUS_dist": ("Argus", "mass", ("resonance", "slope", "power")),
}
SERIES = {"polynomial_dist": "Polynomial", "chebychev_dist": "Chebyshev", "bernstein_poly_dist": "Bernstein"}
_FORMULAS = {  # in x and these keys
    "lognormal_dist": ("exp(-0.5 * ((log(x) - mu) / sigma)^2) / x", ("mu", "sigma")),
    "bifurkated_gaussian_dist": (
        "exp(-0.5 * ((x - mean) / (x < mean ? sigmaL : sigmaR))^2)",
        ("mean", "sigmaL", "sigmaR"),
    ),
}


class Density(NamedTuple):
    """Shapes by label, with a yield for each if the distribution is extended."""

    parts: dict[str, Any]
    observables: frozenset[str]
    yields: list[ex.Node] | None = None

    def total(self) -> ex.Node:
        return functools.reduce(lambda left, right: ex.Binary("+", left, right), self.yields or ())

    def normalised(self) -> Any:
        if len(self.parts) == 1:
            return next(iter(self.parts.values()))
        return hi.shapes.Sum(self.parts, fractions=[ex.Binary("/", y, self.total()) for y in (self.yields or [])[:-1]])

    def shape(self) -> Any:
        return hi.shapes.Sum(self.parts, self.yields) if self.yields else self.normalised()


class Densities:
    """Converts the distributions of one channel, and gathers the `parameters` and `constraints` that they name."""

    def __init__(self, graph: Graph, observables: Collection[str]) -> None:
        self.graph, self.observables = graph, observables
        self.parameters: dict[str, None] = {}
        self.constraints: list[str] = []
        self._count = 0

    def convert(self, name: Any, callers: tuple[str, ...] = ()) -> Density:
        node = self.graph.find("distributions", name)
        where, callers, self._count = place("distribution", node), (*callers, name), self._count + 1
        if self._count > MAX_PARTS or len(callers) > MAX_DEPTH:
            raise FileError(f"{where} contains itself, or is past the limit of {MAX_PARTS} parts or {MAX_DEPTH} levels")
        if "type" not in node:
            raise UnsupportedError(f"{where} has no type, so ROOT could not export it; write it as a RooGenericPdf")
        match get(node, "type", str, where):
            case "mixture_dist":
                return self._mixture(node, where, callers)
            case "product_dist":
                return self._product(node, where, callers)
            case "extend_pdf":
                check_keys(node, ("name", "type", "pdf", "norm"), where)
                inner = self.convert(node.get("pdf"), callers)
                return Density(
                    {node["pdf"]: inner.normalised()}, inner.observables, [self._argument(node.get("norm"), where)]
                )
            case "fft_conv_pdf":
                check_keys(node, ("name", "type", "conv_var", "pdf1", "pdf2", "ipOrder"), where)
                shapes = [self.convert(node.get(key), callers).normalised() for key in ("pdf1", "pdf2")]
                shape, observable = hi.shapes.Convolution(*shapes), node.get("conv_var")
            case kind:
                shape, observable = self._leaf(kind, node, where)
        if not isinstance(observable, str) or observable not in self.observables:
            raise UnsupportedError(f"{where}: {observable!r} must be an axis of the data, and not a function of one")
        return Density({name: shape}, frozenset([observable]))

    def _leaf(self, kind: str, node: dict[str, Any], where: str) -> tuple[Any, Any]:
        def arguments(observable: str, keys: tuple[str, ...]) -> list[ex.Node]:
            check_keys(node, ("name", "type", observable, *keys), where)
            return [self._argument(node.get(key), where) for key in keys]

        if kind == "gaussian_dist" and str(node.get("mean")) in self.observables:
            node = node | {"x": node["mean"], "mean": node.get("x")}
        if kind == "crystalball_doublesided_dist":
            if node.get("sigma_L") != node.get("sigma_R"):
                raise UnsupportedError(f"{where}: two different widths are not supported; write it as a RooGenericPdf")
            node = {key: value for key, value in node.items() if key != "sigma_R"}
        if kind in PLAIN:
            shape, observable, keys = PLAIN[kind]
            return getattr(hi.shapes, shape)(*arguments(observable, keys)), node.get(observable)
        if kind in SERIES:
            check_keys(node, ("name", "type", "x", "coefficients"), where)
            coefficients = [self._argument(value, where) for value in get(node, "coefficients", list, where)]
            return getattr(hi.shapes, SERIES[kind])(coefficients), node.get("x")
        if kind in _FORMULAS:
            text, keys = _FORMULAS[kind]
            given = dict(zip(keys, arguments("x", keys), strict=True))
            return hi.shapes.Function(ex.parse(text), **given), node.get("x")
        if kind == "exponential_dist":
            return hi.shapes.Exponential(negated(*arguments("x", ("c",)))), node.get("x")
        if kind == "uniform_dist":
            listed = [node["x"]] if isinstance(node.get("x"), str) else names(node, "x", where)
            if len(listed) == 1:
                return hi.shapes.Uniform(), listed[0]
        if kind == "histogram_dist":
            contents = numbers(data := get(node, "data", dict, where), "contents", where)
            if len(axes := axes_of(data, where, len(contents))) == 1:
                return hi.shapes.Template(contents, *axes.values()), next(iter(axes))
        if kind == "generic_dist":
            return self._generic(get(node, "expression", str, where), where)
        raise UnsupportedError(f"{where}: this {kind} is not supported; write it as a RooGenericPdf of one observable")

    def _generic(self, expression: str, where: str) -> tuple[Any, str]:
        formula = self.graph.expanded(Function(expression), where, self.observables)
        observables = [name for name in formula.arguments if name in self.observables]
        if len(observables) != 1:
            raise UnsupportedError(f"{where}: a formula must depend on one observable, not on {len(observables)}")
        local = ["x" if name in observables else f"argument{index}" for index, name in enumerate(formula.arguments)]
        given = {
            key: self._argument(name, where) for key, name in zip(local, formula.arguments, strict=True) if key != "x"
        }
        return hi.shapes.Function(_with_names(formula.expression, local), **given), observables[0]

    def _argument(self, value: Any, where: str) -> ex.Node:
        if isinstance(value := term(value, where), float):
            return ex.Number(value)
        formula = self.graph.expanded(Function("@0", [value]), where, self.observables)
        if used := [name for name in formula.arguments if name in self.observables]:
            raise UnsupportedError(f"{where}: an argument depends on the observable {used[0]!r}; use a RooGenericPdf")
        self.parameters |= dict.fromkeys(formula.arguments)
        return _with_names(formula.expression, formula.arguments)

    def _mixture(self, node: dict[str, Any], where: str, callers: tuple[str, ...]) -> Density:
        check_keys(node, ("name", "type", "summands", "coefficients", "extended"), where)
        listed, before = names(node, "summands", where), len(self.constraints)
        summands = [self.convert(name, callers) for name in listed]
        given = [self._argument(value, where) for value in get(node, "coefficients", list, where, [])]
        if len({summand.observables for summand in summands}) != 1 or len(self.constraints) > before:
            raise UnsupportedError(f"{where}: all summands must have the same observables, and no constraint terms")
        labels = [name if name not in listed[:index] else f"{name} {index}" for index, name in enumerate(listed)]
        parts = {label: summand.normalised() for label, summand in zip(labels, summands, strict=True)}
        if not given and all(summand.yields for summand in summands):
            given = [summand.total() for summand in summands]
        mixture = Density(parts, summands[0].observables, given)
        if len(given) == len(parts) and get(node, "extended", bool, where, True):
            return mixture
        if len(given) not in (len(parts), len(parts) - 1):
            raise FileError(f"{where} has {len(given)} coefficients for {len(parts)} summands")
        shape = mixture.normalised() if len(given) == len(parts) else hi.shapes.Sum(parts, fractions=given)
        return Density({node["name"]: shape}, mixture.observables)

    def _product(self, node: dict[str, Any], where: str, callers: tuple[str, ...]) -> Density:
        """Factors without an observable are constraint terms."""
        check_keys(node, ("name", "type", "factors"), where)
        factors = []
        for name in names(node, "factors", where):
            factor = self.graph.find("distributions", name)
            is_term = factor.get("type") in ("gaussian_dist", "poisson_dist")
            if is_term and not {str(factor.get("x")), str(factor.get("mean"))} & set(self.observables):
                self.constraints.append(name)
            else:
                factors.append(self.convert(name, callers))
        if len(factors) == 1:
            return factors[0]
        observables = frozenset().union(*(factor.observables for factor in factors))
        extended = [factor for factor in factors if factor.yields]
        separate = len(observables) == len(factors) and all(len(factor.observables) == 1 for factor in factors)
        if not (factors and separate) or len(extended) > 1:
            raise UnsupportedError(
                f"{where}: each factor needs one observable of its own, and only one can be extended"
            )
        shape = hi.shapes.Product({min(factor.observables): factor.normalised() for factor in factors})
        return Density({node["name"]: shape}, observables, [extended[0].total()] if extended else None)


def negated(node: ex.Node) -> ex.Node:
    """HS3's exponential is exp(-c x)."""
    return node.operand if isinstance(node, ex.Unary) and node.operator == "-" else ex.Unary("-", node)


def _with_names(expression: str, arguments: Collection[str]) -> ex.Node:
    named: dict[ex.Node, ex.Node] = {ex.Index("x", (ex.Number(k),)): ex.Name(name) for k, name in enumerate(arguments)}
    return ex.substitute(ex.parse(expression), named)
