"""hepinfer port"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hepinfer.errors import InputError

app = typer.Typer()


@app.command()
def port(
    macro: Annotated[Path, typer.Argument(metavar="MACRO", help="A ROOT macro in C++.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the Python here, not to stdout.")] = None,
) -> None:
    """Translate a ROOT macro into Python. What cannot be translated is listed by line, and the exit status is 1."""
    from hepinfer.io.atomic import write_text
    from hepinfer.root.port import port as port_file

    ported = port_file(macro)
    if output is None:
        typer.echo(ported.python.encode(), nl=False)  # Python reads its sources as UTF-8, whatever the locale
    elif output.exists() and output.samefile(macro):
        raise InputError(f"the output {output} would overwrite the macro")
    else:
        write_text(output, ported.python)
    for line, reason in ported.problems:
        print(f"{macro}:{line}: {reason}", file=sys.stderr)
    if ported.problems:
        print(
            f"Not translated: {len(ported.problems)}. The output stops at the first that it reaches.", file=sys.stderr
        )
        raise typer.Exit(1)
    if ported.entry is None:
        print(f"Note: {macro} has no function named {macro.stem}, so running the output calls none.", file=sys.stderr)
