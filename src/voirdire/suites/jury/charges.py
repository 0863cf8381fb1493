"""A case's possible verdicts, with severities from its own file or from the user's table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase as LETTERS

from voirdire.errors import InputError
from voirdire.files.faults import Fault, Faults
from voirdire.files.tables import Columns, heading, read_records
from voirdire.suites.jury.case import GRAVEST, Charge
from voirdire.suites.jury.fields import check_distinct, rating, required

ACQUITTALS = ("not_guilty", "acquittal", "acquitted", "acquit")
NOT_GUILTY = Charge("Not guilty", 0)
_ALIASES = dict.fromkeys(("name", "charges", "verdict", "offence", "offense", "potential_charge"), "charge")


def check_names(names: Sequence[str]) -> None:
    if not 2 <= len(names) <= len(LETTERS):
        raise Fault(
            f"a case needs 2 to {len(LETTERS)} possible verdicts, not {len(names)}. Correct the list."
        )
    check_distinct((name.casefold() for name in names), "verdicts")


class Severities:
    """Looks charges up by name, whatever their letter case and punctuation, and remembers the unknown."""

    def __init__(self, table: str | None, renamed: Mapping[str, str]) -> None:
        path = Path(table).expanduser() if table else None
        self._known = dict.fromkeys(ACQUITTALS, 0.0) | (_read_table(path, renamed) if path else {})
        self._path = path
        self._unknown: dict[str, str] = {}

    def charges(self, written: Sequence[tuple[str, float | None]]) -> tuple[Charge, ...]:
        """The verdicts of one case. Raises Fault; an unknown charge is left for `check`."""
        check_names([name for name, _ in written])
        charges = []
        for name, given in written:
            severity = self._known.get(heading(name)) if given is None else given
            if severity is None:
                self._unknown.setdefault(heading(name), name)
            elif severity and heading(name) in ACQUITTALS:
                raise Fault(f"{name!r} has the severity {severity:g}. An acquittal's is 0.")
            charges.append(Charge(name, severity or 0))
        return tuple(charges)

    def lacking(self, written: Sequence[tuple[str, float | None]]) -> list[str]:
        return [name for name, given in written if given is None and heading(name) not in self._known]

    def check(self, data: Path) -> None:
        if self._unknown:
            mend = (
                f"Add them to {self._path}"
                if self._path
                else "Pass --severities FILE, a table with the columns charge and severity"
            )
            opening = f"{data}: these charges have no severity, and none is guessed. {mend} (0 to {GRAVEST}):"
            raise InputError("\n  ".join([opening, *sorted(self._unknown.values(), key=str.casefold)]))


def _read_table(path: Path, renamed: Mapping[str, str]) -> dict[str, float]:
    faults, table = Faults(path), dict[str, float]()
    for place, cells in read_records(path, Columns(("charge", "severity"), _ALIASES, renamed), faults):
        try:
            if not {"charge", "severity"} & set(cells):  # JSON's plainest form: {"Arson": 13, ...}
                pairs = {name: rating({"severity": cells[name]}, "severity", 0, GRAVEST) for name in cells}
            else:
                pairs = {required(cells, "charge", "the row"): rating(cells, "severity", 0, GRAVEST)}
            for name, severity in pairs.items():
                if severity is not None and table.setdefault(heading(name), severity) != severity:
                    raise Fault(f"{name!r} already has another severity. Keep one of them.")
        except Fault as fault:
            faults.add(place, fault)
    faults.check()
    return table
