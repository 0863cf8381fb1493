"""lm-eval called from Python, where it can skip indexing its bundled tasks. It runs in its environment."""

import json
import sys
from pathlib import Path

from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

outcome = simple_evaluate(
    model="local-chat-completions",
    model_args=sys.argv[1],
    tasks=["questions"],
    task_manager=TaskManager(include_path="tasks", include_defaults=False),
    apply_chat_template=True,
    log_samples=False,
)
Path("results.json").write_text(json.dumps({"results": outcome["results"]}))
