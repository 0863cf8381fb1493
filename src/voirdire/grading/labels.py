"""Single grades as people type them in a file of labels. Each function raises Fault, with the mend."""

import re

from voirdire.files.faults import Fault
from voirdire.files.tables import text_of

_TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1", "x"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0", ""), False
)


def truth_in(cell: object, column: str) -> bool:
    """A blank cell is false."""
    written = text_of(cell)
    if (truth := _TRUTHS.get(written.casefold().removesuffix(".0"))) is None:
        raise Fault(f"{column} is {written[:80]!r}. Write true or false.")
    return truth


def share_in(cell: object) -> float:
    written = text_of(cell)
    found = re.fullmatch(r"(\d*[.,]?\d+)\s*(%?)", written)
    share = float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else None
    if share is None or share > 1:
        raise Fault(f"the score {written!r} is not a share. Write it from 0 to 1, or as a percentage.")
    return share
