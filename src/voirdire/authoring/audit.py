"""Whether a benchmark measures anything: the checks that all suites share, joined with each suite's own."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from voirdire.authoring.audit_text import message, summary
from voirdire.files.faults import Found
from voirdire.stats import chance
from voirdire.suites import registry
from voirdire.suites.auditing.findings import Check, Checks, Finding, Measure, Spot
from voirdire.suites.auditing.shortcuts import parts, slice_names
from voirdire.suites.formats import Entry
from voirdire.suites.suite import Item

FEWEST_ITEMS = 10
# Models that are worth comparing seldom lie further apart than this.
COARSE = 0.10

_LEFT_OUT = "A run cannot score these."
_FAULTS = {
    "missing key": Check("missing_key", "error", "There is no key", _LEFT_OUT),
    "impossible key": Check("impossible_key", "error", "The key is no possible answer", _LEFT_OUT),
    "ambiguous key": Check("ambiguous_key", "error", "The key can be read in two ways", _LEFT_OUT),
    "duplicate id": Check("duplicate_id", "error", "An id stands twice", _LEFT_OUT),
}
MALFORMED = Check("malformed", "error", "A row cannot be read", _LEFT_OUT)
REPAIRED = Check("repaired", "warning", "A row is oddly written", "A run mends it. Other tools may not.")
# The suite's own checks find these in the entries, whichever reader made them.
_FOUND_AGAIN = ("several keys", "duplicate options")

THIN = Check(
    "thin_slice",
    "warning",
    "Some slices are too thin for scores of their own",
    f"A slice needs {FEWEST_ITEMS} items and {chance.FEWEST_CLUSTERS} independent groups at the least. "
    "Add to them, or merge them.",
)
POWER = Check(
    "detectable_difference",
    "warning",
    "The set can only tell models apart that differ widely",
    "More items help, and most when they are independent of those that it has.",
)


@dataclass(frozen=True)
class Audit:
    """What an audit found. Print it for the summary."""

    title: str
    findings: list[Finding]
    """Errors first."""
    measures: list[Measure]
    sound: list[Entry[Any]]
    """The entries in which no fault of their own was found, and of duplicates the first."""
    unsound: dict[str, list[str]]
    """The id of each other entry, with the names of the checks that it failed."""
    notes: list[str]

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def measure(self, check: str, **within: str) -> Measure | None:
        """A check's figure for the whole set or a slice; of several rules, the highest."""
        found = [each for each in self.measures if (each.check, each.slice) == (check, within)]
        return max(found, key=lambda each: each.value or 0.0, default=None)

    def to_dict(self) -> dict[str, Any]:
        return {
            "findings": [
                {
                    "check": finding.check,
                    "severity": finding.severity,
                    "message": message(finding),
                    "ids": finding.ids,
                    "value": finding.value,
                    "slice": dict(finding.slice),
                    "spots": [
                        {"ids": list(s.ids), "places": list(s.places), "part": s.part, "note": s.note}
                        for s in finding.spots
                    ],
                }
                for finding in self.findings
            ],
            "measures": [vars(measure) | {"slice": dict(measure.slice)} for measure in self.measures],
            "sound": len(self.sound),
            "unsound": self.unsound,
            "notes": self.notes,
        }

    def text(self, *, whole: bool = False) -> str:
        """The summary. With `whole`, it lists every place."""
        return summary(self.title, self.findings, self.notes, whole=whole)

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__


def audit_entries(
    suite: registry.AnySuite,
    entries: Sequence[Entry[Any]],
    faults: Sequence[Found] = (),
    *,
    name: str = "",
    more: Iterable[Finding] = (),
) -> Audit:
    """Audit entries whose ids differ, with the faults of reading them and `more` findings about them."""
    checks: Checks[Any] = registry.authoring(suite, "audit")
    items = checks.items(entries)
    power, said = _power(items, checks, suite.cluster_noun)
    found = [*checks.check(entries), *more, *_thin_slices(items, checks.item_noun), *power]
    places = {entry.id: entry.place for entry in entries}
    findings = [*_reading(faults), *(_placed(each, places) for each in found if isinstance(each, Finding))]
    findings.sort(key=lambda finding: finding.severity != "error")
    failed = defaultdict(list)
    for finding in findings:
        for unsound in dict.fromkeys(finding.unsound):
            failed[unsound].append(finding.check)
    sound = [entry for entry in entries if entry.id not in failed]
    unread = {fault.place: fault for fault in faults if not fault.repaired}
    for fault in unread.values():
        if fault.id and fault.id not in places:
            failed[fault.id].append(_FAULTS.get(fault.kind, MALFORMED).name)
    count = len(entries) + len({f.id if f.id not in places and f.id else f.place for f in unread.values()})
    noun = registry.authoring(suite, "format").noun
    title = f"{name or suite.name}: {count:,} {noun}, {len(sound):,} of them sound"
    measures = [each for each in found if isinstance(each, Measure)]
    return Audit(title, findings, measures, sound, dict(failed), said)


def _reading(faults: Sequence[Found]) -> Iterator[Finding]:
    """A reader's repairs are few in kind, and each kind is a finding."""
    spots = defaultdict(list)
    for fault in faults:
        ids = (fault.id,) * bool(fault.id)
        if not fault.repaired:
            spots[_FAULTS.get(fault.kind, MALFORMED)].append(Spot(ids, fault.message, places=(fault.place,)))
        elif fault.kind not in _FOUND_AGAIN:
            check = replace(REPAIRED, title=f"{REPAIRED.title} ({fault.message})")
            spots[check].append(Spot(ids, places=(fault.place,)))
    for check, found in spots.items():
        yield from check.at(found)


def _placed(finding: Finding, places: dict[str, str]) -> Finding:
    spots = [spot._replace(places=tuple(places[name] for name in spot.ids)) for spot in finding.spots]
    return replace(finding, spots=spots)


def _thin_slices(items: Sequence[Item], noun: str) -> Iterator[Finding]:
    few = len({item.cluster for item in items}) < chance.FEWEST_CLUSTERS
    for name in slice_names(items):
        found = parts(items, [name])
        thin = {
            value[name]: len(at)
            for value, at in found
            if len(at) < FEWEST_ITEMS
            or (not few and len({items[each].cluster for each in at}) < chance.FEWEST_CLUSTERS)
        }
        if thin and len(found) > 1:
            named = ", ".join(f"{value} ({count:,} {noun})" for value, count in list(thin.items())[:3])
            fact = f"{len(thin):,} of the {len(found):,} values of `{name}`, such as {named}"
            yield THIN.says(fact if len(thin) > 3 else f"`{name}` {named}", len(thin))


def _power(
    items: Sequence[Item], checks: Checks[Any], cluster_noun: str
) -> tuple[list[Finding | Measure], list[str]]:
    if not items:
        return [], []
    sizes = list(Counter(item.cluster for item in items).values())
    lead = chance.detectable_difference(sizes)
    measure, size = Measure(POWER.name, {}, lead, len(items)), f"{len(items):,} {checks.item_noun}"
    if len(sizes) < len(items):
        size += f" from {len(sizes):,} {cluster_noun}"
    if lead is None:
        fact = f"{size} can show no difference: that takes {chance.FEWEST_CLUSTERS} {cluster_noun}"
        return [measure, POWER.says(fact, None)], []
    fact = f"{size} can show a difference of about {100 * lead:.1f} points in {checks.compared}"
    assumed = (
        f"Such a difference is found {chance.POWER:.0%} of the time, if two models otherwise disagree on "
        f"{chance.DISAGREEMENT:.0%} of the items, and related ones correlate at {chance.CORRELATION}."
    )
    if lead > COARSE:
        return [measure, POWER.says(fact, lead)], [assumed]
    return [measure], [f"{fact}.", assumed]
