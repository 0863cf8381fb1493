import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def template(
    suite: Annotated[str, Argument(help="questions, policy, intake, jury, jurors or rights.")],
    to: Annotated[
        Path,
        Option(metavar="FILE", help="A new .xlsx or .jsonl file. Questions and jurors may also be .csv."),
    ],
) -> None:
    """Write a filled example of a suite's data to start from."""
    from voirdire.authoring import templates

    path = templates.template(suite, to=to)
    usage = templates.format_for(suite).usage.format(shlex.quote(str(path)))
    print(
        f"Wrote {path}. Put your own rows in place of its examples, then: {usage} -m MODEL", file=sys.stderr
    )
