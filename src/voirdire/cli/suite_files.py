"""`--suite-file`, for the commands that read a study."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

import voirdire


def _load(context: typer.Context, files: list[str] | None) -> list[str] | None:
    if not context.resilient_parsing:  # completing a command line runs nothing
        with redirect_stdout(sys.stderr):
            for file in files or ():
                voirdire.load_suite(file)
    return files


SuiteFiles = Annotated[
    list[str] | None,
    typer.Option(
        "--suite-file",
        metavar="FILE.py",
        callback=_load,
        help="The file of your own suite that the study was run with. It is executed. Repeatable.",
    ),
]
