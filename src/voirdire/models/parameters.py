"""A user's parameters, put where each API wants them."""

import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from voirdire.models.protocol import Request

RESERVED = ("messages", "model", "stream", "contents", "system", "systemInstruction", "system_instruction")
"""These would replace the question, the model or the form of the reply."""

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "maxOutputTokens", "num_predict")
THINKING_LIMITS = ("budget_tokens", "thinkingBudget")


def nest(place: str, value: Any) -> dict[str, Any]:
    """Turn `a.b` and a value into `{"a": {"b": value}}`."""
    outer, dot, inner = place.partition(".")
    return {outer: nest(inner, value) if dot else value}


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Join two bodies at every depth, changing neither. `over` wins, and its None removes a field."""
    merged = dict(base)
    for name, value in over.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, Mapping) and isinstance(merged.get(name), Mapping):
            merged[name] = merge(merged[name], value)
        else:
            merged[name] = value
    return merged


def names_in(body: Mapping[str, Any]) -> Iterator[str]:
    """The names of a body's fields, and of those one level down."""
    for name, value in body.items():
        yield name
        if isinstance(value, Mapping):
            yield from map(str, value)


def output_limit(sent: Mapping[str, Any]) -> int | None:
    """The most tokens that a body lets the model write, reasoning included."""
    limits = (value for name, value in leaves(sent, skip="reasoning") if name in OUTPUT_LIMITS)
    return max((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


def thinking_allowed(sent: Mapping[str, Any]) -> int:
    return max([0, *(n for name, n in leaves(sent) if name in THINKING_LIMITS and isinstance(n, int))])


def leaves(body: Mapping[str, Any], skip: str = "") -> Iterator[tuple[str, Any]]:
    """The fields that hold a value, at any depth, other than those under `skip`."""
    for name, value in body.items():
        if not isinstance(value, Mapping):
            yield name, value
        elif name != skip:
            yield from leaves(value, skip)


def mentions(message: str, name: str) -> bool:
    """Say whether an error names a parameter, in snake case, camel case or plain words."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).split("_")
    pattern = "[_ ]?".join(map(re.escape, words))
    # "ing", because Ollama rejects `think` with "does not support thinking".
    return re.search(rf"(?<![a-z0-9_]){pattern}(ing)?(?![a-z0-9_])", message, re.IGNORECASE) is not None


def vary_seeds(sent: Mapping[str, Any], request: Request) -> dict[str, Any]:
    """Replace the user's seed by one that follows from it, so that a repeat or a new draw is no copy."""
    varied = dict(sent)
    for name, value in sent.items():
        if name in ("seed", "random_seed") and isinstance(value, int):
            varied[name] = zlib.crc32(f"{value}/{request.repeat}/{request.draw}".encode()) >> 1
        elif name in ("options", "generationConfig") and isinstance(value, Mapping):
            varied[name] = vary_seeds(value, request)
    return varied
