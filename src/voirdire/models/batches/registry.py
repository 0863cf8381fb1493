"""Which models have a batch API."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeGuard

if TYPE_CHECKING:
    from voirdire.models.batches.api import Batches
    from voirdire.models.client import Client

APIS = {
    "openai": "voirdire.models.batches.openai:OpenAIBatches",
    "anthropic": "voirdire.models.batches.anthropic:AnthropicBatches",
    "google": "voirdire.models.batches.google:GoogleBatches",
}


def has_batches(provider: object) -> TypeGuard["Client"]:
    from voirdire.models.client import Client  # a local model's run need not import aiohttp

    return isinstance(provider, Client) and provider.settings.provider in APIS


def batches_of(client: "Client") -> "Batches[Any]":
    """The caller must close its `http`."""
    api: Batches[Any] = resolve_name(APIS[client.settings.provider])(client)
    return api
