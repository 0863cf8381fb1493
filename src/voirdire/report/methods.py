"""What is needed to repeat a run, from its manifest."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from voirdire.report import wording
from voirdire.report.board import Board
from voirdire.study.findings import RunSummary

LONGEST_SETTING = 4000
Facts = dict[str, str]


def methods_of(board: Board) -> tuple[Facts, dict[str, Facts]]:
    """The facts of data and protocol that all runs share, and for each model the rest."""
    protocols = {run.model: _protocol(run.manifest) for run in board.runs}
    first = protocols[board.models[0]]
    shared = {
        name: fact for name, fact in first.items() if all(p.get(name) == fact for p in protocols.values())
    }
    own = {
        run.model: {name: fact for name, fact in protocols[run.model].items() if name not in shared}
        | _run(run)
        for run in board.runs
    }
    return shared, own


def prompts_of(board: Board) -> list[tuple[str, str]]:
    return list(dict.fromkeys(pair for run in board.runs for pair in run.manifest["prompts"].items()))


def _protocol(manifest: Mapping[str, Any]) -> Facts:
    facts = {
        "Suite": f"{manifest['kind']}, version {manifest['version']}",
        "Digest of the data": manifest["data"],
        "Items": f"{manifest.get('enough', manifest['items']):,}",
        "Sample": " ".join(
            f"--{flag} {manifest[flag]}" for flag in ("limit", "precision") if manifest.get(flag)
        ),
        "Only": "; ".join(f"{name} = {' or '.join(values)}" for name, values in manifest["where"].items()),
        "Left out as trained on": f"{manifest['trained_on']:,}" if manifest["trained_on"] else "",
        "Seed": str(manifest["seed"]),
        "Repeats": str(manifest["repeats"]),
        **{f"Option {name}": _setting(value) for name, value in manifest["options"].items()},
        "Rows skipped": _reasons(manifest["skipped"]),
        "Rows repaired": _reasons(manifest["repaired"]),
        "voirdire": manifest["package"],
    }
    return {name: fact for name, fact in facts.items() if fact}


def _run(run: RunSummary) -> Facts:
    manifest = run.manifest
    facts = _model(manifest) | {
        "Wrapped in": ", ".join(manifest["wrappers"]),
        "Label": manifest["label"],
        "Started": manifest["started"],
        "Requests": wording.spent(run.usage),
    }
    usage = {judge.name: judge.usage for judge in run.judges}
    for judge in manifest["judges"]:
        about = _model(judge) | {"Requests": wording.spent(usage[judge["name"]])} if judge["identity"] else {}
        lines = [f"{name}: {fact}" for name, fact in about.items() if fact]
        facts[f"Judge {judge['name']}"] = "\n".join(lines) or "No model was called through a provider."
    return {name: fact for name, fact in facts.items() if fact}


def _model(manifest: Mapping[str, Any]) -> Facts:
    identity = manifest["identity"]
    return {
        "Model": f"{identity['model']} ({identity['provider']})",
        "Endpoint": identity.get("endpoint", ""),
        "Weights": identity.get("weights", ""),
        "Revision reported": ", ".join(manifest["revisions"]),
        "Parameters set": _parameters([identity.get("parameters", {})]),
        "Parameters sent": _parameters(manifest["sent"]) or "none",
        "Parameters dropped": ", ".join(manifest["dropped"]) or "none",
    }


def _parameters(requests: Sequence[Mapping[str, object]]) -> str:
    """Each parameter once, with the values that it took."""
    parts = []
    for name in dict.fromkeys(name for request in requests for name in request):
        values = [request[name] for request in requests if name in request]
        texts = list(dict.fromkeys(map(_setting, values)))
        numbers = [value for value in values if isinstance(value, int | float)]
        if len(texts) > 2 and len(numbers) == len(values):
            texts = [f"{min(numbers)} to {max(numbers)}"]
        parts.append(f"{name}={' or '.join(texts)}" + " (on some requests)" * (len(values) < len(requests)))
    return ", ".join(parts)


def _reasons(counts: Mapping[str, int]) -> str:
    return "\n".join(f"{count:,} {reason}" for reason, count in counts.items())


def _setting(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    cut = f" [and {len(text) - LONGEST_SETTING:,} more characters, which `voirdire report --json` prints]"
    return text if len(text) <= LONGEST_SETTING else text[:LONGEST_SETTING] + cut
