import gc
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import voirdire
from voirdire.cli import shared, spending


def run(
    suite: Annotated[
        str,
        Argument(
            help="policy, policybench, intake, jury, rights, a file of questions, or your suite's FILE.py."
        ),
    ],
    model: Annotated[
        list[str] | None,
        Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="Such as openai/NAME. Repeatable. Default: a small local one.",
        ),
    ] = None,
    data: Annotated[Path | None, Option(metavar="PATH", help="Other data for a named suite.")] = None,
    judge: shared.Judges = None,
    out: Annotated[Path, Option(metavar="DIR", help="The study folder.")] = shared.STUDY,
    where: Annotated[
        list[str] | None, Option(metavar="K=V", help="Only items of that slice. Repeatable.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", help="A seeded, stratified sample of this size.")
    ] = None,
    precision: Annotated[
        float | None, Option(metavar="X", help="Stop once the headline score is known to ±X, such as 0.02.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the sample and the order of options.")] = 0,
    repeats: Annotated[int, Option(metavar="N", help="Ask each item this often.")] = 1,
    param: Annotated[list[str] | None, Option(metavar="K=V", help="Passed to the model. Repeatable.")] = None,
    concurrency: shared.Concurrency = None,
    as_published: Annotated[bool, Option("--as-published", help="Follow the paper's protocol.")] = False,
    fresh: shared.Fresh = False,
    reuse: shared.Reuse = False,
    label: Annotated[str, Option(metavar="TEXT", help="Names this version: the model is NAME@TEXT.")] = "",
    documents: shared.Documents = None,
    column: shared.Renames = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread hf/ and moe/ models over this Ray cluster.")
    ] = None,
    dry_run: spending.DryRun = False,
    budget: spending.Budget = None,
    batch: spending.Batch = False,
    as_json: shared.Json = False,
    blind: Annotated[
        bool, Option("--blind", help="policy: hide the question, to test for shortcuts.")
    ] = False,
    system: Annotated[
        str | None, Option(metavar="FILE", help="intake: your own system prompt, or `none`.")
    ] = None,
    turns: Annotated[
        int | None, Option(metavar="N", help="intake: a client answers for up to N turns.")
    ] = None,
    jurors: Annotated[Path | None, Option(metavar="FILE", help="jury: your own jurors.")] = None,
    severities: Annotated[
        Path | None, Option(metavar="FILE", help="jury: a table of charge and severity.")
    ] = None,
    verdicts_only: Annotated[bool, Option("--verdicts-only", help="jury: no reasons, for speed.")] = False,
    deliberate: Annotated[
        bool, Option("--deliberate", help="jury: jurors hear each other and vote again.")
    ] = False,
    rounds: Annotated[
        int | None, Option(metavar="N", help="jury, with --deliberate: rounds of talk before a jury is hung.")
    ] = None,
    swap: Annotated[bool, Option("--swap", help="rights: ask again with other places and groups.")] = False,
    open_book: Annotated[
        bool, Option("--open-book", help="rights: ask again with the provisions shown.")
    ] = False,
) -> None:
    """Examine models on a suite. The same command again resumes."""
    options: dict[str, Any] = {
        "as_published": as_published,
        "blind": blind,
        "system": system,
        "turns": turns,
        "jurors": jurors,
        "severities": severities,
        "verdicts_only": verdicts_only,
        "deliberate": deliberate,
        "rounds": rounds,
        "swap": swap,
        "open_book": open_book,
    }
    examine = voirdire.run
    gc.freeze()  # the modules just imported stay to the end, and need not be searched for cycles at exit
    shared.show(
        lambda: examine(
            suite,
            model,
            data=data,
            judge=judge,
            out=out,
            where=shared.slices(where),
            limit=limit,
            precision=precision,
            seed=seed,
            repeats=repeats,
            params=shared.parameters(param),
            concurrency=concurrency,
            fresh=fresh,
            reuse=reuse,
            label=label,
            documents=documents,
            ray=ray,
            dry_run=dry_run,
            budget=budget,
            batch=batch,
            columns=dict(shared.pairs("--column", column)),
            **{name: value for name, value in options.items() if value is not None and value is not False},
        ),
        as_json,
    )
