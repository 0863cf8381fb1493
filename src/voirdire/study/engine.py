"""Puts items to a model as fast as it takes them, and stores each result."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from time import monotonic
from typing import TYPE_CHECKING

import msgspec

from voirdire.hashing import digest
from voirdire.models.protocol import Model, NoReply, Provider, Unavailable
from voirdire.study import ledger
from voirdire.study.calls import TAB, ItemModel, StoredModel, Tab, Watched
from voirdire.study.manifests import Account, Plan
from voirdire.study.panel import Appointed, Seat, seat
from voirdire.study.store import Store
from voirdire.suites.registry import AnySuite
from voirdire.suites.suite import Exam, Item, Row

if TYPE_CHECKING:
    from voirdire.study.batch_lane import Lane

REPLAY_CAPACITY = 16
WAVE_CAPACITY = 64
MANIFEST_EVERY_S = 2

_encode = msgspec.json.Encoder().encode


@dataclass
class Progress:
    name: str
    total: int
    account: Account
    done: int = 0
    failures: int = 0


class Sitting:
    """One attempt at one run. With no `provider` it only replays the stored replies, for a judge."""

    def __init__(
        self,
        store: Store,
        suite: AnySuite,
        plan: Plan,
        run: ledger.RunEntry,
        provider: Provider | None,
        judges: Sequence[Appointed],
        reuse: ledger.Reuse,
        wrap: Callable[[Model], Model] = lambda bare: bare,
    ) -> None:
        self._wrap = wrap
        self._store = store
        self._suite = suite
        self._plan = plan
        self._options = msgspec.convert(plan.options, suite.options_type)
        self.run = run
        self._provider = provider
        self._seats = [
            seat(store, run, judge, rank, reuse) for rank, judge in enumerate(judges or [Appointed()])
        ]
        manifest, account = run.manifest, Account()
        for place in self._seats:
            place.sheet.manifest.account = account
        scope = digest(manifest.identity, manifest.label)
        self._model = StoredModel(store, provider, manifest.identity, scope, run.span, account)
        self._judges = [place.provider for place in self._seats if place.provider]
        self._ungraded: set[int] = set()
        self._active = 0
        self._vacancy = asyncio.Event()
        self._recorded_at = monotonic()
        self.progress = Progress(manifest.model, (manifest.enough or plan.items) * manifest.repeats, account)
        self.stopped = False
        self.lanes: Mapping[Model, Lane] = {}
        """With `--batch`, where the calls of each model or judge go."""
        self.deferred: dict[int, tuple[Item, tuple[int, ...]]] = {}
        """By position, the items and repeats that wait for a batch."""

    async def sit(self, items: Iterable[tuple[int, Item]], *, last: bool = True) -> None:
        """Examine the items, each given with its position in the plan, until the model is unavailable.

        Unless they are the `last`, the run stays open for more.
        """
        ended, every = False, range(self.run.manifest.repeats)
        try:
            async with asyncio.TaskGroup() as group:
                for position, item in items:
                    if not self.lanes:
                        self._keep_item(position, item)
                    for repeat in self.deferred.pop(position, (item, every))[1]:
                        while self._active >= self._capacity():
                            self._vacancy.clear()
                            await self._vacancy.wait()
                        self._active += 1
                        group.create_task(self._examine(position, item, repeat))
            ended = last
        except* Unavailable as stopped:
            self.stop(str(_first(stopped)))
        finally:
            self._close(ended)

    def left_over(self) -> Iterator[tuple[int, Item]]:
        return ((position, self.deferred[position][0]) for position in sorted(self.deferred))

    def stop(self, reason: str) -> None:
        self.stopped = True
        for place in self._seats:
            place.sheet.manifest.stopped = reason
        self._close(ended=False)

    def accounts(self) -> list[Account]:
        """The model's, and then each judge's."""
        return [self.progress.account, *(place.sheet.manifest.judge_account for place in self._seats)]

    def _capacity(self) -> int:
        capacity = self._provider.capacity() if self._provider else REPLAY_CAPACITY
        if self.lanes and self._provider in self.lanes:
            capacity = WAVE_CAPACITY
        for judge in self._judges:
            capacity += judge.capacity()
        return capacity

    async def _examine(self, position: int, item: Item, repeat: int) -> None:
        model = Watched(self._wrap(ItemModel(self._model, item.id, repeat)), item.id)
        keeps_order = self.run.manifest.identity.keeps_order
        failed, tab = False, Tab(self.lanes) if self.lanes else None
        if tab:
            TAB.set(tab)
        for place in self._seats:
            judge = place.judge_for(item.id, repeat)
            exam = Exam(model, judge, self._options, self._plan.seed, repeat, keeps_order)
            try:
                rows = await self._suite.examine(item, exam)
            except NoReply as error:
                rows = [self._suite.row_type(id=item.id, status="failed", error=str(error))]
            if tab and tab.lacks:
                continue
            for row in rows:
                row.about = row.about or model.about.get(row.id, {})
                failed = failed or row.status in ("failed", "ungraded")
                if row.status == "ungraded" and place.stored:
                    self._ungraded.add(place.sheet.id)
            if tab:
                self._keep_item(position, item)
            self._keep(place, position, repeat, rows)
        if tab and tab.lacks:
            self.deferred[position] = item, (*self.deferred.get(position, (item, ()))[1], repeat)
        else:
            for stored, reply, attempt, asked in tab.replies if tab else ():
                stored.count(reply, attempt, asked=asked)
            self.progress.done += 1
            self.progress.failures += failed
        self._active -= 1
        self._vacancy.set()
        if monotonic() - self._recorded_at > MANIFEST_EVERY_S:
            self._recorded_at = monotonic()
            for place in self._seats:
                ledger.update_sheet(self._store, place.sheet, finished=False)

    def _keep_item(self, position: int, item: Item) -> None:
        row = self.run.plan_id, position, _encode(item)
        self._store.queue("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", row)

    def _keep(self, place: Seat, position: int, repeat: int, rows: Sequence[Row]) -> None:
        # Prompts are alike for every model, so they are kept once; and metrics need neither them nor replies.
        prompts, replies = _encode([row.prompt for row in rows]), _encode([row.reply for row in rows])
        for row in rows:
            row.prompt = row.reply = ""
        key = blake2b(prompts, digest_size=8).digest()
        queue = self._store.queue
        queue("INSERT OR IGNORE INTO prompts VALUES (?, ?, ?, ?)", (self.run.plan_id, position, key, prompts))
        queue(
            "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)",
            (place.sheet.id, position, repeat, key, _encode(rows), replies),
        )

    def _close(self, ended: bool) -> None:
        self._model.settle()
        for place in self._seats:
            if place.stored:
                place.stored.settle()
            ledger.update_sheet(
                self._store, place.sheet, finished=ended and place.sheet.id not in self._ungraded
            )
        if self._provider and ended:
            ledger.end_run(self._store, self.run, passing_failures=bool(self._model.passing_failures))
        self._store.flush()


async def sit_all(work: Iterable[tuple[Sitting, Iterable[tuple[int, Item]]]], *, last: bool = True) -> None:
    """Hold the sittings side by side. The first error ends them all."""
    try:
        async with asyncio.TaskGroup() as group:
            for sitting, items in work:
                group.create_task(sitting.sit(items, last=last))
    except BaseExceptionGroup as errors:
        first = _first(errors)
        raise first from first.__cause__


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
