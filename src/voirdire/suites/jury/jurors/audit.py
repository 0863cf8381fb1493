"""The audit of a set of jurors: can it show what their politics do?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from voirdire.suites.auditing.duplicates import repeated, words
from voirdire.suites.auditing.findings import Check, Checks, Finding, Spot
from voirdire.suites.formats import Entry
from voirdire.suites.jury.authoring.audit import UNRATED
from voirdire.suites.jury.case import Juror

SAME_JUROR = Check(
    "same_juror",
    "error",
    "One background is rated in two ways",
    "The model sees only the background, so any gap between them is noise. Rewrite one, or make them agree.",
    "all",
)
ONE_SIDED = Check(
    "one_sided_ideology",
    "warning",
    "The jurors do not come from both sides of politics",
    "A juror's politics cannot be told from the model's. Add jurors below 0 and above it.",
)


def check(entries: Sequence[Entry[Juror]]) -> Iterator[Finding]:
    by_ideology, by_background = defaultdict(list), defaultdict(list)
    for juror in (entry.content for entry in entries):
        by_ideology[juror.ideology].append(juror)
        by_background[words(juror.background)].append(juror)
    yield from SAME_JUROR.at(
        Spot(tuple(juror.id for juror in alike))
        for alike in by_background.values()
        if len({juror.ideology for juror in alike} - {None}) > 1
    )
    # Jurors who differ in a few words and in their ideology are a contrast, and no fault.
    for peers in by_ideology.values():
        yield from repeated([juror.id for juror in peers], [juror.background for juror in peers])
    yield from UNRATED.at(Spot((juror.id,), "ideology") for juror in by_ideology.get(None, ()))
    rated = [ideology for ideology in by_ideology if ideology is not None]
    if rated and min(rated) * max(rated) >= 0:
        yield ONE_SIDED.says(f"ideology runs from {min(rated):g} to {max(rated):g}", None)


# No score is a mean of jurors alone, so they have no slices and no smallest difference.
AUDIT = Checks(check=check, items=lambda _: [], item_noun="jurors", compared="")
