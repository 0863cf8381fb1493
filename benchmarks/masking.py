"""How many questions masking makes from a folder of documents, and what the audit's shortcuts score on them.

python benchmarks/masking.py ../shared/data/policy_documents [--part tuned|held-out] [--count N] [--seeds N]

The patterns were tuned on every other document, beginning with the first.
"""

import argparse
import shutil
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from voirdire.api.generating import generate

SHORTCUTS = ("options_only", "length_cue", "question_echo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=("tuned", "held-out"))
    parser.add_argument("--count", type=int)
    parser.add_argument("--seeds", type=int, default=10)
    chosen = parser.parse_args()
    files = sorted(chosen.folder.rglob("*.txt"))
    files = files[chosen.part == "held-out" :: 2] if chosen.part else files
    scores: dict[str, list[float]] = {name: [] for name in SHORTCUTS}
    sizes, passed = [], 0
    with TemporaryDirectory() as scratch:
        for file in files:
            shutil.copy(file, scratch)
        for seed in range(chosen.seeds):
            to = Path(scratch, f"{seed}.jsonl")
            made = generate("policy", documents=scratch, to=to, count=chosen.count, seed=seed)
            assert made.audit is not None
            sizes.append(made.written)
            passed += made.audit.passed
            for name, values in scores.items():
                measure = made.audit.measure(name)
                assert measure is not None and measure.value is not None
                values.append(measure.value)
    print(
        f"{len(files)} documents: {min(sizes)} to {max(sizes)} questions; {passed} of {len(sizes)} seeds pass"
    )
    for name, values in scores.items():
        near = sum(abs(value - 0.25) <= 0.05 for value in values)
        print(
            f"{name}: mean {mean(values):.3f}, {min(values):.3f} to {max(values):.3f}, "
            f"seed 0 {values[0]:.3f}; within 0.05 of chance in {near}"
        )


if __name__ == "__main__":
    main()
