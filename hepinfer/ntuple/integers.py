"""Integers with more digits than a double, such as trigger words, on which bit operations, % and == stay exact."""

from typing import Any

import numpy as np

from hepinfer.arrays import Array
from hepinfer.expressions.functions import as_bits, as_double
from hepinfer.ntuple.rows import Note, Value, either, merged
from hepinfer.ntuple.terms import TRUTHS, Term

MAX_EXACT_INTEGER = 2**53
ROUNDED = Note("altered", "an integer has more digits than a double and is rounded")
NO_INTEGER = Note("altered", "a bit operation takes NaN, or a number beyond 64 bits, as 0")

BITWISE = {"&": np.bitwise_and, "|": np.bitwise_or, "<<": np.left_shift, ">>": np.right_shift}


def from_bits(bits: Array, negative: Any) -> Value:
    """64-bit integers, of which the `negative` ones are in two's complement."""
    if bits.max(initial=0) <= MAX_EXACT_INTEGER:
        return Value(as_double(bits))
    data = np.where(negative, as_double(bits.astype(np.int64)), as_double(bits))
    rounded = as_bits(data) != bits
    return Value(data, marks={ROUNDED: rounded}, bits=bits) if rounded.any() else Value(data)


def _bits(value: Value) -> Array:
    return as_bits(value.data) if value.bits is None else value.bits


def _exact_value(name: str, left: Value, right: Value) -> Value:
    """With only the marks that the operation adds itself."""
    a, b, x, y = _bits(left), _bits(right), as_double(left.data), as_double(right.data)
    if name in ("==", "!="):
        return Value(((x == y) & (a == b)) == (name == "=="))
    if name == "%":
        rest = np.where(x < 0, -a, a) % np.where(y < 0, -b, b)
        value = from_bits(np.where(x < 0, -rest, rest), x < 0)
        return value._replace(marks={**value.marks, Note("altered", "% divides by zero, which gives 0"): b == 0})
    bits = BITWISE[name](a, b)
    if name == ">>" and (x < 0).any():
        bits = np.where(x < 0, ~(~a >> b), bits)
    negative = (x <= -1) & (y <= -1) if name == "&" else (x <= -1) | (y <= -1)
    value = from_bits(np.asarray(bits), negative)
    undefined = ((a == 0) & ~(np.abs(x) < 1)) | ((b == 0) & ~(np.abs(y) < 1))
    return value._replace(marks={**value.marks, NO_INTEGER: undefined}) if undefined.any() else value


def needs_integers(name: str, operands: list[Value]) -> bool:
    return name in BITWISE or (name in ("%", "==", "!=") and any(ROUNDED in operand.marks for operand in operands))


def apply_exactly(term: Term, left: Value, right: Value) -> Value:
    name, inherited = term.detail[0], []
    for operand in (left, right):
        marks = dict(operand.marks)
        if (rounded := marks.pop(ROUNDED, None)) is not None and operand.bits is None:
            reason = f"{term} needs digits that a double has lost; apply {name} to the branch itself, or use a function"
            marks[ROUNDED if name in TRUTHS else Note("refused", reason)] = rounded
        inherited.append(marks)
    value = _exact_value(name, left, right)
    return value._replace(absent=either(left.absent, right.absent), marks=merged(*inherited, value.marks))
