"""The provisions of the user's instruments. Every real citation in a draft is one of these."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from voirdire.suites.drafting import Excerpt

SHORTEST_BYTES, LONGEST_BYTES = 60, 4000
_NUMBERED = re.compile(r"(?i)(?:section|sec\.|article|art\.|rule|clause|§) ?[\dIVXLC]|第\w+[条條]")
_PARAGRAPH = re.compile(r"^(\d{1,3})\. ", re.MULTILINE)


def provisions_of(documents: Sequence[Excerpt]) -> list[Excerpt]:
    """Whole articles, or the numbered paragraphs of a document that has none, as in a general comment."""
    found = []
    for _, file in groupby(documents, lambda excerpt: excerpt.file):
        excerpts = list(file)
        found += list(_articles(excerpts)) or _paragraphs(excerpts)
    # A number that comes twice, as in a table of contents or an annex, names the longer text.
    by_cite = {cite(each): each for each in sorted(found, key=lambda each: len(each.text))}
    return [each for each in found if by_cite[cite(each)] is each]


def is_usable(provision: Excerpt) -> bool:
    return SHORTEST_BYTES <= len(provision.text.encode()) <= LONGEST_BYTES


def cite(provision: Excerpt) -> str:
    return f"{provision.title}, {provision.section}"


def cite_past_the_end(like: Excerpt, provisions: Sequence[Excerpt]) -> str | None:
    """A citation like this one, and its alone, that its instrument lacks. None unless it uses figures."""
    numbers = [re.search(r"\d+", each.section) for each in provisions if each.title == like.title]
    if not (own := re.search(r"\d+", like.section)):
        return None
    last = max(int(number[0]) for number in numbers if number)
    return cite(like._replace(section=like.section.replace(own[0], str(last + int(own[0])), 1)))


def _articles(excerpts: Sequence[Excerpt]) -> Iterator[Excerpt]:
    for section, group in groupby(excerpts, lambda excerpt: excerpt.section):
        parts = list(group)
        if _NUMBERED.match(section):
            yield parts[0]._replace(text="\n".join(part.text for part in parts))


def _paragraphs(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    _, *pieces = _PARAGRAPH.split("\n".join(excerpt.text for excerpt in excerpts))
    return [
        excerpts[0]._replace(section=f"para. {number}", text=text.strip())
        for number, text in zip(pieces[::2], pieces[1::2], strict=True)
    ]
