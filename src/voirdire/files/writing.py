"""Writes a file whole or not at all."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from voirdire.errors import InputError, VoirdireError


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: end the file's name in one of {', '.join(suffixes)}.")


def check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} already exists, and is left as it is. Choose another name, or delete it.")


def write_json(path: Path, records: Sequence[object]) -> None:
    """Write a new file: a record a line if its name ends in .jsonl, and otherwise one list."""
    check_new(path)
    encoder, in_lines = msgspec.json.Encoder(), path.suffix.lower() == ".jsonl"
    with replacing(path) as draft:
        draft.write_bytes(
            encoder.encode_lines(records) if in_lines else msgspec.json.format(encoder.encode(records))
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` if the block ends well."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise VoirdireError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
