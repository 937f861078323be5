"""Commands that take a model: one definition of how they name, load and configure it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from hepinfer.cli import options


def _model(
    path: options.ModelFile,
    patch: options.Patch = None,
    measurement: options.Measurement = None,
    mass: options.Mass = None,
    option: options.FormatOption = None,
    poi: options.Poi = None,
    fix: options.Fix = None,
    bounds: options.Bounds = None,
    start: options.Start = None,
) -> Any:
    return options.configure(options.load(path, patch, measurement, mass, option), poi, fix, bounds, start)


def built_from(name: str, builder: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's parameter `name` by the parameters of `builder`, whose return value it then receives."""
    shared = inspect.signature(builder).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            built = builder(**{key: given.pop(key) for key in shared})
            command(**given, **{name: built})

        own = inspect.signature(command).parameters.values()
        listed = [item for parameter in own for item in (shared.values() if parameter.name == name else [parameter])]
        run.__signature__ = inspect.Signature([item.replace(kind=item.KEYWORD_ONLY) for item in listed])  # type: ignore[attr-defined]
        run.__annotations__ = {item.name: item.annotation for item in listed}
        return run

    return decorate


with_model = built_from("model", _model)
