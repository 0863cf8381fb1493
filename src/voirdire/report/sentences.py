"""What a study shows and does not show, in sentences made from its numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from voirdire.report import wording
from voirdire.report.board import Board, Measure, is_effect
from voirdire.study.findings import Comparison, RunSummary, Score

MOST_NAMED = 3
UNUSABLE = ("unparsed", "refused", "cut_off")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    shown = list(names) if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def around_intervals(text: str) -> list[str]:
    """The text cut so that every second piece is an interval, which must not break across lines."""
    return re.split(r"(\([-+]?\d[-+–\d. to]*\))", text)


def examined(board: Board) -> str:
    sizes = sorted({run.items for run in board.runs})
    items = counted(sizes[0], "item") if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,} items"
    return f"{counted(len(board.runs), 'model')}, {items}"


def shortfall(run: RunSummary) -> str:
    """What an incomplete run lacks."""
    counts = {"not yet examined": run.pending, "failed": run.status["failed"]}
    counts |= {f"left ungraded by {judge.name}": judge.ungraded for judge in run.judges}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def conclusions(board: Board) -> Iterator[tuple[Measure, list[str]]]:
    """A paragraph or two on each headline metric, and on any other that shows an effect.

    Only what has passed Holm's correction is called a difference or an effect.
    """
    for measure in board.measures:
        scores = list(board.overall(measure).values())
        if measure in board.headlines or any(map(is_effect, scores)):
            if any(score.p_holm is not None for score in scores):
                opening = list(_effects(board, measure, scores))
            else:
                opening = [_levels(scores), *_against_guesser(board, measure, scores)]
            yield measure, [" ".join(part) for part in (opening, list(_differences(board, measure))) if part]


def cautions(board: Board) -> Iterator[str]:
    unusable = []
    for run in board.runs:
        if count := sum(run.status[status] for status in UNUSABLE):
            unusable.append(f"{run.model} ({count:,} of {sum(run.status.values()):,})")
    if unusable:
        yield f"Some replies held no usable answer, which bears on the scores: {listed(unusable)}."
    if differing_settings(board):
        yield "Some runs differ in their settings, so a difference may not be the model's doing."
    yield from dict.fromkeys(note for run in board.runs for note in wording.data_notes(run))


def incomplete(board: Board, models: Sequence[str]) -> list[str]:
    runs = [run for run in board.runs if run.model in models and not run.complete]
    return [f"Incomplete, so do not quote it yet: {run.model} has {shortfall(run)}." for run in runs]


def caveats(board: Board, models: Sequence[str]) -> str:
    """What must go with these models' figures when they are shown apart from the report."""
    runs = [run for run in board.runs if run.model in models]
    return " ".join(
        [
            *incomplete(board, models),
            f"Intervals are 95%, clustered by {board.suite.cluster_noun}.",
            *(
                f"{run.model}: {wording.statuses(run)}."
                for run in runs
                if any(run.status[status] for status in UNUSABLE)
            ),
            *dict.fromkeys(note for run in runs for note in wording.data_notes(run)),
        ]
    )


def notes(board: Board) -> list[str]:
    """The runs' notes, each once, with the models that it is about unless that is all of them."""
    models = defaultdict(list)
    for run in board.runs:
        for note in run.notes:
            models[note].append(run.model)
    return [
        note if len(names) == len(board.runs) else f"{', '.join(names)}: {note}"
        for note, names in models.items()
    ]


def differing_settings(board: Board) -> dict[tuple[str, str], list[str]]:
    return {
        (found.model, found.other): found.settings
        for slices in board.comparisons.values()
        for found in slices.get((), [])
        if found.settings
    }


def _estimate(score: Score) -> str:
    return wording.with_interval(score) + (" (no interval)" if score.low is None else "")


def _levels(scores: Sequence[Score]) -> str:
    if len(scores) <= MOST_NAMED:
        return f"{listed([f'{score.model} scores {_estimate(score)}' for score in scores])}."
    low, *_, high = sorted(scores, key=lambda score: score.value)
    return f"Scores run from {_estimate(low)} for {low.model} to {_estimate(high)} for {high.model}."


def _against_guesser(board: Board, measure: Measure, scores: Sequence[Score]) -> Iterator[str]:
    # No test against the guesser is run, so these say only how the two intervals lie.
    guesses, places = [], defaultdict(list)
    for score in scores:
        if (guess := board.guess(measure, score)) is None:
            continue
        guesses.append(guess.value)
        if score.low is None or score.high is None or guess.low is None or guess.high is None:
            continue
        place = "above" if score.low > guess.high else "below" if score.high < guess.low else "overlaps"
        places[place].append(score.model)
    if not guesses:
        return
    span = dict.fromkeys(wording.number(value) for value in (min(guesses), max(guesses)))
    yield f"A guesser with no knowledge gets {' to '.join(span)}."
    for place, models in sorted(places.items()):
        if len(models) < len(scores):
            whose = f"For {listed(models)}, the interval"
        else:
            whose = "The model's interval" if len(scores) == 1 else "Each model's interval"
        if place == "overlaps":
            yield f"{whose} overlaps the guesser's, so this does not show that it beats guessing."
        else:
            yield f"{whose} lies wholly {place} the guesser's."


def _lead(found: Comparison, measure: Measure) -> tuple[str, str]:
    """Who is ahead of whom, and by how much."""
    ahead = (found.value > 0) != (measure.metric.better == "lower")
    first, second = (found.model, found.other) if ahead else (found.other, found.model)
    size = wording.number(abs(found.value))
    if found.low is not None and found.high is not None:
        ends = (found.low, found.high) if found.value > 0 else (-found.high, -found.low)
        size += f" ({' to '.join(map(wording.number, ends))})"
    return f"{first} {'does better' if measure.metric.better else 'is higher'} than {second}", size


def _differences(board: Board, measure: Measure) -> Iterator[str]:
    slices = board.comparisons.get(measure, {})
    if not (pairs := slices.get((), [])):
        return
    clear = sorted((found for found in pairs if found.different), key=lambda found: -abs(found.value))
    leads = [_lead(found, measure) for found in clear]
    if len(clear) > MOST_NAMED:
        yield f"Of {len(pairs)} pairs of models, {len(clear)} differ clearly."
        yield "The widest gap: {} by {}.".format(*leads[0])
    elif clear:
        yield f"{'; '.join(f'{who} by {size}' for who, size in leads)}."
        if unclear := len(pairs) - len(clear):
            yield f"There is no clear difference in {counted(unclear, 'other pair')}."
    elif all(found.p is None for found in pairs):
        yield f"There are too few {board.suite.cluster_noun} to compare the models."
    else:
        between = "any two models" if len(pairs) > 1 else f"{pairs[0].model} and {pairs[0].other}"
        yield f"There is no clear difference between {between}."
    # A slice is news only where it shows what the overall comparison does not.
    known, within = {who for who, _ in leads}, defaultdict(list)
    for found in (found for group in slices.values() for found in group if found.different):
        if (who := _lead(found, measure)[0]) not in known:
            within[who].append(f"“{wording.slice_name(found.slice)}”")
    if len(within) > MOST_NAMED:
        yield "Some pairs also differ within single slices."
    else:
        yield from (f"Within {listed(names)}, {who}." for who, names in within.items())


def _effects(board: Board, measure: Measure, scores: Sequence[Score]) -> Iterator[str]:
    verdicts = defaultdict(list)
    for score in sorted(scores, key=lambda score: (not is_effect(score), -abs(score.value))):
        verdict = "a clear effect" if is_effect(score) else "no clear effect"
        verdicts["no test of an effect" if score.p_holm is None else verdict].append(score)
    for verdict, group in verdicts.items():
        if len(group) <= MOST_NAMED:
            yield f"There is {verdict} for {listed([f'{s.model} at {_estimate(s)}' for s in group])}."
        else:
            largest = f"; the largest is {_estimate(group[0])}, for {group[0].model}" * is_effect(group[0])
            whom = f"{len(group)} of the {len(scores)} models" if len(verdicts) > 1 else "each model"
            yield f"For {whom} there is {verdict}{largest}."
    known = {score.model for score in scores if is_effect(score)}
    within = [
        f"for {score.model} in “{wording.slice_name(score.slice)}”"
        for sliced in board.scores[measure].values()
        for score in sliced.values()
        if is_effect(score) and score.model not in known
    ]
    if within:
        yield f"Within slices there is a clear effect {listed(within)}."
