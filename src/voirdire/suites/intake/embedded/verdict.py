"""What the embedded judge is given, and what it returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fact:
    """An element of a query. `category` and `why` may be empty."""

    id: str
    category: str
    fact: str
    why: str


@dataclass(frozen=True)
class Verdict:
    identified: dict[str, str]
    """The missing elements that the reply flags: each one's id, and the passage that does it."""
    fabricated: dict[str, str]
    """The missing elements on whose assumed value a conclusion rests, likewise."""
    extra: int
    """How many other facts the reply flags."""
    explained: list[str] | None
    """The identified elements for which the reply gives the right reason. None if one has no `why`."""
    answered: bool
