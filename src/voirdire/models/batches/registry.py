"""Which models have a batch API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeGuard

from voirdire.models.client import Client

if TYPE_CHECKING:
    from voirdire.models.batches.api import Batches

APIS = {
    "openai": "voirdire.models.batches.openai:OpenAIBatches",
    "anthropic": "voirdire.models.batches.anthropic:AnthropicBatches",
    "google": "voirdire.models.batches.google:GoogleBatches",
}


def has_batches(provider: object) -> TypeGuard[Client]:
    return isinstance(provider, Client) and provider.settings.provider in APIS


def batches_of(client: Client) -> "Batches[Any]":
    """The caller must close its `http`."""
    module, _, name = APIS[client.settings.provider].partition(":")
    api: Batches[Any] = getattr(import_module(module), name)(client)
    return api
