"""ROOT's graphics. Objects only record what to draw; matplotlib is imported when a canvas is saved or shown."""

import importlib
from typing import Any

from hepinfer.root.graphics.colours import CONSTANTS

_MODULES = {
    "graphics.attributes": "TAttAxis TAttFill TAttLine TAttMarker TAttText",
    "graphics.boxes": "TLegend TLegendEntry TPave TPaveLabel TPaveText",
    "graphics.colours": "TColor",
    "graphics.pads": "TCanvas TFrame TPad draw_fitted screen",
    "graphics.ratio": "TRatioPlot",
    "graphics.shapes": "TArc TArrow TBox TEllipse TGaxis TLatex TLine TMarker TPolyLine TPolyMarker TText",
    "graphics.stack": "THStack",
    "graphics.statistics": "TPaveStats",
    "graphics.style": "TStyle gStyle",
    "cpp.formatting": "Error Form Info Printf Warning",
    "cpp.system": "TBenchmark TIter TStopwatch gBenchmark gSystem",
    "cpp.strings": "TString",
    "cpp": "std",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
NAMES = (*(name for name in _HOMES if not name.startswith(("draw", "screen"))), *CONSTANTS, "gPad")


def __getattr__(name: str) -> Any:
    if name == "gPad":
        return __getattr__("screen").pad
    if name in CONSTANTS:
        return CONSTANTS[name]
    if name not in _HOMES:
        raise AttributeError(name)
    globals()[name] = getattr(importlib.import_module(f"hepinfer.root.{_HOMES[name]}"), name)
    return globals()[name]
