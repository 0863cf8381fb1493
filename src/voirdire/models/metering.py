"""The most that a request can cost, so that a budget can set it aside.

That needs an output limit. Ours is several times the model's longest reply so far. A reply that reaches it
is thrown away and asked for again with more room, so no stored reply was ended by it.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from voirdire.models import parameters, tokens
from voirdire.models.budget import Budget
from voirdire.models.failures import Failure, Kind
from voirdire.models.prices import Tariff
from voirdire.models.protocol import Reply, Request

FIRST_ROOM = 4096
"""The output limit until a model has shown how much it writes."""
LEAST_ROOM = {False: (50, 1024), True: (10, 128)}
"""After how many replies it falls, and how far. A batch is bolder: all its calls hold their money at once."""
LAST_ROOM = 64
MOST_FIRST_ROOM = 32_768
"""One reply that ran on and on must not make every later request hold a fortune."""
MARGIN = 4
MAY_BE_BILLED = (Kind.PASSING, Kind.HUNG, Kind.FILTERED)
"""The model may have worked on these. Any other failure turns a request away at the door."""
_ABOVE_MAXIMUM = re.compile(
    r"max_?(completion_|output_?)?tokens.{0,120}(too large|at most|range|less than)|range.{0,20}max_tokens",
    re.IGNORECASE,
)


class Terms(NamedTuple):
    """On what terms one attempt is sent."""

    worst: float
    limit: int | None
    """The output limit that the budget adds. None where the request's own, or the model's, is the bound."""


class Meter:
    """One model's use of a budget, and what it has shown of the length of its replies."""

    def __init__(self, budget: Budget, tariff: Tariff, *, batch: bool = False) -> None:
        self.budget = budget
        self.tariff = tariff
        self.above_maximum = math.inf
        """A limit that was refused as more than the model can write. It bounds a reply without being sent."""
        self._enough_seen, self._least_room = LEAST_ROOM[batch]
        # By whether the question is closed, since those have far shorter replies than the rest.
        self._seen: Counter[bool] = Counter()
        self._total: Counter[bool] = Counter()
        self._longest: Counter[bool] = Counter()

    def saw(self, request: Request, output_tokens: int) -> None:
        closed = bool(request.labels)
        self._seen[closed] += 1
        self._total[closed] += output_tokens
        self._longest[closed] = max(self._longest[closed], output_tokens)

    def ample_room(self, request: Request) -> int:
        closed = bool(request.labels)
        floor = self._least_room if self._seen[closed] >= self._enough_seen else FIRST_ROOM
        return max(floor, min(MARGIN * self._longest[closed], MOST_FIRST_ROOM))

    def least_room(self, request: Request) -> int:
        closed = bool(request.labels)
        return max(LAST_ROOM, 2 * self._total[closed] // max(1, self._seen[closed]))


class Bill:
    """One request's account with the budget. Each attempt is `hold`, and at its end `settle`."""

    def __init__(self, meter: Meter, request: Request, sent: Mapping[str, Any], *, users_limit: bool) -> None:
        self.limit = parameters.output_limit(sent)
        """The request's output limit without a budget."""
        self.cut_at = 0
        """The limit of ours that last ended its reply."""
        self.may_be_billed = False
        self.reply: Reply | None = None
        self._meter = meter
        self._request = request
        self._users_limit = users_limit
        # A parameter such as a schema becomes part of the prompt.
        self._input = tokens.ceiling(request) + len(msgspec.json.encode(sent))
        self._thinking = parameters.thinking_allowed(sent)
        self._above_context = math.inf
        self._held = Terms(0, None)

    def terms(self, money: float = math.inf) -> Terms:
        """The terms with ample room, or with as much as `money` buys, down to what is still of use."""
        meter, most = self._meter, self._meter.tariff.most
        if self.limit is not None and self._users_limit:
            return Terms(most(self._input, self.limit), None)
        room = max(meter.ample_room(self._request), MARGIN * self.cut_at)
        room = self._thinking + (1 << (room - 1).bit_length())
        if money < math.inf:
            least = self._thinking + max(meter.least_room(self._request), 2 * self.cut_at)
            while room > least and most(self._input, room) > money:
                room = max(room // 2, least)
        bound = min(self.limit or math.inf, meter.above_maximum, self._above_context)
        return Terms(most(self._input, int(min(room, bound))), room if room < bound else None)

    async def hold(self) -> int | None:
        """Wait for the money, or raise OverBudget. Return the output limit to add, if any."""
        budget = self._meter.budget
        self.may_be_billed, self.reply = False, None
        while not budget.take((terms := self.terms()).worst):
            money = await budget.hold(terms.worst, self.terms(0).worst)
            if (terms := self.terms(money)).worst <= money:
                terms = Terms(money, terms.limit)
                break
            budget.settle(money, 0)  # replies have grown longer while it waited
        self._held = terms
        return terms.limit

    def settle(self) -> None:
        cost = None if self.may_be_billed else 0.0
        if self.reply and self.reply.usage.input_tokens:
            cost = self._meter.tariff.cost(self.reply.usage)
            self._meter.saw(self._request, self.reply.usage.output_tokens)
        self._meter.budget.settle(self._held.worst, cost)

    def was_cut(self, limit: int) -> None:
        self.cut_at = limit
        self._meter.budget.cut_off += 1

    def is_needless(self, limit: int | None, failure: Failure) -> bool:
        """Whether our limit was refused as more than the model could write anyway."""
        said = str(failure)
        if limit and failure.kind is Kind.REJECTED and _ABOVE_MAXIMUM.search(said):
            self._meter.above_maximum = min(self._meter.above_maximum, limit)
        elif limit and failure.kind is Kind.TOO_LONG and "context" in said:
            self._above_context = limit
        else:
            return False
        return True


def ended_by(limit: int | None, reply: Reply) -> bool:
    """Whether our limit is what cut a reply off. One cut well short of it met the model's own."""
    return limit is not None and reply.finish == "cut_off" and not 0 < reply.usage.output_tokens < limit / 2
