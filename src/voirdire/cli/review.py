import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from voirdire.cli import shared
from voirdire.errors import InputError


def review(
    subject: Annotated[
        str,
        Argument(
            metavar="SUITE_FILE_OR_STUDY",
            help="A suite or a file of questions, to review items. A study's folder, to review replies.",
        ),
    ],
    to: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The new page (review.html). With --labels: the validated set, or the replies' labels.",
        ),
    ] = None,
    labels: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Merge a file that a reviewer saved, or a folder of them. Repeatable."),
    ] = None,
    data: Annotated[Path | None, Option(metavar="PATH", help="Other data for a named suite.")] = None,
    severities: Annotated[
        Path | None, Option(metavar="FILE", help="jury: a table of charges and their severities.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", help="A random sample. Without it: all items, or 100 replies.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the sample.")] = 0,
    approval: Annotated[
        float | None, Option(metavar="SHARE", help="The share of its reviewers that an item needs: 0.67.")
    ] = None,
    suite: shared.OnlySuite = None,
    model: shared.OnlyModels = None,
    column: shared.Renames = None,
    as_json: shared.Json = False,
) -> None:
    """Write a page on which people check items or a judge's grades, or merge their labels."""
    from voirdire.api import reviewing
    from voirdire.report.terminal import printable

    columns = dict(shared.pairs("--column", column))
    what: dict[str, Any] = {
        "data": data,
        "columns": columns,
        "severities": severities,
        "suite": suite,
        "model": model,
    }
    if labels:
        merged = reviewing.merge_reviews(subject, labels=labels, to=to, approval=approval, **what)
        print(json.dumps(merged.to_dict(), ensure_ascii=False) if as_json else merged)
        raise Exit(0 if merged.complete else 1)
    if approval is not None:
        raise InputError("--approval is for merging. Name the reviewers' files with --labels.")
    page = reviewing.review(subject, to=to or "review.html", limit=limit, seed=seed, **what)
    closing = "To merge their files, run this command again with --labels FILE in place of --to."
    print(json.dumps(page.to_dict(), ensure_ascii=False) if as_json else printable(f"{page}\n{closing}"))
