"""RooUnfoldBayes, RooUnfoldSvd, RooUnfoldBinByBin and RooUnfoldInvert."""

from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import InputError, UnsupportedError
from hepinfer.root.base import TNamed
from hepinfer.root.histograms.classes import TH1
from hepinfer.root.matrices import TMatrixD, TVectorD
from hepinfer.root.unfolding.response import RooUnfoldResponse, flat, shaped_like


class RooUnfold(TNamed):
    """Errors are always propagated by derivatives, which is what the toys of kCovToy estimate."""

    kNoError, kErrors, kCovariance, kCovToy = range(4)
    kCovToys = kCovToy
    _method = ""
    _systematics, _covariance, _result = 0, None, None

    def __init__(self, response: RooUnfoldResponse | None = None, measured: TH1 | None = None, *names: str) -> None:
        super().__init__(*names)
        self._options: dict[str, Any] = {}
        self.Setup(response, measured)

    def Setup(self, response: RooUnfoldResponse | None, measured: TH1 | None) -> "RooUnfold":
        self._response, self._measured, self._result = response, measured, None
        return self

    def SetResponse(self, response: RooUnfoldResponse) -> None:
        self.Setup(response, self._measured)

    def SetMeasured(self, measured: TH1) -> None:
        self.Setup(self._response, measured)

    def SetMeasuredCov(self, covariance: TMatrixD) -> None:
        self._covariance, self._result = np.array(covariance), None  # type: ignore[assignment]

    def IncludeSystematics(self, which: int = 1) -> None:
        """1 adds the statistical errors of the response to those of the data, and 2 takes them alone."""
        self._systematics, self._result = int(which), None

    def SetVerbose(self, level: int) -> None:
        """Nothing is printed at any level."""

    def SetNToys(self, toys: int) -> None:
        """No toys are needed."""

    def response(self) -> RooUnfoldResponse:
        if self._response is None:
            raise InputError(f"{self.ClassName()} has no response; call SetResponse")
        return self._response

    def Hmeasured(self) -> TH1:
        if self._measured is None:
            raise InputError(f"{self.ClassName()} has no data; call SetMeasured")
        return self._measured

    def to_result(self) -> Any:
        """The result of `hi.unfold`."""
        if self._result is None:
            data, options = self.Hmeasured(), dict(self._options)
            data._check_bins(self.ClassName(), self.response().Hmeasured())
            if self._covariance is None:
                options["variances"] = data.variances().ravel(order="F")
            options |= {
                "covariance": self._covariance,
                "like_roounfold": True,
                "fakes": "bin" if self._method == "iterative" else "frozen",
                "response_errors": "independent" if self._systematics else "none",
            }
            self._result = hi.unfold(flat(data), self.response().to_response(), self._method, **options)
        return self._result

    def _errors(self, treatment: int) -> Array:
        result = self.to_result()
        if treatment == self.kNoError:
            return np.diag(np.abs(np.nan_to_num(result.values)))
        from_response = result.covariances.get("response", np.zeros(result.covariance.shape))
        covariance = np.nan_to_num(from_response if self._systematics == 2 else result.covariance)
        return np.diag(np.diag(covariance)) if treatment == self.kErrors else covariance

    def Hreco(self, treatment: int = kErrors) -> TH1:
        like = self.response().Htruth()
        return shaped_like(
            like, self._name or like.GetName(), self.to_result().values, np.diag(self._errors(treatment))
        )

    def Vreco(self) -> TVectorD:
        return TVectorD(np.nan_to_num(self.to_result().values))

    def Ereco(self, treatment: int = kCovariance) -> TMatrixD:
        return TMatrixD(self._errors(treatment))

    def ErecoV(self, treatment: int = kErrors) -> TVectorD:
        return TVectorD(np.sqrt(np.diag(self._errors(treatment))))

    Hunfold, Vunfold, Eunfold, EunfoldV = Hreco, Vreco, Ereco, ErecoV

    def Chi2(self, truth: TH1, treatment: int = kCovariance) -> float:
        difference = self.Vreco().array - flat(truth)
        return float(difference @ np.linalg.pinv(self._errors(treatment), hermitian=True) @ difference)

    def PrintTable(self, stream: Any = None, truth: TH1 | None = None, treatment: int = kErrors) -> None:
        columns = {"Train truth": flat(self.response().Htruth())} | ({"Test truth": flat(truth)} if truth else {})
        columns |= {"Unfolded": self.Vreco().array, "Error": self.ErecoV(treatment).array}
        print("  Bin" + "".join(f"{name:>13}" for name in columns))
        for bin, row in enumerate(zip(*columns.values(), strict=True), start=1):
            print(f"{bin:5}" + "".join(f"{value:13.1f}" for value in row))


class RooUnfoldBayes(RooUnfold):
    _method = "iterative"

    def __init__(
        self, response: Any = None, measured: Any = None, iterations: int = 4, smooth: bool = False, *names: str
    ) -> None:
        super().__init__(response, measured, *names)
        self.SetIterations(iterations)
        self.SetSmoothing(smooth)

    def SetIterations(self, iterations: int = 4) -> None:
        self._options, self._result = {"iterations": int(iterations)}, None

    def GetIterations(self) -> int:
        return self._options["iterations"]

    SetRegParm, GetRegParm = SetIterations, GetIterations

    def SetSmoothing(self, smooth: bool = False) -> None:
        if smooth:
            raise UnsupportedError("RooUnfoldBayes does not smooth here; use fewer iterations, or RooUnfoldSvd")


class RooUnfoldSvd(RooUnfold):
    _method = "svd"

    def __init__(self, response: Any = None, measured: Any = None, k: int = 0, *rest: Any) -> None:
        super().__init__(response, measured, *(each for each in rest if isinstance(each, str)))
        self.SetKterm(k or (len(flat(measured)) // 2 if measured else 2))

    def SetKterm(self, k: int) -> None:
        self._options, self._result = {"k": int(k)}, None

    def GetKterm(self) -> int:
        return self._options["k"]

    SetRegParm, GetRegParm = SetKterm, GetKterm


class RooUnfoldBinByBin(RooUnfold):
    _method = "correction-factors"


class RooUnfoldInvert(RooUnfold):
    _method = "inversion"
