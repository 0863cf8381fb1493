"""How the limiter fares against scripted servers, each on loopback in another process.

Usage: python benchmarks/limiter.py [SCENARIO ...]. The exit status is 1 if a target is missed.
"""

import asyncio
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from measuring import Server, serving

from voirdire.models import registry
from voirdire.models.protocol import Message, NoReply, Request


@dataclass(frozen=True)
class Result:
    seconds: float
    rate: float
    refused: float
    peak: int
    failed: int
    cpu_ms: float


SCENARIOS: dict[str, tuple[Server, int, Callable[[Result], bool]]] = {
    "open": (Server(0.2), 2000, lambda r: r.rate > 250),
    "varied": (Server(0.2, spread=1.0), 2000, lambda r: r.peak >= 100),
    "eight": (Server(0.2, refuse_beyond=8), 500, lambda r: r.seconds < 1.15 * 12.5 and r.refused < 0.1),
    "window": (Server(0.05, per_window=100), 500, lambda r: r.seconds < 1.5 * 8),
    "bucket": (Server(0.2, per_second=50), 550, lambda r: r.seconds < 1.5 * 10),
    "flaky": (Server(0.2, refuse_share=0.05), 1000, lambda r: r.peak > 16),
    "one-slot": (Server(0.05, slots=1), 150, lambda r: r.peak <= 12 and r.seconds < 1.15 * 7.5),
    "instant": (Server(), 20_000, lambda r: r.cpu_ms < 0.2),
}


async def drive(requests: int) -> tuple[float, float, int]:
    """Keep `capacity()` requests under way, as the engine does. Return seconds, CPU seconds and failures."""
    model = registry.build("openai/x")
    await model.open()
    request = Request(
        (Message("user", "Who may appeal? " * 40 + "\nA. The tenant\nB. Nobody"),), temperature=0
    )
    under_way = failed = 0
    finished = asyncio.Event()

    async def ask() -> None:
        nonlocal under_way, failed
        try:
            await model.complete(request)
        except NoReply:
            failed += 1
        under_way -= 1
        finished.set()

    began, cpu_began = time.monotonic(), time.process_time()
    async with asyncio.TaskGroup() as group:
        for _ in range(requests):
            while under_way >= model.capacity():
                finished.clear()
                await finished.wait()
            under_way += 1
            group.create_task(ask())
    measured = time.monotonic() - began, time.process_time() - cpu_began, failed
    await model.close()
    return measured


def measure(server: Server, requests: int) -> Result:
    with serving(server) as tally:
        seconds, cpu_s, failed = asyncio.run(drive(requests))
        seen = tally()
    return Result(seconds, requests / seconds, seen.refused_share, seen.peak, failed, 1000 * cpu_s / requests)


def main() -> int:
    missed = False
    print("scenario  requests  seconds  a second  refused  peak  failed  CPU ms")
    for name in sys.argv[1:] or SCENARIOS:
        server, requests, target = SCENARIOS[name]
        r = measure(server, requests)
        met = target(r) and not r.failed
        missed |= not met
        print(
            f"{name:9}{requests:9}{r.seconds:9.1f}{r.rate:10.0f}{r.refused:9.1%}{r.peak:6}{r.failed:8}"
            f"{r.cpu_ms:8.3f}{'' if met else '  MISSED'}",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
