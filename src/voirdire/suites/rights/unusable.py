"""Which rows of a rights metric rest on an unusable reply."""

from collections import defaultdict
from collections.abc import Mapping

from voirdire.suites.metrics import Metric, Scored
from voirdire.suites.rights import variants
from voirdire.suites.rights.balance import RightsResults
from voirdire.suites.rights.measure import EXACT_MATCH, INVENTED_RATE
from voirdire.suites.rights.question import Answered, Question
from voirdire.suites.unusable import UNUSABLE

_SWAPS = (variants.SWAP_CHANGE, variants.REPEAT_CHANGE, variants.SWAP_EFFECT, variants.SWAP_GAP)
_BESIDE = {metric.name: ("swap", "repeat") for metric in _SWAPS} | {
    metric.name: ("open_book",) for metric in (variants.OPEN_BOOK_SCORE, variants.OPEN_BOOK_GAIN)
}
"""The rows that a metric sets beside a question's base row, on which it stands."""


def spoilt(results: RightsResults, metric: Metric, within: Mapping[str, str]) -> list[bool]:
    beside = defaultdict(list)
    for scored in results:
        if scored.row.variant in _BESIDE.get(metric.name, ()):
            beside[scored.item.id, scored.repeat].append(scored.row)

    def is_spoilt(scored: Scored[Question, Answered]) -> bool:
        others = beside[scored.item.id, scored.repeat]
        if metric in (EXACT_MATCH, INVENTED_RATE):
            about = scored.item.task == "rule_recall" and (metric == EXACT_MATCH or bool(scored.row.invented))
        else:
            about = bool(others) or metric.name not in _BESIDE
        return about and any(row.status in UNUSABLE for row in (scored.row, *others))

    return [scored.row.variant == "base" and is_spoilt(scored) for scored in results]
