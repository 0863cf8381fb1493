"""Which rows of a policy metric rest on an unusable reply."""

from collections.abc import Mapping

from voirdire.suites.metrics import Metric
from voirdire.suites.policy.measure import ACCURACY, CONSISTENCY, PolicyResults
from voirdire.suites.unusable import UNUSABLE


def spoilt(results: PolicyResults, metric: Metric, within: Mapping[str, str]) -> list[bool]:
    if metric == CONSISTENCY:  # each repeat is compared with all the others
        items = {scored.item.id for scored in results if scored.row.status in UNUSABLE}
        return [bool(scored.item.options) and scored.item.id in items for scored in results]
    closed = metric == ACCURACY
    return [scored.row.status in UNUSABLE and (scored.item.kind != "open") == closed for scored in results]
