"""What the command line and the analysis file share: their options, and all the plots of one unfolding."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hepinfer.errors import InputError
from hepinfer.unfolding.response import Response
from hepinfer.unfolding.result import PLOTS, UnfoldingResult
from hepinfer.unfolding.scan import scan_strength

UNSCANNED = ("criterion", "response_errors", "toys", "seed")  # arguments of `unfold` that a scan has no use for
SCANNED_BINS = 500  # beyond this, a scan of every statistic takes minutes


def check_options(options: Mapping[str, Any]) -> None:
    """Options that users write go to `unfold` as keywords, and must not take the place of its inputs."""
    for name in ("data", "response", "method", "background", "systematics"):
        if name in options:
            raise InputError(f"{name} is not an option of the method")


def figures(
    result: UnfoldingResult, data: Any, response: Response, method: Any, arguments: Mapping[str, Any]
) -> dict[str, Callable[[], Any]]:
    """Functions that draw, by name. `arguments` are the keywords that `unfold` was given."""
    measured = ~np.isnan(result.values.ravel())
    simulation = {"Simulation, scaled": response.truth * (np.nansum(result.values) / response.truth[measured].sum())}
    drawn: dict[str, Callable[[], Any]] = {kind: functools.partial(result.plot, kind, simulation) for kind in PLOTS}
    drawn["response"] = response.plot
    if result.criterion is not None and result.values.size <= SCANNED_BINS:
        kept = {name: value for name, value in arguments.items() if name not in UNSCANNED}
        kept |= {
            name: value for name, value in result.options.items() if isinstance(value, bool)
        }  # as defaults set them
        drawn["scan"] = lambda: scan_strength(data, response, method, **kept).plot()
    return drawn
