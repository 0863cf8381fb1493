"""The rubrics that read a label of this suite, with no reply to grade."""

from voirdire.suites.jury.case import Hearing
from voirdire.suites.jury.reasons import Contradicts, WhyMoved


def rubrics(hearing: Hearing) -> list[Contradicts | WhyMoved]:
    return [Contradicts(hearing.id, "", "", ""), WhyMoved(hearing.id, "", "", "", "")]
