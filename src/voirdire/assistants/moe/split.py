"""Splits questions by source document, with duplicates and shared contexts kept on one side."""

from collections import defaultdict
from collections.abc import Sequence, Set
from typing import NamedTuple

from msgspec import Struct

from voirdire.errors import InputError
from voirdire.files.tables import heading
from voirdire.hashing import digest
from voirdire.suites.policy.question import Question
from voirdire.suites.policy.questions_file import LONGEST_INSTRUCTION


class Parts(NamedTuple):
    training: list[Question]
    validation: list[Question]
    test: list[Question]


class Split(Struct, frozen=True):
    """What a folder keeps of its split: the ids that were used, and no question's text."""

    training: list[str]
    validation: list[str]
    test: list[str]
    seen: list[str]
    """The own `marks` of every question on the training or validation side, sampled or not."""


class Marks(NamedTuple):
    """Two questions are related, in whatever file, if one has a mark that the other seeks."""

    own: list[str]
    sought: list[str]


def marks(question: Question) -> Marks:
    """Relates duplicates, questions of one source, and those of one long context unless both name a source.

    Folders store the digests, so those of a kind of mark must never change.
    """
    asked, options = heading(f"{question.context} {question.text}"), [heading(o) for o in question.options]
    found: list[object] = [("source", heading(question.source))] if question.source else []
    # A stem such as "Which is true?" stands in many documents, and alone makes no duplicate.
    found.append(("options", asked, sorted(options)))
    if options:
        found.append(("answer", asked, sorted(options[ord(key) - ord("A")] for key in question.keys[0])))
    common = [digest(mark)[:8].hex() for mark in found]
    if not _has_passage(question):
        return Marks(common, common)
    # Between two named sources, even a long context is an instruction.
    context = heading(question.context)
    bare, sourced = (digest((kind, context))[:8].hex() for kind in ("context", "sourced context"))
    if question.source:
        return Marks([*common, sourced], [*common, bare])
    return Marks([*common, bare], [*common, bare, sourced])


def _has_passage(question: Question) -> bool:
    return len(question.context) > LONGEST_INSTRUCTION


def related_to(seen: Set[str], questions: Sequence[Question]) -> set[str]:
    """The ids of the questions that are related to any of those whose own marks are `seen`."""
    marked = [marks(question) for question in questions]
    # A folder of version 0.1.0 has no marks of contexts. A question that it knows shows its context.
    shown = {
        own[-1]
        for question, (own, _) in zip(questions, marked, strict=True)
        if _has_passage(question) and not seen.isdisjoint(own[bool(question.source) : -1])
    }
    return {
        question.id
        for question, (_, sought) in zip(questions, marked, strict=True)
        if any(mark in seen or mark in shown for mark in sought)
    }


def split(questions: Sequence[Question], validation: float, test: float, seed: int) -> Parts:
    """Give each part about its share of the questions, in whole groups. The file's order plays no part."""
    groups = sorted(_groups(questions), key=lambda group: digest(seed, "split", min(q.id for q in group)))
    if len(groups) < 3:
        raise InputError(
            f"The questions come from {len(groups)} unrelated source documents, and training, validation and "
            "test each need their own. Questions with one long context and no source count as one "
            "document. Add questions from other documents, or a source column."
        )
    parts = Parts([], [], [])
    for part, share, kept_back in ((parts.test, test, 2), (parts.validation, validation, 1)):
        wanted = share * len(questions)
        left: list[list[Question]] = []
        for at, group in enumerate(groups):
            others = len(left) + len(groups) - at - 1
            if len(part) + len(group) / 2 <= wanted and others >= kept_back:
                part += group
            else:
                left.append(group)
        if not part:
            part += left.pop(min(range(len(left)), key=lambda at: len(left[at])))
        groups = left
    parts.training.extend(question for group in groups for question in group)
    return parts


def _groups(questions: Sequence[Question]) -> list[list[Question]]:
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(range(len(questions)))
    marked = [marks(question) for question in questions]
    owners: defaultdict[str, list[int]] = defaultdict(list)
    for at, (own, _) in enumerate(marked):
        for mark in own:
            owners[mark].append(at)
    for at, (_, sought) in enumerate(marked):
        for mark in sought:
            for owner in owners[mark]:
                joined.merge(at, owner)
            del owners[mark][1:]  # they are one group now
    groups = defaultdict(list)
    for at, question in enumerate(questions):
        groups[joined[at]].append(question)
    return [sorted(group, key=lambda question: question.id) for group in groups.values()]
