"""From a study's runs to a result."""

from collections.abc import Sequence

from voirdire.api.arguments import Names, names_of
from voirdire.errors import InputError
from voirdire.report.result import Result
from voirdire.study import ledger, saved
from voirdire.study.scoring import findings_of
from voirdire.study.store import Store


def chosen_runs(store: Store, suite: str | None, model: Names) -> list[saved.SavedRun]:
    runs = saved.current_runs(saved.all_runs(store))
    if not runs:
        raise InputError(f"The study in {store.folder} has no results yet. Start with `voirdire run`.")
    suites = dict.fromkeys(run.plan.manifest.suite for run in runs)
    if suite is not None and suite not in suites:
        raise InputError(f"The study has no suite {suite!r}. It has {', '.join(suites)}.")
    runs = [run for run in runs if suite in (None, run.plan.manifest.suite)]
    known = dict.fromkeys(run.name for run in runs)
    if unknown := [name for name in names_of(model) if name not in known]:
        raise InputError(f"The study has no model {unknown[0]!r}. It has {', '.join(known)}.")
    return [run for run in runs if not model or run.name in names_of(model)]


def just_made(store: Store, entries: Sequence[ledger.RunEntry]) -> list[saved.SavedRun]:
    """This command's runs, with its own judges alone."""
    by_id = {run.id: run for run in saved.all_runs(store, {entry.attempt for entry in entries})}
    return [by_id[entry.id] for entry in entries]


def result_of(store: Store, runs: Sequence[saved.SavedRun], beside: Sequence[saved.SavedRun] = ()) -> Result:
    found = findings_of([*runs, *beside])
    complete = all(run.complete for run in found.runs[: len(runs)])
    return Result(found.runs, found.metrics, found.comparisons, store.folder, complete)
