"""C++ types, and Python expressions that know theirs.

Ported code holds an int wherever C++ has an integer, a float for a float or double, and a str for a char or any string.
A pointer to an object is the object; a pointer to numbers is an array.
"""

import re
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from hepinfer.root.port.syntax import Untranslatable


@dataclass(frozen=True)
class Type:
    kind: str  # bool char int real str pointer array iterator vector map pair object struct stream function ...
    name: str = ""  # the type code of a number, or the name of a class
    items: tuple["Type", ...] = ()  # what is pointed to, held or returned
    length: str = field(default="", compare=False)  # of an array, as Python
    spelling: str = field(default="", compare=False)  # of a class of the layer, as Python
    definition: Any = field(default=None, compare=False)  # the layer's class, or the macro's Struct or Function

    @property
    def item(self) -> "Type":
        return self.items[-1] if self.items else UNKNOWN

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "bool", "char")

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.kind == "real"

    @property
    def is_unsigned(self) -> bool:
        return self.kind == "int" and self.name.isupper()

    @property
    def is_class(self) -> bool:
        """Whether Python's object has an identity, so that it needs no cell to be referred to."""
        return self.kind in ("vector", "map", "pair", "object", "struct", "stream")

    @property
    def is_fit_result(self) -> bool:
        """ROOT's TFitResultPtr, which is shared when it is copied, and converts to the status of its fit."""
        return self.kind == "object" and self.name == "TFitResult"

    @property
    def is_address(self) -> bool:
        return self.kind in ("pointer", "array", "iterator")

    @property
    def typecode(self) -> str | None:
        return self.name if self.kind in ("int", "real", "bool") else None

    @property
    def bits(self) -> int:
        return {"b": 8, "h": 16, "i": 32, "f": 32}.get(self.name.lower(), 64)


UNKNOWN, VOID, NULL, CHAR, STRING = Type("unknown"), Type("void"), Type("null"), Type("char", "b"), Type("str")
BOOL, INT, LONG, SIZE = Type("bool", "B"), Type("int", "i"), Type("int", "q"), Type("int", "Q")
FLOAT, DOUBLE = Type("real", "f"), Type("real", "d")
C_STRING, T_STRING, CUT = Type("str", "char*"), Type("str", "TString"), Type("str", "TCut")


def pointer_to(item: Type) -> Type:
    return C_STRING if item.name == "b" else Type("pointer", items=(item,))


class Level(IntEnum):
    """Python's precedences."""

    CHOICE, OR, AND, NOT, COMPARE, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, ATOM = range(13)


@dataclass(frozen=True)
class Value:
    code: str
    type: Type = UNKNOWN
    level: Level = Level.ATOM
    literal: int | float | None = None
    sign: int | None = None  # 1 if surely positive, 0 if surely not negative
    loose: bool = False  # still to be rounded to a float, or wrapped to an unsigned number
    stored: bool = False  # names a place, which can be assigned and must be copied from
    variable: Any = None  # the Variable that this is
    element: tuple[str, str] | None = None  # the container and index that this is

    def at(self, level: int) -> str:
        """The code, as an operand of that precedence."""
        return self.code if self.level >= level else f"({self.code})"

    @property
    def atom(self) -> str:
        return self.at(Level.ATOM)


def number(value: int | float, type: Type) -> Value:
    sign = 1 if value > 0 else 0 if value == 0 else None
    return Value(repr(value), type, Level.SIGN if repr(value)[0] == "-" else Level.ATOM, value, sign)


def call(function: str, type: Type, *arguments: Value, sign: int | None = None) -> Value:
    return Value(f"{function}({', '.join(argument.code for argument in arguments)})", type, sign=sign)


def element(container: Value, index: str, type: Type) -> Value:
    return Value(f"{container.atom}[{index}]", type, stored=True, element=(container.code, index))


def _wrapped(value: Value, type: Type) -> Value:
    return call(f"{'u' * type.is_unsigned}int{type.bits}", type, value, sign=0 if type.is_unsigned else None)


def settled(value: Value) -> Value:
    """Round a float. Wrap an unsigned number, which is needed only where a run of +, - and * ends."""
    if not value.loose:
        return value
    return call("f32", FLOAT, value, sign=value.sign) if value.type == FLOAT else _wrapped(value, value.type)


def promoted(value: Value) -> Value:
    """As an operand of arithmetic."""
    if value.type.kind == "char":
        code = call("ord", INT, value, sign=0)
        return code if re.fullmatch(r"""(["']).*\1""", value.code) and value.code.isascii() else call("int8", INT, code)
    if value.type.is_fit_result:
        return call("int", INT, value)
    return replace(value, type=INT) if value.type.is_integer and value.type.bits < 32 else value


def common_type(a: Type, b: Type) -> Type:
    if not (a.is_number and b.is_number):
        return DOUBLE if DOUBLE in (a, b) and UNKNOWN in (a, b) else UNKNOWN
    return max(a, b, INT, key=lambda each: (each.kind == "real", each.bits, each.is_unsigned))


def truth(value: Value, negated: bool = False) -> Value:
    """As a condition. An empty string or vector that is pointed to is still there, so pointers compare with None."""
    value = settled(promoted(value) if value.type == CHAR or value.type.is_fit_result else value)
    if value.type == C_STRING and value.code[0] in "\"'":  # a literal, as in assert(ok && "why")
        return Value(str(not negated), BOOL)
    if value.type.kind == "pointer" or value.type == C_STRING:
        return Value(f"{value.at(Level.BIT_OR)} is {'' if negated else 'not '}None", BOOL, Level.COMPARE)
    return Value(f"not {value.at(Level.NOT)}", BOOL, Level.NOT) if negated else value


def _to_real(value: Value, type: Type) -> Value:
    exact_as_float = value.literal is not None and abs(value.literal) < 2**16 and value.literal * 256 % 1 == 0
    if type == FLOAT and value.type != FLOAT and not exact_as_float:
        return call("f32", FLOAT, value, sign=value.sign)
    if value.type.kind == "real":
        return replace(value, type=type)
    return call("float", type, value, sign=value.sign) if value.literal is None else number(float(value.literal), type)


def _to_integer(value: Value, type: Type) -> Value:
    source = value.type
    if value.literal is not None and -(not type.is_unsigned) * 127 <= value.literal < 2 ** (type.bits - 1):
        return number(int(value.literal), type) if source.kind != "int" else replace(value, type=type)
    if source.is_unsigned and type == LONG and value.code.endswith(".size()"):
        return replace(value, type=type)
    is_wider = source.kind != "int" or source.bits > type.bits
    if type.is_unsigned:
        wraps = source.kind != "bool" and ((value.sign is None and not source.is_unsigned) or is_wider)
    elif source.kind == "int" and source.bits > type.bits == 32:
        wraps = not re.search(r"\.(size|GetEntries)\(\)$|^len\(", value.code)  # these are taken to fit into an int
    else:
        wraps = (is_wider and type.bits < 32) or (source.is_unsigned and source.bits == type.bits)
    if wraps:
        return _wrapped(value, type)
    return replace(value, type=type) if source.kind == "int" else call("int", type, value, sign=value.sign and 0)


def converted(value: Value, type: Type) -> Value:
    """The implicit conversion of C++."""
    if value.loose and value.type.kind == type.kind == "int" and type.bits <= value.type.bits and type != value.type:
        is_size = not type.is_unsigned and re.fullmatch(r"[\w.]+\.size\(\) [-+] \d+", value.code)
        return replace(value, type=type, loose=False) if is_size else _wrapped(value, type)
    value = settled(value)
    if type.kind == value.type.kind == "function" and type.definition and value.type.definition:
        wanted, given = (
            [each.definition.returns, *(p.type for p in each.definition.parameters)] for each in (type, value.type)
        )
        if any(
            ours != theirs and ours.is_number and theirs.is_number for ours, theirs in zip(wanted, given, strict=False)
        ):
            raise Untranslatable(f"{value.code} takes or returns other types than the function that it stands for")
    if type in (UNKNOWN, value.type):
        return value
    if type.is_number and value.type.kind in ("str", "vector", "struct", "array") and type != BOOL:
        raise Untranslatable(f"a {value.type.kind} is used as a number")
    if type == BOOL:
        value = truth(value)
        if value.literal is not None:
            return Value(str(bool(value.literal)), BOOL)
        return value if value.type == BOOL else call("bool", BOOL, value)
    if type == CHAR:
        return call("chr", CHAR, converted(value, Type("int", "B")))
    if type.is_number:
        value = promoted(value) if value.type == CHAR else value
        return _to_real(value, type) if type.kind == "real" else _to_integer(value, type)
    if (type.kind in ("pointer", "function") or type == C_STRING) and value.literal == 0:
        return Value("None", type)
    if type.kind == "str" and value.type.is_number and value.type != CHAR:
        raise Untranslatable("a number is used as a string; format it with Form")
    if type.kind == value.type.kind == "str" and CUT in (type, value.type):
        return call("ROOT.TCut" if type == CUT else "str", type, value)
    if type.kind == value.type.kind == "pair" and any(
        ours != theirs and ours.is_number for ours, theirs in zip(type.items, value.type.items, strict=True)
    ):
        raise Untranslatable("a pair of other types is converted; convert its members")
    if type.kind == "iterator" and value.type.kind == "array":
        return call("Pointer", type, value)
    return replace(value, type=type)


def owned(value: Value, type: Type) -> Value:
    """Converted, and copied if C++ would copy an object."""
    result = converted(value, type)
    is_copied = value.stored and result.type.is_class and not result.type.is_fit_result
    return call("copy", result.type, result) if is_copied else result
