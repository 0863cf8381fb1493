"""An audit's findings in words."""

import re
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from voirdire.report.terminal import printable
from voirdire.report.wording import slice_name
from voirdire.suites.auditing.findings import Finding, Spot

SHOWN = 5
SHOWN_FACTS = 8
_NUMBERED = re.compile(r"(row|line|entry) (\d+)")
_PLURALS = {"row": "rows", "line": "lines", "entry": "entries"}


def message(finding: Finding) -> str:
    """A finding that can be read alone."""
    where = f" ({_listed(finding.spots, SHOWN)})" if finding.spots else ""
    return f"{finding.rule.title}: {_fact(finding)}{where}. {finding.rule.advice}"


def summary(title: str, findings: Sequence[Finding], notes: Sequence[str], *, whole: bool) -> str:
    """The findings of one check stand together, under the gravest one's severity."""
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.rule].append(finding)
    width = max(60, min(shutil.get_terminal_size((100, 24)).columns, 110))

    def filled(text: str, first: str = "", rest: str = "  ") -> str:
        return textwrap.fill(
            text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        )

    lines = [title]
    for severity in ("error", "warning"):
        own = [group for group in groups.values() if group[0].severity == severity]
        lines += ["", f"{severity.capitalize()}s: {len(own) or 'none'}"]
        for group in own:
            rule, count = group[0].rule, sum(len(finding.spots) for finding in group)
            lines.append(filled(f"{rule.title}{f' ({count:,})' * (count > 1)}. {rule.advice}", "- "))
            lines += [filled(detail, " " * 4, " " * 6) for detail in _details(group, whole)]
    lines += [""] * bool(notes) + [filled(note) for note in notes]
    return printable("\n".join(lines))


def _details(group: Sequence[Finding], whole: bool) -> Iterator[str]:
    if spots := [spot for finding in group for spot in finding.spots]:
        notes = {spot.note for spot in spots}
        if len(notes) > 1 and max(map(len, notes)) > 20:  # too long to share a line
            yield from _first([_spot(spot) for spot in spots], len(spots) if whole else SHOWN)
        else:
            yield _listed(spots, len(spots) if whole else SHOWN)
    else:
        facts = [_fact(finding) for finding in sorted(group, key=lambda each: tuple(each.slice.items()))]
        yield from _first(facts, len(facts) if whole else SHOWN_FACTS)


def _first(texts: Sequence[str], most: int) -> list[str]:
    return [*texts[:most], *[f"and {len(texts) - most:,} more"] * (len(texts) > most)]


def _fact(finding: Finding) -> str:
    return f"{slice_name(finding.slice)}: {finding.fact}" if finding.slice else finding.fact


def _listed(spots: Sequence[Spot], most: int) -> str:
    """A note that all share is said once."""
    shared = spots[0].note if len({spot.note for spot in spots}) == 1 else ""
    texts = [_spot(spot._replace(note="") if shared else spot) for spot in spots[:most]]
    more = f"; and {len(spots) - most:,} more" * (len(spots) > most)
    return "; ".join(texts) + more + f": {shared.rstrip('.')}" * bool(shared)


def _spot(spot: Spot) -> str:
    """By row where there is one. A place in one of several files is long, and its id says as much."""
    numbered = [found for place in spot.places if (found := _NUMBERED.fullmatch(place))]
    if len(numbered) > 1:
        where = f"{_PLURALS[numbered[0][1]]} {' and '.join(found[2] for found in numbered)}"
    else:
        by_id = spot.ids and not any(re.search(r"\b(?:row|line) \d", place) for place in spot.places)
        where = " and ".join(spot.ids if by_id else spot.places)
    return where + f" ({spot.part})" * (spot.part not in ("", *spot.ids)) + f": {spot.note}" * bool(spot.note)
