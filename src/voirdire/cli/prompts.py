import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from voirdire.cli import shared


def prompts(
    suite: Annotated[str, Argument(help="A suite's name, or a file of questions.")],
    to: Annotated[Path, Option(metavar="FILE", help="A new .xlsx, .csv, .tsv or .jsonl file.")],
    data: Annotated[Path | None, Option(metavar="PATH", help="Other data for a named suite.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="The sample that `run --limit N` takes.")] = None,
    where: Annotated[list[str] | None, Option(metavar="K=V", help="Only that slice. Repeatable.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the sample and the order of options.")] = 0,
    repeats: Annotated[int, Option(metavar="N", help="Write each prompt this often, shuffled anew.")] = 1,
    column: shared.Renames = None,
    as_published: Annotated[bool, Option("--as-published", help="Follow the paper's protocol.")] = False,
    blind: Annotated[bool, Option("--blind", help="policy: hide the question.")] = False,
    system: Annotated[
        str | None, Option(metavar="FILE", help="intake: what stands above, or `none`.")
    ] = None,
    jurors: Annotated[Path | None, Option(metavar="FILE", help="jury: your own jurors.")] = None,
    severities: Annotated[Path | None, Option(metavar="FILE", help="jury: the charges' severities.")] = None,
    verdicts_only: Annotated[bool, Option("--verdicts-only", help="jury: ask for no reasons.")] = False,
    swap: Annotated[bool, Option("--swap", help="rights: also with other places and groups.")] = False,
    open_book: Annotated[bool, Option("--open-book", help="rights: also with the provisions.")] = False,
    # Taken only to be refused with the reason.
    turns: Annotated[int, Option(hidden=True)] = 0,
    deliberate: Annotated[bool, Option("--deliberate", hidden=True)] = False,
) -> None:
    """Write a suite's prompts for a chatbot with no API. `run -m replies/FILE` grades the filled file."""
    from voirdire.authoring import prompting

    options: dict[str, Any] = {"as_published": as_published, "blind": blind, "system": system, "turns": turns}
    options |= {"jurors": jurors, "severities": severities, "verdicts_only": verdicts_only}
    options |= {"deliberate": deliberate, "swap": swap, "open_book": open_book}
    written = prompting.prompts(
        suite,
        to=to,
        data=data,
        where=shared.slices(where),
        limit=limit,
        seed=seed,
        repeats=repeats,
        columns=dict(shared.pairs("--column", column)),
        **{name: value for name, value in options.items() if value},
    )
    print(
        f"Wrote {written.rows:,} prompts to {written.path}. Fill in the replies, then: {written.command}",
        file=sys.stderr,
    )
