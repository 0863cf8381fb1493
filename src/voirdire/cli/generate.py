import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from voirdire.cli import shared, spending
from voirdire.errors import VoirdireError


def generate(
    suite: Annotated[str, Argument(help="policy, intake, jury or rights.")],
    to: Annotated[Path, Option(metavar="FILE", help="A new .jsonl or .xlsx file.")],
    model: Annotated[
        list[str] | None,
        Option(
            "--model", "-m", metavar="MODEL", help="Repeatable: models write in turn and check each other."
        ),
    ] = None,
    count: Annotated[
        int | None, Option(metavar="N", help="How many to keep. Default: 20, or all that the material gives.")
    ] = None,
    documents: Annotated[
        Path | None, Option(metavar="FOLDER", help="policy: the policies. rights: the instruments.")
    ] = None,
    data: Annotated[
        Path | None,
        Option(metavar="FILE", help="intake: your complete queries. jury: cases whose verdicts to reuse."),
    ] = None,
    level: Annotated[list[int] | None, Option(metavar="N", help="policy: 1, 2 or 3. Repeatable.")] = None,
    domain: Annotated[
        list[str] | None, Option(metavar="TEXT", help="intake: an area of law. Repeatable.")
    ] = None,
    jurisdiction: Annotated[
        list[str] | None, Option(metavar="TEXT", help="intake, jury, rights: a place. Repeatable.")
    ] = None,
    attempts: Annotated[
        int | None, Option(metavar="N", help="The most drafts to pay for. Default: 3 x count + 10.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the stored replies.")] = Path("drafts"),
    seed: Annotated[int, Option(metavar="N", help="Another seed gives other drafts.")] = 0,
    param: Annotated[
        list[str] | None, Option(metavar="K=V", help="Passed to the models. Repeatable.")
    ] = None,
    concurrency: shared.Concurrency = None,
    budget: spending.Budget = None,
    fresh: shared.Fresh = False,
    reuse: shared.Reuse = False,
    column: shared.Renames = None,
    as_json: shared.Json = False,
) -> None:
    """Draft a benchmark for a suite. With no model, `policy` masks dates, terms and bodies."""
    from voirdire.api.generating import generate as draft

    try:
        with redirect_stdout(sys.stderr):  # the user's own application may print
            result = draft(
                suite,
                model,
                to=to,
                count=count,
                documents=documents,
                data=data,
                level=level or (),
                domain=domain or (),
                jurisdiction=jurisdiction or (),
                attempts=attempts,
                out=out,
                seed=seed,
                params=shared.parameters(param),
                concurrency=concurrency,
                budget=budget,
                fresh=fresh,
                reuse=reuse,
                columns=dict(shared.pairs("--column", column)),
            )
    except KeyboardInterrupt:
        raise VoirdireError(
            "Interrupted. What had arrived is stored. To go on, run the command again without any --fresh; "
            "for python/, add --reuse."
        ) from None
    print(json.dumps(result.to_dict(), ensure_ascii=False) if as_json else result)
    raise Exit(0 if result.complete else 1)
