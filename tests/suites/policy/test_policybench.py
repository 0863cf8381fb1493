import json
import re
import threading
from collections import defaultdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.command import document, metric
from support.scripted import prompt_of

import voirdire
from voirdire.suites.choices import order_of
from voirdire.suites.policy import policybench


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "policybench"


@pytest.fixture(scope="module")
def reading(folder):
    return policybench.read(folder)


@pytest.fixture(scope="module")
def questions(reading):
    return [entry.content for entry in reading.entries]


def test_every_listed_fault_has_its_outcome(reading, questions):
    assert len({question.id for question in questions}) == 20_953 - 69
    assert policybench.counted(reading, repaired=False) == {
        "open question with no answer": 67,
        "true/false key that is neither": 2,
    }
    # 26 keyed texts stand twice to the letter, and one more but for its capital.
    assert sorted(policybench.counted(reading, repaired=True).values()) == [1, 12, 34, 111]
    assert sum(len(question.options) == 3 for question in questions) == 2
    assert len({question.slices["task"] for question in questions}) == 10
    assert all(question.slices["task"].isascii() for question in questions)
    keys = {question.id: question.keys for question in questions}
    assert (keys["3-us-34"], keys["3-us-190"], keys["3-zh-2016"]) == (("A", "C", "AC"), ("BD",), ("ABCD",))


def test_few_questions_escape_the_shuffle(questions):
    fixed = [
        question
        for question in questions
        if question.options
        and len({order_of(question.text, question.options, seed)[-1] for seed in range(12)}) == 1
    ]
    texts = {option for question in fixed for option in question.options}
    assert {"Both A and B", "以上全部", "All of the above", "A和C都正确", "Neither A nor B"} <= texts
    assert "Medicare Parts B and D" not in texts
    assert len(fixed) < 50


def flat(text):
    return "".join(text.split())


def knower(folder):
    """Answers from the published files, without our loader."""
    rows = defaultdict(list)
    for file in folder.glob("*.json"):
        for row in json.loads(file.read_text(encoding="utf-8")):
            rows[flat(row["policy_name"])].append((flat(row["question"]), row))

    def script(body):
        policy, _, rest = prompt_of(body).partition("\n\n")
        asked = flat(rest.rpartition("\n\n")[0])
        shown = {letter: flat(text) for letter, text in re.findall(r"^([A-D])\. (.*)$", rest, re.MULTILINE)}
        for question, row in rows[flat(re.split("[:：]", policy, maxsplit=1)[1])]:
            if not isinstance(row.get("choice"), dict):
                if asked == question and row.get("answer"):
                    return str(row.get("answer"))
            elif asked.startswith(question + "A.") and sorted(map(flat, row["choice"].values())) == sorted(
                shown.values()
            ):
                keyed = [flat(row["choice"][letter]) for letter in re.findall("[A-D]", row["answer"])]
                return ", ".join(next(at for at in shown if shown[at] == text) for text in keyed)
        raise AssertionError(prompt_of(body))

    return script


def test_a_server_that_knows_the_keys_scores_one(server, folder):
    server.script = knower(folder)
    found = document("run", "policybench", "--data", folder, "-m", "openai/x")
    [run] = found["runs"]
    assert (run["items"], run["skipped"], run["status"]["ok"]) == (20_884, 69, 20_884)
    assert (metric(found, "accuracy")["value"], metric(found, "accuracy")["n"]) == (1, 19_933)
    assert metric(found, "rouge_l")["value"] > 0.95
    for level in "23":
        assert 0.58 < metric(found, "guess_rate", level=level)["value"] < 0.68


def test_always_b_is_chance_unless_as_published(server, folder):
    call = partial(voirdire.run, "policybench", "openai/x", data=folder)
    shuffled = call(where={"type": "multiple_choice"}).score("accuracy")
    assert shuffled.n == 12_467
    assert shuffled.value == pytest.approx(0.25, abs=0.012)
    published = call(where={"type": "multiple_choice", "level": 2, "country": "us"}, as_published=True)
    # 1,173 keys are B, and in 5 more B repeats the keyed text.
    assert published.score("accuracy").value == (1173 + 7) / 1812
    assert published.score("guess_rate").value >= published.score("accuracy").value
    assert not prompt_of(server.requests[-1]).startswith("Policy:")


def test_download_checks_the_files_and_keeps_them(folder, tmp_path, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            paths.append(self.path)

    paths, served = [], tmp_path / "served"
    served.mkdir()
    (served / "level_1_us_with_id.json").write_text("[]")
    with ThreadingHTTPServer(("127.0.0.1", 0), lambda *a: Handler(*a, directory=served)) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        monkeypatch.setenv("VOIRDIRE_POLICYBENCH_URL", f"http://127.0.0.1:{host.server_port}")
        monkeypatch.setenv("VOIRDIRE_CACHE", str(tmp_path / "cache"))
        with pytest.raises(voirdire.VoirdireError, match=r"(?s)SHA256.*--data FOLDER"):
            policybench.download()
        served = folder
        cached = policybench.download()
        assert sorted(file.name for file in cached.iterdir()) == sorted(policybench.SHA256)
        policybench.download()
        host.shutdown()
    assert len(paths) == 7


@pytest.mark.parametrize("client", ["hf", "ollama"])
def test_a_real_model_answers_a_sample(request, folder, tmp_path, monkeypatch, client):
    model = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
    if client == "ollama":
        ollama = request.getfixturevalue("ollama_server")
        monkeypatch.setenv("OLLAMA_HOST", ollama.url)
        model = f"ollama/{ollama.model}"
    call = partial(
        voirdire.run,
        "policybench",
        model,
        data=folder,
        out=tmp_path,
        limit=10,
        where={"country": "us", "level": 2},
    )
    first, again = call(params={"max_tokens": 24}), call(params={"max_tokens": 24})
    [run] = first.runs
    assert (first.complete, first.score("accuracy").n) == (True, 10)
    assert run.status["ok"] >= (10 if client == "hf" else 1)
    assert run.usage.input_tokens > 500
    assert any("log-probabilities" in note for note in run.notes) == (client == "hf")
    assert (again.runs[0].usage.reused, again.metrics) == (10, first.metrics)
