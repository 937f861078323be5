"""hepinfer gof"""

from pathlib import Path
from typing import Annotated, Any

import typer

import hepinfer as hi
from hepinfer.cli import options
from hepinfer.cli.progress import toy_progress
from hepinfer.errors import InputError

app = typer.Typer()

Histogram = Annotated[str | None, typer.Option(metavar="FILE.root:NAME", help="A histogram with the same shape.")]
Prediction = Annotated[str | None, typer.Option(metavar="FILE.root:NAME", help="A histogram of predicted counts.")]


@app.command()
def gof(
    path: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or FILE.root:NAME for a histogram.")],
    test: Annotated[str, typer.Option(help="A goodness-of-fit test from `hepinfer plugins`.")] = "saturated",
    expected: Prediction = None,
    other: Histogram = None,
    patch: options.Patch = None,
    measurement: options.Measurement = None,
    mass: options.Mass = None,
    option: options.FormatOption = None,
    poi: options.Poi = None,
    fix: options.Fix = None,
    bounds: options.Bounds = None,
    start: options.Start = None,
    calculator: Annotated[str, typer.Option(help="auto, asymptotic or toys.")] = "auto",
    toys: options.Toys = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    as_json: options.Json = False,
    output: options.Output = None,
    plot: options.Plot = None,
) -> None:
    """Test the goodness of a model's fit, or compare two histograms."""
    given = {"expected": expected, "other": other}
    references: dict[str, Any] = {name: hi.read_histogram(location) for name, location in given.items() if location}
    if not references:
        data = options.configure(options.load(Path(path), patch, measurement, mass, option), poi, fix, bounds, start)
    elif any([patch, measurement, mass, option, poi, fix, bounds, start]):
        raise InputError("--expected and --other compare histograms, and go with none of a model's options")
    else:
        data = hi.read_histogram(path)
    with toy_progress() as bar:
        result = hi.gof(data, test, calculator, toys=toys, seed=seed, workers=workers, progress=bar, **references)
    options.show(result, as_json, output, plot)
