"""A TF1's formula, range and parameters."""

import copy
import functools
import re
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError, unknown
from hepinfer.expressions import nodes, parse_tf1
from hepinfer.root.base import TNamed, doubles, store_array, store_each, without_shortcuts
from hepinfer.root.directories import gROOT
from hepinfer.root.functions.formulas import VARIABLES, Formula, PythonFunction, formula_of
from hepinfer.root.graphics.attributes import TAttFill, TAttLine, TAttMarker

_parse = functools.lru_cache(maxsize=1024)(parse_tf1)


def _sum_of_terms(text: str) -> str:
    """ "1 ++ x ++ sin(x)" gives each term a parameter as its factor."""
    return "+".join(f"[{k}]*({term})" for k, term in enumerate(text.split("++"))) if "++" in text else text


class Parametrised(TNamed, TAttLine, TAttFill, TAttMarker):
    fLineColor, fLineWidth, fFillStyle = 2, 2, 0
    dimension = 1
    _points = 100  # Npx
    formula: Formula | None = None
    python: PythonFunction | None = None
    shape = ""  # "gaus", "expo" or "landau" if the formula is just that, so that a fit can find its own start
    covariance: Array | None = None  # of the last fit

    def __init__(self, name: Any = "", definition: Any = "0", *numbers: Any, npar: int = 0) -> None:
        """After the name and the definition: the range of each axis, then a function's number of parameters."""
        if isinstance(name, Parametrised):
            vars(self).update(vars(copy.deepcopy(name)))
            return
        super().__init__(name, definition if isinstance(definition, str) else name)
        ends, rest = [*numbers, *(0.0, 1.0) * 3][: 2 * self.dimension], numbers[2 * self.dimension :]
        self.ranges = [(float(min(pair)), float(max(pair))) for pair in zip(ends[::2], ends[1::2], strict=True)]
        self.names: list[str] = []
        self._tables: dict[Any, tuple[bytes, Any]] = {}  # each with the parameters that it was made for
        if isinstance(definition, str):
            start = self._read(definition, rest)
        elif callable(definition):
            self.python, start = PythonFunction(definition), doubles(None, int(rest[0] if rest else npar)).tolist()
            self.names = [f"p{k}" for k in range(len(start))]
        else:
            raise InputError(f"a {self.ClassName()} needs a formula or a function after its name, not {definition!r}")
        self.parameters, self.errors = np.array(start, dtype=float), np.zeros(len(start))
        self.limits, self.fixed = np.zeros((len(start), 2)), np.zeros(len(start), dtype=bool)
        gROOT.functions[self._name] = self

    def _read(self, text: str, rest: tuple[Any, ...]) -> list[float]:
        """Parse a formula, which may name other functions. Their parameters follow its own."""
        if any(isinstance(option, str) and option for option in rest):
            raise InputError(f"a formula takes no option here, but {rest[-1]!r} was given")
        formula = _parse(_sum_of_terms(text))
        self.names, start = list(formula.parameters), [0.0] * len(formula.parameters)

        def include(node: nodes.Node) -> nodes.Node:
            other = gROOT.functions.get(node.name) if isinstance(node, nodes.Name) else None
            if other is None or other.formula is None or other.GetName() in VARIABLES:
                return nodes.map_children(include, node)
            offset = len(start)
            start.extend(other.parameters)
            for k, name in enumerate(other.names):
                self.names.append(f"p{offset + k}" if name == f"p{k}" or name in self.names else name)
            renumbered: dict[nodes.Node, nodes.Node] = {
                nodes.Slot(k): nodes.Slot(offset + k) for k in range(other.GetNpar())
            }
            return nodes.substitute(other.formula.tree, renumbered)

        tree = include(formula.tree)
        if extra := set(nodes.names(tree)) & set(VARIABLES[self.dimension :]):
            raise InputError(f"the formula {text!r} uses {min(extra)}, which a {self.ClassName()} does not have")
        self.formula = formula_of(tree)
        if match := re.fullmatch(r"\s*(gausn?|expo|landaun?|xygaus)(\(0\))?\s*", text):
            self.shape = match[1]
        return start

    def __getstate__(self) -> dict[str, Any]:
        return without_shortcuts(self) | {"_tables": {}}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone, state = object.__new__(type(self)), without_shortcuts(self)
        for name in ("ranges", "names", "parameters", "errors", "limits", "fixed"):
            state[name] = state[name].copy()
        if "_frame" in state:
            state["_frame"] = copy.deepcopy(state["_frame"])
        state["_tables"] = {}
        clone.__dict__ = state
        return clone

    def evaluator(self) -> Any:
        """A function of the parameters and the variables, to be called with numpy's warnings off."""
        return self.formula.on_arrays if self.formula else self.python

    def sample(self, *variables: Any, parameters: Any = None) -> Array:
        """The values at arrays of points."""
        arrays = np.broadcast_arrays(*(np.asarray(each, dtype=float) for each in variables[: self.dimension]))
        with np.errstate(all="ignore"):
            values = self.evaluator()(self.parameters if parameters is None else parameters, arrays)
        return values + np.zeros(arrays[0].shape)

    def holds(self, *variables: Array) -> Array:
        """Which points lie in the range."""
        return np.all(
            [(low <= x) & (x <= high) for (low, high), x in zip(self.ranges, variables, strict=False)], axis=0
        )

    def _on_numbers(self, parameters: Array) -> Callable[..., float]:
        """The function of x and y. It follows changes of `parameters`, which is never replaced."""
        listed = parameters.tolist
        compute: Any = self.formula.on_numbers if self.formula else self.python.function  # type: ignore[union-attr]

        def formula(x: float, y: float = 0.0, z: float = 0.0) -> float:
            try:
                return compute(listed(), (float(x), float(y)))
            except (ArithmeticError, ValueError):
                return float(self.sample(x, y, parameters=parameters))

        return formula if self.formula else lambda x, y=0.0, z=0.0: float(compute([float(x), float(y)], listed()))

    def Eval(self, x: float, y: float = 0.0, z: float = 0.0) -> float:
        return self._shortcut(Parametrised.Eval, lambda: self._on_numbers(self.parameters))(x, y)

    def EvalPar(self, x: Any, parameters: Any = None) -> float:
        own = self.parameters if parameters is None else doubles(parameters, self.GetNpar())
        return self._on_numbers(own)(*[x[at] for at in range(self.dimension)])

    def __call__(self, x: Any, *rest: Any) -> float:
        return self.EvalPar(x, *rest) if hasattr(x, "__getitem__") and not np.isscalar(x) else self.Eval(x, *rest)

    @staticmethod
    def RejectPoint(reject: bool = True) -> None:
        PythonFunction.rejected = bool(reject)

    def GetExpFormula(self) -> str:
        return nodes.unparse(self.formula.tree) if self.formula else ""

    def GetNdim(self) -> int:
        return self.dimension

    def GetXmin(self) -> float:
        return self.ranges[0][0]

    def GetXmax(self) -> float:
        return self.ranges[0][1]

    def SetRange(self, *ends: float) -> None:
        """All the lower ends, then all the upper ones."""
        for at in range(count := len(ends) // 2):
            self.ranges[at] = float(ends[at]), float(ends[count + at])
        self.Update()

    def Update(self) -> None:
        """Forget the tables of random numbers, which otherwise follow only the parameters."""
        self._tables.clear()

    def _table(self, name: str, make: Callable[[], Any], settings: bytes = b"") -> Any:
        """What `make` returns, kept until the parameters or the settings change."""
        state = self.parameters.tobytes() + settings
        if (kept := self._tables.get(name)) is None or kept[0] != state:
            kept = self._tables[name] = state, make()
        return kept[1]

    def GetRange(self, *ends: Any) -> None:
        store_each(ends, np.transpose(self.ranges[: len(ends) // 2]).ravel().tolist())

    def GetNpar(self) -> int:
        return len(self.parameters)

    def GetNumberFreeParameters(self) -> int:
        return self.fixed.tolist().count(False)

    def GetParNumber(self, name: str) -> int:
        return self.names.index(name) if name in self.names else -1

    def _index(self, key: int | str) -> int:
        if isinstance(key, str) and key not in self.names:
            raise InputError(f"{self._name}: {unknown('parameter', key, self.names)}")
        index = self.GetParNumber(key) if isinstance(key, str) else int(key)
        if not 0 <= index < self.GetNpar():
            raise InputError(f"{self._name} has {self.GetNpar()} parameters, so there is no number {key}")
        return index

    def GetParName(self, index: int) -> str:
        return self.names[self._index(index)]

    def SetParName(self, index: int, name: str) -> None:
        self.names[self._index(index)] = str(name)

    def SetParNames(self, *names: str) -> None:
        for index, name in enumerate(names):
            self.SetParName(index, name)

    def GetParameter(self, key: int | str) -> float:
        return float(self.parameters[self._index(key)])

    def SetParameter(self, key: int | str, value: float) -> None:
        self.parameters[self._index(key)] = value

    def GetParameters(self, target: Any = None) -> Array:
        store_array(target, self.parameters.tolist())
        return self.parameters

    def SetParameters(self, *values: Any) -> None:
        """Numbers, or one array. Old macros pad the numbers with zeros, which may exceed the parameters."""
        if len(values) == 1 and hasattr(values[0], "__len__"):
            values = tuple(doubles(values[0], self.GetNpar()))
        if len(values) == len(self.parameters):
            self.parameters[:] = doubles(values)
            return
        for index, value in enumerate(values):
            if index < self.GetNpar() or value:
                self.SetParameter(index, value)

    def GetParError(self, key: int | str) -> float:
        return float(self.errors[self._index(key)])

    def SetParError(self, index: int, error: float) -> None:
        self.errors[self._index(index)] = error

    def GetParErrors(self) -> Array:
        return self.errors

    def SetParErrors(self, errors: Any) -> None:
        self.errors[:] = doubles(errors, self.GetNpar())

    def SetParLimits(self, key: int | str, low: float, high: float) -> None:
        """As in ROOT, limits that are equal or reversed, and not zero, fix the parameter at its value."""
        self.limits[self._index(key)] = low, high
        self.fixed[self._index(key)] = low * high != 0 and low >= high

    def GetParLimits(self, key: int | str, low: Any, high: Any) -> None:
        store_each((low, high), self.limits[self._index(key)].tolist())

    def FixParameter(self, key: int | str, value: float) -> None:
        self.SetParameter(key, value)
        self.SetParLimits(key, value or 1, value or 1)

    def ReleaseParameter(self, key: int | str) -> None:
        self.SetParLimits(key, 0, 0)
