"""What every batch API does alike. A subclass adds only its vendor's wire format."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping
from enum import Enum, auto
from typing import IO, Any, Generic, NamedTuple, TypeVar

import msgspec
from yarl import URL

from voirdire.models.batches.http import Http
from voirdire.models.client import Client
from voirdire.models.failures import Failure, classify
from voirdire.models.protocol import Reply, Request

CLOCK_SLACK_S = 24 * 3600
"""How far this machine's clock may be ahead of the vendor's."""

ClientT = TypeVar("ClientT", bound=Client)


class State(Enum):
    RUNNING = auto()
    ENDED = auto()
    """Completed or expired. Any of its requests may lack a reply."""
    CANCELLED = auto()
    FAILED = auto()
    """Refused as a whole."""
    CROWDED = auto()
    """Refused as a whole, because it did not fit the account's queue."""


class Status(NamedTuple):
    state: State
    results: tuple[URL, ...] = ()
    said: str = ""


class Sought(NamedTuple):
    """A batch that was recorded, and may or may not have reached the vendor."""

    token: str
    calls: int
    created: float
    others: Container[str]
    """The vendor's ids of batches that are known not to be it."""


class Unsure(Exception):
    """A batch that is still running may be the one sought, and only its results can tell."""


class Batches(ABC, Generic[ClientT]):
    """One model's batches. Every call raises Failure if it fails."""

    most_calls: int
    most_bytes: int
    framing: tuple[bytes, bytes, bytes] = b"", b"\n", b"\n"
    """What stands before a file's entries, between them, and after them."""

    def __init__(self, client: ClientT) -> None:
        self.client = client
        self.http = Http(client.access)

    @abstractmethod
    def entry(self, call: str, request: Request, sent: Mapping[str, Any]) -> dict[str, Any]:
        """One request, under an id that starts with its batch's token."""

    async def upload(self, file: IO[bytes], size: int) -> str:
        """Store a file with the vendor, where that comes first. It is free, and safe to do twice."""
        return ""

    @abstractmethod
    async def create(self, token: str, uploaded: str, file: IO[bytes]) -> str:
        """Start a batch and return the vendor's id for it. It is tried once, since it is paid for."""

    @abstractmethod
    async def find(self, sought: Sought) -> str | None:
        """The vendor's id of a batch, or None if it lists no such one. May raise Unsure."""

    @abstractmethod
    async def status(self, batch: str) -> Status: ...

    @abstractmethod
    def result(self, line: bytes) -> tuple[str, Reply | Failure]:
        """A call's id and outcome. Raises ValueError for a line that names no call."""

    def outcome(self, status: int, body: bytes) -> Reply | Failure:
        """Read one response of a batch as it would be read alone."""
        if 200 <= status < 300:
            try:
                return self.client.parse(body)
            except Failure as failure:
                return failure
            except (ValueError, RecursionError):
                pass
        return classify(status, {}, body)

    def refusal(self, status: int, error: object) -> Failure:
        return classify(status, {}, msgspec.json.encode({"error": error}))
