"""The calls that wait on the driver, and how many of them each replica gets."""

from typing import NamedTuple

from voirdire.models.local.tree import common_length
from voirdire.models.local.weights import Weights
from voirdire.models.local.worker import Call


class Waiting(NamedTuple):
    weights: Weights
    call: Call

    @property
    def text(self) -> str:
        """Calls can share computing as far as they share the start of this."""
        adapter = self.call.adapter.version if self.call.adapter else ""
        return "\0".join([self.weights.revision, adapter, *(m.content for m in self.call.request.messages)])


class Line:
    """Serves in sorted waves: like prompts leave together, and a newcomer never overtakes."""

    def __init__(self) -> None:
        self._wave: list[Waiting] = []
        self._later: list[Waiting] = []

    def __len__(self) -> int:
        return len(self._wave) + len(self._later)

    def add(self, waiting: Waiting) -> None:
        self._later.append(waiting)

    def take(self, count: int) -> list[Waiting]:
        """About `count` neighbours, cut where the next one shares the least with them."""
        if not self._wave:
            self._wave, self._later = sorted(self._later, key=lambda waiting: waiting.text), []
        wave, slack = self._wave, count // 4

        def loss(cut: int) -> tuple[int, int]:
            shared = common_length(wave[cut - 1].text, wave[cut].text) if cut < len(wave) else 0
            return shared, abs(cut - count)

        cut = min(range(count - slack, count + slack + 1), key=loss)
        self._wave = wave[cut:]
        return [waiting for waiting in wave[:cut] if not waiting.call.future.done()]
