"""The comparisons: for each, the server, the items and what each peer is allowed."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import jury_scale
from measuring import Server

from peers.install import VERSIONS
from peers.questions import write_questions
from peers.trial import Trial, run_trial

JURY = "voirdire's jury suite"
JURY_MODELS = 18
"""With the paper's 500 cases, 432,000 calls."""
OUR_CAP_S = 600
QUICK_DIVISOR = 25


@dataclass(frozen=True)
class Row:
    items: int
    server: Server
    concurrency: int
    """For a tuned peer."""
    fewer: dict[tuple[str, bool], int] = field(default_factory=dict)
    """The items for a peer, tuned or not, that would take minutes over them all."""
    cap_s: float = 100
    repeats: int = 1


ROWS = {
    "one": Row(1, Server(), 32, repeats=3),
    # Of 8, 32 and 128 at once, 32 is within noise of the least CPU for every peer.
    "instant": Row(
        10_000,
        Server(),
        32,
        {("Inspect", False): 1000, ("promptfoo", False): 1000, ("promptfoo", True): 3000},
    ),
    "slow": Row(2000, Server(0.2), 256, {("lm-eval", False): 50, ("promptfoo", False): 200}),
    # A tuned peer is told the server's limit. voirdire has to find it.
    "limited": Row(
        500, Server(0.2, refuse_beyond=8), 8, {("lm-eval", False): 50, ("promptfoo", False): 200}, 60
    ),
    "large": Row(432_000, Server(), 32, cap_s=15),
}


def measure_row(name, policybench, scratch, quick):
    """Yield a Trial for voirdire, and for each peer with its defaults and tuned."""
    row, files = ROWS[name], {}
    divisor = QUICK_DIVISOR if quick else 1

    def questions(count):
        count = max(1, count // divisor)
        if count not in files:
            with ProcessPoolExecutor(1) as apart:  # this process must stay small
                path = scratch / f"{count}.jsonl"
                files[count] = apart.submit(write_questions, policybench, path, count).result()
        return files[count]

    cap_s = 5 if quick and name == "large" else row.cap_s
    for _ in range(1 if quick else row.repeats):
        yield run_trial("voirdire", None, questions(row.items), row.server, OUR_CAP_S)
        for peer in VERSIONS:
            for tuned in (False, True):
                count = row.fewer.get((peer, tuned), row.items)
                yield run_trial(peer, row.concurrency if tuned else None, questions(count), row.server, cap_s)
    if name == "large":
        cases = jury_scale.CASES // divisor
        with TemporaryDirectory(dir=scratch) as folder:
            cost, calls, first_s = jury_scale.run_design(cases, JURY_MODELS, Path(folder))
        items = cases * JURY_MODELS * jury_scale.CALLS_A_CASE
        yield Trial(JURY, None, items, cost.seconds, cost.cpu_seconds, cost.peak_mb, first_s, calls)
