"""Named arrays and numbers that Python and kernels share.

A kernel gets a record as one pointer. Named tuples of arrays would be passed as hundreds of separate words, which
takes numba twice as long to compile and Python tens of microseconds a call.
"""

import ctypes
import typing
from typing import Annotated, Any, ClassVar

import numpy as np
from numba.core import types
from numba.core.imputils import impl_ret_untracked
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from hepinfer.arrays import Array
from hepinfer.jit.views import WORD, View, view

Floats = Annotated[Array, "float64", 1]
Floats2 = Annotated[Array, "float64", 2]
Floats3 = Annotated[Array, "float64", 3]
Ints = Annotated[Array, "int64", 1]
Ints2 = Annotated[Array, "int64", 2]
Unsigned = Annotated[Array, "uint32", 1]  # as an index it needs no check for counting from the end
Flags = Annotated[Array, "bool", 1]


def address_of(array: Array) -> int:
    """Of the first element. The caller keeps the array alive."""
    if array.flags.writeable and array.size and array.flags.c_contiguous:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))  # three times quicker than the general way
    return array.ctypes.data


class _Number:
    """A field that is a number, which kernels and Python may both change."""

    def __init__(self, word: int, kind: type) -> None:
        self._word, self._view = word, "_floats" if kind is float else "_words"

    def __get__(self, record: Any, owner: type) -> Any:
        return getattr(record, self._view)[self._word]

    def __set__(self, record: Any, value: float) -> None:
        getattr(record, self._view)[self._word] = value


class Record:
    """A subclass annotates its fields as `int`, `float`, one of this module's arrays, or another record.

    An array is given as itself, or as a shape for zeros; one that is left out is empty. Numbers start at zero.
    """

    fields: ClassVar[dict[str, tuple[int, Any, Any, int]]]  # first word, annotation, and an array's dtype and axes

    def __init_subclass__(cls) -> None:
        cls.fields, word = {}, 0
        for name, kind in typing.get_type_hints(cls, include_extras=True).items():
            if name != "fields":
                dtype, axes = getattr(kind, "__metadata__", (None, 0))
                cls.fields[name] = word, kind, dtype and np.dtype(dtype), axes
                if kind in (int, float):
                    setattr(cls, name, _Number(word, kind))
                word += 1 + axes

    def __init__(self, **given: Any) -> None:
        words, numbers, own = [], [], vars(self)
        for name, (_, kind, dtype, axes) in self.fields.items():
            value = given.pop(name, None)
            if axes:
                if isinstance(value, int | tuple) or value is None:
                    own[name] = array = np.zeros((0,) * axes if value is None else value, dtype)
                else:
                    own[name] = array = np.ascontiguousarray(value, dtype)
                if array.ndim != axes:
                    raise TypeError(f"{name} needs {axes} axes, not {array.ndim}")
                words += [address_of(array) if array.size else 0, *array.shape]
            elif kind is float:
                words.append(0)
                numbers.append((name, value or 0.0))
            elif kind is int:
                words.append(int(value or 0))
            else:
                own[name] = value
                words.append(value.address)
        if given:
            raise TypeError(f"{type(self).__name__} has no fields {list(given)}")
        self._words = (ctypes.c_int64 * len(words))(*words)
        self._floats = (ctypes.c_double * len(words)).from_buffer(self._words)
        self.address = ctypes.addressof(self._words)
        for name, value in numbers:
            setattr(self, name, value)


# What follows teaches numba to read a record.


class RecordType(types.Type):
    def __init__(self, record: type[Record]) -> None:
        self.record = record
        super().__init__(f"{record.__module__}.{record.__name__}")

    def field(self, name: str) -> Any:
        return numba_type(self.record.fields[name][1], True)


def numba_type(annotation: Any, in_record: bool = False) -> Any:
    """Of a number, one of this module's arrays, or a record."""
    dtype, axes = getattr(annotation, "__metadata__", ("", 0))
    if axes:
        item = types.boolean if dtype == "bool" else getattr(types, dtype)
        return View(item, axes) if in_record else types.Array(item, axes, "C")
    return {int: types.int64, float: types.float64}.get(annotation) or RecordType(annotation)


@register_model(RecordType)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: RecordType) -> None:
        super().__init__(manager, kind, WORD)


@infer_getattr
class _Fields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, kind: RecordType, name: str) -> Any:  # type: ignore[override]
        return kind.field(name) if name in kind.record.fields else None


def _word(builder: Any, record: Any, word: int, kind: Any = WORD) -> Any:
    return builder.gep(builder.inttoptr(record, kind.as_pointer()), [WORD(word)])


def _array(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    return view(
        context, builder, kind, builder.inttoptr(address, context.get_data_type(kind.dtype).as_pointer()), shape
    )


@lower_getattr_generic(RecordType)
def _read(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    (first, _, _, axes), field = kind.record.fields[name], kind.field(name)
    if isinstance(field, types.Number):
        return builder.load(_word(builder, record, first, context.get_value_type(field)))
    words = [builder.load(_word(builder, record, first + offset)) for offset in range(1 + axes)]
    for word in words:  # an array never moves, which lets the compiler take these loads out of loops
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    found = _array(context, builder, field, words[0], words[1:]) if axes else words[0]
    return impl_ret_untracked(context, builder, field, found)


@lower_setattr_generic(RecordType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, arguments[1], given, kind.field(name))
    builder.store(value, _word(builder, arguments[0], kind.record.fields[name][0], value.type))


@intrinsic
def _floats_at(typing_context: Any, address: Any, length: Any) -> Any:
    kind = View(types.float64, 1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _array(context, builder, kind, arguments[0], [arguments[1]])

    return kind(types.int64, types.int64), generate


floats_at: Any = _floats_at  # in a kernel: the array of `length` floats that starts at `address`
