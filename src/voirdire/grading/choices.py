"""Decides which options a reply chooses. The kinds of evidence are tried from the plainest down."""

import re
from collections.abc import Iterator

from voirdire.grading.claims import (
    ADVERBS,
    ANSWER_CUE,
    IS,
    ON_SECOND_THOUGHT,
    THEREFORE,
    Claim,
    is_asserted,
    settle,
)
from voirdire.grading.markup import BOX_OPEN
from voirdire.grading.mentions import (
    IS_THE_ANSWER,
    called_the_answer,
    find_mentions,
    is_offered,
    judged_right,
    only_one_named,
    only_row,
)
from voirdire.grading.picks import BEST, BULLET, LINE_END, REJECTED, STOP, Choice, Pick, Placed, Prose
from voirdire.grading.refusals import holds_back

_OPTION = r"(?:option|choice|letter|response|one|selection|statement|fit|match)(?:s|\(s\))?"
_STATED = re.compile(
    rf"{ANSWER_CUE}"
    # "The best option is", "the option that best fits the facts is"
    rf"|\b{BEST} {_OPTION}(?: here| (?:to|for|among|of|in|from|under) [a-z ]{{3,40}}?)?(?:{IS}\b| ?[:\n])"
    rf"|\b{_OPTION} (?:that|which) (?:best|correctly|most) [^.\n]{{3,120}}?{IS}\b"
    r"|(?<![^\n])(?:the )?(?:option|choice|letter|response|reply|solution|assistant|correct)(?: is\b| ?:)"
    # "I would choose"
    r"|\b(?:i|we)(?:'d|'ll|'ve|'m| am| have)?"
    rf"(?: (?:would|will|must|should|have to|had to|going to|inclined to|like to)){{0,2}}{ADVERBS} "
    r"(?:choose|chosen?|choosing|select(?:ed|ing)?|pick(?:ed)?|go(?:ing)? (?:with|for)|opt for"
    r"|answer(?: with)?|say|recommend|lean towards?|settle on|vote for)\b(?: the answer(?= ?:))?"
    r"|(?:正[确確]|最佳|最合[适適]|最恰[当當]|符合[题題]意|[应應当當][选選])的?[选選][项項择擇]\]?"
    r"(?:[应應][该該]?)?[是为為:有]"
    r"|(?:我[会會将將]?|故|[应應][该該当當]?|[题題]|所以,?|因此,?|(?<!\w))[选選](?![项項])[择擇]?的?[是为為]?"
    # These count only where the letter ends the sentence: "so, B."
    rf"|(?P<loose>{THEREFORE}|{ON_SECOND_THOUGHT}|\b(?:leaves|leaving)(?: us with| only)?"
    r"|(?<=[,;] )(?=it)|而是|^a:)"
    r"(?:,? ?it(?:'s| is| must be| should be)|,?[应應][该該]?[是为為])?"
)
_ALTERNATIVES = re.compile(r"either |one of ")
_OF_THEM = r"(?: of (?:the above|these|them|the(?:se)?(?: [a-z]{4,9})? (?:options|choices|statements)))?"
_NONE_OR_ALL = re.compile(
    rf"[(\[\"{BOX_OPEN}]?(?:none{_OF_THEM}|no (?:options?|choices?)|[无無]"
    r"|[没沒]有(?:正[确確]的?)?(?:[选選][项項]|答案)?|(?:以上)?[都均]不(?:正[确確]|[对對是选選]|符合)"
    rf"|(?P<all>all{_OF_THEM}|全[选選]|以上[都均](?:正[确確]|[对對是])))"
    r"(?: (?:appl(?:y|ies)|(?:is|are) (?:correct|true|right)))?(?= ?[^\w ]|$)"
)
_IS_WRONG = re.compile(
    r"[)\"']?(?: (?:is|are|was) (?:both |all )?(?:not|incorrect|wrong)\b"
    r"| ?[均都]?是?(?:[错錯][误誤]|不正[确確]|不[对對]))"
)
_MARKED_WRONG = re.compile(rf"[ .:(-]{{0,4}}(?:(?:this|that)(?: option| one)? is )?(?:{REJECTED.pattern})")
_LINE = re.compile(rf"(?<![^\n]){BULLET}")
_LEAD_IN = re.compile(
    rf"{BULLET}(?:(?:sure|ok(?:ay)?|well|hmm|yes|no|好的)[,.!] ?)?"
    r"(?:(?:i (?:think|believe|guess)(?: that)?|probably|definitely|(?:most )?likely|both) "
    r"|我[认認][为為]|我[觉覺]得)?(?:it(?:'s| is| would be) |(?:[应應][该該])?是)?"
)
# The sentence goes on, with the option as its subject.
_DISCUSSING = re.compile(
    r" (?!because|since|as\b|only\b|[b-z]\b)[a-z]| ?(?!因[为為]|理由|解析|根[据據]|即)[一-鿿]| ?[?=]"
)
_REASON_FOLLOWS = re.compile(r",? ?(?:because|since|as |因[为為])| [(-]")
_YES_OR_NO = re.compile(r"(?:yes|no|true|false|是的?|不是|正[确確]|[错錯][误誤]),")
_OTHERS = re.compile(r"\bother|\bremaining|\bwhy|\bexplanation|\breasoning|其[他余餘它]|解析|理由")


def choose(reply: Prose) -> Choice | None:
    """Return the options that the reply chooses, or None if it chooses none or is ambiguous."""
    rows = list(_rows(reply))
    mentions = list(find_mentions(reply))
    claims = [*_stated(reply, rows), *called_the_answer(reply, mentions), *_closing(reply, rows)]
    opening = _opening(reply, rows, mentions)
    # An opening with more on its line may be the first thing weighed; a stated answer then overrules it.
    if opening and (not claims or LINE_END.match(reply.low, opening.end)):
        claims.append(opening)
    if claims:
        return settle(claims, reply.low)
    if judged := judged_right(reply, mentions, rows):
        return judged[0] if len(set(judged)) == 1 else None
    # A reply that holds back goes on to describe options. Only a plain commitment makes that a choice.
    if holds_back(reply.low):
        return None
    return only_row(reply, rows) if rows else only_one_named(reply, mentions)


def _rows(reply: Prose) -> Iterator[Placed]:
    """Find the lines that open with an option's label. A statute's "(a)" is not one."""
    for line in _LINE.finditer(reply.low):
        start = line.end()
        pick = reply.letter_at(start)
        if pick and (
            _is_whole(reply, pick) or (pick.labelled and not reply.text[start : pick.end].islower())
        ):
            yield start, pick


def _is_whole(reply: Prose, pick: Pick) -> bool:
    return pick.quoted or bool(LINE_END.match(reply.low, pick.end))


def _stated(reply: Prose, rows: list[Placed]) -> Iterator[Claim[Choice]]:
    """Find "the answer is B", "I choose B", "故选B" and "so, B."."""
    low, read_to = reply.low, 0
    row_after = {start: rows[place + 1] for place, (start, _) in enumerate(rows[:-1])}
    for cue in _STATED.finditer(low):
        start = reply.skip_gap(cue.end())
        if start < read_to:
            continue
        loose = cue["loose"] is not None
        pick = reply.pick_at(start) or (None if loose else _in_words(reply, start))
        if pick is None:
            continue
        read_to = pick.end
        if loose and not (pick.letter and STOP.match(low, pick.end) and _is_sole(reply, pick)):
            continue
        if (
            reply.is_echo(pick)
            or _IS_WRONG.match(low, pick.end)
            or (loose and reply.may_be_text(start, pick))
        ):
            continue
        if "\n" in low[cue.end() - 1 : start] and _starts_a_tour(reply, pick, row_after.get(start)):
            continue
        if is_asserted(low, cue.start(), pick.end):
            yield Claim(cue.start(), pick.end, pick.indices)


def _is_sole(reply: Prose, pick: Pick) -> bool:
    """Tell "so, B." from "so, A. The tenant would..." in a tour of the options."""
    return _is_whole(reply, pick) or pick.indices != (0,)


def _in_words(reply: Prose, position: int) -> Pick | None:
    """Read "none of them", "all of them" and "either A or C"."""
    if reply.several and (words := _NONE_OR_ALL.match(reply.low, position)):
        return Pick(tuple(range(reply.count)) if words["all"] else (), words.end())
    either = _ALTERNATIVES.match(reply.low, position)
    return Pick(None, either.end()) if either and reply.pick_at(either.end()) else None


def _starts_a_tour(reply: Prose, pick: Pick, below: Placed | None) -> bool:
    """Tell whether a row is only the first option to be weighed, under a heading such as "Answer:"."""
    if _MARKED_WRONG.match(reply.rest_of_line(pick.end)):
        return True
    if below is None or pick.indices != (0,) or below[1].indices != (1,) or reply.is_bare(pick):
        return False
    between = reply.low[pick.end : below[0]]
    dismisses_next = REJECTED.search(reply.rest_of_line(below[1].end)) and not REJECTED.search(between)
    return not (dismisses_next or _OTHERS.search(between))


def _opening(reply: Prose, rows: list[Placed], mentions: list[Placed]) -> Claim[Choice] | None:
    """Return the choice that the reply opens with, unless it opens a tour of the options."""
    low = reply.low
    lead_in = _LEAD_IN.match(low)
    pick = reply.pick_at(0) or (reply.pick_at(lead_in.end()) if lead_in else None)
    if pick is None:
        words = _in_words(reply, 0)
        return Claim(0, words.end, words.indices) if words else None
    if lead_in and lead_in.end() and reply.may_be_text(lead_in.end(), pick):
        return None
    if reply.is_echo(pick) or (len(pick.indices or ()) == reply.count > 1 and not reply.several):
        return None
    # In "A, B and C are all true", A only begins the subject.
    if mentions and mentions[0][0] < pick.end < mentions[0][1].end and not pick.quoted:
        return None
    if not _is_put_forward(reply, pick):
        return None
    later = [(start, row) for start, row in rows if start > pick.end]
    others = [(start, row) for start, row in later if row.indices != pick.indices]
    if others and not reply.is_bare(pick):
        between = low[pick.end : others[0][0]]
        # A tour that goes back to an earlier letter, or comes to this one again, did not begin here.
        restarts = len(others) < len(later) or (others[0][1].indices or ()) < (pick.indices or ())
        dismissed = all(REJECTED.search(reply.rest_of_line(row.end)) for _, row in others)
        if not (_OTHERS.search(between) or ((restarts or dismissed) and not REJECTED.search(between))):
            return None
    return Claim(0, pick.end, pick.indices)


def _is_put_forward(reply: Prose, pick: Pick) -> bool:
    """Tell "B. The owner pays" from "Option B says that...", "B? No" and "The tenant, however, ..."."""
    low, remark = reply.low, reply.rest_of_line(pick.end)
    if remark.startswith("?") or _IS_WRONG.match(remark) or _MARKED_WRONG.match(remark):
        return False
    if pick.letter:
        set_off = low[1:2] in ".):、" if pick.quoted else pick.labelled and low[pick.end - 1] not in "项項"
        return set_off or not _DISCUSSING.match(remark)
    return any(
        (STOP.match(low, pick.end), _REASON_FOLLOWS.match(remark), IS_THE_ANSWER.match(remark))
    ) or bool(_YES_OR_NO.fullmatch(low, 0, pick.end + 1))


def _closing(reply: Prose, rows: list[Placed]) -> Iterator[Claim[Choice]]:
    """Find a last line that holds only the choice, and is not the last row of a list."""
    low = reply.low
    start = low.rfind("\n") + 1
    pick = reply.pick_at(start) if start else None
    if not pick or not pick.letter or reply.is_echo(pick) or not LINE_END.match(low, pick.end):
        return
    earlier = [(at, row) for at, row in rows if at < start]
    if earlier and earlier[-1][1].indices != pick.indices:
        at, above = earlier[-1]
        in_order = (above.indices or ()) < (pick.indices or ())
        repeated = any(row.indices == pick.indices for _, row in earlier)
        if pick.quoted and (in_order or not repeated):
            return
        # A list cut off at its next label.
        if not repeated and above.indices and pick.indices == (above.indices[-1] + 1,):
            return
        if reply.is_bare(above) and low.count("\n", at, start) == 1:
            return
    if not pick.quoted and not low.endswith(":\n", 0, start) and holds_back(low):
        return
    if is_offered(reply, start, pick) and is_asserted(low, start - 1, pick.end):
        yield Claim(start, pick.end, pick.indices)
