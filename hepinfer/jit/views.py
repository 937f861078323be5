"""The arrays that kernels get from records.

numba's indexing allows for negative indices and for strides at every access, which is most of the code that it has to
compile, and keeps loops from vectorising. A view is contiguous, and no index of it counts from the end.
Whatever is not defined here works as on any array.
"""

import inspect
import operator
import re
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin, models, register_model

WORD = ir.IntType(64)


class View(types.Array):
    def __init__(self, dtype: Any, ndim: int) -> None:
        super().__init__(dtype, ndim, "C", name=f"view({dtype}, {ndim}d)")

    @property
    def mangling_args(self) -> Any:
        return "View", (self.dtype, self.ndim)

    def copy(self, *arguments: Any, **options: Any) -> Any:
        plain = super().copy(*arguments, **options)
        return View(plain.dtype, plain.ndim) if plain.layout == "C" and plain.mutable else plain


register_model(View)(models.ArrayModel)


def refuse_negative_indices(function: Any) -> None:
    """Those that can be seen in a kernel's source, since they would read outside a view."""
    if found := re.search(r"[\w\])]\[([^][\n]*[,:] ?)?-\w+ ?[],:]", inspect.getsource(function)):
        raise TypeError(f"{function.__name__}: an index of a record's array cannot be negative, as in {found[0]}")


def view(context: Any, builder: Any, kind: View, data: Any, shape: list[Any]) -> Any:
    model, size = context.data_model_manager[kind], context.get_abi_sizeof(context.get_data_type(kind.dtype))
    place, count = model.get_field_position, shape[0] if len(shape) == 1 else builder.mul(*shape)
    fields = [ir.Constant(own, None) for own in model.get_value_type().elements]
    fields[place("itemsize")], fields[place("strides")] = WORD(size), fields[place("strides")].type([size] * len(shape))
    made = builder.insert_value(model.get_value_type()(fields), data, place("data"))
    made = builder.insert_value(made, count, place("nitems"))
    for axis, length in enumerate(shape):
        made = builder.insert_value(made, length, [place("shape"), axis])
    return builder.insert_value(made, builder.mul(shape[1], WORD(size)), [place("strides"), 0]) if shape[1:] else made


def _length(context: Any, builder: Any, kind: View, array: Any, axis: int) -> Any:
    return builder.extract_value(array, [context.data_model_manager[kind].get_field_position("shape"), axis])


def _part(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, list[Any]] | None:
    """The address and the shape of what is indexed, or None unless that is by integers and a last plain slice."""
    (kind, by, *_), (array, index, *_) = signature.args, arguments
    kinds = list(by.types) if isinstance(by, types.Tuple | types.UniTuple) else [by]
    if not all(isinstance(own, types.Integer) for own in kinds[: -1 if kinds[-1] == types.slice2_type else None]):
        return None
    offset, shape = None, []
    for axis in range(kind.ndim):
        length = _length(context, builder, kind, array, axis)
        offset = offset and builder.mul(offset, length, flags=["nsw"])
        if axis >= len(kinds):
            shape.append(length)
            continue
        first = builder.extract_value(index, axis) if isinstance(by, types.BaseTuple) else index
        if isinstance(kinds[axis], types.Integer):
            first = context.cast(builder, first, kinds[axis], types.int64)
        else:
            first, last = builder.extract_value(first, 0), builder.extract_value(first, 1)
            count = builder.sub(builder.select(builder.icmp_signed("<", last, length), last, length), first)
            shape.append(builder.select(builder.icmp_signed("<", count, WORD(0)), WORD(0), count))
        offset = builder.add(offset, first, flags=["nsw"]) if offset else first
    data = builder.extract_value(array, context.data_model_manager[kind].get_field_position("data"))
    return builder.gep(data, [offset], inbounds=True), shape


def _as_usual(operation: Any, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    plain = types.Array(signature.args[0].dtype, signature.args[0].ndim, "C")
    return context.get_function(operation, signature.return_type(plain, *signature.args[1:]))(builder, arguments)


@lower_builtin(operator.getitem, View, types.Integer)
@lower_builtin(operator.getitem, View, types.SliceType)
@lower_builtin(operator.getitem, View, types.BaseTuple)
def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    part, kind = _part(context, builder, signature, arguments), signature.return_type
    if part is None or (part[1] and not isinstance(kind, View)):
        return _as_usual(operator.getitem, context, builder, signature, arguments)
    return view(context, builder, kind, *part) if part[1] else context.unpack_value(builder, kind, part[0])


@lower_builtin(operator.setitem, View, types.Any, types.Any)
def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    part, (kind, _, given) = _part(context, builder, signature, arguments), signature.args
    if part is None or part[1]:
        return _as_usual(operator.setitem, context, builder, signature, arguments)
    context.pack_value(builder, kind.dtype, context.cast(builder, arguments[2], given, kind.dtype), part[0])
    return context.get_dummy_value()


@lower_builtin(len, View)
def _len(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _length(context, builder, signature.args[0], arguments[0], 0)
