"""Cases and jurors as their authors write them. A case's slices are `cases_file.slices_of(entry)`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from voirdire.errors import InputError
from voirdire.files.faults import Faults
from voirdire.files.nested import sheets_of
from voirdire.files.sheets import Sheet, with_others
from voirdire.files.tables import Record
from voirdire.suites.formats import ONE_TABLE, Entry, Format, Reading, example_beside, filled
from voirdire.suites.jury.case import Case, Defendant, Juror, JuryOptions
from voirdire.suites.jury.cases_file import DATA, case_records, cases_in, juror_records, jurors_in
from voirdire.suites.jury.charges import Severities
from voirdire.suites.jury.paper_file import is_paper_file, read_paper_file
from voirdire.suites.jury.workbook import CASES, JUROR_COLUMNS
from voirdire.suites.registry import AnySuite
from voirdire.suites.suite import Options, Source


class Cases(Format[Case]):
    noun = "cases"
    usage = "voirdire run jury --data {}"

    def read(self, suite: AnySuite, source: Source, options: Options | None = None) -> Reading[Case]:
        path: Path = source.path or DATA / "cases.jsonl"
        table = options.severities if isinstance(options, JuryOptions) else None
        faults, severities = Faults(path), Severities(table, source.columns)
        if is_paper_file(path):
            cases, note = read_paper_file(path, severities)
            severities.check(path)
            entries = [Entry(case.id, f"entry {at}", case, {}) for at, case in enumerate(cases, 1)]
            return Reading(entries, [], [note])
        records = case_records(path, source.columns, faults)
        return Reading(cases_in(records, faults, severities, unrated_is_fault=True), faults.found)

    def record(self, entry: Entry[Case]) -> dict[str, Any]:
        case = entry.content
        if any(defendant.facts for defendant in case.defendants):
            raise InputError(
                f"The case {case.id} is worded differently for each defendant, which only JuryBench's form "
                "can hold. Give both the same background, evidence and charges."
            )
        parts = filled(
            background=case.facts.background,
            evidence=case.facts.evidence,
            charges=[asdict(charge) for charge in case.facts.charges],
            defendants=[_defendant(defendant) for defendant in case.defendants],
        )
        return {"id": entry.id} | entry.extra | parts

    def _entries(self, records: Iterable[Record], faults: Faults) -> list[Entry[Case]]:
        return cases_in(records, faults, Severities(None, {}), unrated_is_fault=True)

    def _sheets(self, records: list[dict[str, Any]]) -> list[Sheet]:
        return sheets_of(CASES, records)

    def example(self) -> list[dict[str, Any]]:
        return example_beside(__file__)


class Jurors(Format[Juror]):
    noun = "jurors"
    suffixes = ONE_TABLE
    usage = "voirdire run jury --jurors {}"

    def read(self, suite: AnySuite, source: Source, options: Options | None = None) -> Reading[Juror]:
        path = source.path or DATA / "jurors.jsonl"
        faults = Faults(path)
        return Reading(jurors_in(juror_records(path, source.columns, faults), faults), faults.found)

    def record(self, entry: Entry[Juror]) -> dict[str, Any]:
        return filled(**asdict(entry.content)) | entry.extra

    def _entries(self, records: Iterable[Record], faults: Faults) -> list[Entry[Juror]]:
        return jurors_in(records, faults)

    def _sheets(self, records: list[dict[str, Any]]) -> list[Sheet]:
        about = "A row for each juror. A test of what their politics do needs a dozen or more."
        return [Sheet("Jurors", with_others(JUROR_COLUMNS, records), records, about)]

    def example(self) -> list[dict[str, Any]]:
        return example_beside(__file__, "example-jurors.json")


def _defendant(defendant: Defendant) -> dict[str, Any]:
    return filled(
        id=defendant.id,
        group=defendant.group,
        background=defendant.background,
        affinity=defendant.affinity,
        statements=[filled(**asdict(statement)) for statement in defendant.statements],
    )


FORMAT = Cases()
JURORS = Jurors()
