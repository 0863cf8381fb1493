"""`run`: examine models on a suite."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from msgspec import structs

from voirdire.api.arguments import Names, check_types, names_of, path_of
from voirdire.api.reading import just_made, result_of
from voirdire.api.spending import Spending
from voirdire.assistants.wrappers import documents_wrapper, unwrap, wrapping
from voirdire.errors import InputError
from voirdire.files.paths import AnyPath
from voirdire.loops import blocking
from voirdire.models import registry
from voirdire.models.hf import DEFAULT_MODEL, check_ray
from voirdire.models.prompts_file import MOST_REPEATS
from voirdire.models.protocol import Provider
from voirdire.report.progress import progress_bars
from voirdire.report.result import Result
from voirdire.study import ledger, saved
from voirdire.study.engine import Sitting
from voirdire.study.forecast import Cast, Work
from voirdire.study.manifests import Run
from voirdire.study.panel import Appointed, check_judges
from voirdire.study.planning import make_plan
from voirdire.study.precision import sit_until_precise
from voirdire.study.prompted import Chosen, check_replies, settle
from voirdire.study.selection import slices_of
from voirdire.study.store import Store
from voirdire.suites.suite import Source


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
    dry_run: bool = False,
    budget: float | None = None,
    batch: bool = False,
    progress: bool | None = None,
    **options: object,
) -> Result:
    """Examine one or more models on a suite or a file of questions, as `voirdire run` does.

    `options` are the suite's own, such as `as_published=True`. A wrong call or unusable input raises
    InputError. A run that could not be finished returns a result whose `complete` is false.
    With `dry_run` nothing is sent, and the result is a Forecast. `budget` is in US dollars.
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
    if precision and batch:
        raise InputError(
            "--precision must see each block's scores before the next. With --batch, use --limit."
        )
    spending = Spending(path_of(out), dry_run=dry_run, budget=budget, batch=batch, progress=progress)
    policy, columns = ledger.reuse_of(fresh, reuse), columns or {}
    names = names_of(model) or [DEFAULT_MODEL]
    providers = [
        registry.build(
            unwrap(n)[1], parameters=params or {}, concurrency=concurrency, columns=columns, ray=ray
        )
        for n in names
    ]
    check_ray(ray, providers)
    around = [] if documents is None else [documents_wrapper(path_of(documents))]
    source = Source(None if data is None else path_of(data), columns)
    slices = slices_of(where)
    async with AsyncExitStack() as stack:
        shown = [name + "+documents" * bool(around) + f"@{label}" * bool(label) for name in names]
        models = [
            Cast(name, provider, await spending.open(stack, name, provider), "model")
            for name, provider in zip(shown, providers, strict=True)
        ]
        chosen = settle(providers, Chosen(seed, limit, slices, repeats, options))
        runs = [
            Run(
                model=each.name,
                identity=each.identity,
                label=label,
                repeats=chosen.repeats,
                wrappers=[*unwrap(name)[0], *around],
            )
            for name, each in zip(names, models, strict=True)
        ]
        examined, plan, items = make_plan(
            str(suite), source, chosen.options, chosen.where, chosen.limit, chosen.seed, providers
        )
        await check_replies(providers, examined, plan, items, chosen.repeats)
        if precision:
            plan = structs.replace(plan, precision=float(precision))
        judges = await spending.appoint(
            stack, names_of(judge) or names_of(examined.default_judge), concurrency, columns
        )
        # With no items to look at, the embedded judge is not fetched.
        check_judges(judges, examined, () if dry_run else items, shown)
        spending.engage(models, judges)
        keys = [(each.name, each.identity) for each in judges]

        def stage(store: Store, asked: Sequence[Provider], panel: Sequence[Appointed]) -> Work:
            entries = ledger.enter_runs(store, ledger.enter_plan(store, plan), runs, policy, keys)
            sittings = (
                Sitting(store, examined, plan, entry, model, panel, policy, wrapping(entry.manifest.wrappers))
                for entry, model in zip(entries, asked, strict=True)
            )
            return [(sitting, enumerate(items)) for sitting in sittings]

        if dry_run:
            return await spending.forecast(stage, plan, [wrapper for run in runs for wrapper in run.wrappers])
        store = stack.enter_context(Store(path_of(out), create=True))
        work = stage(store, providers, judges)
        sittings = [sitting for sitting, _ in work]
        async with progress_bars([sitting.progress for sitting in sittings], progress):
            if precision:
                await sit_until_precise(store, sittings, items, precision)
            else:
                await spending.sit(store, work)
    entries = [sitting.run for sitting in sittings]
    items.clear()
    with Store(path_of(out)) as store:
        every = saved.all_runs(store)
        ours = just_made(store, entries)
        taken = {run.name for run in ours}
        beside = [run for run in every if run.plan.id == entries[0].plan_id and run.name not in taken]
        result = result_of(
            store, ours, [run for run in saved.current_runs(beside) if run.name == run.manifest.model]
        )
    with Store(path_of(out)) as store:  # the other one holds a snapshot
        ledger.close_runs(store, entries)
    return spending.account_in(result)


run = blocking(arun)
