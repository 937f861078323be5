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
from hepinfer.unfolding.unfold import make_job, settle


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

    def _inputs(self) -> tuple[Array, Any, str, dict[str, Any]]:
        if not self._k:
            raise InputError("TSVDUnfold has no result yet; call Unfold first")
        response = hi.Response(self._migrations.values(), self._true.values(), variances=self._migrations.variances())
        return self._data.values(), response, "svd", {"k": self._k, "like_roounfold": True}

    def _unfold(self, response_errors: str = "none") -> Any:
        data, response, method, options = self._inputs()
        return hi.unfold(
            data, response, method, covariance=self._covariance, response_errors=response_errors, **options
        )

    def Unfold(self, k: int) -> TH1:
        """Unlike ROOT's, the histogram's errors are those of the unfolding."""
        self._k = int(k)
        result = self._unfold()
        self._scale = 1 / np.nansum(result.values) if self._normalize else 1.0
        variances = np.diag(result.covariance) * self._scale**2
        return shaped_like(self._true, "unfoldingresult", result.values * self._scale, variances)

    def _matrix(self, name: str, covariance: Array) -> TH1:
        return shaped_like(blank(*[self._true.GetXaxis()] * 2), name, covariance.ravel() * self._scale**2)

    def _detail(self, key: str) -> TH1:
        values = self._unfold().details[key]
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
        return self._matrix("Xtau", self._unfold().covariance)

    def _of_toys(self, covariance: Array) -> TH1:
        """ROOT normalises each toy, so their totals do not vary."""
        covariance = np.nan_to_num(covariance)
        if self._normalize:
            fixing = np.eye(len(covariance)) - np.nan_to_num(self._unfold().values)[:, None] * self._scale
            covariance = fixing @ covariance @ fixing.T
        return self._matrix("unfcovmat", covariance)

    def GetUnfoldCovMatrix(self, covariance: TH1, toys: int = 0, seed: int = 1) -> TH1:
        """The data vary with this covariance, but keep their weights."""
        job = make_job(*self._inputs(), covariance=self._covariance)
        jacobian = job.jacobian(settle(job, None, None)[1])
        return self._of_toys(job.expand(jacobian @ covariance.values() @ jacobian.T))

    def GetAdetCovMatrix(self, toys: int = 0, seed: int = 1) -> TH1:
        parts = self._unfold("independent").covariances
        return self._of_toys(parts.get("response", np.zeros(parts["data"].shape)))
