"""`run`: examine models on a suite."""

import math
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

from msgspec import structs

from voirdire.api.arguments import Names, check_types, names_of, path_of
from voirdire.api.reading import just_made, result_of
from voirdire.assistants.wrappers import documents_wrapper, unwrap, wrapping
from voirdire.errors import InputError
from voirdire.files.paths import AnyPath
from voirdire.loops import blocking
from voirdire.models import registry
from voirdire.models.hf import DEFAULT_MODEL
from voirdire.report.progress import progress_bars
from voirdire.report.result import Result
from voirdire.study import ledger, saved
from voirdire.study.engine import Sitting, sit_all
from voirdire.study.manifests import Run
from voirdire.study.panel import appoint, check_judges
from voirdire.study.planning import make_plan
from voirdire.study.precision import sit_until_precise
from voirdire.study.selection import slices_of
from voirdire.study.store import Store
from voirdire.suites.suite import Source

MOST_REPEATS = 1000


async def arun(
    suite: AnyPath,
    model: Names = None,
    *,
    data: AnyPath | None = None,
    judge: Names = None,
    out: AnyPath = "study",
    where: Mapping[str, object] | None = None,
    limit: int | None = None,
    precision: float | None = None,
    seed: int = 0,
    repeats: int = 1,
    params: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    fresh: bool = False,
    reuse: bool = False,
    label: str = "",
    documents: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    ray: str | None = None,
    progress: bool | None = None,
    **options: object,
) -> Result:
    """Examine one or more models on a suite or a file of questions, as `voirdire run` does.

    `options` are the suite's own, such as `as_published=True`. A wrong call or unusable input raises
    InputError. A run that could not be finished returns a result whose `complete` is false.
    """
    check_types(limit=(limit, int | None), seed=(seed, int), repeats=(repeats, int), label=(label, str))
    check_types(where=(where, Mapping | None), params=(params, Mapping | None))
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be 1 or more, not {limit}.")
    check_types(precision=(precision, float | int | None))
    if precision is not None and not 0 < precision < math.inf:
        raise InputError(f"--precision must be above 0, such as 0.02 for ±2 points, not {precision}.")
    if not 1 <= repeats <= MOST_REPEATS:
        raise InputError(f"--repeats must be from 1 to {MOST_REPEATS:,}, not {repeats}.")
    policy, columns = ledger.reuse_of(fresh, reuse), columns or {}
    names = names_of(model) or [DEFAULT_MODEL]
    providers = [
        registry.build(
            unwrap(n)[1], parameters=params or {}, concurrency=concurrency, columns=columns, ray=ray
        )
        for n in names
    ]
    around = [] if documents is None else [documents_wrapper(path_of(documents))]
    source = Source(None if data is None else path_of(data), columns)
    slices = slices_of(where)
    async with AsyncExitStack() as stack:
        runs = []
        for name, provider in zip(names, providers, strict=True):
            shown = name + "+documents" * bool(around) + f"@{label}" * bool(label)
            runs.append(
                Run(
                    model=shown,
                    identity=await registry.open_on(stack, provider),
                    label=label,
                    repeats=repeats,
                    wrappers=[*unwrap(name)[0], *around],
                )
            )
        examined, plan, items = make_plan(str(suite), source, options, slices, limit, seed, providers)
        if precision:
            plan = structs.replace(plan, precision=float(precision))
        judges = await appoint(
            stack, names_of(judge) or names_of(examined.default_judge), concurrency, columns
        )
        check_judges(judges, examined, items, [run.model for run in runs])
        store = stack.enter_context(Store(path_of(out), create=True))
        entries = ledger.enter_runs(
            store, ledger.enter_plan(store, plan), runs, policy, [(j.name, j.identity) for j in judges]
        )
        sittings = [
            Sitting(store, examined, plan, entry, provider, judges, policy, wrapping(entry.manifest.wrappers))
            for entry, provider in zip(entries, providers, strict=True)
        ]
        async with progress_bars([sitting.progress for sitting in sittings], progress):
            if precision:
                await sit_until_precise(store, sittings, items, precision)
            else:
                await sit_all((sitting, enumerate(items)) for sitting in sittings)
    del items
    with Store(path_of(out)) as store:
        every = saved.all_runs(store)
        ours = just_made(store, entries)
        taken = {run.name for run in ours}
        beside = [run for run in every if run.plan.id == entries[0].plan_id and run.name not in taken]
        return result_of(
            store, ours, [run for run in saved.current_runs(beside) if run.name == run.manifest.model]
        )


run = blocking(arun)
