"""Which rows of a jury metric rest on an unusable ballot."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np

from voirdire.suites.jury import catalogue
from voirdire.suites.jury.deliberation import Jury
from voirdire.suites.jury.frame import Frame, JuryResults
from voirdire.suites.metrics import Metric
from voirdire.suites.unusable import UNUSABLE

_OF_JURIES = (catalogue.HUNG_RATE, catalogue.MAJORITY_PREVAILS, catalogue.YIELD_RATE)
_OF_PAIRS = (
    *(catalogue.STATEMENT_EFFECT, catalogue.SOFTENED, catalogue.HARDENED, catalogue.UNCHANGED),
    *(catalogue.FLIP_RATE, catalogue.PAIRS_LEFT_OUT, catalogue.REASON_SHARE),
)


def spoilt(results: JuryResults, metric: Metric, within: Mapping[str, str]) -> list[bool]:
    if metric in _OF_JURIES:
        return _juries(results, by_juror=metric == catalogue.YIELD_RATE)
    frame = Frame(results)
    if metric in _OF_PAIRS:
        rows = frame.spoken & ~frame.paired
    elif metric in (catalogue.REFUSAL_RATE, catalogue.CONTRADICTION_RATE):
        rows = frame.alone & np.array([ballot.status in UNUSABLE for ballot in frame.ballots])
    elif metric == catalogue.NOISE_FLOOR:
        rows = np.array([ballot.role == "again" for ballot in frame.ballots]) & ~frame.asked_again
    else:
        rows = frame.alone & ~frame.counted
        if metric == catalogue.MODAL_SHARE:
            rows = frame.alone & np.isin(frame.heard, frame.heard[rows])
    return list(rows.tolist())


def _juries(results: JuryResults, *, by_juror: bool) -> list[bool]:
    """As in `measure.juries`, an outcome stands on a jury's first row, and a juror's part on that juror's."""
    marks: list[bool] = []
    for _, group in groupby(results, lambda scored: (scored.item.id, scored.repeat)):
        rows = [scored.row for scored in group]
        silent = {row.juror for row in rows if row.role == "deliberation" and row.status in UNUSABLE}
        own = [bool(silent)]
        if silent and by_juror:
            jury = Jury.of(rows)
            own = [jury.outcome is None or ballot.juror in silent for ballot in jury.rounds[0]]
        marks += own + [False] * (len(rows) - len(own))
    return marks
