"""Deals calls to the replicas of a cluster, and deals them again when a replica dies."""

import asyncio
from collections import defaultdict
from math import ceil

import ray
from ray.exceptions import RayError

from voirdire.models.cluster import connection
from voirdire.models.cluster.connection import Place
from voirdire.models.cluster.line import Line, Waiting
from voirdire.models.cluster.remote import Remote
from voirdire.models.hf import CAPACITY, in_background
from voirdire.models.local.weights import Weights
from voirdire.models.local.worker import Call
from voirdire.models.protocol import Unavailable

CONNECT_S = 20
PATIENCE_S = 120
"""How long calls wait with no replica running."""
MOST_DEATHS = 3
"""Of the replicas at one place, with no reply in between."""
GATHER_S = 0.02
"""Calls made at about the same time are dealt together."""

_POOLS: dict[str, "Pool"] = {}


async def join(address: str, device: str) -> "Pool":
    """The one pool that a run's models share, since each would otherwise claim every GPU. Leave it later."""
    if address not in _POOLS:
        try:
            ours = await asyncio.wait_for(in_background(lambda: connection.connect(address)), CONNECT_S)
        except TimeoutError:
            raise connection.unreachable(address, f"no answer in {CONNECT_S} s") from None
        try:
            nodes = ray.nodes()  # type: ignore[no-untyped-call]
            _POOLS[address] = Pool(address, connection.places(nodes, device), ours)
        finally:
            if ours and address not in _POOLS:
                connection.disconnect()
    _POOLS[address].members += 1
    return _POOLS[address]


class Pool:
    """The replicas start at the first call, so a fully stored run starts none."""

    def __init__(self, address: str, places: list[Place], owns_connection: bool) -> None:
        self.members = 0
        self.places = places
        self._address, self._owns_connection = address, owns_connection
        self._line = Line()
        self._open: set[Call] = set()
        self._running: set[Remote] = set()
        self._changed = asyncio.Event()
        self._copying: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._task: asyncio.Task[None] | None = None
        self._failure: BaseException | None = None
        self._last_death = ""

    def submit(self, weights: Weights, call: Call) -> None:
        if self._failure:
            raise self._failure
        self._open.add(call)
        call.future.add_done_callback(lambda _: self._open.discard(call))
        self._line.add(Waiting(weights, call))
        self._changed.set()
        self._task = self._task or asyncio.create_task(self._serve())

    async def leave(self) -> None:
        self.members -= 1
        if self.members:
            return
        del _POOLS[self._address]
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        for call in list(self._open):
            call.future.cancel()
        if self._owns_connection:
            connection.disconnect()

    async def _serve(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                keepers = [group.create_task(self._keep(place)) for place in self.places]
                group.create_task(self._watch(keepers))
        except ExceptionGroup as errors:  # Whatever it is, the callers must hear of it or wait for ever.
            self._failure = _first(errors)
            for call in list(self._open):
                call.settle(self._failure)

    async def _watch(self, keepers: list[asyncio.Task[None]]) -> None:
        idle_s = 0
        while not all(keeper.done() for keeper in keepers):
            await asyncio.sleep(1)
            idle_s = 0 if self._running else idle_s + 1
            if idle_s > PATIENCE_S:
                raise Unavailable(
                    f"The Ray cluster at {self._address} has had no room for a replica for {PATIENCE_S} s. "
                    "See `ray status`, then run again."
                )
        raise Unavailable(
            f"The replicas on the Ray cluster at {self._address} keep dying. Check that every node has "
            f"voirdire[ray], and memory for the model. Ray says: {self._last_death}"
        )

    async def _keep(self, place: Place) -> None:
        """Keep a replica working at this place, until too many in a row have died there."""
        deaths = 0
        while deaths < MOST_DEATHS:
            remote = Remote(place, self._copying[place.node])
            try:
                await remote.start()
                self._running.add(remote)
                await self._feed(remote)
            except* RayError as errors:
                self._last_death = " ".join(str(_first(errors)).split())[-400:]
                deaths = 1 if remote.has_replied else deaths + 1
            finally:
                self._running.discard(remote)
                remote.kill()
            for waiting in remote.unanswered:
                self._line.add(waiting)
            self._changed.set()

    async def _feed(self, remote: Remote) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                share, held = min(ceil(len(self._open) / len(self.places)), CAPACITY), len(remote.unanswered)
                # Waiting until half is answered lets calls gather, and those that share a prefix meet.
                if self._line and 2 * held < share:
                    if batch := self._line.take(share - held):
                        remote.unanswered.update(batch)
                        group.create_task(remote.answer(batch, self._changed))
                    continue
                self._changed.clear()
                await self._changed.wait()
                await asyncio.sleep(GATHER_S)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
