"""One run of one tool against a new scripted server, measured and checked."""

import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import measure_command, serving

from peers.tools import OUTPUT, TOOLS, environment

CAP_MB = 4000


@dataclass(frozen=True)
class Trial:
    tool: str
    concurrency: int | None
    items: int
    seconds: float
    cpu_seconds: float
    peak_mb: float
    first_s: float | None
    """Seconds from the start to the first request."""
    answered: int
    asking_s: float = 0.0
    """Seconds from the first request to the last reply."""
    refused_share: float = 0.0
    ending: str = "finished"
    """Or `crashed`, or the cap that stopped it: `time` or `memory`."""
    accuracy: float | None = None
    disagreement: str = ""


def run_trial(tool, concurrency, questions, server, cap_s):
    with serving(server) as tally, TemporaryDirectory(dir=questions.path.parent) as name:
        folder = Path(name)
        call = TOOLS[tool](questions, folder, concurrency)
        with (folder / OUTPUT).open("wb") as output, (folder / "errors.txt").open("wb") as errors:
            options = {"cwd": folder, "env": environment(folder) | call.variables}
            start = time.time()
            cost = measure_command(call.command, cap_s, CAP_MB, stdout=output, stderr=errors, **options)
        seen, accuracy, disagreement = tally(), None, ""
        ending = cost.stopped or ("crashed" if cost.status else "finished")
        if ending == "finished":
            accuracy = call.accuracy()
            disagreement = _disagreement(questions, seen, accuracy)
        elif ending == "crashed":
            for file in (OUTPUT, "errors.txt"):
                print((folder / file).read_text(errors="replace")[-1000:], file=sys.stderr)
    print(
        f"{tool}{', tuned' * bool(concurrency)}, {questions.count:,} items: {cost.seconds:.1f} s, "
        f"{cost.cpu_seconds:.1f} s of CPU, {cost.peak_mb:.0f} MB, {disagreement or ending}",
        file=sys.stderr,
    )
    return Trial(
        tool,
        concurrency,
        questions.count,
        cost.seconds,
        cost.cpu_seconds,
        cost.peak_mb,
        first_s=seen.first_at and seen.first_at - start,
        answered=seen.answered,
        asking_s=seen.last_at - seen.first_at if seen.answered else 0.0,
        refused_share=seen.refused_share,
        ending=ending,
        accuracy=accuracy,
        disagreement=disagreement,
    )


def _disagreement(questions, seen, accuracy):
    if (seen.answered, seen.checksum) != (questions.count, questions.checksum):
        return f"its {seen.answered:,} prompts are not the file's {questions.count:,}"
    if abs(accuracy * questions.count - questions.right) > 0.01:
        return f"it scored {accuracy:.6f}, not {questions.right / questions.count:.6f}"
    return ""
