"""Level 1 questions made with no model, by blanking a date, a term or a body in a sentence.

Questions come in sets that share four options from one document, with each option the key of one question.
On a whole set, every rule that sees only the options scores exactly chance.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from voirdire.errors import InputError
from voirdire.suites.drafting import Brief, Desk, Draft, Drafter, interleaved, mixed
from voirdire.suites.policy.authoring.blanks import TASKS, Blank, blanks_in, is_shown, may_be_one_body
from voirdire.suites.policy.authoring.drafted import OPTIONS, question_draft, with_even_keys

# Periods in different units are offered together only within this range.
USUAL_DAYS = (5, 720)
# A longer document is taken in parts, which keeps the work linear and the options near their question.
LARGEST_POOL = 300
ASKED = {
    "en": "In {title}{section}, which {kind} fills the blank? “{stem}”",
    "zh": "根据《{title}》{section}，填入空白处的{kind}是哪一项？“{stem}”",
}
_KINDS = {"period": "期限", "date": "日期", "term": "术语", "body": "机构"}


def masking(brief: Brief) -> Drafter:
    mentions = _one_a_sentence(blanks_in(brief.documents), brief.seed)
    sets = mixed([found for pool in _pools(mentions) for found in _sets(mixed(pool, brief.seed))], brief.seed)
    sets = interleaved(sets, lambda found: (found[0].excerpt.title, found[0].kind))
    sets.sort(key=lambda found: -sum(bool(blank.stem) for blank in found))
    asked = [(blank, found) for found in sets for blank in found if blank.stem]
    if not asked:
        raise InputError(
            f"No document has {OPTIONS} different dates, defined terms or bodies that masking can use. It "
            "reads English and Chinese. Add documents, or name a model with -m."
        )

    async def draft(desk: Desk) -> Draft:
        blank, found = asked[desk.number]
        options = [blank.answer, *(other.answer for other in found if other is not blank)]
        return question_draft(blank.excerpt, _question(blank), options, blank.sentence, 1, TASKS[blank.kind])

    return Drafter(draft, len(asked), with_even_keys)


def _question(blank: Blank) -> str:
    title, section = blank.excerpt.title, blank.excerpt.section
    if blank.language == "zh":
        kind = _KINDS[blank.kind]
    else:
        kind, section = blank.kind, section and f" ({section})"
    return ASKED[blank.language].format(title=title, section=section, kind=kind, stem=blank.stem)


def _one_a_sentence(blanks: Sequence[Blank], seed: int) -> list[Blank]:
    """The same mentions, with one stem left to a sentence, and none that gives its answer away."""
    usable = mixed([blank for blank in blanks if blank.stem and not _shows(blank, blank)], seed)
    asked = set({(blank.excerpt.title, blank.sentence): blank for blank in usable}.values())
    return [blank if blank in asked else blank._replace(stem="") for blank in blanks]


def _pools(blanks: Sequence[Blank]) -> Iterator[list[Blank]]:
    """A document's mentions that can stand in for each other. Periods keep to one unit where they can."""
    for same_unit in (True, False):
        grouped = defaultdict(list)
        for blank in blanks:
            is_usual = isinstance(blank.value, float) and USUAL_DAYS[0] <= blank.value <= USUAL_DAYS[1]
            unit = blank.unit * (same_unit or not is_usual)
            grouped[blank.excerpt.title, blank.language, blank.kind, blank.style, unit].append(blank)
        blanks = []
        for pool in grouped.values():
            if len({blank.value for blank in pool}) < OPTIONS:
                blanks += pool
            else:
                yield from (pool[at : at + LARGEST_POOL] for at in range(0, len(pool), LARGEST_POOL))


def _sets(pool: Sequence[Blank]) -> Iterator[list[Blank]]:
    """Four mentions at a time. Where only two or three can be asked, the rest have no stem."""
    waiting = [blank for blank in pool if blank.stem]
    spare = [blank._replace(stem="") for blank in pool]
    while waiting:
        found = [waiting.pop()]
        for other in (*waiting, *spare):
            if len(found) < OPTIONS and all(_go_together(other, each) for each in found):
                found.append(other)
        # A lone question would show which answers tend to be asked about, and that is worth guessing.
        if len(found) == OPTIONS and found[1].stem:
            waiting = [blank for blank in waiting if blank not in found]
            spare.sort(key=lambda blank: any(blank.value == each.value for each in found))
            yield found


def _go_together(one: Blank, other: Blank) -> bool:
    if one.value == other.value or (one.kind == "body" and may_be_one_body(one.answer, other.answer)):
        return False
    return not _shows(one, other) and not _shows(other, one)


def _shows(asked: Blank, option: Blank) -> bool:
    return bool(asked.stem) and is_shown(option.answer, option.kind, _question(asked))
