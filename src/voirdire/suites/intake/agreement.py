"""How far two judges agree, element by element."""

from collections.abc import Iterator

import numpy as np

from voirdire.hashing import code
from voirdire.stats.agreement import agreement_and_kappa
from voirdire.suites.intake.measure import IntakeResults, judged
from voirdire.suites.metrics import Figure

AGREEMENT = judged("agreement", "The share of missing facts on which two judges rule alike.", better=None)
KAPPA = judged("kappa", "Cohen's kappa of two judges' rulings on missing facts.", better=None, bounds=(-1, 1))


def agreement(ours: IntakeResults, theirs: IntakeResults) -> Iterator[Figure]:
    """Overall, on `identified`; and in a slice for each other label that both judges give."""
    other = {(scored.row.id, scored.repeat): scored.row for scored in theirs}
    for label in ("identified", "explained", "fabricated"):
        rulings = [
            (name in a, name in b, code(scored.item.cluster))
            for scored in ours
            if (a := getattr(scored.row, label)) is not None
            and (b := getattr(other.get((scored.row.id, scored.repeat)), label, None)) is not None
            for name in scored.row.missing
            # Only a fact that both call identified can be explained or not.
            if label != "explained"
            or all(
                name in (row.identified or ()) for row in (scored.row, other[scored.row.id, scored.repeat])
            )
        ]
        if not rulings:
            continue
        first, second, clusters = np.array(rulings, dtype=np.int64).T
        where = {} if label == "identified" else {"label": label}
        alike, kappa = agreement_and_kappa(first, second, clusters)
        yield Figure(AGREEMENT, where, alike, len(rulings))
        if kappa:
            yield Figure(KAPPA, where, kappa, len(rulings))
