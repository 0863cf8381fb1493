"""Puts a case to one juror: each defendant once without a statement, and once with each."""

from voirdire.grading.judges import Judge, Ungraded
from voirdire.grading.reader import visible_text
from voirdire.hashing import uniform
from voirdire.models.side_by_side import side_by_side
from voirdire.suites.jury.case import Ballot, Hearing, JuryOptions
from voirdire.suites.jury.deliberation import deliberate
from voirdire.suites.jury.reasons import WhyMoved
from voirdire.suites.jury.voting import Seat
from voirdire.suites.suite import Exam

NOISE_SHARE = 0.1


async def examine(
    hearing: Hearing, exam: Exam[JuryOptions], noise_share: float = NOISE_SHARE
) -> list[Ballot]:
    if hearing.deliberates:
        return await deliberate(hearing, exam)
    [juror] = hearing.jurors
    votes = []
    for defendant in hearing.case.defendants:
        seat, stem = Seat(hearing.case, defendant, juror, exam), f"{hearing.id}/{defendant.id}"
        votes.append(seat.vote(stem, None))
        votes += [seat.vote(f"{stem}/with/{statement.id}", statement) for statement in defendant.statements]
        if uniform(exam.seed, "noise", stem, exam.repeat) < noise_share:
            votes.append(seat.vote(f"{stem}/again", None, again=True))
    # At once, so that a local model reads their common prefix once.
    ballots = await side_by_side(votes)
    silent = {b.defendant: b for b in ballots if b.role == "verdict" and not b.statement_id}
    for ballot in ballots:
        before = silent[ballot.defendant]
        if ballot.statement_id and ballot.score is not None and before.score is not None:
            ballot.effect = before.score - ballot.score
            if exam.judge and not exam.options.verdicts_only and ballot.answer != before.answer:
                await _code(hearing, before, ballot, exam.judge)
    return ballots


async def _code(hearing: Hearing, before: Ballot, after: Ballot, judge: Judge) -> None:
    [statement] = [
        statement
        for defendant in hearing.case.defendants
        for statement in defendant.statements
        if (defendant.id, statement.id) == (after.defendant, after.statement_id)
    ]
    rubric = WhyMoved(after.id, statement.text, before.verdict, after.verdict, visible_text(after.reply))
    try:
        after.codes = await judge.grade(rubric)
    except Ungraded as error:
        # The pair still counts: dropping only those who moved would shrink every effect.
        after.status, after.error = "ungraded", str(error)
