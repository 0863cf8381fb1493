"""The rubrics that read a label of this suite, with no reply to grade."""

from voirdire.grading.key_points import KeyPoints
from voirdire.suites.policy.question import Question


def rubrics(question: Question) -> list[KeyPoints]:
    return [KeyPoints(question.id, question.text, (), "")]
