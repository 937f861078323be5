"""TCut."""

from typing import Any

from hepinfer.root.base import Checked


class TCut(Checked, str):
    """A selection. `&`, `|` and `~` (or `+`, `|` and `!` in C++) combine cuts, and `*` multiplies them as weights."""

    def __new__(cls, *name_and_text: Any) -> "TCut":
        return super().__new__(cls, name_and_text[-1] if name_and_text else "")

    def GetTitle(self) -> str:
        return str(self)

    def GetName(self) -> str:
        return "CUT"

    def Print(self, option: str = "") -> None:
        print(f"OBJ: TCut\tCUT\t{self}")

    def __add__(self, other: str) -> "TCut":
        return _joined(self, "&&", other)

    def __radd__(self, other: str) -> "TCut":
        return _joined(other, "&&", self)

    __and__, __rand__ = __add__, __radd__

    def __or__(self, other: str) -> "TCut":
        return _joined(self, "||", other)

    def __ror__(self, other: str) -> "TCut":
        return _joined(other, "||", self)

    def __mul__(self, other: Any) -> "TCut":
        return _joined(self, "*", other)

    def __rmul__(self, other: Any) -> "TCut":
        return _joined(other, "*", self)

    def __invert__(self) -> "TCut":
        return TCut(f"!({self})" if self else "")


def _joined(first: Any, operator: str, second: Any) -> TCut:
    texts = [text for text in map(str, (first, second)) if text]
    return TCut(f"({texts[0]}){operator}({texts[1]})" if len(texts) == 2 else "".join(texts))
