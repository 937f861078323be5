"""XML as a tree that knows its line numbers. No entity is expanded and no DTD is read."""

import io
import itertools
import math
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

import hepinfer as hi
from hepinfer.errors import FileError, UnsupportedError, unknown

MAX_ELEMENTS = 500_000
_SOURCE = "InputFile HistoPath HistoName"
_SCHEMA = {  # the attributes and the children of each element
    "Combination": ("OutputFilePrefix Mode", "Function Input Measurement"),
    "Function": ("Name Expression Dependents", ""),
    "Input": ("", ""),
    "Measurement": ("Name Lumi LumiRelErr BinLow BinHigh Mode ExportOnly", "POI ParamSetting ConstraintTerm Asimov"),
    "POI": ("", ""),
    "ParamSetting": ("Val Const", ""),
    "ConstraintTerm": ("Type RelativeUncertainty", ""),
    "Asimov": ("Name FixParams", ""),
    "Channel": (f"Name {_SOURCE}", "Data StatErrorConfig Sample"),
    "Data": (f"Name {_SOURCE}", ""),
    "StatErrorConfig": ("RelErrorThreshold ConstraintType", ""),
    "Sample": (f"Name NormalizeByTheory {_SOURCE}", "StatError HistoSys OverallSys ShapeSys NormFactor ShapeFactor"),
    "StatError": (f"Activate {_SOURCE}", ""),
    "HistoSys": (
        "Name InputFile HistoFileHigh HistoPathHigh HistoNameHigh HistoFileLow HistoPathLow HistoNameLow",
        "",
    ),
    "OverallSys": ("Name High Low", ""),
    "ShapeSys": (f"Name ConstraintType {_SOURCE}", ""),
    "NormFactor": ("Name Val High Low Const", ""),
    "ShapeFactor": (f"Name Const {_SOURCE}", ""),
}
_ATTRIBUTES, _CHILDREN = (
    {tag: {name.lower(): name for name in lists[side].split()} for tag, lists in _SCHEMA.items()} for side in (0, 1)
)


@dataclass
class Element:
    """`notes` holds the file's processing instructions, on its top element."""

    tag: str
    place: str
    attributes: dict[str, str]
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def get(self, name: str, default: str | None = None) -> str:
        value = self.attributes.get(name, default)
        if value is None:
            raise FileError(f"{self.place}: <{self.tag}> needs the attribute {name}")
        return value

    def number(self, name: str, default: str | None = None) -> float:
        try:
            if math.isfinite(value := float(self.get(name, default))):
                return value
        except ValueError:
            pass
        raise FileError(f"{self.place}: {name} must be a number, not {self.get(name)[:40]!r}")

    def choice(self, name: str, meanings: dict[str, Any], default: str | None = None) -> Any:
        value = self.get(name, default)
        for word, meaning in meanings.items():
            if word.lower() == value.lower():
                return meaning
        raise FileError(f"{self.place}: {unknown(name, value[:40], meanings)}")

    def flag(self, name: str, default: str | None = None) -> bool:
        return self.choice(name, {"True": True, "False": False}, default)


def parse(source: "hi.Source", top: str) -> Element:
    """The top element. Anything outside the schema is refused, which also limits the nesting."""
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    document = Element("", source.name, {})
    stack, counter = [document], itertools.count()

    def place() -> str:
        return f"{source.name}: line {parser.CurrentLineNumber}"

    def start(written: str, given: dict[str, str]) -> None:
        if next(counter) == MAX_ELEMENTS:
            raise FileError(f"{place()}: more than the limit of {MAX_ELEMENTS:,} elements in one file")
        allowed = _CHILDREN.get(stack[-1].tag, {top.lower(): top})
        if written == "HistoFactor":
            raise UnsupportedError(f"{place()}: <HistoFactor> is not supported; use a <HistoSys>")
        if written.lower() not in allowed:
            raise FileError(f"{place()}: {unknown('element', written[:40], allowed.values())}")
        tag, attributes = allowed[written.lower()], {}
        for name, value in given.items():
            if name.lower() not in _ATTRIBUTES[tag]:
                raise FileError(f"{place()}: in <{tag}>, {unknown('attribute', name[:40], _ATTRIBUTES[tag].values())}")
            attributes[_ATTRIBUTES[tag][name.lower()]] = value.strip()
        stack[-1].children.append(element := Element(tag, place(), attributes))
        stack.append(element)

    def refuse_entity(name: str, *_: Any) -> None:
        raise UnsupportedError(f"{place()}: the entity {name[:40]!r} is not expanded; write its text out")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].pieces.append(text)
    parser.ProcessingInstructionHandler = document.notes.__setitem__
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.ParseFile(io.BytesIO(source.text.encode()))
    except expat.ExpatError as error:
        raise FileError(
            f"{source.name}: line {error.lineno}: not valid XML ({expat.ErrorString(error.code)})"
        ) from None
    document.children[0].notes = document.notes
    return document.children[0]
