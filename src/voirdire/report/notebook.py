"""A result as a notebook shows it: a table for each suite, and what must be known beside the scores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from voirdire.report import wording
from voirdire.report.terminal import headline_comparisons
from voirdire.study.checks import Check
from voirdire.study.findings import Comparison, Findings, RunSummary, Score


def html_of(findings: Findings, checks: Sequence[Check]) -> str:
    """Every text is escaped. The notebook's own style sheet dresses the tables."""
    parts = [_list(map(str, checks))] if checks else []
    for suite in dict.fromkeys(run.suite for run in findings.runs):
        runs = [run for run in findings.runs if run.suite == suite]
        scores = [score for score in findings.metrics if score.suite == suite and not score.slice]
        compared = [each for each in findings.comparisons if each.suite == suite]
        parts += [
            f"<p><b>{escape(suite)}</b>, with 95% intervals</p>",
            _table(["", *(run.model for run in runs)], _lines(runs, scores)),
            _list(_remarks(runs, compared)),
        ]
    # Without these classes, MathJax takes the text between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _lines(runs: Sequence[RunSummary], scores: Sequence[Score]) -> Iterator[list[str]]:
    metrics = wording.metrics_of(runs[0])
    cells: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for score in sorted(scores, key=lambda score: not metrics[score.metric].headline):
        if not metrics[score.metric].minor:
            name = score.metric + (f" by {score.judge}" if score.judge else "")
            cells[name][score.model] = f"{wording.with_interval(score)}, n = {score.n:,}"
    for name, by_model in cells.items():
        yield [name, *(by_model.get(run.model, "–") for run in runs)]
    yield ["replies", *(wording.statuses(run) + " (incomplete)" * (not run.complete) for run in runs)]


def _remarks(runs: Sequence[RunSummary], compared: Sequence[Comparison]) -> Iterator[str]:
    yield from headline_comparisons(runs, compared)
    yield from (f"{run.model}: {note}" for run in runs for note in run.notes)
    yield from dict.fromkeys(note for run in runs for note in wording.data_notes(run))


def _table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    def cells(tag: str, texts: Sequence[str]) -> str:
        return "".join(f'<{tag} style="text-align:left">{escape(text)}</{tag}>' for text in texts)

    body = "".join(f"<tr>{cells('th', line[:1])}{cells('td', line[1:])}</tr>" for line in lines)
    head = f"<tr>{cells('th', header)}</tr>"
    return f'<table style="margin-left:0"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _list(texts: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in texts)}</ul>"
