"""Questions as their authors write them."""

from collections.abc import Iterable
from typing import Any

from voirdire.files.faults import Faults
from voirdire.files.tables import Record
from voirdire.suites.formats import Entry, Format, Reading, filled
from voirdire.suites.policy import policybench
from voirdire.suites.policy.question import Question
from voirdire.suites.policy.questions_file import questions_in, read_file
from voirdire.suites.policy.suite import BUNDLED, POLICYBENCH
from voirdire.suites.registry import AnySuite
from voirdire.suites.suite import Options, Source


class Questions(Format[Question]):
    """An entry's question has no `guess` yet: that depends on the whole set."""

    noun = "questions"
    suffixes = (".xlsx", ".jsonl", ".csv", ".tsv", ".json", ".parquet")

    def read(self, suite: AnySuite, source: Source, options: Options | None = None) -> Reading[Question]:
        if suite.name == POLICYBENCH.name:
            return policybench.read(source.path or policybench.download())
        path = source.path or BUNDLED
        return read_file(path, source.columns, Faults(path))

    def record(self, entry: Entry[Question]) -> dict[str, Any]:
        question = entry.content
        own = filled(
            id=entry.id,
            source=question.source,
            context=question.context,
            question=question.text,
            options=list(question.options),
            answer=entry.extra["answer"],
            explanation=question.explanation,
        )
        return own | entry.extra

    def _entries(self, records: Iterable[Record], faults: Faults) -> list[Entry[Question]]:
        return questions_in(records, faults).entries


FORMAT = Questions()
