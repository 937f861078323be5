"""TStopwatch, gBenchmark, gSystem and TIter."""

import os
import time
from typing import Any

from hepinfer.errors import InputError, UnsupportedError, unknown
from hepinfer.root.base import Checked
from hepinfer.root.cpp.formatting import Printf


class TStopwatch(Checked):
    def __init__(self) -> None:
        self.Start()

    def Reset(self) -> None:
        self._real = self._cpu = 0.0

    def Start(self, reset: bool = True) -> None:
        if reset:
            self.Reset()
        self._since: tuple[float, float] | None = (time.perf_counter(), time.process_time())

    def Continue(self) -> None:
        if self._since is None:
            self.Start(False)

    def Stop(self) -> None:
        if self._since is not None:
            self._real += time.perf_counter() - self._since[0]
            self._cpu += time.process_time() - self._since[1]
            self._since = None

    def RealTime(self) -> float:
        self.Stop()
        return self._real

    def CpuTime(self) -> float:
        self.Stop()
        return self._cpu

    def Print(self, option: str = "") -> None:
        minutes, seconds = divmod(int(self.RealTime()), 60)
        Printf("Real time %d:%02d:%02d, CP time %.3f", *divmod(minutes, 60), seconds, self.CpuTime())


class TBenchmark(Checked):
    def __init__(self) -> None:
        self._watches: dict[str, TStopwatch] = {}

    def _watch(self, name: str) -> TStopwatch:
        if name not in self._watches:
            raise InputError(unknown("benchmark", name, self._watches))
        return self._watches[name]

    def Start(self, name: str) -> None:
        self._watches.setdefault(name, TStopwatch()).Continue()

    def Stop(self, name: str) -> None:
        self._watch(name).Stop()

    def GetRealTime(self, name: str) -> float:
        return self._watch(name).RealTime()

    def GetCpuTime(self, name: str) -> float:
        return self._watch(name).CpuTime()

    def Show(self, name: str) -> None:
        times = self.GetRealTime(name), self.GetCpuTime(name)
        Printf("%-10s: Real Time = %6.2f seconds Cpu Time = %6.2f seconds", name, *times)

    Print = Show


class TSystem(Checked):
    def AccessPathName(self, path: str, mode: int = 0) -> bool:
        """As in ROOT, true if the path can NOT be reached."""
        return not os.access(path, mode)

    def ProcessEvents(self) -> bool:
        return False

    def Getenv(self, name: str) -> str | None:
        return os.environ.get(name)

    def BaseName(self, path: str) -> str:
        return os.path.basename(path)

    def WorkingDirectory(self) -> str:
        return os.getcwd()

    def mkdir(self, path: str, recursive: bool = False) -> int:
        try:
            (os.makedirs if recursive else os.mkdir)(path)
        except OSError:
            return -1
        return 0

    def Sleep(self, milliseconds: int) -> None:
        time.sleep(milliseconds / 1000)

    def Load(self, library: str) -> int:
        """ROOT's own libraries and RooUnfold need no loading here; compiled code cannot be loaded."""
        known = ("Physics", "MathCore", "MathMore", "Minuit", "Minuit2", "Matrix", "Hist", "Tree", "RooUnfold")
        if os.path.basename(library).removeprefix("lib").partition(".")[0] not in known:
            raise UnsupportedError(f"hepinfer.root cannot load the compiled library {library!r}; port its source")
        return 1


class TIter(Checked):
    """Each call gives the next object of a list, and None after the last."""

    def __init__(self, items: Any) -> None:
        self._items = items
        self.Reset()

    def Reset(self) -> None:
        self._rest = iter(self._items)

    def Next(self) -> Any:
        return next(self._rest, None)

    __call__ = Next


gBenchmark, gSystem = TBenchmark(), TSystem()
