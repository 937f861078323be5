"""The built-in model formats."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_model_formats() -> dict[str, Any]:
    return {}
