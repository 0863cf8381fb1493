"""One replica as the driver sees it."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from voirdire.errors import VoirdireError
from voirdire.models.cluster.connection import Place
from voirdire.models.cluster.line import Waiting
from voirdire.models.cluster.replica import Order, Replica
from voirdire.models.local.weights import model_files
from voirdire.models.protocol import Misconfigured, Unavailable
from voirdire.version import VERSION

CHUNK_BYTES = 32 * 2**20


class Remote:
    """Any method raises one of Ray's errors if the replica has died."""

    def __init__(self, place: Place, copying: asyncio.Lock) -> None:
        """`copying` is shared by a node's replicas, so that the node gets each folder once."""
        self._host, self._copying = place.host, copying
        self._folders: dict[str, str] = {}
        self.unanswered: set[Waiting] = set()
        self.has_replied = False
        actor: Any = ray.remote(Replica)
        self._actor = actor.options(
            num_cpus=place.cores,
            num_gpus=int(not place.cores),
            scheduling_strategy=NodeAffinitySchedulingStrategy(place.node, soft=True),
        ).remote()

    async def start(self) -> None:
        if (found := await self._actor.version.remote()) != VERSION:
            raise Misconfigured(
                f"The Ray node {self._host} has voirdire {found}, and this machine has {VERSION}. "
                "Install the same version on every node."
            )

    def kill(self) -> None:
        ray.kill(self._actor)

    async def answer(self, batch: list[Waiting], replied: asyncio.Event) -> None:
        """Settle each call as its reply comes, and drop it from `unanswered`."""
        orders = [await self._order(waiting) for waiting in batch]
        async for reference in self._actor.answer.remote(orders):
            for at, outcome in await reference:
                if isinstance(outcome, VoirdireError):
                    outcome = type(outcome)(f"On the Ray node {self._host}: {outcome}")
                batch[at].call.settle(outcome)
                self.unanswered.discard(batch[at])
            self.has_replied = True
            replied.set()

    async def _order(self, waiting: Waiting) -> Order:
        weights, call = waiting
        if not weights.on_hub:  # else the node fetches the same commit itself
            weights = replace(weights, source=await self._on_node(Path(weights.source), weights.version))
        if adapter := call.adapter:
            adapter = replace(adapter, folder=Path(await self._on_node(adapter.folder, adapter.version)))
        return weights, call.request, call.parameters, adapter

    async def _on_node(self, folder: Path, digest: str) -> str:
        if digest not in self._folders:
            async with self._copying:
                try:
                    found = await self._actor.find.remote(str(folder), digest)
                    self._folders[digest] = found or await self._copy(folder, digest)
                except (RayTaskError, OSError) as error:
                    cause = error.cause if isinstance(error, RayTaskError) else error
                    raise Unavailable(f"{folder} cannot reach the Ray node {self._host}: {cause}") from None
        return self._folders[digest]

    async def _copy(self, folder: Path, digest: str) -> str:
        draft = await self._actor.begin_copy.remote()
        for path in model_files(folder):
            with path.open("rb") as file:
                for _ in range(path.stat().st_size // CHUNK_BYTES + 1):
                    await self._actor.append.remote(draft, path.name, file.read(CHUNK_BYTES))
        if copy := await self._actor.end_copy.remote(draft, digest):
            return str(copy)
        raise Misconfigured(f"{folder} has changed since the run began. Leave it as it is, and run again.")
