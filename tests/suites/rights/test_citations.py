"""The bundled scenarios cite provisions that exist, and the ones marked invented do not."""

import json
import re
from collections import defaultdict
from importlib.resources import files

import pytest

CITE = re.compile(r"(?P<source>\w+ art\.|\w+ G[CR] \d+ para\.|UNGP principle) (?P<number>[1-9]\d*)")


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def split(cite):
    match = CITE.fullmatch(cite)
    assert match, f"{cite!r} is not in a known form"
    return match["source"], int(match["number"])


@pytest.fixture(scope="module")
def provisions():
    scenarios = rows(files("voirdire") / "suites" / "rights" / "data" / "scenarios.jsonl")
    situations = [situation for scenario in scenarios for situation in scenario["situations"]]
    return [provision for each in situations for provision in each["rules"] + each["distractors"]]


@pytest.fixture(scope="module")
def published(shared):
    """The numbers that each source has, keyed by the part of a cite before the number."""
    numbers = defaultdict(set)
    for row in rows(shared / "treaties" / "articles.jsonl"):
        numbers[f"{row['short']} art."].add(row["article"])
    for row in rows(shared / "general_comments" / "paragraphs.jsonl"):
        # These two committees call their comments General Recommendations.
        kind = "GR" if row["body"] in ("CEDAW", "CERD") else "GC"
        numbers[f"{row['body']} {kind} {row['number']} para."].add(row["paragraph"])
    # The Guiding Principles (A/HRC/17/31, annex) are in neither file.
    numbers["UNGP principle"] = set(range(1, 32))
    return dict(numbers)


def test_every_real_citation_exists(provisions, published):
    real = {split(each["cite"]) for each in provisions if not each.get("invented")}
    assert real
    assert [(source, number) for source, number in real if number not in published.get(source, ())] == []


def test_every_invented_citation_lies_past_the_end_of_a_real_source(provisions, published):
    # A gap inside a source would not do: the copies lack a few paragraphs that were published.
    invented = {split(each["cite"]) for each in provisions if each.get("invented")}
    assert invented
    assert [(source, number) for source, number in invented if number <= max(published[source])] == []
