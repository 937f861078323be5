"""The built-in unfolding algorithms."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_unfolders() -> dict[str, Any]:
    return {}
