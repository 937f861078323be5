"""TSVDUnfold."""

from typing import Any

import numpy as np

import hepinfer as hi
from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.axis import TAxis
from hepinfer.root.base import TObject
from hepinfer.root.histograms.classes import TH1
from hepinfer.root.unfolding.response import blank, shaped_like


class TSVDUnfold(TObject):
    """The covariances that ROOT estimates from toys are propagated by derivatives."""

    _k, _normalize = 0, False

    def __init__(self, data: TH1, *others: TH1) -> None:
        """After the data: optionally their covariance, then the simulation's measured and true spectra and response."""
        *covariance, _, self._true, self._migrations = others
        self._data = data
        self._covariance = covariance[0].values() if covariance else np.diag(data.variances())

    def SetNormalize(self, normalize: bool) -> None:
        self._normalize = bool(normalize)

    def _unfold(self, covariance: Array, response_errors: str = "none") -> Any:
        if not self._k:
            raise InputError("TSVDUnfold has no result yet; call Unfold first")
        response = hi.Response(self._migrations.values(), self._true.values(), variances=self._migrations.variances())
        options: dict[str, Any] = {"k": self._k, "covariance": covariance, "response_errors": response_errors}
        return hi.unfold(self._data.values(), response, "svd", **options)

    def Unfold(self, k: int) -> TH1:
        """Unlike ROOT's, the histogram's errors are those of the unfolding."""
        self._k = int(k)
        result = self._unfold(self._covariance)
        self._scale = 1 / np.nansum(result.values) if self._normalize else 1.0
        variances = np.diag(result.covariance) * self._scale**2
        return shaped_like(self._true, "unfoldingresult", result.values * self._scale, variances)

    def _matrix(self, name: str, covariance: Array) -> TH1:
        return shaped_like(blank(*[self._true.GetXaxis()] * 2), name, covariance.ravel() * self._scale**2)

    def _detail(self, key: str) -> TH1:
        values = self._unfold(self._covariance).details[key]
        return shaped_like(blank(TAxis(len(values), 0, len(values))), key, values)

    def GetKReg(self) -> int:
        return self._k

    def GetD(self) -> TH1:
        return self._detail("d")

    def GetSV(self) -> TH1:
        return self._detail("singular_values")

    def GetBCov(self) -> TH1:
        return shaped_like(blank(*[self._data.GetXaxis()] * 2), "Bcov", self._covariance.ravel())

    def GetXtau(self) -> TH1:
        return self._matrix("Xtau", self._unfold(self._covariance).covariance)

    def GetUnfoldCovMatrix(self, covariance: TH1, toys: int = 0, seed: int = 1) -> TH1:
        return self._matrix("unfcovmat", self._unfold(covariance.values()).covariance)

    def GetAdetCovMatrix(self, toys: int = 0, seed: int = 1) -> TH1:
        return self._matrix("unfcovmat", self._unfold(self._covariance, "independent").covariances["response"])
