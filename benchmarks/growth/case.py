"""How a workload is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# A function to call, or the arguments of a `hepinfer` command, which runs as a process of its own.
Work = Callable[[], object] | list[object]
Setup = Callable[[int, Path], Work]


@dataclass(frozen=True)
class Case:
    names: str
    size: int
    unit: str
    setup: Setup


CASES: list[Case] = []


def case(names: str, size: int, unit: str) -> Callable[[Setup], Setup]:
    """Declare `setup(size, folder)`, which makes inputs and returns the work to time.

    `names` lists the public functions that the work calls, as `hi.draw, hi.columns`, `hepinfer draw` or `ROOT.TH1.Fit`.
    `size` is a usual one; the work is also timed at ten times that.
    """

    def declare(setup: Setup) -> Setup:
        CASES.append(Case(names, size, unit, setup))
        return setup

    return declare
