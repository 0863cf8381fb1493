"""Questions that stand twice, and whether their keys agree."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from voirdire.files.tables import folded
from voirdire.suites.auditing.duplicates import DUPLICATE, NEAR_DUPLICATE, Words, are_near, near_pairs, words
from voirdire.suites.auditing.findings import Check, Finding, Spot
from voirdire.suites.choices import letters
from voirdire.suites.policy.question import Question

CONFLICT = Check(
    "conflicting_keys",
    "error",
    "The same question has different keys",
    "One of them is wrong. Correct it, or word the questions so that the difference is plain.",
    "all",
)
NEAR_CONFLICT = Check(
    "near_duplicate_keys_differ",
    "warning",
    "Nearly the same question has different keys",
    "Check that the words that differ really change the answer.",
)
_GRAVEST_FIRST = (CONFLICT, DUPLICATE, NEAR_DUPLICATE, NEAR_CONFLICT)

# One of these, or a number, makes another question of the same words. `t` is what is left of "n't".
_DECIDING = re.compile(
    r"-?\d.*|not|no|t|cannot|never|non|neither|nor|except|without|unless|only|all|always|incorrect|false|least"
    r"|before|after|one|two|three|four|five|six|seven|eight|nine|ten|first|second|third"
    r"|[不无未非否没仅只均错除前后一二两三四五六七八九十百千万亿<>≤≥]"
)
_FILLER = re.compile(
    r"an|the|of|in|to|on|for|by|under|per|that|which|what|is|are|does|do|please|exactly|following|these|this"
    r"|according|[的了之吗呢请问是哪个项些什么]"
)


class _Parts(NamedTuple):
    source: str
    context: Words
    stem: Words
    """Without the source's title, which can be most of a question."""
    right: frozenset[str]
    wrong: frozenset[str]
    is_open: bool


def repeats(questions: Sequence[Question]) -> Iterator[Finding]:
    split = [_parts(question) for question in questions]
    # A stock stem ("Which is true?") has too many twins to meet them all, so whole questions are tried too.
    wholes = [
        (
            *own.context,
            *own.stem,
            *words(" ".join(sorted(own.right | own.wrong))) * (not own.is_open),
            own.source,
        )
        for own in split
    ]
    worst: dict[int, tuple[int, int]] = {}
    for a, b in {*near_pairs([own.stem for own in split]), *near_pairs(wholes)}:
        if check := _verdict(split[a], split[b]):
            found = _GRAVEST_FIRST.index(check), a
            worst[b] = min(worst.get(b, found), found)
    spots = defaultdict(list)
    for later, (rank, first) in sorted(worst.items()):
        spots[rank].append(Spot((questions[first].id, questions[later].id)))
    for rank, check in enumerate(_GRAVEST_FIRST):
        yield from check.at(spots[rank])


def _parts(question: Question) -> _Parts:
    whole, title = words(question.text), " ".join(words(question.source))
    stem = tuple(f" {' '.join(whole)} ".replace(f" {title} ", " ").split()) or whole
    keyed = "".join(question.keys)
    if question.options:
        right = {folded(text) for at, text in enumerate(question.options) if letters([at]) in keyed}
        wrong = set(map(folded, question.options)) - right
    else:
        right = {folded(keyed)}
        wrong = {"true", "false"} - right if question.kind == "true_false" else set()
    is_open = question.kind == "open"
    return _Parts(title, words(question.context), stem, frozenset(right), frozenset(wrong), is_open)


def _verdict(a: _Parts, b: _Parts) -> Check | None:
    if a.is_open != b.is_open or not (are_near(a.stem, b.stem) and are_near(a.context, b.context)):
        return None
    changes = [*_changes(a.stem, b.stem), *_changes(a.context, b.context)]
    if any(_DECIDING.fullmatch(word) for old, new in changes for word in set(old) ^ set(new)):
        return None
    # The model is told the source, and two sources may answer one question differently.
    one_source = a.source == b.source or not (a.source and b.source)
    if a.right & b.wrong or b.right & a.wrong:
        if not one_source:
            return None
        # "All of the above" and its kin change their meaning with the other options.
        one_list = a.right | a.wrong == b.right | b.wrong
        return CONFLICT if one_list and all(map(_is_slight, changes)) else NEAR_CONFLICT
    if a.is_open and one_source and not changes and a.right != b.right:
        return NEAR_DUPLICATE if _same_answer(a, b) else NEAR_CONFLICT
    if not _same_answer(a, b) or not (
        one_source or (len(a.wrong) > 1 and a.wrong == b.wrong and not changes)
    ):
        return None
    return NEAR_DUPLICATE if changes or a.wrong != b.wrong else DUPLICATE


def _same_answer(a: _Parts, b: _Parts) -> bool:
    return are_near(words(" ".join(sorted(a.right))), words(" ".join(sorted(b.right))))


def _changes(a: Words, b: Words) -> list[tuple[Words, Words]]:
    """Each stretch of `a` that is not in `b`, with what stands there in its place."""
    if a == b:
        return []
    changes, end_a, end_b = [], 0, 0
    for block in Indel.editops(a, b).as_matching_blocks():
        if (block.a, block.b) != (end_a, end_b):
            changes.append((a[end_a : block.a], b[end_b : block.b]))
        end_a, end_b = block.a + block.size, block.b + block.size
    return changes


def _is_slight(change: tuple[Words, Words]) -> bool:
    return all(_FILLER.fullmatch(word) for side in change for word in side)
