"""The questions as an Inspect task. It runs in Inspect's environment."""

import os

from inspect_ai import Task, task
from inspect_ai.dataset import Sample, json_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate


@task
def questions(path):
    def sample(row):
        return Sample(os.environ["PROMPT_TEMPLATE"].format_map(row), target=row["answer"], id=row["id"])

    return Task(json_dataset(path, sample), solver=generate(), scorer=match("exact"))
