"""Makes several calls of one examination at once."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from voirdire.models.protocol import NoReply

Value = TypeVar("Value")


async def side_by_side(calls: Iterable[Awaitable[Value]]) -> list[Value]:
    """The calls' values, in order. An error is raised as it is, once every call has ended.

    So a reply that is paid for is still stored, and every missing one joins the same batch. An error that
    stops the run comes before NoReply, which would fail only this item.
    """
    values: list[Value] = []
    errors: list[BaseException] = []
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(outcome, BaseException):
            errors.append(outcome)
        else:
            values.append(outcome)
    if errors:
        raise min(errors, key=lambda error: isinstance(error, NoReply))
    return values
