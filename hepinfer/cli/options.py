"""Options that several commands share, and what they turn into."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import hepinfer as hi
from hepinfer.errors import InputError

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file in any installed format.")]
Patch = Annotated[list[str] | None, typer.Option(help="patch.json or patchset.json:NAME. Repeat to apply several.")]
Measurement = Annotated[str | None, typer.Option(help="The measurement to use, if the file has several.")]
Mass = Annotated[str | None, typer.Option(help="The value of $MASS in a datacard.")]
FormatOption = Annotated[
    list[str] | None, typer.Option("--option", metavar="NAME=VALUE", help="An option of the model's format.")
]
Poi = Annotated[list[str] | None, typer.Option(help="The parameter of interest.")]
Fix = Annotated[list[str] | None, typer.Option(metavar="NAME[=VALUE]", help="Hold a parameter fixed.")]
Bounds = Annotated[list[str] | None, typer.Option(metavar="NAME=LOW:HIGH", help="Bound a parameter.")]
Start = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Start a parameter here.")]
Level = Annotated[float, typer.Option("--cl", help="The confidence level, between 0 and 1.")]
Calculator = Annotated[str, typer.Option(help="auto, exact, asymptotic or toys.")]
Toys = Annotated[int | None, typer.Option(help="Toys per hypothesis.")]
Seed = Annotated[int, typer.Option(help="The seed of the toys.")]
Workers = Annotated[str | None, typer.Option(help="A number of local workers, or a Dask scheduler's address.")]
Checkpoint = Annotated[
    Path | None, typer.Option(help="Keep the toys in this file, to continue, extend or merge the run.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Save the result to this file.")]
Plot = Annotated[Path | None, typer.Option(help="Save the plot to this file (.png, .pdf or .svg).")]


def number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number, not {text!r}") from None


def assignments(texts: list[str] | None) -> dict[str, str]:
    """NAME=VALUE pairs; a bare NAME has an empty value."""
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts or ())}


def _bounds(name: str, text: str) -> tuple[float | None, float | None]:
    ends = text.split(":")
    if len(ends) != 2:
        raise InputError(f"--bounds needs NAME=LOW:HIGH, where an end may be empty, not {name}={text}")
    lower, upper = (number(end, "--bounds") if end.strip() else None for end in ends)
    return lower, upper


def configure(
    model: Any, poi: list[str] | None, fix: list[str] | None, bounds: list[str] | None, start: list[str] | None
) -> Any:
    """Apply --poi, --fix, --bounds and --start."""
    fixed = assignments(fix)
    return model.configure(
        poi=poi or None,
        fix={name: number(value, "--fix") for name, value in fixed.items() if value},
        bounds={name: _bounds(name, text) for name, text in assignments(bounds).items()},
        start={name: number(value, "--start") for name, value in assignments(start).items()},
    ).configure(fix=[name for name, value in fixed.items() if not value])


def load(
    path: Path, patch: list[str] | None, measurement: str | None, mass: str | None, option: list[str] | None = None
) -> Any:
    """Apply --patch, --measurement, --mass and --option."""
    options = {name: value for name, value in (("measurement", measurement), ("mass", mass)) if value is not None}
    return hi.load(path, patch=patch or None, **options | assignments(option))


def show(result: Any, as_json: bool, output: Path | None = None, plot: Path | None = None) -> None:
    """Apply --json, --output and --plot. The result is printed first, so that a bad path does not lose it."""
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if output is not None:
        result.save(output)
    if plot is not None:
        hi.save_figure(result.plot(), plot)
