"""The built-in ordering rules."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_ordering_rules() -> dict[str, Any]:
    from hepinfer_plugins.orderings import rules

    return {
        "likelihood-ratio": rules.likelihood_ratio,
        "probability": rules.probability,
        "shortest": rules.shortest,
        "central": rules.central,
        "upper": rules.upper,
        "lower": rules.lower,
    }
