"""hepinfer plugins"""

import json

import typer

from hepinfer.cli import options

app = typer.Typer()


@app.command()
def plugins(as_json: options.Json = False) -> None:
    """List the installed methods and formats, and where each came from."""
    from hepinfer.hooks.registry import installed
    from hepinfer.hooks.specs import HOOKS

    registry = installed()
    listed = {kind: {name: found.origin for name, found in registry.table(kind).items()} for kind in HOOKS}
    if as_json:
        print(json.dumps({"plugins": listed, "problems": registry.problems}, indent=2))
        return
    for kind, origins in listed.items():
        print(f"{kind.capitalize()}s")
        for name, origin in origins.items():
            print(f"  {name:24} {origin}")
    for problem in registry.problems:
        print(f"Problem: {problem}")
