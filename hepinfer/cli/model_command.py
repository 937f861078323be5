"""Commands that take a model: one definition of the options that load and configure it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import hepinfer as hi
from hepinfer.cli.options import assignments, number
from hepinfer.errors import InputError

Texts = list[str] | None


def built_from(name: str, builder: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Replace a function's parameter `name` by the parameters of `builder`, whose return value it then receives."""
    shared = inspect.signature(builder).parameters

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def run(**given: Any) -> Any:
            built = builder(**{key: given.pop(key) for key in shared})
            return command(**given, **{name: built})

        own = inspect.signature(command).parameters.values()
        listed = [item for parameter in own for item in (shared.values() if parameter.name == name else [parameter])]
        run.__signature__ = inspect.Signature([item.replace(kind=item.KEYWORD_ONLY) for item in listed])  # type: ignore[attr-defined]
        run.__annotations__ = {item.name: item.annotation for item in listed}
        return run

    return decorate


@dataclass(frozen=True)
class Loader:
    """Called with a path, it gives the model in that file."""

    patch: Annotated[
        Texts, typer.Option(metavar="FILE[:NAME]", help="A patch, or a patchset and its point. May repeat.")
    ] = None
    measurement: Annotated[str | None, typer.Option(help="The measurement to use, if the file has several.")] = None
    mass: Annotated[str | None, typer.Option(help="The value of $MASS in a datacard.")] = None
    option: Annotated[Texts, typer.Option(metavar="NAME=VALUE", help="An option of the model's format.")] = None

    def format_options(self) -> dict[str, Any]:
        named = {"measurement": self.measurement, "mass": self.mass}
        return {name: value for name, value in named.items() if value is not None} | assignments(self.option)

    def __call__(self, path: Path | str) -> Any:
        return hi.load(path, patch=self.patch or None, **self.format_options())


@dataclass(frozen=True)
class Settings:
    """Called with a model, it gives the model with these settings."""

    poi: Annotated[Texts, typer.Option(metavar="NAME", help="The parameter of interest.")] = None
    fix: Annotated[Texts, typer.Option(metavar="NAME[=VALUE]", help="Hold a parameter fixed.")] = None
    bounds: Annotated[Texts, typer.Option(metavar="NAME=LOW:HIGH", help="Bound a parameter.")] = None
    start: Annotated[Texts, typer.Option(metavar="NAME=VALUE", help="Start a parameter here.")] = None

    def __call__(self, model: Any) -> Any:
        fixed = assignments(self.fix)
        return model.configure(
            poi=self.poi or None,
            fix={name: number(value, "--fix") for name, value in fixed.items() if value},
            bounds={name: _bounds(name, text) for name, text in assignments(self.bounds).items()},
            start={name: number(value, "--start") for name, value in assignments(self.start).items()},
        ).configure(fix=[name for name, value in fixed.items() if not value])


def _bounds(name: str, text: str) -> tuple[float | None, float | None]:
    ends = text.split(":")
    if len(ends) != 2:
        raise InputError(f"--bounds needs NAME=LOW:HIGH, where an end may be empty, not {name}={text}")
    lower, upper = (number(end, "--bounds") if end.strip() else None for end in ends)
    return lower, upper


def given_options(group: Loader | Settings) -> list[str]:
    return [name for name, value in vars(group).items() if value]


def with_model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Supply the parameters `load` and `configure`."""
    return built_from("load", Loader)(built_from("configure", Settings)(command))


@with_model_options
def _model(
    path: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file in any installed format.")],
    load: Loader,
    configure: Settings,
) -> Any:
    return configure(load(path))


with_model = built_from("model", _model)
