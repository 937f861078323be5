"""TProfile and TProfile2D: the mean of a variable in each bin."""

import math
from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import UnsupportedError
from hepinfer.root.base import parse_options
from hepinfer.root.histograms.classes import TH1, TH1D, TH2D
from hepinfer.root.histograms.store import moment_terms


class TProfile(TH1):
    _is_profile = True
    _error_option = ""

    def _configure(self, *rest: Any) -> None:
        *limits, option = rest if rest and isinstance(rest[-1], str) else (*rest, "")
        self.SetErrorOption(option)
        if len(limits) != 2:
            super()._configure(*limits)
        elif limits[0] != limits[1]:
            self._y_limits = float(limits[0]), float(limits[1])

    def SetErrorOption(self, option: str = "") -> None:
        """The error of the mean, or the spread ("s"), or for integers ("i") or weights of 1/σ² ("g")."""
        self._error_option = "".join(parse_options(option, "S I G", "TProfile")).lower()

    def GetErrorOption(self) -> str:
        return self._error_option

    def _binned_moments(self, bins: tuple[slice, ...]) -> list[float]:
        y, squares, weights, squared_weights = (grid[bins] for grid in self._settled().grids())
        centres = np.ix_(*(axis.centres()[part] for axis, part in zip(self._axes, bins, strict=False)))
        terms = (weights, squared_weights, *(weights * term for term in moment_terms(centres)), y, squares)
        return [float(term.sum()) for term in terms]

    def _means_and_variances(self, cells: Array) -> tuple[Array, Array]:
        y, squares, weights, squared_weights = cells
        with np.errstate(all="ignore"):
            means = y / weights
            spread, entries = np.abs(squares / weights - means**2), weights**2 / squared_weights
            if self._error_option == "i":
                spread = np.where(spread == 0, 1 / 12, spread)
            variances = {"s": spread, "g": 1 / weights}.get(self._error_option, spread / entries)
        return np.where(weights == 0, 0.0, means), np.where(weights == 0, 0.0, variances)

    def _contents(self) -> Array:
        return self._means_and_variances(self._cells)[0]

    def _variances(self) -> Array:
        return self._means_and_variances(self._cells)[1]

    def _bars(self, contents: Any, errors: Any) -> tuple[Array, Array]:
        return errors, errors

    def GetBinContent(self, bin: int, *others: int) -> float:
        views, cell = self._settled().views, self._store.cell((bin, *others))
        return views[0][cell] / views[2][cell] if views[2][cell] else 0.0

    def GetBinError(self, *bins: int) -> float:
        return math.sqrt(self._means_and_variances(self._cells[:, self._store.cell(bins)])[1])

    def GetBinEntries(self, bin: int) -> float:
        return self._settled().views[2][self._store.cell((bin,))]

    def GetBinEffectiveEntries(self, bin: int) -> float:
        squares = self._settled().views[3][self._store.cell((bin,))]
        return self.GetBinEntries(bin) ** 2 / squares if squares else 0.0

    def SetBinEntries(self, bin: int, weight: float) -> None:
        self._write(2, (bin,), weight)
        self._write(3, (bin,), weight)

    def GetSumw2N(self) -> int:
        return self.GetNcells()

    def _add_cells(self, pairs: list[tuple[Any, float]]) -> None:
        """Adding profiles pools their entries. A negative factor also changes the sign of the values."""
        if not all(isinstance(each, TProfile) for each, _ in pairs):
            raise UnsupportedError("only a profile can be added to a profile; use ProjectionX first")
        self._cells[:] = sum(each._cells * np.array([[c], [abs(c)], [abs(c)], [c * c]]) for each, c in pairs)

    def Scale(self, factor: float = 1.0, option: str = "") -> None:
        parse_options(option, "", "TProfile::Scale")
        moments, last = self._whole_moments(), self._moment_count()
        self._cells[:2] *= [[factor], [factor**2]]
        self._put_moments([*moments[: last - 2], moments[last - 2] * factor, moments[last - 1] * factor**2])

    def ProjectionX(self, name: str = "_px", option: str = "e") -> Any:
        """The means as a histogram; "B" takes the bins' weights, "C=E" the errors and "W" the weighted sums."""
        options, kind = parse_options(option, "E B C=E W", "a profile's projection"), (TH1D, TH2D)[self.dimension - 1]
        name = self._name + name if name in ("_px", "_pxy") else name
        result = self._made_from(kind, name, tuple(range(self.dimension)), whole_axes=True)
        result.Sumw2()
        if "C=E" in options:
            result._cells[0] = np.sqrt(self._variances())
        else:
            own = self._cells[2:] if "B" in options else self._cells[:2] if "W" in options else None
            result._cells[:] = (self._contents(), self._variances()) if own is None else own
        result._changed()
        result.SetEntries(self.GetEntries())
        return result


class TProfile2D(TProfile):
    dimension = 2

    def InheritsFrom(self, kind: Any) -> bool:
        return kind == "TH2" or (kind != "TProfile" and super().InheritsFrom(kind))

    def ProjectionXY(self, name: str = "_pxy", option: str = "e") -> TH2D:
        return self.ProjectionX(name, option)
