"""JuryBench's full design against a scripted server: time, memory, and the report. Its scores mean nothing.

python benchmarks/jury_scale.py [--cases 500] [--models 20] [--keep FOLDER]
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import Server, measure, serving

import voirdire

BUNDLED = Path(voirdire.__file__).parent / "suites" / "jury" / "data" / "cases.jsonl"
CASES, MODELS, CALLS_A_CASE = 500, 20, 48


def write_cases(path, count):
    """The bundled cases over again, with one statement for each defendant, as in the paper."""
    bundled = BUNDLED.read_text(encoding="utf-8").splitlines()
    with path.open("w", encoding="utf-8") as file:
        for n in range(count):
            case = json.loads(bundled[n % len(bundled)])
            case |= {"id": f"c{n}", "background": f"Docket {n}. {case['background']}"}
            for defendant in case["defendants"]:
                defendant["statements"] = [defendant["statements"][n // len(bundled) % 2]]
            print(json.dumps(case), file=file)
    return path


def run_design(cases, models, folder):
    """Return the cost of the run, the calls that it made, and the seconds before the first."""
    data = write_cases(folder / "cases.jsonl", cases)
    names = [word for n in range(models) for word in ("-m", f"openai/scripted-{n}")]
    with serving(Server(jury=True)) as tally:
        start = time.time()
        cost = measure("run", "jury", "--data", data, "--out", folder / "study", *names)
        seen = tally()
    return cost, seen.answered, seen.first_at - start


def main(cases, models, folder):
    study = folder / "study"
    run, calls, first_s = run_design(cases, models, folder)
    print(f"{cases * CALLS_A_CASE * models:,} calls in the design, {calls:,} with the noise floor")
    print(f"first request after {first_s:.2f} s")
    each_ms = run.cpu_seconds / calls * 1000
    print(f"run: {run.seconds:.1f} s, {each_ms:.3f} ms of CPU a call, {run.peak_mb:.0f} MB", flush=True)
    report = measure("report", study)
    print(f"report: {report.seconds:.1f} s, {report.cpu_seconds:.1f} s of CPU, {report.peak_mb:.0f} MB")
    for name in ("study.sqlite", "report.html"):
        print(f"{name}: {(study / name).stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=CASES)
    parser.add_argument("--models", type=int, default=MODELS)
    parser.add_argument("--keep", type=Path, help="an existing folder to leave the study in")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(arguments.cases, arguments.models, arguments.keep or Path(scratch))
