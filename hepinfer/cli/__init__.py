"""The `hepinfer` command. It is the only part of the package that prints."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys
import warnings
from typing import Annotated

import typer

from hepinfer import __version__
from hepinfer.cli import commands
from hepinfer.errors import HepinferError
from hepinfer.parallel.progress import terminal_bars


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hepinfer {__version__}")
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")]


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback()
    def hepinfer(version: Version = False) -> None:
        """Statistics for particle physics: fits, limits, intervals and unfolding."""

    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # collecting the libraries' objects would take a third of a short process
        gc.set_threshold(10_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may have no ± or σ
    with warnings.catch_warnings(), terminal_bars():
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
        try:
            build_app()(arguments, prog_name="hepinfer")
        except HepinferError as error:
            print(f"Error: {error}", file=sys.stderr)
            raise SystemExit(1) from None
