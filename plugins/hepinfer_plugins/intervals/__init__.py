"""The built-in interval methods."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_interval_methods() -> dict[str, Any]:
    return {}
