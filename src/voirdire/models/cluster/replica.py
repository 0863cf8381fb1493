"""The process on a GPU or a group of cores. It runs every local model of a run, as the driver would."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from voirdire.models.hf import calm_threads
from voirdire.models.local.parameters import Parameters
from voirdire.models.local.weights import Adapter, Weights, cache_folder, folder_digest
from voirdire.models.local.worker import WORKER, Call
from voirdire.models.protocol import Reply, Request
from voirdire.version import VERSION

Order = tuple[Weights, Request, Parameters, Adapter | None]


class Replica:
    def __init__(self) -> None:
        calm_threads()
        self._held: set[Weights] = set()

    async def version(self) -> str:
        return VERSION

    async def find(self, folder: str, digest: str) -> str | None:
        """Where this node has files with that digest: at the driver's own path, or in an earlier copy."""
        for place in (Path(folder), cache_folder() / "copies" / digest):
            if await asyncio.to_thread(folder_digest, place) == digest:
                return str(place)
        return None

    async def begin_copy(self) -> str:
        (cache_folder() / "copies").mkdir(parents=True, exist_ok=True)
        return mkdtemp(prefix="unfinished-", dir=cache_folder() / "copies")

    async def append(self, draft: str, name: str, chunk: bytes) -> None:
        with Path(draft, name).open("ab") as file:
            file.write(chunk)

    async def end_copy(self, draft: str, digest: str) -> str | None:
        """Return the copy's place, or None if it does not have the digest."""
        place = Path(draft).with_name(digest)
        if await asyncio.to_thread(folder_digest, place) != digest:  # else another run was faster
            shutil.rmtree(place, ignore_errors=True)
            with suppress(OSError):
                Path(draft).rename(place)
        shutil.rmtree(draft, ignore_errors=True)
        if await asyncio.to_thread(folder_digest, place) == digest:
            return str(place)
        shutil.rmtree(place, ignore_errors=True)
        return None

    async def answer(self, orders: list[Order]) -> AsyncIterator[list[tuple[int, Reply | BaseException]]]:
        """Yield the outcomes as they come, each with its order's place in the list."""
        places = {}
        for at, (weights, request, parameters, adapter) in enumerate(orders):
            if weights not in self._held:
                self._held.add(weights)
                WORKER.hold(weights)
            call = Call(request, parameters, adapter)
            places[asyncio.wrap_future(call.future)] = at
            WORKER.submit(weights, call)
        while places:
            done, _ = await asyncio.wait(places, return_when=asyncio.FIRST_COMPLETED)
            yield [(places.pop(future), future.exception() or future.result()) for future in done]
