"""`dry_run`, `budget` and `batch`, which `run` and `grade` take alike."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from voirdire.api.arguments import check_types
from voirdire.errors import InputError
from voirdire.models import parameters, prices, registry
from voirdire.models.batches.registry import APIS, has_batches
from voirdire.models.budget import Budget
from voirdire.models.client import Client
from voirdire.models.metering import Meter
from voirdire.models.protocol import Identity, Provider, Request
from voirdire.report.forecast import Forecast, unknowns
from voirdire.report.result import Result
from voirdire.report.terminal import printable
from voirdire.study import batch_book, forecast, panel, saved
from voirdire.study.engine import sit_all
from voirdire.study.forecast import Cast, Staging, Work
from voirdire.study.manifests import Plan
from voirdire.study.panel import Appointed
from voirdire.study.rehearsal import identity_unopened
from voirdire.study.store import FILE, Store

MAY_COST_MORE = re.compile(
    "n|best_of|candidateCount|service_?tier|speed|inference_geo|tools|web_search_options|plugins|models|"
    "prediction|audio|(response)?modalities|cachedContent|ttl",
    re.IGNORECASE,
)
"""Parameters that multiply replies or bring other rates. Nested names count too."""


class Spending:
    def __init__(
        self, folder: Path, *, dry_run: bool, budget: float | None, batch: bool, progress: bool | None
    ) -> None:
        check_types(budget=(budget, float | int | None))
        if budget is not None and not 0 < budget < math.inf:
            raise InputError(f"--budget must be US dollars above 0, such as 5 or 0.50, not {budget}.")
        self.dry_run = dry_run
        self._folder = folder
        self._budget = Budget(budget) if budget else None
        self._batch = batch
        self._quiet = progress is False
        self._models: Sequence[Cast] = ()
        self._judges: Sequence[Appointed] = ()

    async def open(self, stack: AsyncExitStack, name: str, provider: Provider) -> Identity:
        """Open a model, or in a dry run tell what stands behind it without a key, a call or its weights."""
        if self.dry_run and (identity := identity_unopened(provider, self._earlier(name))):
            return identity
        return await registry.open_on(stack, provider)

    async def appoint(
        self, stack: AsyncExitStack, names: Sequence[str], concurrency: int | None, columns: Mapping[str, str]
    ) -> list[Appointed]:
        judges = []
        for name in names:
            if self.dry_run and name != panel.EMBEDDED and not name.startswith(panel.LABELS):
                provider = registry.build(name, columns=columns)
                judges.append(Appointed(name, provider, await self.open(stack, name, provider)))
            else:
                judges += await panel.appoint(stack, [name], concurrency, columns)
        return judges

    def engage(self, models: Sequence[Cast], judges: Sequence[Appointed]) -> None:
        """Take on the command's models and judges. Raises InputError if they cannot be used as asked."""
        self._models, self._judges = models, judges
        cast = forecast.whole_cast(models, judges)
        if self._batch and not any(has_batches(each.provider) for each in cast):
            raise InputError(f"--batch needs a model or judge from {', '.join(APIS)}. Leave it out.")
        for each in cast:
            in_batches = self._batch and has_batches(each.provider)
            if self._budget:
                _meter(each, self._budget, in_batches)
            if self._batch and not in_batches and not prices.is_local(each.identity):
                self._notify(f"{each.name} has no batch API, so it is called as usual.")

    async def forecast(
        self, stage: Staging, plan: Plan | None = None, wrappers: Sequence[str] = ()
    ) -> Forecast:
        turns = plan.options.get("turns", 0) if plan else 0
        estimates = await forecast.forecast(
            self._folder, stage, self._models, self._judges, batch=self._batch, turns=turns
        )
        result = Forecast([], [], [], self._folder, True, estimates=estimates, notes=[])
        result.notes.extend([*unknowns(estimates, plan, wrappers), *self._foreseen(result)])
        return result

    async def sit(self, store: Store, work: Work) -> None:
        if not self._batch:
            await sit_all(work)
            return
        from voirdire.study.waves import sit_in_waves

        providers = [each.provider for each in forecast.whole_cast(self._models, self._judges)]
        await sit_in_waves(store, work, providers, self._budget, self._notify)

    def account_in(self, result: Result) -> Result:
        """Add to each run's notes what the budget has paid for."""
        for run in result.runs if self._budget else ():
            run.notes.extend(self._spent(stopped=not result.complete))
        return result

    def _spent(self, *, stopped: bool) -> Iterator[str]:
        assert self._budget
        budget, dollars = self._budget, prices.dollars
        doubtful = f", counting {dollars(budget.doubtful)} for calls that may or may not be billed"
        yield (
            f"Budget: this command spent {dollars(budget.spent)} of {dollars(budget.limit)}"
            f"{doubtful * bool(budget.doubtful)}. The cost beside each model includes its reused replies."
        )
        if budget.cut_off:
            yield f"{budget.cut_off:,} replies reached the budget's output limit, and were not used."
        if stopped and budget.reached:
            yield "Run again, the command has a whole --budget anew, and pays only for what is not stored."

    def _foreseen(self, result: Forecast) -> Iterator[str]:
        if free := [judge.name for judge in self._judges if not judge.provider]:
            yield f"Grading by {', '.join(free)} costs nothing."
        if self._budget and result.cost and result.cost.high > self._budget.limit:
            verb = "would" if result.cost.low > self._budget.limit else "might"
            yield f"The budget of {prices.dollars(self._budget.limit)} {verb} stop the command early."
        if (self._folder / FILE).is_file():
            with Store(self._folder) as store:
                if calls := batch_book.uncollected(store):
                    yield f"{calls:,} calls of this study are in uncollected batches, and are not taken off."

    def _earlier(self, name: str) -> Iterator[Identity]:
        """What stood behind a name in this study, newest first."""
        if not (self._folder / FILE).is_file():
            return
        with Store(self._folder) as store:
            runs = saved.all_runs(store)
        for run in runs:
            if run.manifest.model == name:
                yield run.manifest.identity
            sheets = (sheet.manifest for sheet in run.sheets)
            yield from (each.judge_identity for each in sheets if each.judge == name and each.judge_identity)

    def _notify(self, notice: str) -> None:
        if not self._quiet:
            from tqdm import tqdm

            tqdm.write(printable(notice), file=sys.stderr)  # above the progress bars, if there are any


def _meter(cast: Cast, budget: Budget, batch: bool) -> None:
    client, tariff = cast.provider, prices.of_model(cast.provider, cast.identity, batch=batch)
    if tariff and tariff.is_free:
        return
    if not isinstance(client, Client) or cast.identity.kind == "application":
        raise InputError(
            f"--budget cannot count what {cast.name} spends. To leave it out of the budget, name it in "
            "voirdire.toml with price = { input = 0, output = 0 }."
        )
    if tariff is None:
        raise InputError(
            f"--budget needs a price for {cast.name}, and none is known. Name it in voirdire.toml with its "
            "dollars for a million tokens, as in price = { input = 0.5, output = 1.5 }."
        )
    sent = client.parameters(Request(()))
    for name, value in (*sent.items(), *parameters.leaves(sent, skip="response_format")):
        if MAY_COST_MORE.fullmatch(name) and value not in (1, "default", "flex", "standard_only"):
            raise InputError(f"--budget cannot bound the cost of {cast.name} with {name!r}. Leave one out.")
    client.meter = Meter(budget, tariff, batch=batch)
