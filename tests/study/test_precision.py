"""`--precision` stops at whole clusters, alike for all models, and resumes to the same result."""

import numpy as np
import pytest
from aiohttp import web
from support.command import document, metric
from support.questions import choose, number_of, questions, read_lines

import voirdire
from voirdire.hashing import uniform
from voirdire.stats import stopping
from voirdire.stats.intervals import ratio


def skilled(body):
    rate = {"good": 0.95, "coin": 0.5}[body["model"]]
    return choose(body, right=uniform(body["model"], number_of(body)) < rate)


@pytest.fixture
def file(server, tmp_path):
    server.script = skilled
    return questions(tmp_path / "q.jsonl", 2000, per_source=4)


def test_it_stops_when_the_widest_interval_is_narrow_enough(server, file):
    found = document("run", file, "-m", "openai/good", "-m", "openai/coin", "--precision", 0.05)
    [taken] = {run["items"] for run in found["runs"]}
    # A coin needs about 1.96² × 0.25 / 0.05² = 384 items.
    assert 350 < taken < 650 and taken % 4 == 0
    assert len(server.requests) == 2 * taken
    for model in ("openai/good", "openai/coin"):
        score = metric(found, "accuracy", model)
        assert score["n"] == taken
        assert score["high"] - score["low"] <= 0.1
    assert all(run["complete"] for run in document("report")["runs"])
    assert len(read_lines(voirdire.export(to="rows.jsonl"))) == 2 * taken


def test_an_interrupted_run_ends_where_a_clean_one_does(server, file):
    clean = voirdire.run(file, "openai/coin", precision=0.05, out="clean")
    asked = len(server.requests)
    spent = {"error": {"type": "insufficient_quota", "message": "No credit"}}
    server.script = lambda body: (
        web.json_response(spent, status=429) if len(server.requests) > asked + 200 else skilled(body)
    )
    assert not voirdire.run(file, "openai/coin", precision=0.05).complete
    server.script = skilled
    resumed = voirdire.run(file, "openai/coin", precision=0.05)
    assert resumed.complete and resumed.runs[0].usage.reused
    assert resumed.metrics == clean.metrics


def test_a_later_model_takes_at_least_the_same_items_and_grading_keeps_each_to_its_own(file):
    first = voirdire.run(file, "openai/good", precision=0.05).runs[0].items
    second = voirdire.run(file, "openai/coin", precision=0.05).runs[0].items
    assert first < second
    graded = voirdire.grade(judge="openai/good")
    assert graded.complete and [run.items for run in graded.runs] == [first, second]
    assert voirdire.run(file, "openai/good", precision=0.05, reuse=True).runs[0].items == second


def test_too_few_items_are_all_taken_and_it_says_so(file):
    [run] = voirdire.run(file, "openai/coin", precision=0.01, limit=200).runs
    assert (run.items, run.complete) == (200, True)
    assert any("too few" in note for note in run.notes)


@pytest.mark.parametrize("precision", [0, -0.1, float("nan"), "0.02", 5])
def test_a_senseless_precision_is_refused(file, precision):
    with pytest.raises(voirdire.InputError, match="precision"):
        voirdire.run(file, "openai/coin", precision=precision)


def test_a_few_clusters_that_happen_to_agree_are_not_enough():
    alike = ratio(np.full(10, 50), np.full(10, 100), np.arange(10), bounds=(0, 1))
    assert stopping.reach(alike) < 0.4 and not stopping.is_enough(alike, 0.4)
