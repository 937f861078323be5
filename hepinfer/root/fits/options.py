"""ROOT::Math::MinimizerOptions."""

from hepinfer.root.base import Checked, parse_options


class MinimizerOptions(Checked):
    """These choose ROOT's way to a minimum. `Fit` has its own, and needs none of them."""

    @classmethod
    def SetDefaultMinimizer(cls, name: str, algorithm: str = "") -> None:
        parse_options(f"{name} {algorithm or ''}", "MINUIT MINUIT2 TMINUIT MIGRAD MINIMIZE", "SetDefaultMinimizer")

    @staticmethod
    def SetDefaultStrategy(setting: float) -> None:
        """Accepted, and without effect."""

    SetDefaultTolerance = SetDefaultMaxFunctionCalls = SetDefaultStrategy
