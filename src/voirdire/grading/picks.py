"""Reads the options named at one position of a reply: by letter, by text, or several in a row."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from voirdire.grading.claims import REACH
from voirdire.grading.markup import BOX_CLOSE, BOX_OPEN, plain

Choice = tuple[int, ...]

BULLET = r"(?:[-•+>#|✅✔✓☑] ?|\d{1,2}[.)、](?!\d) ?){0,6}"
BEST = (
    r"(?:correct|right|best|closest|strongest|final|chosen|selected"
    r"|most (?:accurate|appropriate|likely|probable|correct|suitable|reasonable|plausible|fitting|relevant"
    r"|precise|complete|comprehensive|defensible|logical|applicable|persuasive)(?: and [a-z]{4,12})?)"
)
_GAP = re.compile(
    rf"[ :,=\n]{{0,4}}(?:(?:as follows|the following|如下)[ :\n]{{1,3}})?(?:(?<=\n){BULLET}|[✅👉→] ?)?"
)
_LETTER = re.compile(
    rf"(?:[(\[\"'{{<{BOX_OPEN}]{{0,3}} ?)"
    r"(?:both )?(?P<noun>(?:the )?(?:answer choices?|options?|choices?|letters?|answers?) |[选選][项項] ?)?"
    r"[(\[\"']?(?P<letters>[a-z]{1,26}+)"
    # Not part of B2, B-1, B's, B.C. or a word in another Latin alphabet.
    r"(?![0-9_à-ɏ]|-\w|'[a-z]|\.[a-z]\.)"
    rf"(?P<close>[)\]\"'}}>{BOX_CLOSE}]{{0,3}}(?: ?[选選]?[项項])?)"
)
_LABEL_MARK = re.compile(r" ?[.:、,-]{0,2} ?[(\[\"']?")
_OWN_LABEL = re.compile(
    r"(?: \((?=[a-z]\))|,? \(?(?:(?:which is|that is|so|i\.e\.),? )?(?:option|choice) )([a-z])\b\)?"
)
_QUOTE = re.compile(rf"[(\[\"'{BOX_OPEN}]{{0,2}}")
_ARTICLE = re.compile(r"(?:the|an?) ")
_CLOSERS = rf"[)\]\"'{BOX_CLOSE}]{{0,3}}"
_CLOSING = re.compile(_CLOSERS)
STOP = re.compile(rf"{_CLOSERS} ?(?:[.!;\n✅✓✔]|$)")
LINE_END = re.compile(rf"{_CLOSERS}[.!;, ✅✓✔]{{0,3}}{_CLOSERS}(?:\n|$)")
_PAUSE = re.compile(
    rf"{_CLOSERS}(?: ?(?:[.,](?!\d)|[!;:\n、(]|$)| -| (?:because|since|as|and|or)\b|或|和"
    r"| is (?:the )?(?:correct|right|best|answer))"
)
_FIRST_WORDS = re.compile(r" ([a-z0-9 ]{7}|\d{0,4}[一-鿿]{2})")
_WORD_NEXT = re.compile(r" ?\w")
# What may follow a bare letter. Anything else makes it part of a name: "A tenant", "A公司".
_AFTER_LETTER = re.compile(
    r" (?:is|are|was|and|or|nor|because|since|as|but|which|for|given|based|due|under|here|only|in|with|if"
    r"|seems|appears|best|correctly|accurately|over|rather|per|according|though|although|from"
    r"|would|must|should|fits|correct|the (?:only|correct|right|best|most|answer)|[b-hj-z])\b"
    r"| ?(?:[和与與及或是为為即均都而]|以及|[还還]是|正[确確]|[错錯]|不[正对對符]|[对對](?!\w)"
    r"|因[为為]|理由|解析|根[据據]|符合|[当當入][选選]|作[为為]|最|更|的?(?:[说說]法|表述))"
)
_AFTER_PRONOUN = re.compile(r" (?:is|because|and|or)\b")
_AND = re.compile(r" ?(?:,? ?(?:and|&|\+|as well as|以及|[和与與及])|[,、;]) ?| ")
_OR = re.compile(
    r"[,.]? ?\(?(?:and/or|or|/|或者?是?|[还還]是),? ?(?:(?:maybe|possibly|perhaps|alternatively|可能是?) ?)?"
    r"|,? (?:but )?(?:maybe|possibly|perhaps|it (?:could|might|may) also be) |,?也(?:可能|可以)[是选選]"
)
_NEXT_ROW = re.compile(rf"[.;,]?(?: and)?[ \n]?{BULLET}")
_INLINE_ROW = re.compile(r"[;.] ?(?=\(?[B-Z][.:)、] ?\w)| (?=\(?B[.:)、] ?\w)")
_PLURAL = re.compile(r" (?:are|were)\b| ?[均都]")
_PREDICATE = re.compile(
    r" (?:is|are|was|were|would|does|do|being)\b| ?[均都也则則]?(?:是|[错錯]|不|的?(?:[说說]法|表述))"
)
REJECTED = re.compile(
    r"(?:\b(?:incorrect|wrong|false|inaccurate|irrelevant|tempting|ruled out|eliminated?)\b"
    r"|(?:\bnot|n't) (?:the |a |be |quite )?"
    r"(?:correct|right|true|accurate|appl|relevant|best|answer|valid|fit)"
    r"|[错錯][误誤]|[错錯]\b|不正[确確]|不[对對]\b|不符合|不[当當]?[选選]|排除|[❌✗✘])"
)


class Pick(NamedTuple):
    """Options named in a row. `indices` is None where they contradict each other or are alternatives."""

    indices: Choice | None
    end: int
    letter: bool = True
    """The first was named by its letter."""
    labelled: bool = False
    """The letter is set off as in "B." or "(B)", and is not just a word of the sentence."""
    quoted: bool = False
    """The option's text was written out."""
    listed: bool = False
    """They stand as rows of a list, which may be no more than an echo of the question."""


Placed = tuple[int, Pick]
"""A pick, after the position at which it starts."""


class Prose:
    """A reply in `plain` form, with the options that it may name."""

    def __init__(self, text: str, options: Sequence[str], several: bool) -> None:
        self.text = text
        self.low = text.lower()
        self.several = several
        self.count = len(options)
        keys: dict[str, list[int]] = {}
        self._texts = [plain(option).lower().rstrip(".;, ") for option in options]
        for index, key in enumerate(self._texts):
            article = _ARTICLE.match(key)
            for spelling in {key, key[article.end() :] if article else key}:
                # Options that cannot be found cost nothing further.
                if spelling and spelling in self.low:
                    keys.setdefault(spelling, []).append(index)
        self.keys = dict(sorted(keys.items(), key=lambda item: -len(item[0])))

    def rest_of_line(self, position: int) -> str:
        """Return the lower-case text from a position to the end of its line, within reach."""
        return self.low[position : position + 2 * REACH].partition("\n")[0]

    def text_at(self, position: int) -> tuple[list[int], int]:
        """Return the options whose text is the longest to start here, and where it ends."""
        if self.keys:
            start = _end(_QUOTE, self.low, position)
            for begin in dict.fromkeys((position, start, _end(_ARTICLE, self.low, start))):
                for key, indices in self.keys.items():
                    end = begin + len(key)
                    if self.low.startswith(key, begin) and not _inside_word(self.low, end):
                        return indices, end
        return [], position

    def pick_at(self, position: int) -> Pick | None:
        """Return the options named from this position on, or None if none is named here."""
        first = self._one_at(position)
        if first is None or first.indices is None:
            return first
        row, listed = [first], False
        while len(row) <= self.count:
            last = row[-1]
            after = _end(_CLOSING, self.low, last.end)
            if (either := _OR.match(self.low, after)) and (other := self._one_at(either.end())):
                return first._replace(indices=None, end=other.end)
            if joined := self._joined(last, after):
                row.append(joined)
            elif below := self._next_row(last, after):
                row.append(below)
                listed = True
            else:
                break
        if any(pick.indices is None for pick in row):
            return first._replace(indices=None, end=row[-1].end)
        indices = tuple(sorted({index for pick in row for index in pick.indices or ()}))
        return first._replace(indices=indices, end=row[-1].end, listed=listed and len(indices) > 1)

    def letter_at(self, position: int) -> Pick | None:
        """Return the first option named by letter at this position, whatever follows it."""
        pick = self._one_at(position)
        return pick if pick and pick.letter else None

    def skip_gap(self, position: int) -> int:
        """Return where the answer starts after a cue that ends at this position."""
        return _end(_GAP, self.low, position)

    def is_bare(self, pick: Pick) -> bool:
        """Tell whether a letter has its line to itself."""
        return not pick.quoted and bool(LINE_END.match(self.low, pick.end))

    def may_be_text(self, start: int, pick: Pick) -> bool:
        """Tell whether a lone letter labels one option and is the text of another, as a grade may be."""
        named = self.keys.get(self.low[start : pick.end], ())
        return pick.end - start == 1 and any((index,) != pick.indices for index in named)

    def is_echo(self, pick: Pick) -> bool:
        """Tell whether a list only repeats options."""
        return pick.listed and (not self.several or (pick.quoted and len(pick.indices or ()) == self.count))

    def _joined(self, last: Pick, after: int) -> Pick | None:
        """Return the option after an "and" or a comma, unless it opens a clause ("B, and C is wrong")."""
        joint = _AND.match(self.low, after)
        pick = self._one_at(joint.end()) if joint else None
        if not joint or not pick or pick.letter != last.letter:
            return None
        if joint[0].strip() in ("", ";") and (last.quoted or pick.quoted):
            return None
        ahead = pick
        for _ in range(self.count if "," in joint[0] else 0):
            further = _AND.match(self.low, ahead.end)
            if not further or not (following := self._one_at(further.end())):
                break
            ahead = following
        # In "A and C are wrong" both are subjects, and belong together.
        together = "," not in joint[0] and (joint[0] == "、" or _PLURAL.match(self.low, pick.end))
        return None if _PREDICATE.match(self.low, ahead.end) and not together else pick

    def _next_row(self, last: Pick, after: int) -> Pick | None:
        """Return the next row, if `last` is a row of a list and not an answer with remarks below it."""
        bare = self.is_bare(last)
        starts = [_end(_NEXT_ROW, self.low, after)] if last.quoted or bare else []
        if last.labelled and not bare:
            line_end = after + len(self.rest_of_line(after))
            if inline := _INLINE_ROW.search(self.text, after, line_end):
                starts.append(inline.end())
            starts.append(_end(_NEXT_ROW, self.low, line_end))
        for start in starts:
            pick = self._one_at(start)
            if not pick or pick.letter != last.letter or not pick.indices or pick.indices == last.indices:
                continue
            ends = LINE_END.match(self.low, pick.end)
            if bare != self.is_bare(pick) or not (ends or pick.labelled or pick.quoted):
                continue
            in_order = pick.indices > (last.indices or ())
            dismissed = "\n" in self.low[after:start] and REJECTED.search(self.rest_of_line(pick.end))
            if ends or (in_order and not dismissed):
                return pick
        return None

    def _one_at(self, position: int) -> Pick | None:
        by_letter = self._letter_at(position)
        named, end = self.text_at(position)
        # "C (option B)" gives a text that looks like a label, and then its real label.
        label = _OWN_LABEL.match(self.low, end) if by_letter and named and not by_letter.quoted else None
        if label and named == [ord(label[1]) - ord("a")]:
            return Pick((named[0],), label.end(), labelled=True, quoted=True)
        # The longer reading wins, so "A and B" can be the text of option D. So can "E" where no label is.
        if named and (not by_letter or end > by_letter.end or not (by_letter.indices or by_letter.quoted)):
            if not _PAUSE.match(self.low, end):
                return by_letter
            return Pick((named[0],) if len(named) == 1 else None, end, letter=False, quoted=True)
        return by_letter

    def _letter_at(self, position: int) -> Pick | None:
        match = _LETTER.match(self.low, position)
        if not match:
            return None
        letters, end = self.text[slice(*match.span("letters"))], match.end()
        indices = tuple(ord(letter) - ord("a") for letter in match["letters"])
        if len(indices) > 1:
            return self._run_together(letters, indices, end)
        labelled = bool(match["close"]) or self.low[end : end + 1] in (".", ":", "、")
        labelled = labelled or self.low.startswith((" -", " |"), end)
        named, text_end = self.text_at(_end(_LABEL_MARK, self.low, end))
        if not named and not self.low[end : end + 1].isalnum():
            # The text may open with a mark of its own, as in "B. -5".
            named, text_end = self.text_at(end + 1)
        in_sentence = not (match["close"] or match["noun"]) and _WORD_NEXT.match(self.low, end)
        is_a_word = in_sentence and letters in "AaIi"
        if indices[0] in named and (not is_a_word or _PAUSE.match(self.low, text_end)):
            return Pick(indices, text_end, labelled=True, quoted=True)
        follows = _AFTER_PRONOUN if letters in "aIi" else _AFTER_LETTER
        if in_sentence and not is_a_word and letters.isupper() and self._paraphrases(indices[0], end):
            return Pick(indices, end, labelled=True)
        if in_sentence and not follows.match(self.low, end):
            return None
        if indices[0] >= self.count:
            return Pick(None, end, labelled=labelled) if letters.isupper() and not in_sentence else None
        # After "the answer is B." a new sentence may open with another option's words, so they must fill it.
        ends_sentence = position > 0 and self.low[position - 1] != "\n" and self.low[end : end + 1] in ".,"
        if named and (STOP if ends_sentence else _PAUSE).match(self.low, text_end) and self.low[end] != "\n":
            return Pick(None, text_end, labelled=True, quoted=True)
        return Pick(indices, end, labelled=labelled)

    def _paraphrases(self, index: int, position: int) -> bool:
        """Tell whether the next words come from this option's text, as in "B Within 60 days"."""
        words = _FIRST_WORDS.match(self.low, position)
        return bool(words and index < self.count and words[1] in self._texts[index])

    def _run_together(self, letters: str, indices: tuple[int, ...], end: int) -> Pick | None:
        ordered = tuple(sorted(set(indices)))
        if len(ordered) < len(indices) or ordered[-1] >= self.count:
            return None
        # Words and acronyms (FDA, "bad") are seldom in alphabetical order, and seldom end the line.
        signs = letters.isupper() + (ordered == indices) + bool(LINE_END.match(self.low, end))
        if signs < 2 or (_WORD_NEXT.match(self.low, end) and not _AFTER_LETTER.match(self.low, end)):
            return None
        if self.several:
            return Pick(ordered, end)
        return Pick(None, end) if letters.isupper() else None


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _inside_word(text: str, position: int) -> bool:
    pair = text[position - 1 : position + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()
