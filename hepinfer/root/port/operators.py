"""Binary operators on translated operands."""

from dataclasses import replace

from hepinfer.root.port.syntax import Untranslatable
from hepinfer.root.port.values import (
    BOOL,
    C_STRING,
    CHAR,
    CUT,
    FLOAT,
    INT,
    LONG,
    NULL,
    SIZE,
    STRING,
    T_STRING,
    UNKNOWN,
    Level,
    Type,
    Value,
    call,
    common_type,
    converted,
    promoted,
    settled,
    truth,
)

LEVELS = {
    **dict.fromkeys(("*", "/", "%", "//"), Level.PRODUCT),
    **dict.fromkeys(("+", "-"), Level.SUM),
    **dict.fromkeys(("<<", ">>"), Level.SHIFT),
    **dict.fromkeys(("<", ">", "<=", ">=", "==", "!=", "is", "is not", "in", "not in"), Level.COMPARE),
    **{"&": Level.BIT_AND, "^": Level.BIT_XOR, "|": Level.BIT_OR, "and": Level.AND, "or": Level.OR},  # noqa: PIE800
}
SYNONYMS = {"&&": "and", "||": "or", "not_eq": "!=", "bitand": "&", "bitor": "|", "xor": "^"}


def infix(left: Value, operator: str, right: Value, type: Type, sign: int | None = None, loose: bool = False) -> Value:
    level = LEVELS[operator]
    first = left.at(level + (level == Level.COMPARE))  # Python would chain comparisons
    return Value(f"{first} {operator} {right.at(level + 1)}", type, level, sign=sign, loose=loose)


def binary(left: Value, operator: str, right: Value) -> Value:
    if operator not in LEVELS:
        raise Untranslatable(f"the operator {operator} is not supported")
    if CUT in (left.type, right.type) and LEVELS[operator] != Level.COMPARE:
        return _joined_cuts(left, operator, right)
    if left.type.kind == right.type.kind == "mode" and operator == "|":
        return _joined_modes(left, right)
    left, right = (promoted(each) if each.type.is_fit_result else each for each in (left, right))
    if operator in ("and", "or"):
        left, right = truth(left), truth(right)
        return infix(left, operator, right, BOOL if left.type == right.type == BOOL else Type("truth"))
    if LEVELS[operator] == Level.COMPARE:
        return _comparison(settled(left), operator, settled(right))
    kinds = {left.type.kind, right.type.kind}
    if "str" in kinds:
        return _concatenation(left, operator, right)
    if left.type.is_address or right.type.is_address:
        return _pointer_arithmetic(settled(left), operator, settled(right))
    if "struct" in kinds or "vector" in kinds:
        raise Untranslatable(f"the operator {operator} on a struct or vector is not supported")
    if "object" in kinds:
        kept = left.type if left.type.kind == "object" else right.type
        is_dot_product = left.type.kind == right.type.kind and operator == "*"
        return infix(settled(left), operator, settled(right), UNKNOWN if is_dot_product else kept)
    return _arithmetic(promoted(left), operator, promoted(right))


def _joined_cuts(left: Value, operator: str, right: Value) -> Value:
    spelled = {"and": "&", "+": "&", "or": "|", "*": "*"}.get(operator)
    if spelled is None or not {left.type, right.type} <= {CUT, C_STRING, UNKNOWN}:
        raise Untranslatable("join a TCut to a TCut or a C string, with &&, ||, + or *")
    return infix(left, spelled, right, CUT)


def _joined_modes(left: Value, right: Value) -> Value:
    """ios::out | ios::app"""
    if (left.code == '"r"') != (right.code == '"r"'):
        raise Untranslatable("a file that is both read and written is not supported")
    return left if left.code == '"a"' else right


def _comparison(left: Value, operator: str, right: Value) -> Value:
    for pointer, other in ((left, right), (right, left)):
        is_pointer = pointer.type.kind in ("pointer", "function") or pointer.type == C_STRING
        if operator in ("==", "!=") and (other.type == NULL or (is_pointer and other.literal == 0)):
            return infix(pointer, "is" if operator == "==" else "is not", Value("None"), BOOL)
        if operator in ("==", "!=") and pointer.type == UNKNOWN and other.type == INT and other.literal == 0:
            return infix(pointer, "in" if operator == "==" else "not in", Value("(None, 0)"), BOOL)
    if left.type.kind == right.type.kind == "pointer" and left.type.item.is_class and operator in ("==", "!="):
        return infix(left, "is" if operator == "==" else "is not", right, BOOL)
    if left.type.is_address and right.type.is_address:
        return infix(_as_iterator(left), operator, right, BOOL)
    if left.type == right.type == C_STRING:
        raise Untranslatable("this compares the addresses of two C strings; use strcmp or TString")
    if left.type.is_number and right.type.is_number and CHAR in (left.type, right.type) and left.type != right.type:
        left, right = promoted(left), promoted(right)
    left, right = _alike(left, right)
    return infix(left, operator, right, BOOL)


def _concatenation(left: Value, operator: str, right: Value) -> Value:
    strings = [each.type for each in (left, right) if each.type.kind == "str" and each.type != C_STRING]
    if operator != "+" or not strings:
        raise Untranslatable("arithmetic on a C string is not supported; use TString or std::string")
    return infix(as_text(left, strings[0]), "+", as_text(right, strings[0]), strings[0])


def as_text(value: Value, string: Type) -> Value:
    """What a string appends for a value: a TString its digits, and any other the character with that code."""
    value = settled(value)
    if not value.type.is_number or value.type == CHAR:
        return value
    if string != T_STRING or value.type == Type("int", "b"):
        return converted(value, CHAR)
    template = "%.17g" if value.type.kind == "real" else "%d"
    return call("Form", STRING, Value(f'"{template}"'), value)


def _as_iterator(value: Value) -> Value:
    return value if value.type.kind == "iterator" else call("Pointer", value.type, value)


def _pointer_arithmetic(left: Value, operator: str, right: Value) -> Value:
    if operator == "+" and right.type.is_address:
        left, right = right, left
    if operator not in "+-":
        raise Untranslatable(f"the operator {operator} is applied to a pointer")
    if right.type.is_address:
        return infix(_as_iterator(left), "-", right, LONG)
    if left.type.kind == "iterator":
        return infix(left, operator, right, left.type)
    if left.type.kind == "pointer" and left.type.item.is_class:
        raise Untranslatable("arithmetic on a pointer to objects is not supported; index the array")
    step = right if operator == "+" else Value(f"-{right.at(Level.SIGN)}")
    return call(
        "Pointer", Type("iterator" if left.type.item.is_class else "pointer", items=left.type.items), left, step
    )


def _sign(value: Value) -> int | None:
    return 0 if value.sign is None and value.type.is_unsigned and not value.loose else value.sign


def _alike(left: Value, right: Value) -> tuple[Value, Value]:
    """Beside an unsigned number a negative one wraps, and beside a float a large integer is rounded."""
    type = common_type(left.type, right.type)

    def changes(each: Value) -> bool:
        if type == FLOAT:
            return each.type.kind == "int" and (each.literal is None or abs(each.literal) > 2**24)
        return type.is_unsigned and _sign(each) is None

    left, right = (converted(each, type) if changes(each) else each for each in (left, right))
    return left, right


def _arithmetic(left: Value, operator: str, right: Value) -> Value:
    type = left.type if operator in ("<<", ">>") else common_type(left.type, right.type)
    if type.kind == "real" and operator not in "+-*/":
        raise Untranslatable(f"the operator {operator} is applied to a floating-point number")
    stays_loose = type.is_unsigned and operator in ("+", "-", "*")
    left, right = (each if each.type == type and stays_loose else settled(each) for each in (left, right))
    if type == FLOAT or operator not in ("+", "-", "*", "<<", ">>"):
        left, right = _alike(left, right)
    signs = [_sign(left), _sign(right)]
    known = [sign for sign in signs if sign is not None]
    sign = None if len(known) < 2 or operator == "-" else max(known) if operator == "+" else min(known)
    if operator in ("/", "%"):
        return _division(left, operator, right, type, sign)
    is_count = (
        type == SIZE and operator == "+" and not (left.loose or right.loose) and 1 in (left.literal, right.literal)
    )
    wraps = type.is_unsigned and operator in ("+", "-", "*", "<<") and not is_count
    sign = sign if operator in "+*" and not wraps else None
    return infix(left, operator, right, type, sign, loose=type == FLOAT or wraps)


def _division(left: Value, operator: str, right: Value, type: Type, sign: int | None) -> Value:
    """Python's own operator wherever it is sure to give the answer of C++."""
    if type.kind == "real":
        if right.sign == 1 or right.literal:
            return infix(left, "/", right, type, sign, loose=type == FLOAT)
        return replace(call("div", type, left, right), loose=type == FLOAT)
    if type.kind == "int" and (sign is not None or type.is_unsigned):
        return infix(left, "//" if operator == "/" else "%", right, type, 0)
    return call("mod" if operator == "%" else "idiv" if type.kind == "int" else "any_div", type, left, right)
