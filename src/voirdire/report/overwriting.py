"""Writes a study's files over its own earlier ones, and never over anyone's work."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from voirdire.files.writing import replacing
from voirdire.study.store import Store


@contextmanager
def exported(store: Store, path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path`. What was there is kept aside, unless it is as we wrote it.

    This ends the store's snapshot.
    """
    with replacing(path) as draft:
        yield draft
        written = _digest(draft)
        ours = {written, *(row[0] for row in store.db.execute("SELECT digest FROM exports"))}
        if path.is_file() and path.stat().st_size and _digest(path) not in ours:
            names = (path.with_stem(f"{path.stem}.old{number}") for number in count(1))
            aside = path.rename(next(name for name in names if not name.exists()))
            logging.getLogger("voirdire").warning("%s held other work, which is now in %s.", path, aside)
    store.db.commit()
    store.db.execute("INSERT OR IGNORE INTO exports VALUES (?)", (written,))


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
