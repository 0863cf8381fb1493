"""Which of a reference's key points does a reply make?"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from voirdire.files.tables import text_of
from voirdire.grading import point_matching
from voirdire.grading.evidence import DATA_NOTICE, as_data, check_quote, last_verdict
from voirdire.grading.judges import Ungraded
from voirdire.grading.labels import share_in
from voirdire.models.protocol import Message

INSTRUCTIONS = f"""\
You grade a reply to a question against the numbered key points of a reference answer.
{DATA_NOTICE}

A point is made if the reply states its substance, in any words or language. It is not made if the reply \
only names the topic, contradicts the point, or offers it among incompatible guesses.

Rule on every point. For each one that is made, copy a short passage of the reply, exactly, as evidence. \
Answer with JSON alone:
{{"points": [{{"point": 1, "quote": "...", "made": true}}, {{"point": 2, "quote": "", "made": false}}]}}"""

# A full stop ends a sentence unless it closes an initial, a list number or a common abbreviation.
_NOT_AFTER = r"\b[A-Za-z] ^\d ^\d\d :\s\d \bNo \bvs \b[MD]r \bMs \bSt \bSec \bArt \bInc \bPub \bFed \bReg"
SENTENCE_END = "".join(rf"(?<!{word}\.)" for word in _NOT_AFTER.split()) + (
    r"(?!(?:(?<=\bart\.)|(?<=\bpara\.)) \d)(?<=[.!?]) +(?=[A-Z(\d\"“])"
)
_BREAK = re.compile(rf"\n|(?<=[。！？])(?![”）])|[;；](?![^(（]{{0,200}}[)）])|{SENTENCE_END}", re.MULTILINE)
_BULLET = re.compile(r"^(?:[-*•] |\d{1,2}[.)] |\d{1,2}[.、](?!\d)|[(（]\d{1,2}[)）])\s*")


def split_points(reference: str) -> tuple[str, ...]:
    """A reference's sentences and list entries. No model takes part, so every reply meets the same points."""
    points, lead = [], ""
    for piece in _BREAK.split(reference):
        piece = _BULLET.sub("", piece.strip())
        if piece.rstrip("*").endswith((":", "：")):  # a heading makes no point of its own
            lead += piece + " "
        elif re.search(r"\w", piece) and not re.fullmatch(r"\d{1,2}\.", piece):
            points.append(lead + piece)
            lead = ""
    return tuple(points) or (reference,)


class Coverage(Struct, frozen=True):
    share: float
    evidence: dict[int, str] = {}
    """The passage that makes each point, by the point's number from 1."""


class _Ruling(Struct):
    point: int
    made: bool
    quote: str | None = None


class _Verdict(Struct):
    points: list[_Ruling]


@dataclass(frozen=True)
class KeyPoints:
    id: str
    question: str
    points: tuple[str, ...]
    reply: str

    def messages(self) -> tuple[Message, ...]:
        points = dict(enumerate(self.points, 1))
        material = as_data(question=self.question, key_points=points, reply=self.reply)
        return Message("system", INSTRUCTIONS), Message("user", material)

    def read(self, text: str) -> Coverage:
        rulings = last_verdict(text, _Verdict).points
        check_rulings([ruling.point for ruling in rulings], len(self.points))
        evidence = {ruling.point: ruling.quote or "" for ruling in rulings if ruling.made}
        for quote in evidence.values():
            check_quote(quote, self.reply)
        return Coverage(len(evidence) / len(self.points), evidence)

    def from_label(self, cells: Mapping[str, Any]) -> Coverage:
        # An exported row's `score` is ROUGE-L when no judge has graded it, so it is no label.
        cell = cells.get("open_score", None if "rouge_l" in cells else cells.get("score"))
        return labelled_share(cell, f"the label for {self.id!r} has no open_score")

    def embedded(self) -> Coverage:
        check_english(self.question + " " + " ".join(self.points), self.reply)
        passages = list(dict.fromkeys(split_points(self.reply)))
        table = point_matching.matches("answers", self.points, passages)
        evidence = {number: passages[row.argmax()] for number, row in enumerate(table, 1) if row.any()}
        return Coverage(len(evidence) / len(self.points), evidence)


def check_english(*texts: str) -> None:
    """The embedded judge would give other languages a low score that looks real."""
    if not all(map(point_matching.is_english, texts)):
        raise Ungraded("the embedded judge reads only English; pass --judge with a model")


def check_rulings(numbers: Sequence[int], points: int) -> None:
    if sorted(numbers) != list(range(1, points + 1)):
        raise Ungraded(f"it does not rule once on each of the {points} points")


def labelled_share(cell: object, if_blank: str) -> Coverage:
    if not text_of(cell):
        raise Ungraded(if_blank)
    return Coverage(share_in(cell))
