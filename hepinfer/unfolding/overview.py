"""All the plots of one unfolding, for the command line and the analysis file."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hepinfer.unfolding.response import Response
from hepinfer.unfolding.result import PLOTS, UnfoldingResult
from hepinfer.unfolding.scan import scan_strength

SCANNED_BINS = 500  # beyond this, a scan of every statistic takes minutes


def figures(
    result: UnfoldingResult, data: Any, response: Response, method: Any, arguments: Mapping[str, Any]
) -> dict[str, Callable[[], Any]]:
    """Functions that draw, by name. `arguments` are the keywords that `unfold` was given."""
    measured = ~np.isnan(result.values.ravel())
    simulation = {"Simulation, scaled": response.truth * (np.nansum(result.values) / response.truth[measured].sum())}
    drawn: dict[str, Callable[[], Any]] = {kind: functools.partial(result.plot, kind, simulation) for kind in PLOTS}
    drawn["response"] = response.plot
    if result.criterion is not None and result.values.size <= SCANNED_BINS:
        kept = {
            name: value for name, value in arguments.items() if name not in ("criterion", "response_errors", "toys")
        }
        drawn["scan"] = lambda: scan_strength(data, response, method, **kept).plot()
    return drawn
