"""How many tokens a prompt has, without the vendor's tokenizer: a likely range, and a sure ceiling."""

from voirdire.models.protocol import Request

TEMPLATE_TOKENS = 32
"""More than a chat template adds to one message."""
# Tokens for a character of ASCII, and for each further byte of any other. Chinese has two further bytes.
FEWEST = 0.16, 0.2
MOST = 0.34, 0.6


def size_in_bytes(request: Request) -> int:
    """No text has more tokens than bytes."""
    return sum(len(message.content.encode(errors="replace")) for message in request.messages)


def ceiling(request: Request) -> int:
    return size_in_bytes(request) + TEMPLATE_TOKENS * len(request.messages)


def likely(text: str, rates: tuple[float, float]) -> float:
    """The tokens in a text, at the rates of a thrifty tokenizer (FEWEST) or a wasteful one (MOST)."""
    further = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return rates[0] * len(text) + rates[1] * further
