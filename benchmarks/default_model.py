"""Measures a local model on a seeded sample of English PolicyBench questions.

python benchmarks/default_model.py POLICYBENCH_FOLDER REPO [DTYPE]
"""

import asyncio
import json
import random
import resource
import sys
import time
from pathlib import Path

from voirdire.models.hf import HuggingFace
from voirdire.models.protocol import Message, Request, Settings
from voirdire.suites.policy.examine import PROMPTS


def sample(folder: Path, count: int = 150) -> list[tuple[Request, str]]:
    rows = [row for path in sorted(folder.glob("level_*_us_*.json")) for row in json.loads(path.read_bytes())]
    rows = [
        row
        for row in rows
        if row["question_type"] == "multiple_choice"
        and isinstance(row.get("choice"), dict)
        and len(set(row["choice"].values())) == 4
        and row.get("answer") in row["choice"]
    ]
    rng, questions = random.Random(0), []
    for row in rng.sample(rows, count):
        options = rng.sample(list(row["choice"].values()), 4)
        lines = "\n".join(f"{letter}. {option}" for letter, option in zip("ABCD", options, strict=True))
        source = PROMPTS["en.source"].format(row["policy_name"])
        text = "\n\n".join([source, row["question"], lines, PROMPTS["en.multiple_choice"]])
        key = "ABCD"[options.index(row["choice"][row["answer"]])]
        questions.append((Request((Message("user", text),), labels=tuple("ABCD")), key))
    return questions


async def main(folder: str, repo: str, dtype: str = "auto") -> None:
    questions = sample(Path(folder))
    model = HuggingFace(Settings("hf", repo, {"dtype": dtype}))
    await model.open()
    await model.complete(Request((Message("user", "Hello"),), length_hint=1))

    async def timed(requests):
        start = time.process_time()
        return await asyncio.gather(*map(model.complete, requests)), time.process_time() - start

    replies, seconds = await timed([request for request, _ in questions])
    result = {
        "accuracy": sum(r.text == key for r, (_, key) in zip(replies, questions, strict=True)) / len(replies),
        "letters": {letter: sum(r.text == letter for r in replies) for letter in "ABCD"},
        "prompt_tokens": sum(r.usage.input_tokens for r in replies) / len(replies),
        "cpu_s_a_question": seconds / len(replies),
    }
    for batch in (1, 32):
        asks = [(Message("user", f"Explain rule {n} of contract law at length."),) for n in range(batch)]
        written, seconds = await timed([Request(ask, length_hint=32) for ask in asks])
        result[f"tokens_a_cpu_s_{batch}"] = sum(r.usage.output_tokens for r in written) / seconds
    await model.close()
    result["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps(result))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
