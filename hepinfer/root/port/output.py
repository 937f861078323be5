"""The lines of Python being written, with the macro's comments and blank lines in their places."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hepinfer.root.port.syntax import Node, text, walk

WIDTH = 120
_PIECE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|, | << |.""")


@dataclass
class Line:
    depth: int
    code: str = ""
    comment: str | None = None

    def __str__(self) -> str:
        indent = "    " * self.depth
        comment = "" if self.comment is None else f"#{self.comment}".rstrip()
        if not self.code:
            return indent + comment if comment else ""
        return _wrapped(self.code, indent) + (f"  {comment}" if comment else "")


def _wrapped(code: str, indent: str) -> str:
    """Break a long line after commas inside brackets, and before the << of a stream."""
    if len(indent + code) <= WIDTH:
        return indent + code
    chunks, depth = [""], 0
    for piece in _PIECE.findall(f"({code})" if re.match(r"\w+ << ", code) else code):
        depth += (piece in "([") - (piece in ")]")
        if depth and piece == " << ":
            chunks.append("")
        chunks[-1] += piece
        if depth and piece == ", ":
            chunks.append("")
    lines = [indent + chunks[0]]
    for chunk in chunks[1:]:
        if len(lines[-1] + chunk.rstrip()) > WIDTH:
            lines[-1:] = [lines[-1].rstrip(), f"{indent}    {chunk.lstrip()}"]
        else:
            lines[-1] += chunk
    return "\n".join(lines)


def quoted(string: str) -> str:
    """A Python literal of the text."""
    literal = repr(string)
    return f'"{literal[1:-1]}"' if '"' not in string else literal


def comment_lines(words: str) -> list[str]:
    """Split wherever Python could see a line end, so that no part of a comment becomes code."""
    return ["".join(c if c.isprintable() else " " for c in line.expandtabs(4)) for line in words.splitlines()] or [""]


def _words_of(comment: Node) -> list[str]:
    words = text(comment)
    if words.startswith("//"):
        return comment_lines(words[2:] if words.startswith("////") else re.sub(r"^///?", "", words))
    lines = [re.sub(r"^\s*\*(?!\*)", "", line) for line in comment_lines(words[2:-2].strip("\n "))]
    return [f" {line.strip()}" for line in lines]


class Output:
    def __init__(self, root: Node, source_lines: list[str]) -> None:
        self.lines: list[Line] = []
        self.depth = 0
        self._comments = deque(node for node in walk(root) if node.type == "comment")
        self._source_lines = source_lines
        self._row = -1  # the last row of the source that has been looked at

    def write(self, code: str) -> None:
        self.lines.append(Line(self.depth, code))

    def remark(self, words: str) -> None:
        self.lines += [Line(self.depth, "", line) for line in comment_lines(words)]

    def blank(self) -> None:
        if self.lines and str(self.lines[-1]) and not self.lines[-1].code.endswith(":"):
            self.lines.append(Line(0))

    def _keep_gap_before(self, node: Node) -> None:
        row = node.start_point[0]
        if self._row < row and 0 < row <= len(self._source_lines) and not self._source_lines[row - 1].strip():
            self.blank()
        self._row = max(self._row, row)

    def comments_before(self, byte: int) -> None:
        while self._comments and self._comments[0].start_byte < byte:
            comment = self._comments.popleft()
            self._keep_gap_before(comment)
            self.lines += [Line(self.depth, "", line) for line in _words_of(comment)]

    def arrive_at(self, node: Node) -> None:
        self.comments_before(node.start_byte)
        self._keep_gap_before(node)

    def comment_after(self, node: Node, line: Line | None = None) -> None:
        """Put a comment that directly follows the node on its row at the end of the line."""
        line = line or (self.lines[-1] if self.lines else Line(0))
        if self._comments and line.code and line.comment is None:
            comment = self._comments[0]
            words = _words_of(comment)
            before = comment.prev_sibling
            is_next = before is not None and before.end_byte == node.end_byte
            if is_next and comment.start_point[0] == node.end_point[0] and len(words) == 1:
                line.comment = words[0]
                self._comments.popleft()

    def skip_comments_in(self, node: Node) -> None:
        while self._comments and self._comments[0].start_byte < node.end_byte:
            self._comments.popleft()

    @contextmanager
    def block(self, header: str) -> Iterator[Line]:
        self.write(header)
        line, start = self.lines[-1], len(self.lines)
        self.depth += 1
        try:
            yield line
            if not any(each.code for each in self.lines[start:]):
                self.write("pass")
        finally:
            self.depth -= 1
