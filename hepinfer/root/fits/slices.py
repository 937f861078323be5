"""TH2::FitSlicesX and FitSlicesY."""

from typing import Any

import numpy as np

from hepinfer.root.functions.classes import TF1
from hepinfer.root.histograms.classes import TH1D, TH2


def fit_slices(
    histogram: TH2,
    at: int,
    function: Any = None,
    first: int = 0,
    last: int = -1,
    cut: int = 0,
    option: str = "QNR",
    out: Any = None,
) -> None:
    """Fit along one axis in each bin of the other, into the histograms NAME_0, NAME_1, ... and NAME_chi2."""
    along = histogram._axes[at]
    function = function or TF1("gaus", "gaus", along.GetXmin(), along.GetXmax())
    start, span = function.GetParameters().copy(), histogram._summed_span(1 - at, first, last)
    suffixes = [*range(function.GetNpar()), "chi2"]
    results = [
        histogram._made_from(TH1D, f"{histogram._name}_{suffix}", (1 - at,), whole_axes=True) for suffix in suffixes
    ]
    piece = histogram._made_from(TH1D, "_slice", (at,), whole_axes=True)
    piece.SetDirectory(None)
    piece.Sumw2()
    piece.GetXaxis().SetRange(along.GetFirst(), along.GetLast())
    pieces = np.moveaxis(np.array([histogram.values(flow=True), histogram.variances(flow=True)]), 2 - at, 0)
    for bin in range(span.start, min(span.stop, histogram._shape[1 - at])):
        piece._cells[:] = pieces[bin]
        piece._changed()
        is_sparse = np.count_nonzero(pieces[bin, 0, along.selected()]) <= function.GetNpar()
        if is_sparse or (cut and piece.GetEffectiveEntries() < cut):
            continue
        function.SetParameters(start)
        fitted = piece.Fit(function, option + " N")
        if fitted.IsValid() and fitted.Ndf() + fitted.NPar() >= cut:
            for result, value, error in zip(results, fitted.Parameters(), fitted.Errors(), strict=False):
                result.SetBinContent(bin, value)
                result.SetBinError(bin, error)
            results[-1].SetBinContent(bin, fitted.Chi2() / max(fitted.Ndf(), 1))
    for result in results if out else ():
        out.Add(result)
