import voirdire
from voirdire.cli import shared, spending
from voirdire.cli.suite_files import SuiteFiles


def grade(
    study: shared.Study = shared.STUDY,
    judge: shared.Judges = None,
    suite: shared.OnlySuite = None,
    model: shared.OnlyModels = None,
    concurrency: shared.Concurrency = None,
    fresh: shared.Fresh = False,
    reuse: shared.Reuse = False,
    column: shared.Renames = None,
    suite_file: SuiteFiles = None,
    dry_run: spending.DryRun = False,
    budget: spending.Budget = None,
    batch: spending.Batch = False,
    as_json: shared.Json = False,
) -> None:
    """Grade the stored replies with a judge. No examined model is called."""
    shared.show(
        lambda: voirdire.grade(
            study,
            judge=judge,
            suite=suite,
            model=model,
            concurrency=concurrency,
            fresh=fresh,
            reuse=reuse,
            dry_run=dry_run,
            budget=budget,
            batch=batch,
            columns=dict(shared.pairs("--column", column)),
        ),
        as_json,
    )
