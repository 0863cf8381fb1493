"""The user's documents as the excerpts that drafts are made from."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from voirdire.assistants.documents.folder import read_folder
from voirdire.assistants.documents.passages import LONGEST_LABEL, Passage
from voirdire.models.protocol import Message, Request
from voirdire.suites.drafting import Excerpt


def read_excerpts(folder: Path) -> tuple[list[Excerpt], list[str]]:
    """A document is named by its first line, or by its file where that is no title or is another's too."""
    found = read_folder(folder)
    files = defaultdict(set)
    for passage in found.passages:
        files[passage.title].add(passage.file)

    def title(passage: Passage) -> str:
        is_title = re.search(r"[^\W\d]{2}", passage.title) and not passage.title.endswith(("。", ":", ","))
        if is_title and len(files[passage.title]) == 1:
            is_cut = len(passage.title) == LONGEST_LABEL
            return passage.title.rsplit(" ", 1)[0] + "…" if is_cut else passage.title
        return str(PurePosixPath(passage.file).with_suffix(""))

    return [Excerpt(title(each), each.file, each.section, each.text) for each in found.passages], found.notes


def search_among(excerpts: Sequence[Excerpt]) -> Callable[[str], list[Excerpt]]:
    from voirdire.assistants.documents.index import Index

    # Without titles and numbers, which would outweigh the subject.
    index = Index([Passage("", "", "", "", str(at), each.text) for at, each in enumerate(excerpts)])
    return lambda text: [
        excerpts[int(found.position)] for found in index.search(Request((Message("user", text),)))
    ]
