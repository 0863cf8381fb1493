"""The file of `voirdire prompts`: what a row shows, and the two columns that tie its reply to a request."""

import shlex
from typing import Annotated

from msgspec import Meta, Struct

from voirdire.hashing import digest
from voirdire.models.protocol import Request

CODE, SETTINGS = "code", "made_with"
MOST_REPEATS = 1000


class Made(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How the prompts were made. Every row holds it, so that sorting or saving as CSV loses nothing."""

    suite: str
    seed: int = 0
    limit: Annotated[int, Meta(ge=1)] | None = None
    repeats: Annotated[int, Meta(ge=1, le=MOST_REPEATS)] = 1
    where: dict[str, list[str]] = {}
    switches: list[str] = []
    """The suite's options that were on."""
    flags: list[str] = []
    """Those that name files and columns. Only shown: a mailed file must not choose what is opened."""

    def command(self, replies: str) -> str:
        """The command that grades the filled file."""
        return shlex.join(["voirdire", "run", self.suite, *self.flags, "-m", f"replies/{replies}"])


def shown(request: Request) -> str:
    """A chat window has no system prompt, so that stands above the question."""
    return "\n\n".join(message.content for message in request.messages)


def code_of(request: Request) -> str:
    """Finds a request's row. It begins with a letter, so a spreadsheet leaves it alone, unlike some ids."""
    return f"{wording_of(shown(request))}-{digest(request.item, request.repeat, request.draw).hex()[:8]}"


def wording_of(prompt: str) -> str:
    """The first part of a code. Spacing is left out, since spreadsheets change line breaks."""
    return "p" + digest("".join(prompt.split())).hex()[:10]
