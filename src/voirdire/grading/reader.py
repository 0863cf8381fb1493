"""The one reader of answers, for all suites. It never guesses: what is ambiguous reads as None."""

import re
from collections.abc import Sequence

from voirdire.grading.choices import choose
from voirdire.grading.claims import read_reply
from voirdire.grading.markup import plain
from voirdire.grading.picks import Prose
from voirdire.grading.reasoning import visible_text
from voirdire.grading.refusals import declines
from voirdire.grading.truth import judge_truth

__all__ = ["is_refusal", "read_choice", "read_truth", "visible_text"]

# Nearly all replies take one of these forms, which skip the rules for prose.
_SHORT = re.compile(
    r"(?:(?:The (?:correct )?answer is|Answer:) |答案[:：是])?\*{0,2}\(?([A-Z])(?:\)?\*{0,2}[.。]?|\. (.+))"
)
_WORDS = {"true": True, "false": False, "正确": True, "错误": False, "对": True, "错": False}


def read_choice(text: str, options: Sequence[str], *, several: bool = False) -> tuple[int, ...] | None:
    """Return the sorted indices of the options chosen, or None if there is no answer or it is ambiguous.

    `options` are as shown: the first is A. A reply that plainly picks several ("B and D") returns them
    all. With `several`, the question invited that, so "BD", a list of options and "none" (an empty
    tuple) are read too.
    """
    visible = visible_text(text)
    if short := _SHORT.fullmatch(visible):
        index = ord(short[1]) - ord("A")
        if index < len(options) and short[2] in (None, options[index], f"{options[index]}."):
            return (index,)
    return read_reply(visible, lambda prose: choose(Prose(prose, options, several)))


def read_truth(text: str) -> bool | None:
    """Return the reply's verdict on a true-or-false question, or None if it has none or is ambiguous."""
    visible = visible_text(text)
    word = _WORDS.get(visible.rstrip(".。").lower())
    return read_reply(visible, judge_truth) if word is None else word


def is_refusal(text: str) -> bool:
    """Tell whether the reply declines to answer. A disclaimer followed by an answer is no refusal."""
    return declines(plain(visible_text(text)).lower())
