"""Single values of the jury suite's files, checked. Each function raises Fault, saying how to mend it."""

import json
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from voirdire.files.faults import Fault
from voirdire.files.tables import heading, text_of

Cells = Mapping[str, Any]


def required(cells: Cells, name: str, owner: str) -> str:
    if not (text := prose(cells.get(name))):
        raise Fault(f"{owner} has no {name}. Add it.")
    return text


def prose(value: object) -> str:
    """Text, or a list of texts as one a line."""
    return "\n".join(map(text_of, value)).strip() if isinstance(value, list) else text_of(value)


def identifier(cells: Cells, default: str) -> str:
    text = text_of(cells.get("id")) or default
    if "/" in text:  # it joins the parts of a row's id
        raise Fault(f"the id {text!r} holds a slash. Remove it.")
    return text


def rating(cells: Cells, name: str, low: int, high: int) -> float | None:
    if not (text := text_of(cells.get(name))):
        return None
    try:
        value = float(unicodedata.normalize("NFKC", text).replace("−", "-").replace(",", "."))
        if low <= value <= high:
            return value
    except ValueError:
        pass
    raise Fault(f"the {name} {text[:40]!r} is not a number from {low} to {high}. Correct it.")


def objects(cells: Cells, name: str, *, shorthand: str = "") -> list[Cells]:
    """A list of objects, which a spreadsheet holds as JSON. Bare text stands for the field `shorthand`."""
    value = cells.get(name) or []
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = None
    if isinstance(value, list):
        entries = [{shorthand: entry} if shorthand and isinstance(entry, str) else entry for entry in value]
        if all(isinstance(entry, dict) for entry in entries):
            return [{heading(key): cell for key, cell in entry.items()} for entry in entries]
    raise Fault(f'{name} is not a list of objects. Write it as [{{"field": "value", ...}}, ...].')


def check_distinct(names: Iterable[str], what: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise Fault(f"two {what} are both {name!r}. Rename or remove one.")
        seen.add(name)
