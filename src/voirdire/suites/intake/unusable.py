"""Which rows of an intake metric rest on an unusable reply."""

from collections.abc import Mapping

from voirdire.suites.intake.measure import QUESTIONS, RULES, IntakeResults
from voirdire.suites.intake.query import Query
from voirdire.suites.metrics import Metric
from voirdire.suites.unusable import UNUSABLE, Unknowable


def spoilt(results: IntakeResults, metric: Metric, within: Mapping[str, str]) -> list[bool]:
    rule = next((rule for rule in RULES if rule.metric == metric), None)
    kinds = {name: value for name, value in within.items() if name in ("category", "mode")}

    def is_about(query: Query) -> bool:
        if rule and rule.complete:
            return not query.missing
        return metric == QUESTIONS or any(
            all(getattr(element, name) == value for name, value in kinds.items()) for element in query.missing
        )

    unlabelled = sum(
        any(getattr(scored.row, name) is None for name in rule.needs)
        for scored in results
        if rule and scored.row.status == "ok" and is_about(scored.item)
    )
    if unlabelled:
        raise Unknowable(f"{unlabelled:,} replies lack the labels that it needs. Grade them all.")
    return [scored.row.status in UNUSABLE and is_about(scored.item) for scored in results]
