"""ROOT::Math::MinimizerOptions."""

from hepinfer.root.base import Checked, parse_options


class MinimizerOptions(Checked):
    """The settings of MIGRAD, for the fits that come to it."""

    strategy, tolerance, calls = 1, 0.01, 0

    @classmethod
    def SetDefaultMinimizer(cls, name: str, algorithm: str = "") -> None:
        parse_options(f"{name} {algorithm or ''}", "MINUIT MINUIT2 TMINUIT MIGRAD MINIMIZE", "SetDefaultMinimizer")

    @classmethod
    def SetDefaultStrategy(cls, strategy: int) -> None:
        cls.strategy = strategy

    @classmethod
    def SetDefaultTolerance(cls, tolerance: float) -> None:
        cls.tolerance = tolerance

    @classmethod
    def SetDefaultMaxFunctionCalls(cls, calls: int) -> None:
        cls.calls = calls
