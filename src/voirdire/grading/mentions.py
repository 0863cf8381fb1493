"""Reads a choice from what a reply says about the options in passing, where it states no answer."""

import re
from collections.abc import Iterator

from voirdire.grading.claims import (
    ADVERBS,
    COPULA,
    IS,
    REACH,
    Claim,
    is_asserted,
    sentence_after,
    sentence_before,
)
from voirdire.grading.picks import BEST, LINE_END, REJECTED, STOP, Choice, Pick, Placed, Prose

# These four run on the text with its capitals, which tell a label from the article "a".
_MENTION = re.compile(
    r"(?:\b(?:[Oo]ptions?|[Cc]hoices?|[Aa]nswers?|[Ll]etter) |[选選][项項] ?)?\(?"
    r"(?<![A-Za-z0-9])[A-Z]{1,26}+(?![a-z0-9])"
)
_PART_OF_NAME = re.compile(
    r"(?:\b(?!(?:Only|So|Thus|Hence|But|And|Both|Therefore|Then|Statements?)\b)[A-Z][a-z]{1,20} "
    r"|\d|\b[A-Z]\."
    r"|\b(?:plan|part|vitamin|schedule|section|exhibit|class|type|title|party|company|annex|grade) )$"
)
_MORE_LETTERS = re.compile(
    r"(?: ?(?:,? and|[,、和与與及]) ?(?:[Oo]ption |[选選][项項])?"
    r"\(?[A-Z](?![A-Za-z])\)?(?:[选選]?[项項])?){0,25}"
)
_CAPITAL = re.compile(r"(?<![A-Za-z])[A-Z](?![A-Za-z])")
_AFTER_OR = re.compile(r"(?:\bn?or |或者?|/)$")

_ASIDE = r"[)\]\"',]{0,2}(?: \([^()\n]{1,120}+\))?"
IS_THE_ANSWER = re.compile(
    rf"{_ASIDE}(?:(?:{IS}| seems(?: like)?| as|(?<!,)) (?:the|my) (?:only )?"
    rf"(?:answer|{BEST}(?: (?:answer|option|choice|one|response|fit)|(?=[.,\n]|$)))"
    r"| ?才?[是为為](?:本[题題]的?)?(?:正[确確]|最佳|最合[适適])?的?(?:答案|[选選][项項])"
    r"|(?:[说說]法|表述)?(?:正[确確]|[错錯][误誤])?,? ?(?:[当當入][选選]|[应應][选選](?![a-z])|符合[题題]意))"
)
_IS_RIGHT = re.compile(
    rf"{_ASIDE}(?:{ADVERBS}(?:{COPULA}| seems){ADVERBS}(?: both| all)? "
    r"(?:correct|right|true|accurate|best|(?:the )?(?:closest|most accurate))"
    r"(?! (?:in part|to|that|about)\b)\b"
    r"| (?:best|correctly|(?:most )?accurately) [a-z]| fits best| correct(?=[.\n]|$)"
    r"| ?的?(?:[说說]法|表述|答案|判[断斷])?[均都]?是?(?:正[确確](?![吗嗎])|[对對]的?(?!\w)))"
)
_MARKED_RIGHT = re.compile(
    r"(?:^ ?|[.:,(|-] ?|\b(?:this|that|it|which)(?: [a-z]{4,9})? is )(?:the )?(?:correct|right|true)"
    r"(?: answer| option| choice)?(?: ?[.,:;!)|-]|$| because| as | since )|[✅✓✔√]"
    r"|(?:^|[.:,(; -]|[说說]法|表述|[项項])是?正[确確]的?(?!\w)"
)
_ASKED_FOR = re.compile(
    r"(?:(?P<negative>不正[确確]|不[准準][确確]|[错錯][误誤]|不符合[^,.\n]{0,8}?)|正[确確]|符合[题題]意)"
    r"的(?:[说說]法|表述|[选選一][项項])?(?:[应應][该該]?)?[是有为為]"
    r"|\b(?P<false>(?:incorrect|false) statement|that is (?:not correct|not true|incorrect|false)) is\b"
)
_WALK_THROUGH = re.compile(
    r"\b(?:each|every|all|the|these|other) (?:option|choice)s?\b|options:|\blist|\bpossibilities"
    r"|\beach (?:one|means)|逐[一项項个]|各个?[选選][项項]"
)
_ILLUSTRATING = re.compile(
    r"\b(?:example|sample|for instance|typical|possible answers?|might|could|the options are|^if you)\b|例如"
)
_LEADS_TO = re.compile(
    r"\b(?:is|are|be|was|points to|matches|corresponds to|making it) |[是为為]|[:.] ?|(?<![^\n])|[-→] "
)
_DOUBT = re.compile(
    r"n't\b|\b(?:not|no|never|neither|cannot|may|might|could|rather than|unlike|except|while|whereas|although"
    r"|least|worst|weakest|distractor|trap|says?|claims?|argues?|consider|look at|start with|about"
    r"|rules? out|ruling out|exclude|options|example"
    r"|possibility|often|sometimes|in (?:many|some) cases)\b"
    r"|[不没沒非未]|可能|分析|首先|先看"
)


def find_mentions(reply: Prose) -> Iterator[Placed]:
    """Find the letters that name options anywhere in the reply; "A and C" is one mention."""
    text, read_to = reply.text, 0
    for match in _MENTION.finditer(text):
        start = match.start()
        pick = reply.letter_at(start) if start >= read_to else None
        if not pick:
            continue
        before = text[max(0, start - 24) : start]
        if match[0].isupper() and not pick.quoted and _PART_OF_NAME.search(before):
            continue
        more = _MORE_LETTERS.match(text, pick.end)
        if more and more[0] and pick.indices:
            indices = {*pick.indices, *(ord(letter) - ord("A") for letter in _CAPITAL.findall(more[0]))}
            pick = Pick(tuple(sorted(indices)) if max(indices) < reply.count else None, more.end())
        if _AFTER_OR.search(before):
            pick = pick._replace(indices=None)
        read_to = pick.end
        yield start, pick


def called_the_answer(reply: Prose, mentions: list[Placed]) -> list[Claim[Choice]]:
    """Find "B is the best answer" and "B当选"."""
    found = _said_of(reply, mentions, IS_THE_ANSWER)
    if reply.several and len(found) > 1 and all(claim.value for claim in found):
        return [found[-1]._replace(value=_union([claim.value for claim in found]))]
    return found


def judged_right(reply: Prose, mentions: list[Placed], rows: list[Placed]) -> list[Choice | None]:
    """Return what the reply calls correct, option by option. The question may ask for the false one."""
    low = reply.low
    right = [claim.value for claim in _said_of(reply, mentions, _IS_RIGHT)]
    for (_, row), (below, _) in zip(rows, [*rows[1:], (len(low), None)], strict=False):
        remarks = low[row.end : min(below, row.end + 4 * REACH)].strip().replace("\n", ".")
        marked, rejected = _MARKED_RIGHT.search(remarks), REJECTED.search(remarks)
        if marked and not (rejected and rejected.start() < marked.end()):
            right.append(row.indices)
    asked: list[Choice | None] = []
    for cue in _ASKED_FOR.finditer(low):
        pick = reply.pick_at(reply.skip_gap(cue.end()))
        negative = cue["negative"] or cue["false"]
        if pick and not reply.is_echo(pick) and is_asserted(low, cue.start(), pick.end):
            asked.append(None if negative and len(pick.indices or ()) > 1 else pick.indices)
        elif negative:
            # The reply repeats a question that asks for the false option, so a true one is no answer.
            right = []
    approved = _union(right)
    if asked and (not right or len(approved) > 1):
        return asked
    if reply.several and right and None not in right:
        return [approved]
    # To call all but one true is how a reply answers "which is false?".
    return asked + [None if len(each or ()) >= max(2, reply.count - 1) else each for each in right]


def only_row(reply: Prose, rows: list[Placed]) -> Choice | None:
    """Return the option that stands on a line of its own amid prose, or the one list of them."""
    low = reply.low
    start, first = rows[0]
    pick = reply.pick_at(start)
    if not pick or reply.is_echo(pick) or not is_offered(reply, start, pick):
        return None
    last_start, last = rows[-1]
    if last_start > pick.end and any(row.indices != pick.indices for _, row in rows):
        return None
    if REJECTED.search(reply.rest_of_line(last.end)) or len(pick.indices or ()) == reply.count:
        return None
    whole = (first.quoted and STOP.match(low, pick.end)) or LINE_END.match(low, pick.end)
    introduced = pick.listed and sentence_before(low, low.rfind("\n", 0, start)).endswith(":")
    return pick.indices if whole or introduced else None


def is_offered(reply: Prose, start: int, pick: Pick) -> bool:
    """Tell whether a row is free of a heading like "Incorrect:", "For example:" or "Take each option"."""
    above = reply.low[max(0, start - REACH) : start].rpartition("\n")[0].rpartition("\n")[2]
    heading = sentence_before(above, len(above) - 1)
    if above.endswith(":") and (REJECTED.search(heading) or _ILLUSTRATING.search(heading)):
        return False
    return not (pick.labelled and (pick.indices or ())[:1] == (0,) and _WALK_THROUGH.search(heading))


def only_one_named(reply: Prose, mentions: list[Placed]) -> Choice | None:
    """Return the choice of a reply that puts one option forward in a sentence, and names no other."""
    low = reply.low
    if len({pick.indices for _, pick in mentions}) > 1:
        return None
    led_to = {cue.end() for cue in _LEADS_TO.finditer(low)}
    for start, pick in mentions:
        if len(pick.indices or ()) > 1 or reply.may_be_text(start, pick):
            return None
        # A bare letter with more on its line may be an initial: "The tenant is A. Smith."
        ending = LINE_END if pick.end - start == 1 else STOP
        ends_sentence = start in led_to and ending.match(low, pick.end)
        # After "...is:", a letter with its text completes the question, whatever that denies.
        completes = ends_sentence and pick.quoted and is_asserted(low, start, pick.end)
        bracketed = "(" in low[max(0, start - 1) : start + 1]
        tagged = (pick.quoted or bracketed) and STOP.match(low, pick.end)
        if completes or ((ends_sentence or tagged) and _is_unqualified(low, start, pick.end)):
            return pick.indices
    return None if mentions else _by_text(reply, led_to)


def _by_text(reply: Prose, led_to: set[int]) -> Choice | None:
    """Return the one option whose text the reply gives as a sentence, or as the end of one."""
    low = reply.low
    longest = next((key for key in reply.keys if _whole_words(key).search(low)), None)
    if longest is None:
        return None
    indices, rest = reply.keys[longest], low.replace(longest, "\n")
    if len(indices) > 1 or any(
        named != indices and _whole_words(key).search(rest) for key, named in reply.keys.items()
    ):
        return None
    for found in _whole_words(longest).finditer(low):
        start, end = found.span()
        ends_it = STOP.match(low, end) and (start in led_to or start - 1 in led_to)
        around = len(sentence_before(low, start)) + len(sentence_after(low, end))
        fills_it = len(longest) >= 12 and len(longest) > around
        if (ends_it or fills_it) and _is_unqualified(low, start, end):
            return (indices[0],)
    return None


def _whole_words(key: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?<!\d[.,]){re.escape(key)}(?![a-z0-9]|[.,]\d)")


def _said_of(reply: Prose, mentions: list[Placed], predicate: re.Pattern[str]) -> list[Claim[Choice]]:
    return [
        Claim(start, said.end(), pick.indices)
        for start, pick in mentions
        if (said := predicate.match(reply.low, pick.end)) and is_asserted(reply.low, start, said.end())
    ]


def _is_unqualified(low: str, start: int, end: int) -> bool:
    around = f"{sentence_before(low, start)} {sentence_after(low, end)}"
    return is_asserted(low, start, end) and not (_DOUBT.search(around) or REJECTED.search(around))


def _union(choices: list[Choice | None]) -> Choice:
    return tuple(sorted({index for choice in choices for index in choice or ()}))
