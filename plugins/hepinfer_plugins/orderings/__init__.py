"""The built-in ordering rules."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_ordering_rules() -> dict[str, Any]:
    return {}
