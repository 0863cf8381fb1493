from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from voirdire.cli import shared, spending


def _print_template(wanted: bool) -> None:
    if wanted:
        from voirdire.suites.jury.trial.case_file import TEMPLATE

        print(TEMPLATE.read_text(encoding="utf-8"), end="")
        raise Exit


def trial(
    case: Annotated[Path, Argument(help="The case and its drafts, in a text or Word file.")],
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="MODEL", help="Such as ollama/NAME. Default: a small local one."),
    ] = None,
    draft: Annotated[
        list[Path] | None, Option(metavar="FILE", help="One more draft, in a text or Word file. Repeatable.")
    ] = None,
    jurors: Annotated[Path | None, Option(metavar="FILE", help="Your own jurors: id and background.")] = None,
    ballots: Annotated[int, Option(metavar="N", help="How often each juror votes on each draft.")] = 5,
    deliberate: Annotated[bool, Option(help="A jury also talks each draft over.")] = True,
    rounds: Annotated[int, Option(metavar="N", help="Rounds of talk before a jury is hung.")] = 3,
    out: Annotated[Path, Option(metavar="DIR", help="For the page and the stored replies.")] = Path("trial"),
    seed: Annotated[int, Option(metavar="N", help="Seeds the order of verdicts and of speakers.")] = 0,
    param: Annotated[list[str] | None, Option(metavar="K=V", help="Passed to the model. Repeatable.")] = None,
    concurrency: shared.Concurrency = None,
    fresh: shared.Fresh = False,
    reuse: shared.Reuse = False,
    column: shared.Renames = None,
    dry_run: spending.DryRun = False,
    budget: spending.Budget = None,
    as_json: shared.Json = False,
    template: Annotated[
        bool,
        Option("--template", callback=_print_template, is_eager=True, help="Print a case to start from."),
    ] = False,
) -> None:
    """Try drafts of a statement on simulated jurors. They do not predict a real jury."""
    from voirdire.api.trial import trial as hold

    shared.show(
        lambda: hold(
            case,
            model,
            drafts=draft or (),
            jurors=jurors,
            ballots=ballots,
            deliberate=deliberate,
            rounds=rounds,
            out=out,
            seed=seed,
            params=shared.parameters(param),
            concurrency=concurrency,
            fresh=fresh,
            reuse=reuse,
            dry_run=dry_run,
            budget=budget,
            columns=dict(shared.pairs("--column", column)),
        ),
        as_json,
    )
