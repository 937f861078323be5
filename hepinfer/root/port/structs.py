"""Structs and classes without bases, whose methods are defined inside them."""

import keyword

from hepinfer.root.port import functions
from hepinfer.root.port.construction import constructed, initial
from hepinfer.root.port.output import quoted
from hepinfer.root.port.syntax import Node, Untranslatable, child, has, parts, text
from hepinfer.root.port.translator import STATEMENTS, Function, Struct, Translator, Variable, handles
from hepinfer.root.port.typenames import Declared, boxed, declared, named_type
from hepinfer.root.port.values import VOID, Type, Value

Fields = dict[str, tuple[Variable, Node | None]]  # each with its default initialiser


def _declare_fields(t: Translator, node: Node, fields: Fields) -> None:
    if has(node, "static") or any(each.type == "bitfield_clause" for each in node.children):
        raise Untranslatable("static members and bit fields are not supported")
    base, name = named_type(t, child(node, "type")), ""
    for index, each in enumerate(node.children):
        if node.field_name_for_child(index) == "default_value":
            fields[name] = (fields[name][0], each)
        elif node.field_name_for_child(index) == "declarator":
            found = declared(t, base, each)
            if found.parameters or found.reference:
                raise Untranslatable("define methods inside their class, and hold pointers in place of references")
            name = text(found.name)
            variable = t.declare(name, found.type, found.name, name + "_" * (keyword.iskeyword(name)))
            variable.member = True
            fields[name] = (variable, None)


def _store(t: Translator, variable: Variable, value: Value) -> None:
    t.out.write(f"self.{variable.name} = {boxed(value, variable.type) if variable.boxed else value.code}")


def _first_value(t: Translator, variable: Variable, node: Node | None) -> Value:
    return constructed(t, variable.type, []) if node is None else initial(t, variable.type, node)


def _aggregate(t: Translator, fields: Fields) -> None:
    """The constructor behind `Point p = {1, 2}`."""
    names = {
        name: t.python_name(name, unique=True) if name == "self" else f"{v.name}" for name, (v, _) in fields.items()
    }
    with t.out.block(f"def __init__({', '.join(['self', *(f'{name}=None' for name in names.values())])}):"):
        for name, (variable, node) in fields.items():
            value = _first_value(t, variable, node).code
            _store(
                t,
                variable,
                Value(names[name] if value == "None" else f"{value} if {names[name]} is None else {names[name]}"),
            )


def _list_pointers(t: Translator, fields: list[Variable]) -> None:
    """Tell `copy` what it must not follow."""
    pointers = [each for each in fields if each.type.kind == "pointer"]
    arrays = [each for each in fields if each.type.kind == "array" and each.type.item.kind == "pointer"]
    for name, members in (("_pointers", pointers), ("_arrays_of_pointers", arrays)):
        if members:
            t.out.write(f"{name} = ({', '.join(quoted(each.name) for each in members)},)")
    t.out.blank()


def _write_method(t: Translator, node: Node, found: Declared, function: Function, type: Type, fields: Fields) -> None:
    t.out.blank()
    t.out.arrive_at(node)
    with functions.definition(t, function, found.parameters, type) as head:
        if function is type.definition.constructor:
            lists = [each for part in parts(node) if part.type == "field_initializer_list" for each in parts(part)]
            given = {text(parts(each)[0]): parts(each)[-1] for each in lists}
            for name, (variable, default) in fields.items():
                _store(t, variable, _first_value(t, variable, given.get(name, default)))
        if child(node, "body"):
            functions.write_body(t, child(node, "body"), head)


def _declare_method(t: Translator, node: Node, struct: Struct) -> tuple[Node, Declared, Function]:
    result = child(node, "type")
    found = declared(t, named_type(t, result) if result else VOID, child(node, "declarator"))
    if has(node, "static") or found.name is None:
        raise Untranslatable("static methods and conversion operators are not supported")
    if result or text(found.name).startswith("~"):
        return node, found, functions.signature(t, found, is_method=True)
    if struct.constructor:
        raise Untranslatable("a class with several constructors is not supported; use default arguments")
    with t.scope():
        struct.constructor = functions.signature(t, found, is_method=True)
    struct.constructor.name = "__init__"
    return node, found, struct.constructor


@handles(STATEMENTS, "struct_specifier", "class_specifier")
def _struct(t: Translator, node: Node) -> None:
    if child(node, "body") is None:
        return
    if any(each.type == "base_class_clause" for each in node.children):
        raise Untranslatable("a class with a base class is not supported")
    name, struct = text(child(node, "name") or node), Struct()
    spelling = t.python_name(name) if child(node, "name") else t.python_name("Record", unique=True)
    type = t.names[name] = Type("struct", spelling, definition=struct)
    members = [each for each in parts(child(node, "body")) if each.type != "access_specifier"]
    if odd := [
        each for each in members if each.type not in ("field_declaration", "function_definition") or each.has_error
    ]:
        raise Untranslatable(f"the member `{text(odd[0])[:40]}` is not supported")
    fields: Fields = {}
    with functions.top_level(t), t.scope(), t.out.block(f"class {spelling}(Struct):"):
        struct.members = t.names.maps[0]
        for each in members:
            if each.type == "field_declaration":
                _declare_fields(t, each, fields)
        methods = [_declare_method(t, each, struct) for each in members if each.type == "function_definition"]
        t.out.comments_before(methods[0][0].start_byte if methods else node.end_byte)
        _list_pointers(t, [variable for variable, _ in fields.values()])
        if struct.constructor is None:
            _aggregate(t, fields)
        for method in methods:
            _write_method(t, *method, type, fields)
