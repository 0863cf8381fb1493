"""The page's plots as SVG files that stand alone."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from voirdire.report import cautions
from voirdire.report.chapters import Chapter
from voirdire.report.plots import Grid, Group, Intervals, Points
from voirdire.report.rendering import render

Plot = Intervals | Points | Grid
PIXELS_A_LETTER = 6.9
"""A generous mean at 12 pixels. SVG does not lay text out, and the reader's font is unknown."""
CAPTION_LETTERS = 125


def figures_of(chapter: Chapter) -> Iterator[tuple[str, str]]:
    """Each figure with its title: the headline metrics, their differences, and the suite's own plots."""
    board, plots = chapter.board, list[tuple[str, Plot]]()
    for prefix, panels in (("", chapter.panels), ("differences in ", chapter.comparisons)):
        for panel in (panel for panel in panels if panel.measure in board.headlines):
            name = prefix + panel.measure.title
            plots += [(name, panel.overall)] if panel.overall else []
            plots += [(f"{name} by {plot.title}", plot) for plot in panel.sliced if len(plot.groups) > 1]
    plots += [(plot.title, plot) for plot in (*chapter.plots, *chapter.costs)]
    for model, exhibits in chapter.exhibits.items():
        plots += [(f"{plot.title}, {model}", plot) for plot in exhibits if isinstance(plot, Grid)]
    for name, plot in plots:
        title = f"{board.name}: {name}"
        yield title, _svg(title, plot, cautions.caveats(board, board.models))


def overview(chapters: Sequence[Chapter]) -> str:
    """One figure of every suite's headline shares, or of the headline effects where there is no share."""
    panels = [(c, p) for c in chapters for p in c.panels if p.measure in c.board.headlines]
    shares = [(c, p) for c, p in panels if p.measure.metric.bounds == (0, 1)]
    groups = [
        Group(
            f"{chapter.board.name}: {panel.measure.title}"
            + ", lower is better" * (panel.measure.metric.better == "lower"),
            panel.overall.lines,
        )
        for chapter, panel in shares or panels
        if isinstance(panel.overall, Intervals)
    ]
    boards = {chapter.board.name: chapter.board for chapter, _ in shares or panels}.values()
    caveats = " ".join(f"{board.name}: {cautions.caveats(board, board.models)}" for board in boards)
    return _svg("Headline scores", Intervals("", groups, (0, 1) if shares else None), caveats)


def _svg(title: str, plot: Plot, caveats: str) -> str:
    axes = f" Across: {plot.x_title}. Up: {plot.y_title}." if isinstance(plot, Points) else ""
    caption = textwrap.wrap(
        f"{plot.caption}{axes} {caveats}".strip(), CAPTION_LETTERS, break_on_hyphens=False
    )
    text = "".join(render("figure.svg", title=title, plot=plot, caption=caption, widest=_widest))
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text)  # XML cannot hold these


def _widest(texts: Iterable[str]) -> int:
    return round(PIXELS_A_LETTER * max(map(cell_len, texts), default=0))
