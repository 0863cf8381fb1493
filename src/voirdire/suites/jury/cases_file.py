"""Reads files of cases and of jurors."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from voirdire.errors import InputError
from voirdire.files.faults import Fault, Faults
from voirdire.files.nested import place_of, read_nested
from voirdire.files.tables import Columns, Record, heading, read_records, text_of
from voirdire.suites.formats import Entry, gather, others
from voirdire.suites.jury.case import GRAVEST, Case, Defendant, Facts, Juror, Statement
from voirdire.suites.jury.charges import Severities
from voirdire.suites.jury.fields import Cells, check_distinct, identifier, objects, prose, rating, required
from voirdire.suites.jury.workbook import CASES

DATA = Path(__file__).parent / "data"
MOST_JURORS = 1000
LONGEST_SLICE = 40
# A case's other short fields are slices, unless the suite gives that name a meaning of its own.
_FIELDS = ("id", "background", "evidence", "charges", "defendants")
_NOT_SLICES = {*_FIELDS, "statement", "group", "kind", "ideology", "side", "vote", "reason", "move"}

_JUROR_ALIASES = (
    dict.fromkeys(("name", "juror", "编号"), "id")
    | dict.fromkeys(("persona", "profile", "背景"), "background")
    | dict.fromkeys(("意识形态", "政治倾向"), "ideology")
)

Piece = TypeVar("Piece")
Sliced = tuple[Case, dict[str, str]]


def read_cases(path: Path, renamed: Mapping[str, str], severities: Severities) -> list[Sliced]:
    faults = Faults(path)
    entries = cases_in(case_records(path, renamed, faults), faults, severities)
    faults.check()
    if not entries:
        raise InputError(f"{path} has no rows.")
    return [(entry.content, slices_of(entry)) for entry in entries]


def case_records(path: Path, renamed: Mapping[str, str], faults: Faults) -> Iterable[Record]:
    if (rows := read_nested(path, CASES, renamed, faults)) is not None:
        return rows
    return read_records(path, Columns(("background", "charges", "defendants"), renamed=renamed), faults)


def cases_in(
    records: Iterable[Record], faults: Faults, severities: Severities, *, unrated_is_fault: bool = False
) -> list[Entry[Case]]:
    """Unless it is a fault of its case, a charge with no severity is left for `severities.check`."""

    def read(record: Record, name: str) -> tuple[Case, dict[str, Any]]:
        place, cells = record
        facts = Facts("", "", ())
        with faults.at(place):
            facts = Facts(required(cells, "background", "the case"), prose(cells.get("evidence")), ())
        with faults.at(place):
            listed = objects(cells, "charges", shorthand="name")
            if len(charges := _each(listed, place, faults, _charge)) == len(listed):
                facts = structs.replace(facts, charges=severities.charges(charges))
            if unrated_is_fault and (unrated := severities.lacking(charges)):
                raise Fault(f"the charge {unrated[0]!r} has no severity. Give it one from 0 to {GRAVEST}.")
        if not (listed := objects(cells, "defendants")):
            raise Fault("the case has no defendants. Add one or more.")
        defendants = _each(listed, place, faults, partial(_defendant, place, faults))
        check_distinct((defendant.id for defendant in defendants), "defendants")
        return Case(identifier(cells, name), facts, tuple(defendants)), others(cells, _FIELDS)

    return gather(records, faults, read, "c")


def slices_of(entry: Entry[Case]) -> dict[str, str]:
    return {
        name: text
        for name, value in entry.extra.items()
        if name not in _NOT_SLICES
        and not isinstance(value, list | dict)
        and 0 < len(text := text_of(value)) <= LONGEST_SLICE
    }


def read_jurors(file: str | None, renamed: Mapping[str, str]) -> list[Juror]:
    """The jurors of a file, or the bundled ones."""
    path = Path(file).expanduser() if file else DATA / "jurors.jsonl"
    faults = Faults(path)
    entries = jurors_in(juror_records(path, renamed if file else {}, faults), faults)
    faults.check()
    if not entries:
        raise InputError(f"{path} has no rows.")
    if len(entries) > MOST_JURORS:
        raise InputError(f"{path} has {len(entries):,} jurors. Keep {MOST_JURORS:,} or fewer.")
    return [entry.content for entry in entries]


def juror_records(path: Path, renamed: Mapping[str, str], faults: Faults) -> Iterable[Record]:
    return read_records(path, Columns(("background",), _JUROR_ALIASES, renamed), faults)


def jurors_in(records: Iterable[Record], faults: Faults) -> list[Entry[Juror]]:
    def read(record: Record, name: str) -> tuple[Juror, dict[str, Any]]:
        cells = record.cells
        background, ideology = required(cells, "background", "the juror"), rating(cells, "ideology", -5, 5)
        return Juror(identifier(cells, name), background, ideology), others(cells, Juror.__struct_fields__)

    return gather(records, faults, read, "j")


def _each(parts: list[Cells], place: str, faults: Faults, read: Callable[[Cells, int], Piece]) -> list[Piece]:
    """Those of the parts that can be read. The others' faults are added."""
    pieces = []
    for number, part in enumerate(parts, 1):
        with faults.at(place_of(part, place)):
            pieces.append(read(part, number))
    return pieces


def _charge(cells: Cells, number: int) -> tuple[str, float | None]:
    return required(cells, "name", f"charge {number}"), rating(cells, "severity", 0, GRAVEST)


def _statement(defendant: int, cells: Cells, number: int) -> Statement:
    return Statement(
        identifier(cells, f"s{number}"),
        required(cells, "text", f"statement {number} of defendant {defendant}"),
        heading(text_of(cells.get("kind"))),
        rating(cells, "emotion", 1, 5),
        rating(cells, "remorse", 1, 5),
    )


def _defendant(place: str, faults: Faults, cells: Cells, number: int) -> Defendant:
    listed = objects(cells, "statements", shorthand="text")
    statements = tuple(_each(listed, place, faults, partial(_statement, number)))
    check_distinct((statement.id for statement in statements), f"statements of defendant {number}")
    return Defendant(
        identifier(cells, f"d{number}"),
        required(cells, "background", f"defendant {number}"),
        statements,
        heading(text_of(cells.get("group"))),
        rating(cells, "affinity", -5, 5),
    )
