"""The audit of a set of questions."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz import fuzz

from voirdire.files.tables import folded
from voirdire.suites.auditing.duplicates import holds, words
from voirdire.suites.auditing.findings import Check, Checks, Finding, Measure, Spot, Vote
from voirdire.suites.auditing.shortcuts import FEWEST_IN_A_SLICE, judged, parts
from voirdire.suites.choices import letters, order_of
from voirdire.suites.formats import Entry
from voirdire.suites.metrics import Scored
from voirdire.suites.policy.authoring.audit_repeats import repeats
from voirdire.suites.policy.authoring.audit_shortcuts import shortcuts
from voirdire.suites.policy.question import Answered, PolicyOptions, Question
from voirdire.suites.policy.suite import POLICY

# An option that can move stays put in this many shuffles once in a thousand million times at most.
SHUFFLES = 30
USUAL = 0.9
TITLE_START = 20

KEY_TWICE = Check(
    "duplicate_options",
    "error",
    "The right answer stands under two letters",
    "Either guessing pays double, or a right choice is marked wrong. Rewrite one.",
    "all",
)
WRONG_TWICE = Check(
    "duplicate_distractors",
    "warning",
    "A wrong option stands twice",
    "Both can be ruled out at sight. Rewrite one.",
    "all",
)
SEVERAL_KEYS = Check(
    "several_keys",
    "warning",
    "The key has several letters",
    "A run asks for all of them, or accepts either after 'or'. Check that this is meant.",
)
OPTION_COUNT = Check(
    "option_count",
    "warning",
    "The number of options is unusual for this set",
    "Check that none was lost.",
)
POINTS = Check(
    "positional_options",
    "warning",
    "An option points at others, as 'Both A and B' or 'All of the above' do",
    "Shuffling leaves such options in place, so it cannot hide their position. Spell them out.",
)
LETTERED = Check(
    "lettered_options",
    "warning",
    "The options are themselves letters",
    "A reply's letter may mean an option's place or its text, and they are not shuffled. Add a word to each, "
    "as in 'Band C'.",
)
GIVEN_AWAY = Check(
    "answer_in_question",
    "warning",
    "The question or its source's title holds the right answer, and no wrong one",
    "It can be answered by matching words. Reword it.",
    "all",
)
NO_SOURCE = Check(
    "missing_source",
    "warning",
    "The question speaks of a document that the model is neither told of nor shown",
    "Fill in its source or its context.",
)
NAMES_SOURCE = Check(
    "names_source",
    "warning",
    "Only some questions name their source",
    "A run names the source above each question, which evens this out. With --as-published it does not, "
    "and these parts are harder for that reason alone.",
)

# Not a short one: 《通知》, "the Notice", names nothing.
_QUOTED_TITLE = re.compile(r"《([^《》]{8,200})》")
_LETTER = re.compile(r"[A-H][+-]?")
_UNNAMED = re.compile(
    r"\b(?:this|the above) (?:policy|act|directive|order|document|regulation|notice|passage)\b"
    r"|\baccording to the (?:policy|document|passage|text|materials?)\s*[,?]|[该本][政通][策知]|根据材料"
)


def check(entries: Sequence[Entry[Question]]) -> Iterator[Finding | Measure]:
    questions = [entry.content for entry in entries]
    choices = [question for question in questions if question.options]
    pinned = {question.id: found for question in choices if (found := _pinned(question))}
    yield from _option_faults(choices)
    lettered = dict.fromkeys(q.id for q in choices if all(map(_LETTER.fullmatch, q.options)))
    yield from LETTERED.at(Spot((name,)) for name in lettered)
    yield from POINTS.at(Spot((name,)) for name in pinned if name not in lettered)
    yield from repeats(questions)
    yield from GIVEN_AWAY.at(Spot((question.id,)) for question in questions if _gives_away(question))
    yield from NO_SOURCE.at(
        Spot((q.id,)) for q in questions if not (q.source or q.context) and _UNNAMED.search(q.text.lower())
    )
    yield from _naming([question for question in questions if question.source])
    unmoved = sum(not set(pinned.get(q.id, "")).isdisjoint(q.keys[0]) for q in choices)
    yield from judged(shortcuts(questions, unmoved), POLICY.summary_slices)


def _option_faults(questions: Sequence[Question]) -> Iterator[Finding]:
    spots: dict[Check, list[Spot]] = {KEY_TWICE: [], WRONG_TWICE: [], SEVERAL_KEYS: [], OPTION_COUNT: []}
    counts = Counter(len(question.options) for question in questions)
    usual = next((size for size, count in counts.items() if count >= USUAL * len(questions)), None)
    for question in questions:
        texts, name = [folded(option) for option in question.options], (question.id,)
        keyed = {text for at, text in enumerate(texts) if letters([at]) in "".join(question.keys)}
        for text in dict.fromkeys(text for text in texts if texts.count(text) > 1):
            twins = " and ".join(letters(at for at, other in enumerate(texts) if other == text))
            spots[KEY_TWICE if text in keyed else WRONG_TWICE].append(Spot(name, twins))
        if len(keyed) > 1:
            spots[SEVERAL_KEYS].append(Spot(name))
        if usual not in (None, len(texts)):
            spots[OPTION_COUNT].append(Spot(name, f"{len(texts)}, not {usual}"))
    for rule, found in spots.items():
        yield from rule.at(found)


def _pinned(question: Question) -> str:
    """The letters of the options that a run never moves. Found by shuffling, so that the two agree."""
    unmoved = set(range(len(question.options)))
    for salt in range(SHUFFLES):
        order = order_of(question.text, question.options, salt)
        if not (unmoved := {at for at in unmoved if order[at] == at}):
            break
    return letters(unmoved)


def _gives_away(question: Question) -> bool:
    """The context is left out: an open book is meant to hold the answer."""
    if question.kind == "true_false":
        return False
    shown = (*words(question.source), "|", *words(question.text))
    if question.kind == "open":
        reference = words(question.keys[0])
        return len(reference) > 2 and holds(shown, reference)
    split = [words(option) for option in question.options]
    held = [at for at, option in enumerate(split) if holds(shown, option)]
    # A lone letter, digit or "no" turns up in a question by accident.
    return bool(held) and letters(held) in question.keys and all(len("".join(split[at])) > 2 for at in held)


def _naming(questions: Sequence[Question]) -> Iterator[Finding | Measure]:
    """A fault only where it sets one part of the set apart from another."""
    named = np.array([_names_source(question) for question in questions])
    shares = [
        (name, float(named[at].mean()), len(at))
        for name, at in parts(questions, POLICY.summary_slices)
        if len(at) >= FEWEST_IN_A_SLICE
    ]
    highest = max((share for _, share, _ in shares), default=0.0)
    for name, share, count in shares:
        yield Measure(NAMES_SOURCE.name, name, share, count)
        if highest - share > 1 / 3:
            fact = f"{share:.0%} of {count:,} do, against {highest:.0%} in another part"
            yield NAMES_SOURCE.says(fact, share, name)


def _names_source(question: Question) -> bool:
    text, title = folded(question.text), folded(question.source)
    quoted = _QUOTED_TITLE.findall(text)
    return title[:TITLE_START] in text or any(fuzz.partial_ratio(each, title) >= 80 for each in quoted)


def votes(scored: Scored[Question, Answered], options: PolicyOptions) -> Iterator[Vote]:
    row = scored.row
    if scored.item.kind != "open" and row.answer and not options.blind:
        yield Vote(row.answer, bool(row.score), row.key)


def _closed(entries: Sequence[Entry[Question]]) -> list[Question]:
    questions = [entry.content for entry in entries]
    return [question for question in questions if question.kind != "open"] or questions


AUDIT = Checks(check=check, items=_closed, item_noun="questions", compared="accuracy", votes=votes)
