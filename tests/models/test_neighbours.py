"""Two checkouts of an application have modules of the same name, and each must run its own."""

import sys
from pathlib import Path

import pytest
from support.questions import write_lines

import voirdire

APPS = {
    "at the top": "from {name} import SAYS\ndef answer(messages): return SAYS",
    "when called": "def answer(messages):\n    import {name}\n    return {name}.SAYS",
}


@pytest.fixture(params=APPS.values(), ids=APPS)
def checkouts(request, server, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    name = f"brain_{abs(hash(tmp_path))}"
    for folder, says in (("old", "True"), ("new", "False")):
        Path(folder).mkdir()
        Path(folder, "app.py").write_text(request.param.format(name=name))
        Path(folder, f"{name}.py").write_text(f"from {name}_words import SAYS")
        Path(folder, f"{name}_words.py").write_text(f"SAYS = {says!r}")
    write_lines("q.jsonl", [{"question": "Is it so?", "answer": "true"}])
    return name


def score(folder):
    model = f"python/{folder}/app.py:answer"
    return voirdire.run("q.jsonl", model).score("accuracy", model).value


def test_one_after_the_other_each_runs_its_own(checkouts):
    assert [score(folder) for folder in ("old", "new", "old")] == [1, 0, 1]


def test_an_edited_neighbour_is_read_again(checkouts):
    assert score("old") == 1
    Path("old", f"{checkouts}_words.py").write_text("SAYS = 'False'")
    assert score("old") == 0


def test_side_by_side_they_are_refused(checkouts):
    with pytest.raises(voirdire.InputError, match="both have a module"):
        voirdire.run("q.jsonl", ["python/old/app.py:answer", "python/new/app.py:answer"])
    assert score("new") == 0


def test_a_module_that_the_caller_loaded_from_elsewhere_is_refused(checkouts):
    sys.path.insert(0, str(Path("new").resolve()))
    __import__(checkouts)
    with pytest.raises(voirdire.InputError, match="another"):
        score("old")
    assert score("new") == 0
