"""`report --to`: the page, tables and figures, as files for a paper or a memo."""

from collections.abc import Iterator
from pathlib import Path

from voirdire.errors import InputError
from voirdire.files.tables import heading
from voirdire.report import figures, typesetting
from voirdire.report.overwriting import exported
from voirdire.report.page import Contents
from voirdire.study.store import Store

SUFFIXES = (".html", ".md", ".tex", ".svg")


def check_target(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES and not path.is_dir() and (path.suffix or path.exists()):
        raise InputError(
            f"--to {path}: end the name in one of {', '.join(SUFFIXES)}, or name a folder for all of them. "
            "For data, use `voirdire export` or --json."
        )


def publish(store: Store, contents: Contents, page: Path, target: Path) -> None:
    for path, text in _files(contents, page, target):
        with exported(store, path) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def _files(contents: Contents, page: Path, target: Path) -> Iterator[tuple[Path, str]]:
    chapters = contents.chapters
    boards = [chapter.board for chapter in chapters]
    match "" if target.is_dir() else target.suffix.lower():
        case ".html":
            yield target, page.read_text(encoding="utf-8")
        case ".md":
            yield target, "\n".join(typesetting.markdown(boards, contents.checks))
        case ".tex":
            yield target, "\n".join(typesetting.latex(boards))
        case ".svg":
            yield target, figures.overview(chapters)
        case _:
            for name in ("report.md", "tables.tex", "headlines.svg"):
                yield from _files(contents, page, target / name)
            taken = {"headlines"}
            for title, svg in (figure for chapter in chapters for figure in figures.figures_of(chapter)):
                name = heading(title)[:70].replace("_", "-")
                while name in taken:
                    name += "+"
                taken.add(name)
                yield target / f"{name}.svg", svg
