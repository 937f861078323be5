"""TVectorD, TMatrixD and TMatrixDSym, on numpy arrays."""

from typing import Any, Self

import numpy as np

from hepinfer.arrays import Array
from hepinfer.errors import InputError
from hepinfer.root.base import TObject, doubles, store


class _Dense(TObject):
    array: Array

    @classmethod
    def view(cls, array: Array) -> Self:
        made = cls.__new__(cls)
        made.array = array
        return made

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.array)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return found if (found := self.array[index]).ndim else float(found)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.array[index] = value

    def __call__(self, *index: int) -> float:
        return float(self.array[index])

    def _like(self, array: Array) -> Any:
        return float(array) if not array.ndim else (TVectorD if array.ndim == 1 else TMatrixD).view(array)

    def __add__(self, other: Any) -> Any:
        return self._like(self.array + np.asarray(other))

    def __sub__(self, other: Any) -> Any:
        return self._like(self.array - np.asarray(other))

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, _Dense) and self.array.shape[-1] != len(other):
            raise InputError(f"cannot multiply the shapes {self.array.shape} and {other.array.shape}")
        return self._like(self.array @ other.array if isinstance(other, _Dense) else self.array * other)

    __rmul__ = __mul__

    def GetNrows(self) -> int:
        return len(self.array)

    def GetNoElements(self) -> int:
        return self.array.size

    def GetMatrixArray(self) -> Array:
        return self.array.reshape(-1)

    def ResizeTo(self, *shape: int) -> Self:
        old, self.array = self.array, np.zeros(shape * (self.array.ndim // len(shape)))
        corner = tuple(slice(min(pair)) for pair in zip(old.shape, self.array.shape, strict=True))
        self.array[corner] = old[corner]
        return self

    def Zero(self) -> Self:
        self.array[...] = 0
        return self

    def Sum(self) -> float:
        return float(self.array.sum())

    def Max(self) -> float:
        return float(self.array.max())

    def Min(self) -> float:
        return float(self.array.min())

    def Print(self, option: str = "") -> None:
        print(
            f"\n{'x'.join(map(str, self.array.shape))} {'matrix' if self.array.ndim > 1 else 'vector'} is as follows\n"
        )
        for index, row in enumerate(self.array):
            print(f"{index:4} |" + "".join(f"{value:11.4g} " for value in np.atleast_1d(row)))


class TVectorD(_Dense):
    """Also serves as the TArrayD of GetXbins and GetSumw2."""

    def __init__(self, size: Any = 0, elements: Any = None) -> None:
        self.array = doubles(size) if hasattr(size, "__len__") else doubles(elements, size)

    At = GetAt = _Dense.__call__
    GetSize, GetArray = _Dense.GetNrows, _Dense.GetMatrixArray

    def Norm2Sqr(self) -> float:
        return float(self.array @ self.array)


class TMatrixD(_Dense):
    kZero, kUnit, kTransposed, kInverted, kMult = "zero", "unit", "transposed", "inverted", "product"

    def __init__(self, rows: Any = 0, columns: Any = 0, elements: Any = None) -> None:
        """From its size and optionally its elements, from a matrix, or as (kInverted, m) or (a, kMult, b)."""
        if isinstance(rows, str):
            operations: dict[str, Any] = {"zero": "Zero", "unit": "UnitMatrix", "transposed": "T", "inverted": "Invert"}
            self.array = np.array(columns)
            getattr(self, operations[rows])()
        elif isinstance(columns, str):
            self.array = np.asarray(rows) @ np.asarray(elements)
        elif hasattr(rows, "__len__"):
            self.array = np.array(rows, dtype=float, order="C")
        else:
            self.array = doubles(elements, rows * columns).reshape(rows, columns)

    def GetNcols(self) -> int:
        return self.array.shape[1]

    def SetMatrixArray(self, elements: Any) -> Self:
        self.GetMatrixArray()[:] = doubles(elements, self.array.size)
        return self

    def UnitMatrix(self) -> Self:
        self.array[:] = np.eye(*self.array.shape)
        return self

    def Transpose(self, source: "TMatrixD") -> Self:
        self.array = source.array.T.copy()
        return self

    def T(self) -> Self:
        return self.Transpose(self)

    def Mult(self, first: "TMatrixD", second: "TMatrixD") -> None:
        self.array = (first * second).array

    def Determinant(self) -> float:
        return float(np.linalg.det(self.array))

    def Invert(self, determinant: Any = None) -> Self:
        try:
            store(determinant, self.Determinant())
            self.array = np.linalg.inv(self.array)
        except np.linalg.LinAlgError:
            raise InputError("the matrix is singular or not square, so it has no inverse") from None
        return self


class TMatrixDSym(TMatrixD):
    def __init__(self, size: Any = 0, elements: Any = None) -> None:
        super().__init__(*((size, size, elements) if isinstance(size, int) else (size, elements)))

    def Similarity(self, other: _Dense) -> Any:
        """vᵀMv for a vector; for a matrix B, this becomes BMBᵀ."""
        product = other.array @ self.array @ other.array.T
        if not product.ndim:
            return float(product)
        self.array = product
        return self
