"""What can be scored without reading the question."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice
from string import ascii_uppercase as LETTERS

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from voirdire.hashing import code
from voirdire.suites.policy.question import Question

FOLDS = 5
MAX_WORDS = 100
OPTIONS_AT_ONCE = 4096
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")


def with_guesses(questions: Sequence[Question]) -> list[Question]:
    """The questions, each multiple-choice one with the pick of a classifier trained on other sources.

    Each level and country has its own classifier, since their shortcuts differ.
    """
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for at, question in enumerate(questions):
        if question.options:
            groups[question.slices.get("level"), question.slices.get("country")].append(at)
    guessed = list(questions)
    for members in groups.values():
        for at, pick in zip(members, _picks([questions[at] for at in members]), strict=True):
            guessed[at] = structs.replace(questions[at], guess=LETTERS[pick])
    return guessed


def _picks(questions: Sequence[Question]) -> Iterator[int]:
    """Multinomial naive Bayes on an option's words and its rank by length, cross-validated by source."""
    vocabulary: defaultdict[object, int] = defaultdict(count().__next__)
    features, ends, classes = array("i"), array("i", [0]), array("i")
    sources = sorted({question.cluster for question in questions}, key=code)
    fold_of = {source: rank % FOLDS for rank, source in enumerate(sources)}
    for question in questions:
        lengths, fold = sorted(map(len, question.options)), fold_of[question.cluster]
        for letter, option in zip(LETTERS, question.options, strict=False):
            words: set[object] = set(_WORD.findall(option.lower())[:MAX_WORDS])
            words.add((lengths.index(len(option)), lengths[::-1].index(len(option))))
            features.extend(map(vocabulary.__getitem__, words))
            ends.append(len(features))
            classes.append(2 * fold + (letter in question.keys[0]))

    size, bounds = len(vocabulary), np.asarray(ends)

    def parts() -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]]]:
        """For each word of some options: the option's place among them, its fold and label, and the word."""
        for first in range(0, len(classes), OPTIONS_AT_ONCE):
            own = bounds[first : first + OPTIONS_AT_ONCE + 1]
            option = np.repeat(np.arange(len(own) - 1), np.diff(own))
            yield (
                option,
                np.asarray(classes)[first + option].astype(np.int64),
                np.asarray(features)[own[0] : own[-1]],
            )

    by_fold = np.zeros((FOLDS, 2, size), dtype=np.int64)
    for _, kind, word in parts():
        np.add.at(by_fold.reshape(-1), kind * size + word, 1)
    trained = by_fold.sum(axis=0) - by_fold
    known = trained.sum(axis=1) > 0
    totals = trained.sum(axis=2, keepdims=True) + known.sum(axis=1)[:, None, None] + 1
    likelihood = np.log((trained + 1) / totals)
    weight = (likelihood[:, 1] - likelihood[:, 0]) * known
    # Rounded, so that the order in which a set gave its words cannot break a tie.
    scores = (
        score
        for option, kind, word in parts()
        for score in np.bincount(option, weight[kind // 2, word]).round(9).tolist()
    )
    for question in questions:
        own = list(islice(scores, len(question.options)))
        best = [at for at, score in enumerate(own) if score == max(own)]
        # A tie must not favour A, or skewed keys would pass for a clue in the options.
        yield best[code(question.id) % len(best)] if len(best) > 1 else best[0]


def guesses(question: Question, order: str, width: int) -> list[bool]:
    """Whether each way of guessing gets a multiple-choice question right.

    They are the classifier, the shortest option, the longest, and each of `width` letters as shown.
    """
    lengths = [len(option) for option in question.options]
    shown = [lengths[ord(letter) - ord("A")] for letter in order]
    picks = [
        question.guess,
        order[shown.index(min(shown))],
        order[shown.index(max(shown))],
        *order.ljust(width),
    ]
    return [pick in question.keys for pick in picks]
