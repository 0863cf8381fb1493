"""`--budget`: one pot of money, from which each request sets aside the most it can cost before it is sent."""

import asyncio
from collections import deque
from collections.abc import Hashable

from voirdire.models.prices import dollars
from voirdire.models.protocol import Unavailable


class OverBudget(Unavailable):
    """The next request might cost more than is left."""


class Budget:
    """All the models and judges of one command draw on it."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.spent = 0.0
        self.doubtful = 0.0
        """The part of `spent` for calls whose usage we never learnt, each taken at its worst."""
        self.cut_off = 0
        """Replies that were paid for and thrown away, because our own output limit ended them."""
        self.reached = ""
        """Why nothing more may be sent."""
        self._overrun = ""
        self._held = 0.0
        self._holders = 0
        self._promised: dict[Hashable, float] = {}
        self._waiting: deque[tuple[float, float, asyncio.Future[float]]] = deque()

    @property
    def left(self) -> float:
        return self.limit - self.spent - self._held - sum(self._promised.values())

    def take(self, wanted: float) -> bool:
        """Set money aside, if it is there and nobody waits for it."""
        if self._waiting or self.reached or wanted > self.left:
            return False
        self._take(wanted)
        return True

    async def hold(self, wanted: float, least: float) -> float:
        """Set money aside, waiting for requests in flight to give back theirs, and return how much.

        With none in flight, what is left will do if it is at least `least`. So when OverBudget is raised,
        no reply that has been paid for is still on its way.
        """
        turn: asyncio.Future[float] = asyncio.get_running_loop().create_future()
        self._waiting.append((wanted, least, turn))
        self._wake()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and not turn.exception():
                self.settle(turn.result(), 0)
            raise

    def settle(self, held: float, cost: float | None) -> None:
        """Give back what a request held, less its cost. If that is not known, it is all."""
        self._holders -= 1
        self._held = self._held - held if self._holders else 0.0
        self._charge(held, cost)

    def promise(self, batch: Hashable, amount: float) -> None:
        """Set money aside until a batch is collected."""
        self._promised[batch] = self._promised.get(batch, 0) + amount

    def withdraw(self, batch: Hashable) -> None:
        del self._promised[batch]

    def redeem(self, batch: Hashable, cost: float | None) -> None:
        """End a promise. What it frees may be enough to go on with."""
        if batch in self._promised:
            self.reached = self._overrun
            self._charge(self._promised.pop(batch), cost)

    def fall_short(self, needed: float) -> None:
        self.reached = self.reached or (
            f"the budget of {dollars(self.limit)} is reached: the next call might cost {dollars(needed)}, "
            "which is more than is left."
        )

    def _charge(self, held: float, cost: float | None) -> None:
        self.spent += held if cost is None else cost
        self.doubtful += held if cost is None else 0
        if cost is not None and cost > held * (1 + 1e-9):
            self.reached = self._overrun = (
                f"a call cost {dollars(cost)}, more than its output limit allows, so the budget cannot be "
                "kept with this server."
            )
        self._wake()

    def _take(self, amount: float) -> float:
        self._held += amount
        self._holders += 1
        return amount

    def _wake(self) -> None:
        while self._waiting:
            wanted, least, turn = self._waiting[0]
            if not turn.done():
                if self._holders and (self.reached or wanted > self.left):
                    return
                if least > self.left:
                    self.fall_short(least)
                if self.reached:
                    turn.set_exception(OverBudget(self.reached))
                else:
                    turn.set_result(self._take(min(wanted, self.left)))
            self._waiting.popleft()
