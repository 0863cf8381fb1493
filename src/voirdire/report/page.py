"""The study's report: one HTML file that needs no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from voirdire.report import cautions, methods, repeating, sentences, tables
from voirdire.report.board import boards_of
from voirdire.report.chapters import Chapter
from voirdire.report.excerpts import SCORE_GAP, Census, Excerpt
from voirdire.report.plots import COLOURS
from voirdire.report.rendering import write_html
from voirdire.report.result import Result
from voirdire.study.checks import Check
from voirdire.study.saved import SavedRun

# Together these keep the page under 15 MB, and quick to open. The suites share each of them.
MOST_ITEM_BYTES = 7_000_000
MOST_SLICED_LINES = 5_000


class Contents(NamedTuple):
    """What a page was made of, for the other forms of the report."""

    chapters: Sequence[Chapter]
    checks: Sequence[Check]


def write_page(result: Result, runs: Sequence[SavedRun], path: Path) -> Contents:
    """Write the whole page or leave what was there. `runs` are those that `result` was made from."""
    boards = boards_of(result, runs)
    models = list(dict.fromkeys(run.model for run in result.runs))
    colours = {model: at % COLOURS for at, model in enumerate(models)}
    chapters = [Chapter(board, Census(board), colours, MOST_SLICED_LINES // len(boards)) for board in boards]
    write_html(
        "report.html",
        path,
        script="browser.js",
        result=result,
        models=models,
        chapters=chapters,
        excerpts=_excerpts(chapters),
        score_gap=SCORE_GAP,
        sentences=sentences,
        cautions=cautions,
        methods=methods,
        repeating=repeating,
        tables=tables,
    )
    return Contents(chapters, result.checks)


def _excerpts(chapters: Sequence[Chapter]) -> dict[str, Excerpt]:
    """Smaller suites go first, and leave to the larger ones the room that they do not need."""
    room = MOST_ITEM_BYTES
    excerpts: dict[str, Excerpt] = {}
    for chapter in sorted(chapters, key=lambda one: sum(sum(run.status.values()) for run in one.board.runs)):
        excerpt = excerpts[chapter.board.name] = Excerpt(
            chapter.census, room // (len(chapters) - len(excerpts))
        )
        room -= excerpt.size
    return excerpts
