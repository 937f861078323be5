"""for loops. One becomes `for ... in range` only where that is sure to do the same; any other becomes `while`."""

from typing import NamedTuple

from hepinfer.root.port.assignments import effect
from hepinfer.root.port.control import before_each_continue, loop_body
from hepinfer.root.port.declarations import unpack
from hepinfer.root.port.operators import infix
from hepinfer.root.port.syntax import Node, Untranslatable, child, has, text, unwrapped
from hepinfer.root.port.translator import STATEMENTS, Events, Translator, Variable, handles
from hepinfer.root.port.typenames import AUTO, boxed, declared, item_of, named_type
from hepinfer.root.port.values import INT, UNKNOWN, Value, converted, number, owned


class Count(NamedTuple):
    """The head of a loop that looks like `i = start; i < bound; i += step`."""

    name: Node
    start: Node
    comparison: str
    bound: Node
    step: int


def _count(node: Node) -> Count | None:
    first, test, update = (child(node, name) for name in ("initializer", "condition", "update"))
    if first is None or test is None or update is None or unwrapped(test).type != "binary_expression":
        return None
    if first.type == "declaration" and len(declarators := first.children_by_field_name("declarator")) == 1:
        name, start = child(declarators[0], "declarator"), child(declarators[0], "value")
    elif first.type == "assignment_expression" and text(child(first, "operator")) == "=":
        name, start = child(first, "left"), child(first, "right")
    else:
        return None
    if name is None or start is None or name.type != "identifier" or start.type.endswith("_list"):
        return None
    spelled, test, change = text(name), unwrapped(test), "".join(text(update).split())
    steps = {f"{spelled}++": 1, f"++{spelled}": 1, f"{spelled}--": -1, f"--{spelled}": -1}
    size = change[len(spelled) + 2 :]
    if change.startswith((f"{spelled}+=", f"{spelled}-=")) and size.isdecimal() and size[0] != "0":
        steps[change] = int(change[len(spelled)] + size)
    comparison = text(child(test, "operator"))
    if (
        change in steps
        and text(child(test, "left")) == spelled
        and comparison in (("<", "<=") if steps[change] > 0 else (">", ">="))
    ):
        return Count(name, start, comparison, child(test, "right"), steps[change])
    return None


def _may_change(t: Translator, variable: Variable, events: Events) -> bool:
    """Whether the body of a loop, which caused these events, can change a variable."""
    if ("write", variable) in events or variable.boxed or variable.member:
        return True
    written = [each.type for event, each in events if event == "write" and each]
    if variable.type.kind == "pointer" and (variable.type in written or variable.type.item in written):
        return True  # through another pointer, or by the object's own name
    is_object = variable.type.is_class or variable.type.is_address
    if is_object and variable.key in t.facts.aliased and any(event == "write" for event, _ in events):
        return True
    return t.is_shared(variable) and (is_object or variable.key in t.facts.assigned) and ("own call", None) in events


def _range(t: Translator, count: Count, counter: Variable, start: Value, body: Events) -> str | None:
    mark = len(t.events)
    bound = t.expression(count.bound)
    reads = t.events[mark:]
    if counter.type.kind != "int" or bound.type.kind != "int" or counter.type.bits < 32 or counter.frame is not t.frame:
        return None
    if (bound.type.is_unsigned or counter.type.is_unsigned) and start.sign is None and not start.type.is_unsigned:
        return None
    if (count.step < 0 and counter.type.is_unsigned) or _may_change(t, counter, body):
        return None
    for event, each in reads:
        is_fixed = event == "read" or (event == "entries" and ("fill", each) not in body)
        if each is None or each is counter or not is_fixed or _may_change(t, each, body):
            return None
    if "=" in count.comparison:
        past = 1 if count.step > 0 else -1
        moved = infix(bound, "+" if past > 0 else "-", number(1, INT), INT)
        bound = moved if bound.literal is None else number(bound.literal + past, INT)
    limits = [start.code, bound.code, str(count.step)]
    return f"range({', '.join(limits if count.step != 1 else limits[start.literal == 0 : 2])})"


def _start(t: Translator, node: Node, count: Count | None) -> tuple[Variable | None, Value]:
    """Write the first part of the head. A loop that sets its counter does not read the value that it had before."""
    first = child(node, "initializer")
    known = t.names.get(text(count.name)) if count and first.type != "declaration" else None
    start = t.attempt(node, lambda: t.expression(count.start)) if isinstance(known, Variable) and count else None
    if isinstance(known, Variable):
        t.counters.append(known.key)
    if first is not None:
        t.statement(first, None if first.type == "declaration" else effect)
    counter = t.names.get(text(count.name)) if count else None
    if not count or not isinstance(counter, Variable) or counter.type.kind != "int" or t.problem_in(node):
        return None, Value("")
    return counter, converted(start or t.expression(count.start), counter.type)


@handles(STATEMENTS, "for_statement")
def _for(t: Translator, node: Node) -> None:
    count, test, update = _count(node), child(node, "condition"), child(node, "update")
    counters = list(t.counters)
    with t.scope():
        first_line = len(t.out.lines)
        counter, start = _start(t, node, count)
        if counter:
            rises = node.start_byte in t.facts.rising_loops and not counter.boxed
            counter.sign = start.sign if rises else None
        condition = t.attempt(node, lambda: t.condition(test)).code if test else "True"
        head_line = len(t.out.lines)
        with t.out.block(f"while {condition}:") as head:
            mark = len(t.events)
            target = loop_body(t, child(node, "body"), head)
            body, end = t.events[mark:], len(t.out.lines)
            counted = None
            if count and counter:
                counter.sign = None
                if count.step > 0 and not _may_change(t, counter, body):
                    t.facts.rising_loops.add(node.start_byte)
                is_own = child(node, "initializer").type == "declaration"
                if not condition.startswith("untranslated") and (
                    is_own or counter.key not in t.facts.read_outside_loops
                ):
                    counted = _range(t, count, counter, start, body)
            if update is not None and not counted:
                t.statement(update, effect)
                before_each_continue(t, target, [each for each in t.out.lines[end:] if each.code], head_line)
        if counted and counter:
            head.code = f"for {counter.name} in {counted}:"
            t.out.lines[first_line:head_line] = [line for line in t.out.lines[first_line:head_line] if not line.code]
    t.counters = counters


@handles(STATEMENTS, "for_range_loop")
def _for_each(t: Translator, node: Node) -> None:
    if child(node, "initializer"):
        raise Untranslatable("an initialiser in a range-based for is not supported")
    items = t.attempt(node, lambda: t.expression(child(node, "right")))
    found = declared(t, named_type(t, child(node, "type")), child(node, "declarator"))
    item = Value("", item_of(items.type))
    type = item.type if found.type == AUTO else found.type
    shares = found.reference or has(node, "const")
    with t.scope():
        if found.name and found.name.type == "structured_binding_declarator":
            names = unpack(t, found.name, type, found.reference and not has(node, "const"))
            with t.out.block(f"for {names} in {items.code}:") as head:
                loop_body(t, child(node, "body"), head)
            return
        variable = t.declare(text(found.name), type, found.name)
        variable.reference, name = found.reference or (shares and type.is_class), variable.name
        changes = variable.boxed or variable.key in t.facts.assigned
        first = (converted if shares else owned)(Value(name, item.type, stored=True), type)
        if found.reference and changes and not type.is_class and type != UNKNOWN:
            variable.boxed = True
            t.change(items)
            source, line = f"(Pointer({items.code}, _) for _ in range(len({items.code})))", ""
        else:
            source, line = items.code, boxed(first, type) if variable.boxed else first.code
        with t.out.block(f"for {name} in {source}:") as head:
            if line not in ("", name):
                t.out.write(f"{name} = {line}")
            loop_body(t, child(node, "body"), head)
