"""`hf/REPO_OR_FOLDER`: a transformers model on CUDA, MPS or CPU, in this process or on a Ray cluster."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from voirdire.extras import install_command
from voirdire.models.local.live import parameters_for
from voirdire.models.local.parameters import Parameters, read_parameters
from voirdire.models.local.weights import Adapter, Weights, locate
from voirdire.models.local.worker import WORKER, Call
from voirdire.models.protocol import Identity, Misconfigured, Reply, Request, Settings

if TYPE_CHECKING:
    from voirdire.models.cluster.pool import Pool

Value = TypeVar("Value")

DEFAULT_MODEL = "hf/HuggingFaceTB/SmolLM2-360M-Instruct"

# Far more than one batch: prompts can share a prefix only if they wait at the same time.
CAPACITY = 256


class HuggingFace:
    """A provider that imports torch and loads the weights on its first request."""

    takes_ray = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._parameters = Parameters()
        self._weights: Weights | None = None
        self._pool: Pool | None = None

    async def open(self) -> Identity:
        settings = self.settings
        require_local(f"hf/{settings.model}", settings.ray)
        self._parameters = read_parameters(settings)
        calm_threads()
        if self._weights is None:
            if settings.ray is not None and self._pool is None:
                self._pool = await _join(settings.ray, self._parameters.device)
            self._weights = await in_background(
                lambda: locate(settings.model, self._parameters, here=self._pool is None)
            )
            if self._pool is None:
                WORKER.hold(self._weights)
        return Identity(
            provider=settings.provider,
            model=settings.model,
            kind="fixed",
            weights=self._weights.revision,
            parameters=dict(settings.parameters),
        )

    def capacity(self) -> int:
        most = CAPACITY * (len(self._pool.places) if self._pool else 1)
        return min(self.settings.concurrency or most, most)

    @property
    def weights(self) -> Weights:
        if self._weights is None:
            raise RuntimeError("The provider is not open.")
        return self._weights

    async def complete(self, request: Request, adapter: Adapter | None = None) -> Reply:
        call = Call(request, parameters_for(request, self._parameters), adapter)
        (self._pool or WORKER).submit(self.weights, call)
        return await asyncio.wrap_future(call.future)

    async def close(self) -> None:
        weights, self._weights = self._weights, None
        pool, self._pool = self._pool, None
        if pool is not None:
            await pool.leave()
        elif weights is not None:
            WORKER.release(weights)


def check_ray(ray: str | None, providers: Iterable[object]) -> None:
    """Refuse a cluster that no examined model would use."""
    if ray is not None and not any(getattr(provider, "takes_ray", False) for provider in providers):
        raise Misconfigured("--ray spreads hf/ and moe/ models, and none is examined here. Leave it out.")


def require_local(name: str, ray: str | None = None) -> None:
    needs, extra = (
        ("torch and transformers", "local") if ray is None else ("Ray, torch and transformers", "ray")
    )
    if not all(map(find_spec, ["torch", "transformers", "huggingface_hub", *["ray"] * (ray is not None)])):
        raise Misconfigured(f"{name} needs {needs}. Run {install_command(extra)}.")


def calm_threads() -> None:
    """Call it before torch is first imported, which is when the settings are read."""
    # By default torch's idle threads spin for milliseconds, which starves the working one as soon as
    # anything else wants a core.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    # torch and oneDNN each keep the kernels of 1,024 matrix shapes, 650 MB in all. Few shapes outlive a pass.
    for cache in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "128")


async def _join(address: str, device: str) -> "Pool":
    if device not in ("auto", "cpu", "cuda"):
        raise Misconfigured(f"With --ray, the parameter `device` is auto, cpu or cuda, not {device!r}.")
    from voirdire.models.cluster.pool import join

    return await join(address, device)


async def in_background(work: Callable[[], Value]) -> Value:
    # After Ctrl-C, asyncio.to_thread would wait for a silent server, or for a large folder to be hashed.
    future: Future[Value] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
