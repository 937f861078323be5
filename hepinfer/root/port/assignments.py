"""Assignments and increments, as statements and inside expressions."""

from dataclasses import replace

from hepinfer.root.port import layer, library
from hepinfer.root.port.construction import initial
from hepinfer.root.port.expressions import owner_of
from hepinfer.root.port.operators import LEVELS, binary
from hepinfer.root.port.syntax import Node, Untranslatable, child, parts, path_of, text, unwrapped
from hepinfer.root.port.translator import EXPRESSIONS, STATEMENTS, Translator, handles
from hepinfer.root.port.typenames import AUTO, plain_path
from hepinfer.root.port.values import C_STRING, INT, Level, Value, call, converted, number, owned, settled

_STRING_FUNCTIONS = ("sprintf", "snprintf", "strcpy", "strcat")


def _target(t: Translator, node: Node) -> tuple[Value, bool]:
    """The place, and whether evaluating it twice would do no harm."""
    start = len(t.events)
    target = t.expression(node)
    repeatable = not any(event in ("write", "own call") for event, _ in t.events[start:])
    if target.element and target.code.endswith(")"):  # vector.at(i)
        target = replace(target, code="{}[{}]".format(*target.element))
    t.rebind(target)
    return target, repeatable


def _change(t: Translator, node: Node) -> tuple[Value, Value, bool]:
    """The place that an assignment or increment changes, its new value, and whether the place can be repeated."""
    operator = text(child(node, "operator"))
    target, repeatable = _target(t, child(node, "left") or child(node, "argument"))
    if operator == "=":
        return target, initial(t, target.type, child(node, "right")), True
    if node.type == "update_expression":
        result = binary(target, operator[0], number(1, INT))
        counts = target.type.is_unsigned and target.type.bits >= 32 and operator == "++"
        return target, converted(replace(result, loose=False) if counts else result, target.type), repeatable
    return target, converted(binary(target, operator[:-1], t.loose(child(node, "right"))), target.type), repeatable


def _write_change(t: Translator, node: Node) -> Value:
    target, value, repeatable = _change(t, node)
    operator = value.code.removeprefix(f"{target.code} ").partition(" ")[0]
    variable = target.variable
    is_shared = not target.element and (
        variable is None or variable.reference or variable.type != target.type or variable.key in t.facts.aliased
    )
    if target.type.is_class and is_shared:
        if target.type.kind == "stream":
            raise Untranslatable("a stream is assigned")
        t.out.write(f"assign({target.code}, {value.code})")
    elif text(child(node, "operator")) != "=" and LEVELS.get(operator) == value.level and not target.type.is_class:
        right = value.code.removeprefix(f"{target.code} {operator} ")
        t.out.write(f"{target.code} {operator}= {_without_outer_brackets(right)}")
    elif repeatable:
        t.out.write(f"{target.code} = {value.code}")
    else:
        raise Untranslatable("the index of this assignment has a side effect; compute it on a line of its own")
    return target


def _without_outer_brackets(code: str) -> str:
    if not (code.startswith("(") and code.endswith(")")) or any(mark in code for mark in ('"', "'", ":=")):
        return code
    depth = 0
    for character in code[:-1]:
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return code
    return code[1:-1]


@handles(EXPRESSIONS, "assignment_expression", "update_expression")
def _inside_expression(t: Translator, node: Node) -> Value:
    target, value, repeatable = _change(t, node)
    operator = text(child(node, "operator"))
    is_postfix = node.type == "update_expression" and text(node).endswith(operator)
    if target.code.isidentifier() and not target.type.is_class:
        changed = Value(f"({target.code} := {value.code})", target.type)
        if is_postfix and target.type.kind == "int" and value.level == Level.SUM:
            return Value(f"{changed.code} {'-' if operator == '++' else '+'} 1", target.type, Level.SUM)
        return Value(f"({target.code}, {changed.code})[0]", target.type) if is_postfix else changed
    if not target.element and target.variable and target.variable.member:
        target = replace(target, element=(f"{target.code.rpartition('.')[0]}.__dict__", repr(target.variable.name)))
    if target.element and is_postfix:
        return Value("increment({}, {}{})".format(*target.element, ", -1" * (operator == "--")), target.type)
    if target.element and repeatable:
        return Value("store({}, {}, {})".format(*target.element, value.code), target.type)
    raise Untranslatable(f"the assignment to {target.code} must be a statement of its own")


def _declares(t: Translator, node: Node) -> bool:
    """An unnamed macro may assign to a name that it has not declared."""
    left = child(node, "left")
    if (
        not t.declares_implicitly
        or left.type != "identifier"
        or text(left) in t.names
        or text(left) in layer.ASSIGNABLE
    ):
        return False
    value = initial(t, AUTO, child(node, "right"))
    t.out.write(f"{t.declare(text(left), value.type, left).name} = {value.code}")
    return True


def _string_statement(t: Translator, target: Value, name: str, nodes: list[Node]) -> bool:
    """Python's strings cannot change, so the variable gets a new one."""
    value = library.string_change(target, name, [t.expression(each) for each in nodes])
    if value is None:
        return False
    if target.type == C_STRING and not target.type.length and target.variable and target.variable.is_parameter:
        raise Untranslatable(f"writing into the caller's characters through {target.code} is not supported")
    t.rebind(target)
    t.out.write(f"{target.code} = {value.code}")
    return True


def _special_call(t: Translator, node: Node) -> bool:
    """Calls that change a variable where Python cannot."""
    callee, nodes = child(node, "function"), parts(child(node, "arguments"))
    if callee.type == "field_expression":
        name = text(child(callee, "field"))
        if name == "GetObject" and len(nodes) == 2:
            source = call(f"{owner_of(t, callee).atom}.Get", AUTO, t.expression(nodes[0]))
            t.out.write(f"{_target(t, nodes[1])[0].code} = {source.code}")
            return True
        is_simple = child(callee, "argument").type != "call_expression"
        return (
            is_simple and (owner := owner_of(t, callee)).type.kind == "str" and _string_statement(t, owner, name, nodes)
        )
    name = "::".join(plain_path(t, path_of(callee)[0]))
    if name in t.names or not nodes:
        return False
    if name in _STRING_FUNCTIONS:
        return _string_statement(t, t.expression(nodes[0]), name, nodes[1:])
    if name == "memset" and [text(each).replace(" ", "") for each in nodes[1:]] == ["0", f"sizeof({text(nodes[0])})"]:
        target = t.expression(nodes[0])
        if target.type.kind != "array" or not target.type.item.typecode:
            raise Untranslatable("memset is supported only for a whole array of numbers with one dimension")
        t.out.write(f'{target.code}[:] = array("{target.type.item.typecode}", len({target.code}))')
        return True
    if name == "swap" and len(nodes) == 2:
        (a, first_repeats), (b, second_repeats) = (_target(t, each) for each in nodes)
        if not (first_repeats and second_repeats) or (a.type.is_class and not a.element):
            raise Untranslatable("this swap is not supported; use a temporary variable")
        t.out.write(f"{a.code}, {b.code} = {b.code}, {a.code}")
    elif name == "exit":
        t.out.write(f"raise SystemExit({t.expression(nodes[0]).code})")
    elif name in ("assert", "R__ASSERT"):
        t.out.write(f"assert {t.condition(nodes[0]).code}")
    return name in ("swap", "exit", "assert", "R__ASSERT")


def _chain(t: Translator, node: Node) -> Value:
    """a = b = 0, from the right."""
    right = unwrapped(child(node, "right"))
    if text(child(node, "operator")) != "=" or right.type != "assignment_expression" or "++" in text(right):
        return _write_change(t, node)
    value, target = _chain(t, right), _target(t, child(node, "left"))[0]
    t.out.write(f"{target.code} = {owned(value, target.type).code}")
    return target


def effect(t: Translator, node: Node) -> None:
    """Write an expression whose value is not used."""
    node = unwrapped(node)
    if node.type == "comma_expression":
        effect(t, child(node, "left"))
        effect(t, child(node, "right"))
    elif node.type == "assignment_expression":
        _ = _declares(t, node) or _chain(t, node)
    elif node.type == "update_expression":
        _write_change(t, node)
    elif node.type == "delete_expression":
        deleted = t.expression(parts(node)[0])
        if deleted.type.item.kind in ("object", "stream") and "[" not in text(node).partition(text(parts(node)[0]))[0]:
            t.out.write(f"delete({deleted.code})")
    elif not (node.type == "call_expression" and _special_call(t, node)):
        value = settled(t.loose(node))
        t.out.write(value.at(Level.CHOICE))


@handles(STATEMENTS, "expression_statement")
def _statement(t: Translator, node: Node) -> None:
    for expression in parts(node):
        t.out.comments_before(expression.end_byte)
        effect(t, expression)
