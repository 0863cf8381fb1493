import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from voirdire.cli import shared


def audit(
    suite: Annotated[
        str,
        Argument(
            metavar="SUITE_OR_FILE",
            help="policy, policybench, intake, jury, jurors, rights, a file of questions, or a study.",
        ),
    ],
    data: Annotated[Path | None, Option(metavar="PATH", help="Other data for a named suite.")] = None,
    study: Annotated[
        Path | None, Option(metavar="DIR", help="Also list where this study's models agree against the key.")
    ] = None,
    clean: Annotated[Path | None, Option(metavar="FILE", help="Write the sound items to a new file.")] = None,
    whole: Annotated[
        bool, Option("--all", help="List every row, not the first few of each finding.")
    ] = False,
    column: shared.Renames = None,
    severities: Annotated[
        Path | None, Option(metavar="FILE", help="jury: a table of charges and their severities.")
    ] = None,
    as_json: shared.Json = False,
) -> None:
    """Check whether a benchmark measures anything. Exits with 1 if it has errors."""
    from voirdire.api import auditing

    columns = dict(shared.pairs("--column", column))
    found = auditing.audit(suite, data=data, study=study, clean=clean, columns=columns, severities=severities)
    print(json.dumps(found.to_dict(), ensure_ascii=False) if as_json else found.text(whole=whole))
    raise Exit(0 if found.passed else 1)
