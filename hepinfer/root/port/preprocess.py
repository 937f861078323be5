"""The preprocessor. Every line keeps its number, and strings and comments are never touched."""

import re
from dataclasses import dataclass, field

from hepinfer.errors import HepinferError
from hepinfer.expressions import evaluate

MAX_EXPANSION = 200_000  # tokens that the #defines of one file may produce

_COMMENT = r"//(?:\\\n|[^\n])*|/\*.*?\*/"
_QUOTED = r""" R"(?P<mark>\w{0,16})\(.*?\)(?P=mark)" | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' """
_TOKEN = re.compile(rf"{_COMMENT} | {_QUOTED} | \.?\d(?:[eEpP][-+]|[\w.'])* | \w+ | \\\n | [ \t]+ | .", re.S | re.X)
_LITERAL = re.compile(r'\(?\s*-?\.?\d(?:[eE][-+]|[\w.])*\s*\)?|"[^"]*"')

# ROOT's names become built-in ones, which lets the parser tell a cast such as (Double_t)(n) from a call.
_SPELLINGS = {
    "double": "Double_t Double32_t LongDouble_t Axis_t Stat_t Coord_t",
    "float": "Float_t Float16_t Real_t Size_t Angle_t",
    "int": "Int_t Ssiz_t Color_t Style_t Width_t Font_t Marker_t EColor",
    "uint32_t": "UInt_t uint",
    "int64_t": "Long_t Long64_t",
    "uint64_t": "ULong_t ULong64_t ulong",
    "int16_t": "Short_t",
    "uint16_t": "UShort_t",
    "int8_t": "Char_t",
    "uint8_t": "UChar_t Byte_t",
    "bool": "Bool_t",
    "char": "Option_t Text_t",
}
_BUILT_IN = {name: built_in for built_in, names in _SPELLINGS.items() for name in names.split()}


def _is_blank(token: str) -> bool:
    return token.isspace() or token.startswith(("//", "/*", "\\\n"))


@dataclass
class Preprocessor:
    """What it cannot follow becomes `#error reason`, which the translator reports in its place."""

    local_headers: frozenset[str] = frozenset()
    macros: dict[str, tuple[list[str] | None, list[str]]] = field(default_factory=dict)
    defined: set[str] = field(default_factory=lambda: {"__CLING__", "__cplusplus"})
    branches: list[str] = field(default_factory=list)  # of each open #if: "taken", "waiting" or "done"
    room: int = MAX_EXPANSION
    depth: int = 0
    _constants: dict[str, str] = field(default_factory=dict)

    def run(self, text: str) -> str:
        self._changing = set(re.findall(r"#\s*undef\s+(\w+)", text))
        tokens = [match[0] for match in _TOKEN.finditer(text + "\n")]
        output: list[str] = []
        pending: list[str] = []
        start = 0
        for end in (index + 1 for index, token in enumerate(tokens) if token == "\n"):
            line, start = tokens[start:end], end
            words = [token for token in line if not _is_blank(token)]
            if words[:1] == ["#"]:
                output += self._expand(pending)
                pending = []
                comments = [token for token in line if token.startswith(("//", "/*"))]
                kept = " ".join([self._directive(line[line.index("#") + 1 :]), *comments])
                output.append(kept + "\n" * ("".join(line).count("\n") - kept.count("\n")))
            elif self._active:
                self.depth += words.count("{") - words.count("}")
                pending += line
            else:
                output += [f"// {part.rstrip(chr(92))}\n" for part in "".join(line).split("\n")[:-1]]
        output += self._expand(pending)
        return "".join(output) + ("#error an #if has no #endif\n" if self.branches else "")

    @property
    def _active(self) -> bool:
        return all(branch == "taken" for branch in self.branches)

    def _directive(self, tokens: list[str]) -> str:
        name, *words = [token for token in tokens if not _is_blank(token)] or [""]
        if name in ("if", "ifdef", "ifndef", "elif", "else", "endif"):
            return self._conditional(name, words)
        if not self._active or name in ("", "pragma"):
            return ""
        if name == "include":
            header = "".join(words).strip('"')
            if header in self.local_headers or header.endswith((".C", ".cxx", ".cpp", ".cc")):
                return f"#error the included file {header} is not read; paste its code into the macro"
            return ""
        if name == "undef" and words:
            self.defined.discard(words[0])
            self.macros.pop(words[0], None)
            return ""
        if name == "define" and words:
            return self._define(words[0], tokens[tokens.index(words[0], tokens.index(name) + 1) + 1 :])
        if name == "error":
            return "#error the macro stops here with an #error"
        return f"#error the directive #{name} is not supported"

    def _define(self, name: str, tokens: list[str]) -> str:
        parameters = None
        if tokens[:1] == ["("] and ")" in tokens:
            parameters = [token for token in tokens[1 : tokens.index(")")] if token != "," and not _is_blank(token)]
            tokens = tokens[tokens.index(")") + 1 :]
        body = [" " if _is_blank(token) else token for token in tokens]
        if "#" in body or "." in (parameters or ()):
            return f"#error the #define of {name} uses #, ## or ..., which are not supported"
        value, is_new = "".join(body).strip(), name not in self.defined and name not in self._changing
        self.defined.add(name)
        if parameters is None and _LITERAL.fullmatch(value) and is_new and not self.depth:
            self._constants[name] = value
            return f"const auto {name} = {value};"
        self.macros[name] = (parameters, body)
        return ""

    def _conditional(self, name: str, words: list[str]) -> str:
        if name.startswith("if"):
            self.branches.append("waiting" if self._active else "done")
        elif not self.branches:
            return f"#error #{name} has no #if"
        if name == "endif":
            self.branches.pop()
        elif self.branches[-1] != "waiting":
            self.branches[-1] = "done"
        else:
            test = {"ifdef": ["defined", *words], "ifndef": ["!", "defined", *words], "else": ["1"]}.get(name, words)
            holds = self._holds(test)
            self.branches[-1] = "taken" if holds else "waiting"
            if holds is None:
                return f"#error the condition of this #{name} cannot be decided"
        return ""

    def _holds(self, words: list[str]) -> bool | None:
        text = "".join(f" {word} " if word[0].isalnum() or word[0] == "_" else word for word in words)
        text = re.sub(r"defined\s*(?:\(\s*(\w+)\s*\)|(\w+))", lambda m: str(int((m[1] or m[2]) in self.defined)), text)
        tokens = self._expand([match[0] for match in _TOKEN.finditer(text)])
        text = "".join(self._constants.get(token, token) for token in tokens)
        try:
            return None if re.search(r"[A-Za-z_/^]", text) else bool(evaluate(text, {}))
        except HepinferError:
            return None

    def _expand(self, tokens: list[str], busy: frozenset[str] = frozenset()) -> list[str]:
        output: list[str] = []
        index = 0
        while index < len(tokens):
            token, index = tokens[index], index + 1
            if token not in self.macros or token in busy:
                output.append(_BUILT_IN.get(token, token))
                continue
            parameters, body = self.macros[token]
            arguments, end = ([], index) if parameters is None else _arguments(tokens, index)
            if arguments is None:
                output.append(token)
                continue
            values = dict(zip(parameters or (), (self._expand(each, busy) for each in arguments), strict=False))
            replaced = [part for each in body for part in values.get(each, [each])]
            self.room -= len(replaced) + 1
            if self.room < 0 or len(busy) > 100:
                raise OverflowError
            output += [" ", *self._expand(replaced, busy | {token}), " ", "\n" * "".join(tokens[index:end]).count("\n")]
            index = end
        return output


def _arguments(tokens: list[str], start: int) -> tuple[list[list[str]] | None, int]:
    """The arguments of a macro's call, and where the call ends."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for index in range(start, len(tokens)):
        token = " " if _is_blank(tokens[index]) else tokens[index]
        if not depth and token not in (" ", "("):
            break
        depth += (token == "(") - (token == ")")
        if token == ")" and not depth:
            return arguments, index + 1
        if token == "," and depth == 1:
            arguments.append([])
        elif depth > (token == "("):
            arguments[-1].append(token)
    return None, start


def prepare(text: str, local_headers: frozenset[str]) -> str:
    """Also rewrites `new T*[n]`, which the parser does not know."""
    expanded = Preprocessor(local_headers).run(text)
    pattern = rf"{_COMMENT} | {_QUOTED} | \bnew[ ]+(?P<type>[\w:]+[ ]*\*+)[ ]*\["
    return re.sub(
        pattern, lambda m: f"new type_identity_t<{m['type']}>[" if m["type"] else m[0], expanded, flags=re.S | re.X
    )
