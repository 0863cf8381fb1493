"""JuryBench's full design against a scripted server: time, memory, and the report. Its scores mean nothing.

python benchmarks/jury_scale.py [--cases 500] [--models 20] [--keep FOLDER]
python benchmarks/jury_scale.py --study FOLDER/study    # the report alone, of a study that was kept

Opening the report needs `chromium` on the PATH.
"""

import argparse
import json
import shutil
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measuring import Server, measure, serving

import voirdire

BUNDLED = Path(voirdire.__file__).parent / "suites" / "jury" / "data" / "cases.jsonl"
CASES, MODELS, CALLS_A_CASE = 500, 20, 48
OPENINGS = 5
# Searches the items, and gives the time since the page was asked for once the answer is drawn.
SEARCH = """async () => {
  const box = Object.assign(document.getElementById("search"), { value: "docket" });
  box.dispatchEvent(new Event("input", { bubbles: true }));
  box.scrollIntoView();
  await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  if (!document.querySelector(".item")) throw new Error("The search found nothing.");
  return performance.now() / 1000;
}"""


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


def opening(report):
    """Seconds, and those of the main thread's CPU, until a new Chromium has drawn a search of the items."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")
        page.goto(report.resolve().as_uri())
        seconds = page.evaluate(SEARCH)
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
    return seconds, metrics["ThreadTime"]


def time_run(cases, models, folder):
    run, calls, first_s = run_design(cases, models, folder)
    print(f"{cases * CALLS_A_CASE * models:,} calls in the design, {calls:,} with the noise floor")
    print(f"first request after {first_s:.2f} s")
    each_ms = run.cpu_seconds / calls * 1000
    print(f"run: {run.seconds:.1f} s, {each_ms:.3f} ms of CPU a call, {run.peak_mb:.0f} MB", flush=True)
    return folder / "study"


def time_report(study):
    report = measure("report", study)
    print(f"report: {report.seconds:.1f} s, {report.cpu_seconds:.1f} s of CPU, {report.peak_mb:.0f} MB")
    for name in ("study.sqlite", "report.html"):
        print(f"{name}: {(study / name).stat().st_size / 1e6:.1f} MB")
    seconds, cpu = map(median, zip(*(opening(study / "report.html") for _ in range(OPENINGS)), strict=True))
    print(f"opening, median of {OPENINGS}: {seconds:.2f} s, {cpu:.2f} s of the main thread's CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=CASES)
    parser.add_argument("--models", type=int, default=MODELS)
    parser.add_argument("--keep", type=Path, help="an existing folder to leave the study in")
    parser.add_argument("--study", type=Path, help="a study that was kept, in place of a new run")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        time_report(arguments.study or time_run(arguments.cases, arguments.models, folder))
