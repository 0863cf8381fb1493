"""The policy suites' metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress, count

import numpy as np

from voirdire.suites.metrics import Metric, Results, Sample, Slicing
from voirdire.suites.policy.guesser import guesses
from voirdire.suites.policy.question import Answered, Question
from voirdire.suites.suite import Options


def _closed(slices: Mapping[str, str]) -> bool:
    return slices.get("type") != "open"


def _open(slices: Mapping[str, str]) -> bool:
    return slices.get("type") not in ("multiple_choice", "true_false")


ACCURACY = Metric(
    "accuracy",
    "The share of multiple-choice and true/false questions answered rightly.",
    headline=True,
    baseline="guess_rate",
    concerns=_closed,
)
GUESS_RATE = Metric(
    "guess_rate",
    "The best that can be had without the question: by one constant answer, the shortest option, the "
    "longest, or a classifier that sees only the options.",
    better=None,
)
CONSISTENCY = Metric(
    "consistency",
    "How often two repeats of a multiple-choice question, shuffled apart, get the same answer.",
    concerns=_closed,
)
OPEN_SCORE = Metric(
    "open_score",
    "The share of the reference's key points that an open answer makes.",
    judged=True,
    concerns=_open,
    headline=True,
)
ROUGE_L = Metric("rouge_l", "Word overlap of an open answer with the reference: ROUGE-L F1.", concerns=_open)
BLEU = Metric(
    "bleu", "Phrase overlap of an open answer with the reference: mean sentence BLEU.", concerns=_open
)
METRICS = (ACCURACY, GUESS_RATE, CONSISTENCY, OPEN_SCORE, ROUGE_L, BLEU)

PolicyResults = Results[Question, Answered]


def measure(results: PolicyResults, options: Options) -> Iterator[Sample]:
    names = results.slice_names()
    by: list[Slicing] = [(name,) for name in names]
    if {"level", "country"} <= set(names):
        by.append(("level", "country"))
    closed = [None if scored.item.kind == "open" else scored.row.score for scored in results]
    yield from results.tally(ACCURACY, closed, by=by)
    yield from _guess_rates(results, [score is not None for score in closed], by)
    yield from results.tally(CONSISTENCY, _consistency(results), by=by)
    yield from results.tally(OPEN_SCORE, [scored.row.open_score for scored in results], by=by)
    yield from results.tally(ROUGE_L, [scored.row.rouge_l for scored in results], by=by)
    yield from results.tally(BLEU, [scored.row.bleu for scored in results], by=by)


def judge_advice(results: PolicyResults, judge: str) -> str:
    unjudged = {s.item.id for s in results if s.row.rouge_l is not None and s.row.open_score is None}
    if not unjudged or judge not in ("", "embedded"):
        return ""
    which = "Open questions not in English" if judge else "Open questions"
    return f"{which} ({len(unjudged):,}) are scored by word overlap alone. Pass --judge MODEL for open_score."


def _guess_rates(results: PolicyResults, counted: Sequence[bool], by: Sequence[Slicing]) -> Iterator[Sample]:
    """In each slice, the best way to guess multiple choice together with the better of true and false."""
    width = max((len(scored.item.options) for scored in results), default=0)
    ways = 3 + width
    table = np.full((len(results.rows), ways + 2), np.nan, dtype=np.float32)
    for at in compress(count(), counted):
        scored = results.rows[at]
        question = scored.item
        if question.options:
            table[at] = [*guesses(question, scored.row.order, width), 0, 0]
        else:
            table[at] = [0] * ways + ["true" in question.keys, "false" in question.keys]

    def better(ours: list[Sample], theirs: list[Sample]) -> list[Sample]:
        return [max(pair, key=lambda sample: sample.value) for pair in zip(ours, theirs, strict=True)]

    choices, truths = (
        reduce(better, (results.tally(GUESS_RATE, column, by=by) for column in part))
        for part in (table.T[:ways], table.T[ways:])
    )
    for choice, truth in zip(choices, truths, strict=True):
        yield replace(choice, totals=choice.totals + truth.totals)


def _consistency(results: PolicyResults) -> list[float | None]:
    """For each row, the share of differently ordered repeats that chose alike. No answer never agrees."""
    if not any(scored.repeat for scored in results):
        return [None] * len(results.rows)
    asked: defaultdict[str, Counter[tuple[str, object]]] = defaultdict(Counter)
    choices = []
    for scored in results:
        row, options = scored.row, scored.item.options
        picked = row.answer if options else None
        choice = frozenset(options[ord(letter) - ord("A")] for letter in picked) if picked else None
        choices.append(choice)
        if options and row.status != "failed":
            asked[row.id][row.order, choice] += 1
    shares: list[float | None] = []
    for scored, choice in zip(results, choices, strict=True):
        others = [
            (other, n) for (order, other), n in asked[scored.row.id].items() if order != scored.row.order
        ]
        same = sum(n for other, n in others if choice is not None and other == choice)
        shares.append(same / sum(n for _, n in others) if others and scored.row.status != "failed" else None)
    return shares
