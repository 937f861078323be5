"""TLatex's markup as matplotlib's mathtext. Whatever is not markup that both know stays the text that it was."""

import re
from collections.abc import Iterator

from matplotlib.mathtext import MathTextParser

from hepinfer.plot.canvas import literal

_TOKEN = re.compile(r"#[A-Za-z]+(?:\[[^\]]*\])?|[\^_](?=\{)|.", re.S)
_GROUPS = {"frac": 2, "sqrt": 1, "bar": 1, "hat": 1, "tilde": 1, "vec": 1, "dot": 1, "ddot": 1, "overline": 1}
_ONLY_LOOK = ("font", "color", "scale", "kern", "lower", "bf", "it", "mbox")
_RENAMED = {"GT": ">", "LT": "<", "void": "", "left": "", "right": "", "degree": r"^{\circ}"}
_MAX_LENGTH = 400  # mathtext is slow, and recursive


def _group(tokens: Iterator[str]) -> list[str]:
    """The tokens between the next pair of braces."""
    if next(tokens, None) != "{":
        raise ValueError
    inside: list[str] = []
    depth = 1
    for token in tokens:
        depth += (token == "{") - (token == "}")
        if depth == 0:
            return inside
        inside.append(token)
    raise ValueError


def _in_math(character: str) -> str:
    special = {" ": r"\ ", "\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim "}
    return special.get(character, "\\" * (character in "$%_{}#") + character)


def _convert(listed: list[str], in_math: bool) -> str:
    tokens, result = iter(listed), ""
    for token in tokens:
        name = token[1:].partition("[")[0] if token[0] == "#" else ""
        if name in _ONLY_LOOK:
            result += _convert(_group(tokens), in_math)
        elif name == "splitline":
            result += (r"\ " if in_math else "\n").join(_convert(_group(tokens), in_math) for _ in range(2))
        elif name or token in ("^", "_"):
            count = _GROUPS.get(name, 0) if name else 1
            groups = "".join(rf"{{\mathdefault{{{_convert(_group(tokens), True) or ' '}}}}}" for _ in range(count))
            math = _RENAMED.get(name, f"\\{name}" if name else f"{{}}{token}") + (groups or " ")
            result += math if in_math else f"${math}$" * bool(math.strip())
        else:
            result += _in_math(token[0]) if in_math else token[0].replace("$", r"\$")
    return result


def label(text: str) -> str:
    if len(text) > _MAX_LENGTH or not re.search(r"#[A-Za-z]|[\^_]\{", text):
        return literal(text)
    # A ^ or _ without braces is an ordinary character; the mark keeps it apart from the operator.
    tokens = [m[0] + "\0" * (m[0] in "^_" and text[m.end() : m.end() + 1] != "{") for m in _TOKEN.finditer(text)]
    try:
        converted = _convert(tokens, False)
        for row in converted.split("\n"):
            MathTextParser("path").parse(row)
    except (ValueError, RecursionError):
        return literal(text)
    return converted
