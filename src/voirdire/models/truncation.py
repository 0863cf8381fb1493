"""Catching a prompt that Ollama cut. Its OpenAI and Anthropic routes do that and still answer 200."""

import asyncio
from typing import Any

import msgspec

from voirdire.models.client import TIMEOUT_S, Client
from voirdire.models.failures import Failure, Kind
from voirdire.models.protocol import NoReply, Reply, Request
from voirdire.models.tokens import ceiling, size_in_bytes

GET_TIMEOUT_S = 3
USUAL_CONTEXTS = frozenset(1 << power for power in range(11, 19))
IMPLAUSIBLE_BYTES_PER_TOKEN = 6


def tagged(model: str) -> str:
    """A model's name as Ollama compares it."""
    return (model if ":" in model.rpartition("/")[2] else f"{model}:latest").lower()


class TruncationCheck:
    """Asks once, with a GET, whether a custom URL is Ollama. No other server gets a further call."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._is_ollama = False if client.access.is_vendor else None
        self._asking = asyncio.Lock()
        self._context: int | None = None

    async def verify(self, request: Request, reply: Reply) -> None:
        """Raise NoReply if the model did not have the whole prompt before it throughout its reply."""
        if self._is_ollama is None:
            async with self._asking:
                if self._is_ollama is None:
                    self._is_ollama = "version" in await self._get("api/version") and (
                        "models" in await self._get("api/ps")
                    )
        read = reply.usage.input_tokens
        if self._is_ollama:
            cut = await self._ollama_cut(request, reply)
        else:
            # A gateway hides Ollama's own routes, but not a count that is a context's size and far too low.
            cut = (
                read in USUAL_CONTEXTS
                and not self._client.access.is_vendor
                and size_in_bytes(request) > IMPLAUSIBLE_BYTES_PER_TOKEN * read
            )
        if cut:
            raise NoReply(
                f"{self._client.name}: the prompt is too long for the server's context, and was cut. "
                f"With Ollama, use ollama/{self._client.settings.model} or raise OLLAMA_CONTEXT_LENGTH.",
                lasting=True,
            )

    async def _ollama_cut(self, request: Request, reply: Reply) -> bool:
        client, usage = self._client, reply.usage
        model = client.settings.model
        # Another caller may have reloaded the model with more room since, so the least ever seen counts.
        for loaded in (await self._get("api/ps")).get("models") or ():
            if tagged(loaded.get("name", "")) == tagged(model) and (size := loaded.get("context_length")):
                self._context = min(size, self._context or size)
        if self._context:
            if usage.input_tokens + usage.output_tokens > self._context:
                return True
            # A cut either drops whole turns or keeps about half the context or more; this rules out both.
            most = ceiling(request) + 2 * usage.input_tokens
            if most < self._context:
                return False
        # The native route can be told to refuse. With the context left as it is, the model is not reloaded.
        probe = {
            "model": model,
            "messages": request.messages,
            "stream": False,
            "truncate": False,
            "options": {"num_predict": 1},
        }
        try:
            await client.send(client.access.route("api/chat", below="/v1"), probe, TIMEOUT_S)
        except Failure as failure:
            if failure.kind is not Kind.TOO_LONG:
                raise
            return True
        return False

    async def _get(self, path: str) -> dict[str, Any]:
        client = self._client
        for _ in range(2):
            try:
                response = await client.endpoint.send(
                    client.access.route(path, below="/v1"), client.access.headers, None, GET_TIMEOUT_S
                )
                return msgspec.json.decode(response.body, type=dict) if response.status == 200 else {}
            except Failure:
                continue
            except ValueError:
                break
        return {}
