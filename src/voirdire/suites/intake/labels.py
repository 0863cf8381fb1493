"""The rubrics that read a label of this suite, with no reply to grade."""

from voirdire.suites.intake.query import Query
from voirdire.suites.intake.rubric import Identification


def rubrics(query: Query) -> list[Identification]:
    return [Identification(query.id, query.text, query.missing, query.stated, "")]
