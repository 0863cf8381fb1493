"""Inspect's model as one of ours."""

from inspect_ai import model as inspect_model
from inspect_ai.model import ChatMessage, GenerateConfig, ModelOutput

from voirdire.models.protocol import NoReply, Reply, Request

_MESSAGES = {
    "system": inspect_model.ChatMessageSystem,
    "user": inspect_model.ChatMessageUser,
    "assistant": inspect_model.ChatMessageAssistant,
}


class Adapter:
    """Inspect does the retries, the limits and the log. `temperature` is the user's, if any."""

    def __init__(self, model: inspect_model.Model, temperature: float | None) -> None:
        self._model = model
        self._temperature = temperature
        self.last: tuple[list[ChatMessage], ModelOutput] | None = None

    async def complete(self, request: Request) -> Reply:
        messages: list[ChatMessage] = [
            _MESSAGES[each.role](content=each.content) for each in request.messages
        ]
        config = GenerateConfig(
            temperature=request.temperature if self._temperature is None else self._temperature,
            # Inspect's cache knows no draws, and would give the first reply again to a check of the noise.
            cache=False if request.draw else None,
        )
        try:
            output = await self._model.generate(messages, config=config)
        except Exception as error:
            raise NoReply(f"{type(error).__name__}: {error}") from error
        if output.empty:
            raise NoReply(output.error or "the response holds no reply")
        self.last = messages, output
        written = output.usage and output.usage.output_tokens
        if output.stop_reason == "model_length" and not written:  # the text is then the provider's error
            raise NoReply(f"the prompt is too long ({output.completion[:300]})", lasting=True)
        if output.stop_reason == "content_filter":
            return Reply(output.completion, "refused")
        cut_off = output.stop_reason in ("max_tokens", "model_length")
        return Reply(output.completion, "cut_off" if cut_off else "stop")
