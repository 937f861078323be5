"""TMinuit's usual calls, on iminuit."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import hepinfer.root
from hepinfer.arrays import Array
from hepinfer.errors import FitError, InputError, UnsupportedError, unknown
from hepinfer.root.base import Missing, Ref, TNamed, doubles, store, store_array, store_each
from hepinfer.root.fits.migrad import covariance_status_of, minuit_for
from hepinfer.root.fits.result import TFitResult, TVirtualFitter, global_correlation

FAILED = 4  # the status of a command that did not converge


class _Count(int):
    """The first argument of a user's function, which scripts read as a number, as `.value` or as `[0]`."""

    value = property(int)

    def __getitem__(self, index: int) -> int:
        return int(self)


@dataclass
class _Parameter:
    name: str
    value: float
    error: float
    limits: tuple[float, float]  # equal ones are no limits
    fixed: bool
    minos: tuple[float, float] = (0.0, 0.0)


class TMinuit(TNamed):
    """Methods count parameters from 0, and commands such as "FIX 2" count them from 1."""

    _verbosity = 0
    _is_global = True  # whether it becomes gMinuit

    def __init__(self, capacity: int = 25) -> None:
        super().__init__("MINUIT", "The Minimization package")
        self._parameters: dict[int, _Parameter] = {}
        self._function: Callable[..., Any] | None = None
        self._minuit: Any = None  # None again whenever the problem changes
        self._covariance: Array | None = None
        self._up, self._strategy, self._calls = 1.0, 1, 0
        self.fAmin, self.fEDM, self.fNfcn, self.fCstatu = 0.0, 0.0, 0, "UNDEFINED "
        self._status = self._covariance_status = 0
        if self._is_global:
            vars(hepinfer.root)["gMinuit"] = self

    def SetFCN(self, function: Callable[..., Any]) -> None:
        """function(npar, gradient, f, parameters, flag) stores its value as f.value or f[0]."""
        self._function, self._minuit = function, None

    def _call(self, values: Array, flag: int = 4) -> float:
        if self._function is None:
            raise InputError("TMinuit has no function; call SetFCN first")
        result = Ref(None)
        self.fNfcn += 1
        self._function(self._count, [0.0] * len(values), result, values.tolist(), flag)
        if result.value is None and flag == 4:
            raise InputError("the function must store its value in its third argument, as f.value = ... or f[0] = ...")
        return result.value

    def DefineParameter(self, index: int, name: str, start: float, step: float, low: float, high: float) -> int:
        """A step of zero makes a constant."""
        limits = float(min(low, high)), float(max(low, high))
        self._parameters[int(index)] = _Parameter(str(name), float(start), abs(step), limits, fixed=step == 0)
        self._minuit = None
        return 0

    def mnparm(self, index: int, name: str, start: float, step: float, low: float, high: float, flag: Any = 0) -> None:
        _report(flag, self.DefineParameter(index, name, start, step, low, high))

    def _parameter(self, index: float) -> _Parameter:
        if index not in self._parameters:
            raise InputError(f"TMinuit has no parameter {index:g}, counted from 0; define it with mnparm")
        return self._parameters[int(index)]

    def _listed(self) -> list[_Parameter]:
        if not self._parameters:
            raise InputError("TMinuit has no parameters; define them with mnparm")
        unused = _Parameter("", 0.0, 0.0, (0.0, 0.0), fixed=True)
        return [self._parameters.get(index, unused) for index in range(max(self._parameters) + 1)]

    def _values(self) -> Array:
        self._count = _Count(self.GetNumFreePars())
        return np.array([each.value for each in self._listed()])

    def _current(self) -> Any:
        if self._minuit is None:
            listed, values = self._listed(), self._values()
            if not self.fNfcn:
                self._call(values, flag=1)
            bounds = np.array([each.limits if np.ptp(each.limits) else (-np.inf, np.inf) for each in listed])
            steps, fixed = (
                np.array([each.error if each.error > 0 else 1.0 for each in listed]),
                np.array([each.fixed for each in listed]),
            )
            self._minuit = minuit_for(self._call, values, steps, bounds.T, fixed)
            self._minuit.errordef, self._minuit.tol = self._up, 0.1
        self._minuit.strategy = self._strategy
        return self._minuit

    def _collect(self, state: str, succeeded: bool) -> int:
        minuit = self._minuit
        for each, value, error in zip(self._listed(), minuit.values, minuit.errors, strict=True):
            each.value, each.error = value, each.error if each.fixed else error
        self._covariance = None if minuit.covariance is None else np.array(minuit.covariance)
        self.fAmin, self.fEDM, self._covariance_status = minuit.fval, minuit.fmin.edm, covariance_status_of(minuit)
        self.fCstatu = (state if succeeded else "FAILED").ljust(10)
        if self._verbosity >= 0:
            self.mnprin()
        return 0 if succeeded else FAILED

    def _migrad(self, calls: float = 0, tolerance: float = 0.1) -> int:
        minuit = self._current()
        minuit.tol = min(tolerance or 0.1, 0.1) / 2  # the older Minuit aims at half the distance
        for each in self._parameters.values():
            each.minos = 0.0, 0.0
        return self._collect("CONVERGED", minuit.migrad(int(calls) or self._calls or None).valid)

    def _simplex(self, calls: float = 0, tolerance: float = 0.1) -> int:
        minuit = self._current()
        minuit.tol = tolerance or 0.1
        status = self._collect("PROGRESS", not minuit.simplex(int(calls) or None).fmin.has_reached_call_limit)
        self._minuit = None
        return status

    def _hesse(self, calls: float = 0) -> int:
        return self._collect("OK", not self._current().hesse(int(calls) or None).fmin.hesse_failed)

    def _at_minimum(self) -> bool:
        return self._current().valid or self._migrad() == 0

    def _minos(self, calls: float = 0, *numbers: float) -> int:
        if not self._at_minimum():
            return FAILED
        found = []
        for index in [int(number) - 1 for number in numbers] or self._parameters:
            if not (parameter := self._parameter(index)).fixed:
                ends = self._minuit.minos(index, ncall=int(calls) or None).merrors[self._minuit.parameters[index]]
                parameter.minos = ends.upper * ends.upper_valid, ends.lower * ends.lower_valid
                found.append(ends.is_valid)
        return self._collect("SUCCESSFUL", all(found))

    def _fix(self, fixed: bool, *numbers: float) -> int:
        for number in numbers:
            self._parameter(number - 1).fixed = fixed
        self._minuit = None
        return 0

    def _set_parameter(self, number: float, value: float) -> None:
        self._parameter(number - 1).value, self._minuit = value, None

    def _set_limits(self, number: float = 0, low: float = 0.0, high: float = 0.0) -> None:
        for each in [self._parameter(number - 1)] if number else self._parameters.values():
            each.limits, self._minuit = (min(low, high), max(low, high)), None

    def _call_function(self, flag: float = 3) -> None:
        if (value := self._call(self._values(), int(flag))) is not None:
            self.fAmin = value

    def _execute(self, command: str, numbers: list[float]) -> int:
        """Commands may be cut to three letters, or to four for MINImize and MINOs."""
        commands: dict[str, Callable[..., int | None]] = {
            "MIGRAD": self._migrad,
            "MINIMIZE": self._migrad,
            "MINOS": self._minos,
            "SIMPLEX": self._simplex,
            "HESSE": self._hesse,
            "FIX": lambda *numbers: self._fix(True, *numbers),
            "RELEASE": lambda *numbers: self._fix(False, *numbers),
            "RESTORE": lambda: self._fix(False, *(k + 1 for k, each in self._parameters.items() if each.error)),
            "CALL": self._call_function,
            "CALL FCN": self._call_function,
            "CLEAR": self.mncler,
            "SET ERRORDEF": self.SetErrorDef,
            "SET PRINTOUT": self.SetPrintLevel,
            "SET STRATEGY": lambda level: setattr(self, "_strategy", int(level)),
            "SET PARAMETER": self._set_parameter,
            "SET LIMITS": self._set_limits,
            "SHOW PARAMETERS": self.mnprin,
            **dict.fromkeys(("EXIT", "STOP", "END", "RETURN"), lambda *_: self._call_function()),
            # iminuit prints no warnings of its own, and always takes numerical derivatives here.
            **dict.fromkeys(("SET NOWARNINGS", "SET WARNINGS", "SET NOGRADIENT", "SET GRADIENT"), lambda *_: 0),
        }
        words = command.upper().split()
        for name, action in commands.items():
            size, own = 4 if name.startswith("MIN") else 3, name.split()
            if [word[:size] for word in words] == [word[:size] for word in own]:
                try:
                    inspect.signature(action).bind(*numbers)
                except TypeError:
                    raise InputError(f"the command {name} cannot take {len(numbers)} numbers") from None
                self._status = action(*numbers) or 0
                return self._status
        raise UnsupportedError(f"TMinuit: {unknown('command', command, commands)}")

    def mnexcm(self, command: str, arguments: Any = None, count: int = 0, flag: Any = 0) -> None:
        _report(flag, self._execute(str(command), doubles(arguments, count).tolist()))

    def Command(self, line: str) -> int:
        words = str(line).replace(",", " ").split()
        numbers = doubles([word for word in words if not word[0].isalpha()]).tolist()
        return self._execute(" ".join(word for word in words if word[0].isalpha()), numbers)

    def mncomd(self, line: str, flag: Any = 0) -> None:
        _report(flag, self.Command(line))

    def Migrad(self) -> int:
        return self.Command("MIGRAD")

    def mnmigr(self) -> None:
        self.Migrad()

    def mnhess(self) -> None:
        self.Command("HESSE")

    def mnmnos(self) -> None:
        self.Command("MINOS")

    def mnsimp(self) -> None:
        self.Command("SIMPLEX")

    def mncler(self) -> None:
        self._parameters, self._minuit, self._covariance = {}, None, None

    def FixParameter(self, index: int) -> int:
        return self._fix(True, index + 1)

    def Release(self, index: int) -> int:
        return self._fix(False, index + 1)

    def SetErrorDef(self, up: float) -> int:
        if not up > 0:
            raise InputError(f"the error definition must be positive, not {up:g}")
        if self._covariance is not None:
            self._covariance = self._covariance * (up / self._up)
            for each in self._parameters.values():
                each.error *= 1 if each.fixed else (up / self._up) ** 0.5
        self._up, self._minuit = float(up), None
        return 0

    def SetPrintLevel(self, level: float = 0) -> int:
        self._verbosity = int(level)
        return 0

    def SetMaxIterations(self, calls: int = 500) -> None:
        self._calls = int(calls)

    def GetStatus(self) -> int:
        return self._status

    def GetNumPars(self) -> int:
        return len(self._parameters)

    def GetNumFixedPars(self) -> int:
        return sum(each.fixed for each in self._parameters.values())

    def GetNumFreePars(self) -> int:
        return self.GetNumPars() - self.GetNumFixedPars()

    def GetParameter(self, index: int, value: Any, error: Any) -> int:
        each = self._parameter(index)
        store_each((value, error), (each.value, 0.0 if each.fixed else each.error))
        return self._internal_number(index)

    def _internal_number(self, index: int) -> int:
        return 0 if self._parameter(index).fixed else sum(not each.fixed for each in self._listed()[: index + 1])

    def mnpout(self, index: int, name: Any, value: Any, error: Any, low: Any, high: Any, internal: Any) -> None:
        _report(name, self._parameter(index).name)
        store_each((low, high), self._parameter(index).limits)
        _report(internal, self.GetParameter(index, value, error))

    def mnerrs(self, index: int, plus: Any, minus: Any, parabolic: Any, correlation: Any) -> None:
        each = self._parameter(index)
        overall = 0.0 if self._covariance is None else global_correlation(self._covariance, index)
        store_each((plus, minus, parabolic, correlation), (*each.minos, 0.0 if each.fixed else each.error, overall))

    def mnstat(self, minimum: Any, edm: Any, up: Any, free: Any, total: Any, status: Any) -> None:
        counts = self.GetNumFreePars(), len(self._listed()), self._covariance_status
        store_each((minimum, edm, up, free, total, status), (self.fAmin, self.fEDM, self._up, *counts))

    def mnemat(self, target: Any, size: int) -> None:
        """The covariance of the free parameters, in the corner of a size × size array."""
        if self._covariance is None:
            raise FitError("TMinuit has no covariance matrix; run MIGRAD or HESSE first")
        free = [not each.fixed for each in self._listed()]
        corner, matrix = self._covariance[np.ix_(free, free)][:size, :size], np.zeros((size, size))
        matrix[: len(corner), : len(corner)] = corner
        if hasattr(target[0], "__len__"):
            for row, values in zip(target, matrix.tolist(), strict=False):
                store_array(row, values)
        else:
            store_array(target, matrix.ravel().tolist())

    def Contour(self, points: int = 10, first: int = 0, second: int = 1) -> Any:
        """Where the profiled function has risen by the error definition. The first point also comes last."""
        from scipy.special import chdtr

        from hepinfer.root.graphs import TGraph

        if not self._at_minimum():
            raise FitError("TMinuit found no minimum, so there is no contour")
        line = np.array(self._minuit.mncontour(first, second, cl=chdtr(2, 1), size=points))
        return TGraph(len(line), line[:, 0], line[:, 1])

    def mnprin(self, kind: int = 3, value: float = 0.0) -> None:
        print(f" FCN={self.fAmin:g}   STATUS={self.fCstatu}   {self.fNfcn} CALLS   EDM={self.fEDM:g}")
        print(f"  NO.   {'NAME':<12}{'VALUE':>14}{'ERROR':>14}")
        for index, each in sorted(self._parameters.items()):
            error = "fixed" if each.fixed else f"{each.error:.5e}"
            minos = f"{each.minos[1]:14.5e}{each.minos[0]:14.5e}" if any(each.minos) else ""
            print(f"{index + 1:4}    {each.name:<12}{each.value:14.5e}{error:>14}{minos}")


class _FitAsMinuit(TMinuit):
    """The state in which a Fit would have left ROOT's older Minuit."""

    _verbosity, _is_global = -1, False

    def __init__(self, fit: TFitResult) -> None:
        super().__init__()
        self._fit, self._up = fit, 0.5 if fit._likelihood else 1.0
        for index, ends in enumerate(fit._bounds.T.tolist()):
            limits = (ends[0], ends[1]) if fit.IsParameterBound(index) else (0.0, 0.0)
            minos = (fit.UpperError(index), fit.LowerError(index)) if fit.HasMinosError(index) else (0.0, 0.0)
            state = fit.Parameter(index), fit.ParError(index), limits, fit.IsParameterFixed(index), minos
            self._parameters[index] = _Parameter(fit.ParName(index), *state)
        self._covariance, self._covariance_status = fit._covariance, fit.CovMatrixStatus()
        self.fAmin, self.fEDM, self.fNfcn = fit.MinFcnValue(), fit.Edm(), fit.NCalls()
        self.fCstatu, self._status = ("CONVERGED ", 0) if fit.IsValid() else ("FAILED    ", FAILED)

    def _call(self, values: Array, flag: int = 4) -> float:
        if self._fit._cost.bin_weights is not None or self._fit._cost.unknown_scale:
            raise UnsupportedError(
                "the errors of the last fit were rescaled, so gMinuit cannot go on with it; use option E"
            )
        return self._fit._cost(values) / (2 if self._fit._likelihood else 1)


class _NoMinuit:
    def __bool__(self) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        raise Missing(f"gMinuit has no {name} yet, since nothing has been fitted and no TMinuit was made")


def of_last_fit() -> Any:
    """gMinuit, as long as the user has made no TMinuit."""
    if (fit := TVirtualFitter.last) is None:
        return _NoMinuit()
    return vars(fit).get("_as_minuit") or vars(fit).setdefault("_as_minuit", _FitAsMinuit(fit))


def _report(target: Any, value: Any) -> None:
    """Scripts often pass a plain number or text for an output that they do not read."""
    if hasattr(target, "Replace"):
        target.Replace(0, target.Length(), value)
    elif not isinstance(target, int | str):
        store(target, value)
