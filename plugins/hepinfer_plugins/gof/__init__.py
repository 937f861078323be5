"""The built-in goodness-of-fit tests."""

from typing import Any

import hepinfer as hi


@hi.hookimpl
def hepinfer_gof_tests() -> dict[str, Any]:
    return {}
