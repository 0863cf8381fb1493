"""Findings and tables as Markdown, and tables as LaTeX. Names of models and slices stay text in both."""

import re
from collections.abc import Iterator, Sequence

from voirdire.report import cautions, sentences
from voirdire.report.board import Board
from voirdire.report.tables import tables_of
from voirdire.study.checks import Check

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    # Braces keep these from being read as arguments of the `\\` before them.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {"–": "--", "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")
LONGEST_HEADING = 20


def markdown(boards: Sequence[Board], checks: Sequence[Check]) -> Iterator[str]:
    yield "# voirdire report\n"
    models = dict.fromkeys(model for board in boards for model in board.models)
    yield f"Examined: {_plain(', '.join(models))}. Brackets hold 95% intervals.\n"
    if checks:
        yield f"**{cautions.of_checks(checks)}**\n"
        yield from (f"- {_plain(str(check))}" for check in sorted(checks, key=lambda check: check.passed))
        yield ""
    yield f"**What this cannot show.** {_plain(cautions.limits(boards))}\n"
    for board in boards:
        yield f"## {_plain(board.name)}: {_plain(board.suite.about)}\n"
        yield f"{sentences.examined(board)}. {board.glossary.unit}".strip() + "\n"
        yield from (f"**{_plain(warning)}**\n" for warning in cautions.incomplete(board, board.models))
        for measure, *told in sentences.conclusions(board):
            name = f"**{_plain(board.plain(measure.metric))}** ({_plain(measure.title)})"
            yield f"{name}. {_plain(' '.join(told))} *{_plain(measure.metric.meaning)}*\n"
        yield from (f"{_plain(caution)}\n" for caution in cautions.of_suite(board))
        for table in tables_of(board):
            yield f"### {_plain(table.title)}\n"
            rule = [":--", *["--:"] * (len(table.header) - 1)]
            for row in (map(_plain, table.header), rule, *(map(_plain, row) for row in table.rows)):
                yield f"| {' | '.join(row)} |"
            yield f"\n{_plain(table.caption)}\n"


def latex(boards: Sequence[Board]) -> Iterator[str]:
    yield "% Needs \\usepackage{booktabs}. Chinese text needs XeLaTeX or LuaLaTeX, with ctex.\n"
    for table in (table for board in boards for table in tables_of(board)):
        yield "\\begin{table*}[htbp]\n\\centering\\footnotesize"
        yield f"\\caption{{{_escaped(table.title)}. {_escaped(table.caption)}}}"
        yield f"\\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}\n\\toprule"
        yield " & ".join(map(_heading, table.header)) + " \\\\\n\\midrule"
        for label, *cells in table.rows:
            numbers = (_MINUS.sub("$-$", _escaped(cell)) for cell in cells)
            yield " & ".join([_heading(label, "l"), *numbers]) + " \\\\"
        yield "\\bottomrule\n\\end{tabular}\n\\end{table*}\n"


def _plain(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _heading(text: str, side: str = "r") -> str:
    """On several lines if it is long, as models' names are, so that the table fits the page."""
    lines = [""]
    for part in re.split(r"(?<=[/ -])", text):
        if lines[-1] and len(lines[-1] + part) > LONGEST_HEADING:
            lines.append("")
        lines[-1] += part
    joined = "\\\\".join(map(_escaped, lines))
    return f"\\shortstack[{side}]{{{joined}}}" if len(lines) > 1 else f"{{{joined}}}"
