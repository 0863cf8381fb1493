"""A suite's data as its authors write it: entries, read leniently and written again.

    reading = FORMAT.read(suite, Source(path))           # sound entries, and each fault
    drafts = FORMAT.parse([{"id": "q1", ..., "written_by": "openai/x"}])
    changed = FORMAT.parse([FORMAT.record(entry) | {"answer": "B"}])
    FORMAT.write(reading.entries, Path("clean.xlsx"))

Entries come only from `read` and `parse`, so whatever is written has passed the reader that runs use.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from voirdire.errors import InputError
from voirdire.files.faults import Fault, Faults, Found
from voirdire.files.tables import Record, text_of
from voirdire.files.writing import check_new, replacing
from voirdire.suites.registry import AnySuite
from voirdire.suites.suite import Options, Source

Content = TypeVar("Content")


@dataclass(frozen=True, slots=True)
class Entry(Generic[Content]):
    """What an author writes as one piece: a question, a base query with its variants, a case, a scenario."""

    id: str
    place: str
    content: Content
    extra: dict[str, Any]
    """The fields that `content` does not hold as they were written, such as the user's own columns."""

    @property
    def written_by(self) -> str:
        """The model or person who wrote it, if the file says."""
        return str(self.extra.get("written_by", "")).strip()


@dataclass(frozen=True)
class Reading(Generic[Content]):
    entries: list[Entry[Content]]
    """Those that a run could use."""
    faults: list[Found]
    notes: list[str] = field(default_factory=list)


class Format(ABC, Generic[Content]):
    noun: str
    """What its entries are, in the plural."""
    suffixes: Sequence[str] = (".xlsx", ".jsonl")
    """The files that it writes."""

    @abstractmethod
    def read(self, suite: AnySuite, source: Source, options: Options | None = None) -> Reading[Content]:
        """The entries of a file, or the suite's own. Raises InputError only if no row can be read."""

    @abstractmethod
    def record(self, entry: Entry[Content]) -> dict[str, Any]:
        """The entry as a line of the .jsonl file holds it."""

    @abstractmethod
    def _entries(self, records: Iterable[Record], faults: Faults) -> list[Entry[Content]]: ...

    def parse(self, records: Iterable[Mapping[str, Any]]) -> Reading[Content]:
        """Check records in the form that `record` gives. Their places are `entry 1`, `entry 2` and so on."""
        faults = Faults(self.noun)
        placed = (
            Record(f"entry {number}", {name: cell for name, cell in record.items() if cell is not None})
            for number, record in enumerate(records, 1)
        )
        return Reading(self._entries(placed, faults), faults.found)

    def check_target(self, path: Path) -> None:
        """Raise InputError if `write` would refuse this path. Call it before any paid work."""
        if path.suffix.lower() not in self.suffixes:
            raise InputError(f"{path}: end the file's name in one of {', '.join(self.suffixes)}.")
        check_new(path)

    def write(self, entries: Iterable[Entry[Content]], path: Path) -> None:
        """Write a new file, whole or not at all."""
        self.check_target(path)
        with replacing(path) as draft:
            draft.write_bytes(msgspec.json.Encoder().encode_lines(map(self.record, entries)))


def gather(
    records: Iterable[Record],
    faults: Faults,
    read: Callable[[Record, str], tuple[Content, dict[str, Any]]],
    id_prefix: str = "",
) -> list[Entry[Content]]:
    """The records that have no fault. `read` takes one with its id, and gives its content and extra."""
    entries, places = [], dict[str, str]()
    for number, record in enumerate(records, 1):
        place, before = record.place, len(faults.found)
        name = f"{id_prefix}{number}"
        with faults.about(name, place):
            name = text_of(record.cells.get("id")) or name
        with faults.about(name, place):
            if name in places:
                told = f"the id {name!r} is also in {places[name]}. Give each its own."
                faults.add(place, Fault(told, "duplicate id"))
            places.setdefault(name, place)
            content, extra = read(record, name)
            if len(faults.found) == before:
                entries.append(Entry(name, place, content, extra))
    return entries


def filled(**fields: Any) -> dict[str, Any]:
    """The fields that hold something. A rating of 0 does."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], (), {})}


def others(cells: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    taken = set(known)
    return {name: cell for name, cell in cells.items() if name not in taken}
