"""The time and memory of each command on a small input, a usual one and ten times that, and from Python.

    python benchmarks/commands.py [--only questions|judges] [--quick]

The model is a scripted server that answers at once, so every second shown is voirdire's own.
"""

import argparse
import json
import os
import random
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import Server, measure, serving

WORDS = [f"{a}{b}{c}" for a in "bcdfglmnprstvw" for b in ("a", "e", "ou", "ari", "io") for c in "lmnrstx"]
MODELS = "-m openai/a -m openai/b"

# Each is a title, a command and the same in Python. Later ones read what earlier ones wrote.
ON_QUESTIONS = [
    ("`run`, two models", f"run q.jsonl {MODELS}", "run('q.jsonl', ['openai/a', 'openai/b'], out='py')"),
    (
        "the same, all reused",
        f"run q.jsonl {MODELS} --reuse",
        "run('q.jsonl', ['openai/a', 'openai/b'], reuse=True)",
    ),
    ("`report`", "report", "summarise()"),
    ("`report --to FOLDER`", "report --to paper", "summarise(to='paper')"),
    ("`report --require`", "report --require q.accuracy<=0.99", "check(require='q.accuracy<=0.99')"),
    *(
        (f"`export` to .{suffix}", f"export --to rows.{suffix}", f"export(to='py.{suffix}')")
        for suffix in ("jsonl", "csv", "xlsx", "parquet")
    ),
    ("`audit`", "audit q.jsonl", "audit('q.jsonl')"),
    ("`audit --clean` to .xlsx", "audit q.jsonl --clean q.xlsx", "audit('q.jsonl', clean='clean.xlsx')"),
    (
        "`run --limit 1` from .xlsx",
        "run q.xlsx -m openai/a --limit 1 --out x",
        "run('q.xlsx', 'openai/a', limit=1, out='x')",
    ),
    ("`run --dry-run`", "run q.jsonl -m openai/c --dry-run", "run('q.jsonl', 'openai/c', dry_run=True)"),
    ("`prompts` to .xlsx", "prompts q.jsonl --to prompts.xlsx", "prompts('q.jsonl', to='py-prompts.xlsx')"),
    (
        "`review` of 20 items",
        "review q.jsonl --limit 20 --to r.html",
        "review('q.jsonl', limit=20, to='p.html')",
    ),
]
JUDGED = [
    (
        "`run intake` with the embedded judge (base queries)",
        (1, 6, 60),
        "run intake -m openai/a --limit {0}",
        "run('intake', 'openai/a', limit={0}, out='py')",
    ),
    (
        "`run rights` on remedies with the embedded judge",
        (1, 6, 60),
        "run rights -m openai/a --where task=remedies --limit {0}",
        "run('rights', 'openai/a', where=dict(task='remedies'), limit={0}, out='py')",
    ),
]


def write_questions(count):
    chance = random.Random(count)

    def words(least, most):
        return " ".join(chance.choices(WORDS, k=chance.randint(least, most)))

    with Path("q.jsonl").open("w") as file:
        for n in range(count):
            row = {"question": f"{words(15, 35)}?", "options": [words(4, 14) for _ in range(4)]}
            row |= {
                "answer": chance.choice("ABCD"),
                "source": f"Act {n % max(20, count // 10)}",
                "topic": f"t{n % 7}",
            }
            print(json.dumps(row), file=file)


def cells(command, call, usual):
    costs = [measure(*command.split())]
    costs += [measure(python=("-c", f"import voirdire; voirdire.{call}"))] if usual else []
    return [f"{cost.seconds:.2f} s, {cost.peak_mb:.0f} MB" for cost in costs]


def header(title, sizes):
    small, usual, large = (f"{size:,}" for size in sizes)
    print(f"\n| {title} | {small} | {usual} | {usual}, from Python | {large} |\n|---|---|---|---|---|")


def main(only, quick, scratch):
    def enter(name):
        (scratch / name).mkdir()
        os.chdir(scratch / name)

    helps = statistics.median_low(measure("--help") for _ in range(11))
    print(f"`--help` takes {helps.seconds:.2f} s, the median of 11.")
    sizes = (20, 50, 500) if quick else (20, 5_000, 50_000)
    rows = {title: [] for title, _, _ in ON_QUESTIONS}
    with serving(Server()):
        for size in sizes * (only != "judges"):
            enter(str(size))
            write_questions(size)
            for title, command, call in ON_QUESTIONS:
                rows[title] += cells(command, call, size == sizes[1])
        header("questions", sizes)
        print("\n".join(f"| {title} | {' | '.join(row)} |" for title, row in rows.items() if row))
    with serving(Server(advice=True)):
        for at, (title, sizes, command, call) in enumerate(JUDGED * (only != "questions")):
            row = []
            for size in sizes[: 1 if quick else 3]:
                enter(f"judged-{at}-{size}")
                row += cells(command.format(size), call.format(size), size == sizes[1])
            if not at:
                header("items", sizes)
            print(f"| {title} | {' | '.join(row)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("questions", "judges"))
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check the set-up")
    with TemporaryDirectory() as folder:
        main(**vars(parser.parse_args()), scratch=Path(folder))
