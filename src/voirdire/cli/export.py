import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import voirdire
from voirdire.cli import shared
from voirdire.cli.suite_files import SuiteFiles


def export(
    to: Annotated[Path, Option(metavar="FILE", help="Ends in .jsonl, .csv, .xlsx or .parquet.")],
    study: shared.Study = shared.STUDY,
    suite: shared.OnlySuite = None,
    model: shared.OnlyModels = None,
    judge: Annotated[
        str | None, Option("--judge", metavar="JUDGE", help="Whose grades. Default: the latest judge's.")
    ] = None,
    suite_file: SuiteFiles = None,
) -> None:
    """Write a row for each item and repeat."""
    print(f"Wrote {voirdire.export(study, to=to, suite=suite, model=model, judge=judge)}", file=sys.stderr)
