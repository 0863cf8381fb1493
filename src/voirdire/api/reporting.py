"""`summarise` and `export`: what a study found."""

from pathlib import Path

from voirdire.api.arguments import Names, path_of
from voirdire.api.reading import chosen_runs, result_of
from voirdire.files.paths import AnyPath
from voirdire.report import export as exports
from voirdire.report.result import Result
from voirdire.study.store import Store


def summarise(study: AnyPath = "study", *, suite: str | None = None, model: Names = None) -> Result:
    """Score and compare a study's runs, and write `report.html` in its folder, as `voirdire report` does."""
    from voirdire.report.page import write_page

    with Store(path_of(study)) as store:
        runs = chosen_runs(store, suite, model)
        result = result_of(store, runs)
        write_page(result, runs, store.folder / "report.html")
        return result


def export(
    study: AnyPath = "study",
    *,
    to: AnyPath,
    suite: str | None = None,
    model: Names = None,
    judge: str | None = None,
) -> Path:
    """Write a row for each item and repeat, in the format that the file's name ends in."""
    with Store(path_of(study)) as store:
        exports.write(store, chosen_runs(store, suite, model), path_of(to), judge)
    return path_of(to)
