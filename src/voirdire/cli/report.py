from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import voirdire
from voirdire.cli import shared
from voirdire.cli.suite_files import SuiteFiles
from voirdire.errors import VoirdireError

if TYPE_CHECKING:
    from voirdire.report.result import Result


def report(
    study: shared.Study = shared.STUDY,
    suite: shared.OnlySuite = None,
    model: shared.OnlyModels = None,
    to: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Also write a .md, .tex, .svg or .html file, or a folder. Repeatable."),
    ] = None,
    require: Annotated[
        list[str] | None,
        Option(
            metavar="BOUND", help="Exit 1 unless the whole interval meets it: 'intake.f2>=0.6'. Repeatable."
        ),
    ] = None,
    no_worse_than: Annotated[
        str | None, Option(metavar="MODEL", help="Exit 1 unless the other models are shown to be no worse.")
    ] = None,
    margin: Annotated[
        float | None, Option(metavar="X", help="How much worse they may be, such as 0.03. Default: 0.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="SUITE.METRIC", help="What to compare. Repeatable. Default: the headline metrics."),
    ] = None,
    baseline_study: Annotated[
        Path | None, Option(metavar="DIR", help="A saved study that holds that model. It is only read.")
    ] = None,
    suite_file: SuiteFiles = None,
    as_json: shared.Json = False,
) -> None:
    """Print the scores and comparisons, and write DIR/report.html."""
    failed: list[str] = []

    def work() -> "Result":
        result = voirdire.summarise(
            study,
            suite=suite,
            model=model,
            to=to or (),
            require=require,
            no_worse_than=no_worse_than,
            margin=margin,
            metric=metric,
            baseline_study=baseline_study,
        )
        # The summary has the reasons, unless it is JSON.
        failed.extend(
            str(check) if as_json else f"  {check.check}, for {check.model}"
            for check in result.checks
            if not check.passed
        )
        if result.runs:
            print(
                "Wrote", ", ".join(map(str, [study / "report.html", *(to or ())]))
            )  # `show` sends it to stderr
        return result

    try:
        shared.show(work, as_json)
    except Exit:
        if failed:
            raise VoirdireError("\n".join(["Not every check passed:", *failed])) from None
        raise
