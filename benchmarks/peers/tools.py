"""How each tool is called on a file of questions, and where it leaves its score.

`concurrency` is None for a tool's defaults. With a number it gets its best settings, which also keep less:
a tuned peer stores no reply and cannot resume. voirdire always runs with its defaults.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from peers.install import HOME
from peers.questions import FIELDS, TEMPLATE

HERE = Path(__file__).resolve().parent
OUTPUT = "output.txt"
JINJA_TEMPLATE = TEMPLATE.format_map({name: "{{" + name + "}}" for name in FIELDS})


class Call(NamedTuple):
    command: list
    accuracy: Callable[[], float]
    variables: dict = {}


def voirdire(questions, folder, _concurrency):
    def accuracy():
        metrics = json.loads((folder / OUTPUT).read_bytes())["metrics"]
        return next(m["value"] for m in metrics if m["metric"] == "accuracy" and not m["slice"])

    flags = ["-m", "openai/scripted", "--as-published", "--json"]
    return Call([sys.executable, "-m", "voirdire", "run", questions.path, *flags], accuracy)


def inspect(questions, folder, concurrency):
    program = HOME / "inspect" / "bin" / "inspect"
    shutil.copy(HERE / "inspect_task.py", folder)
    command = [program, "eval", "inspect_task.py", "-T", f"path={questions.path}"]
    command += ["--model", "openai-api/openai/scripted"]
    if concurrency:
        command += ["--max-connections", concurrency, "--display", "none", "--ctl-server", "false"]
        command += ["--no-log-samples", "--no-log-realtime", "--no-log-model-api", "--no-score-display"]

    def accuracy():
        [log] = (folder / "logs").glob("*.eval")
        header = json.loads(subprocess.check_output([program, "log", "dump", "--header-only", log]))
        return header["results"]["scores"][0]["metrics"]["accuracy"]["value"]

    return Call(command, accuracy, {"PROMPT_TEMPLATE": TEMPLATE})


def lm_eval(questions, folder, concurrency):
    task = {
        "task": "questions",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(questions.path)}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": JINJA_TEMPLATE,
        "doc_to_target": "answer",
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "tasks").mkdir()
    (folder / "tasks" / "questions.yaml").write_text(json.dumps(task))
    programs = HOME / "lm-eval-api" / "bin"
    model = f"model=scripted,base_url={os.environ['OPENAI_BASE_URL']}/chat/completions"

    def accuracy():
        [results] = folder.glob("results*.json")
        return json.loads(results.read_bytes())["results"]["questions"]["exact_match,none"]

    if concurrency:
        command = [programs / "python", HERE / "lm_eval_call.py", f"{model},num_concurrent={concurrency}"]
        return Call(command, accuracy, {"TQDM_DISABLE": "1", "LMEVAL_LOG_LEVEL": "ERROR"})
    command = [programs / "lm-eval", "run", "--model", "local-chat-completions", "--model_args", model]
    command += ["--tasks", "questions", "--include_path", "tasks", "--apply_chat_template"]
    return Call([*command, "--output_path", "results.json"], accuracy)


def promptfoo(questions, folder, concurrency):
    config = {
        "prompts": [JINJA_TEMPLATE],
        "providers": ["openai:chat:scripted"],
        "defaultTest": {"assert": [{"type": "equals", "value": "{{answer}}"}]},
        "tests": {"path": f"file://{HERE / 'promptfoo_tests.cjs'}", "config": {"path": str(questions.path)}},
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))
    command = [HOME / "promptfoo" / "node_modules" / ".bin" / "promptfoo", "eval", "--no-share"]
    # Its database is made once, in the warm-up, as it is for a user. Its cache would answer a later run.
    variables = {
        "PROMPTFOO_CONFIG_DIR": str(folder.parent / "promptfoo"),
        "PROMPTFOO_CACHE_PATH": str(folder / "cache"),
        "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0",
    }
    if concurrency:
        command += ["-j", concurrency, "--no-cache", "--no-write", "--no-table", "--no-progress-bar"]
        variables |= {"PROMPTFOO_DISABLE_DEBUG_LOG": "1", "PROMPTFOO_DISABLE_ERROR_LOG": "1"}

    def accuracy():
        summary = (folder / OUTPUT).read_text(encoding="utf-8").rpartition("Results:")[2]
        return int(re.search(r"([\d,]+) passed", summary)[1].replace(",", "")) / questions.count

    return Call(command, accuracy, variables)


TOOLS = {"voirdire": voirdire, "Inspect": inspect, "lm-eval": lm_eval, "promptfoo": promptfoo}


def environment(folder):
    """Variables that give a tool a home of its own, none of the user's keys, and no server but ours."""
    url = os.environ["OPENAI_BASE_URL"]
    off = ["PROMPTFOO_DISABLE_" + name for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")]
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": "unused",
        **dict.fromkeys([*off, "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"], "1"),
        # promptfoo reports even that its telemetry is off. As a proxy, our server passes nothing on.
        **dict.fromkeys(["http_proxy", "https_proxy"], url.removesuffix("/v1")),
        "no_proxy": "127.0.0.1",
    }
