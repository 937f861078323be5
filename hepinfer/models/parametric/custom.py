"""A model from any Python negative log-likelihood or iminuit cost function."""

import math
import re
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array, as_floats
from hepinfer.errors import InputError, ModelError, UnsupportedError
from hepinfer.models.model import Batch, Data, Model
from hepinfer.models.parameters import Parameter
from hepinfer.models.shapes.arguments import Declared, declared, gather
from hepinfer.models.shapes.functions import first_call, signature

# Names that announce a chi-square or -2 ln L, for which the default errordef would make each error √2 too large.
SQUARES = r"^(?!.*(nll|half|pdf|like)).*(chi_?(2|sq)|least_?sq|(^|_)(lsq|deviance))"
TWICE = r"((^|_)(twice|two)|(^|_)(m|n|neg|minus)_?2)_?(nll|l(og|n)_?l|ll)"
DOUBLED = re.compile(f"{SQUARES}|{TWICE}", re.IGNORECASE)


class CustomModel(Model):
    size_may_vary = has_user_function = True

    def __init__(
        self,
        nll: Callable[..., Any],
        data: Any,
        given: Declared,
        generate: Callable[..., Any] | None,
        expected: Callable[..., Any] | None,
        errordef: float | None,
    ) -> None:
        self.nll, self._generate, self._expected, self._takes_data = nll, generate, expected, data is not None
        if not self._takes_data and (generate or expected):
            raise InputError("toys and expected data need a likelihood of the form nll(data, a, b, ...), and data=")
        self._factor, self.data = 1 / _errordef(nll, errordef), _checked(data)
        if hasattr(nll, "_parameters") and self._takes_data:
            raise InputError("an iminuit cost function holds its own data, so leave data= out")
        if hasattr(nll, "_parameters"):
            own = _minuit_parameters(nll)
        else:
            own = signature(nll, int(self._takes_data), list(declared(given)))
        self.parameters = gather(own, own, declared(given))
        self.pois = self.parameters.names[:1]
        with np.errstate(all="ignore"):
            value = first_call(self._call, self.parameters.start, self.data)
        if np.ndim(value) or not math.isfinite(value):
            found = "an array; sum it" if np.ndim(value) else f"{value}; give other starting values"
            raise ModelError(f"at {self.parameters.named(self.parameters.start)} the likelihood returns {found}")

    def _call(self, values: Array, data: Data) -> Any:
        return self.nll(*[data] * self._takes_data, *values.tolist())

    @np.errstate(all="ignore")
    def evaluate(self, values: Array, data: Data) -> float:
        try:
            value = self._call(values, data)
        except (ArithmeticError, ValueError):
            return math.inf
        return self._factor * float(value) if not isinstance(value, complex) and math.isfinite(value) else math.inf

    def with_data(self, data: Any) -> Self:
        if not self._takes_data:
            raise InputError("this likelihood holds its own data; write it as nll(data, a, b, ...) to change them")
        return self.replace(data=_checked(data))

    def batch(self, *datasets: Data) -> Batch:
        """Data sets of one size are the rows of an array, so that plugins can compute with them."""
        flat = all(isinstance(data, np.ndarray) and data.shape == datasets[0].shape for data in datasets)
        return np.array(datasets) if flat else list(datasets)

    def expected_data(self, values: Array) -> Data:
        if self._expected is None:
            raise UnsupportedError("this method needs expected data: give the model expected=, or use toys")
        return _checked(self._expected(*values.tolist()))

    def generate(self, values: Array, rng: np.random.Generator, size: int) -> Batch:
        if self._generate is None:
            raise UnsupportedError("toys need a generator: give the model generate=lambda rng, a, b, ...: data")
        return self.batch(*(_checked(self._generate(rng, *values.tolist())) for _ in range(size)))


def _errordef(nll: Any, given: Any) -> float:
    own = getattr(nll, "errordef", None)
    if given is None and own is None:
        named = getattr(nll, "func", nll)  # of a functools.partial
        if DOUBLED.search(name := getattr(named, "__name__", type(named).__name__)):
            raise InputError(f"say what {name} returns: errordef=1 for a chi-square or -2 ln L, and 0.5 for -ln L")
        return 0.5
    errordef = own if given is None else given
    if not (isinstance(errordef, Real) and 0 < float(errordef) < math.inf):
        raise InputError(f"errordef is 0.5 for -ln L and 1 for -2 ln L or a chi-square, not {errordef!r}")
    if own is not None and errordef != own:
        raise InputError(f"the function states errordef={own:g} itself, so errordef={errordef:g} gives wrong errors")
    return float(errordef)


def _checked(data: Any) -> Data:
    """Numbers become a finite array; any other object is the user's own affair."""
    try:
        numeric = isinstance(data, np.ndarray | list | int | float | np.number) and np.asarray(data).dtype.kind in "iuf"
    except ValueError:
        numeric = False
    return as_floats(data, "the data") if numeric else data


def _minuit_parameters(cost: Any) -> dict[str, Parameter]:
    from iminuit import describe

    limits = {name: pair or (-math.inf, math.inf) for name, pair in describe(cost, annotations=True).items()}
    return {name: Parameter(name, _inside(*pair), *pair) for name, pair in limits.items()}


def _inside(low: float, high: float) -> float:
    if low < 1 < high:
        return 1.0
    return (low + high) / 2 if math.isfinite(high - low) else low + 1 if math.isfinite(low) else high - 1


def custom(
    nll: Callable[..., Any],
    data: Any = None,
    *,
    parameters: Declared = None,
    generate: Callable[..., Any] | None = None,
    expected: Callable[..., Any] | None = None,
    errordef: float | None = None,
    poi: str | Sequence[str] | None = None,
) -> CustomModel:
    """A model from -ln L, written as `nll(a, b, ...)`, or as `nll(data, a, b, ...)` if `data` are given.

    `generate(rng, a, b, ...)` returns one pseudo-experiment, and `expected(a, b, ...)` the Asimov data. `errordef` is 1
    for a function that returns -2 ln L or a chi-square; an iminuit cost function brings its own.
    """
    return CustomModel(nll, data, parameters, generate, expected, errordef).configure(poi)
