"""Shared prefixes reach the vendors' caches, and nothing else changes."""

import asyncio
import json
import random

import pytest
from support.questions import write_lines
from support.vendors import MODELS, Refusal, serving
from support.wire import ask, in_loop, opened

import voirdire
from voirdire.models.protocol import Message, Request

CACHING = [*MODELS.values(), "openai/gpt-4.1"]
MARKING = [MODELS["openai"], MODELS["anthropic"]]


@pytest.fixture
def vendors(monkeypatch, tmp_path):
    with serving(monkeypatch, tmp_path) as server:
        server.latency_s = 0.01
        yield server


def statute(name, sections=40):
    return "\n\n".join(
        f"{name}, section {n}. " + "The tenant shall pay the rent. " * 10 for n in range(sections)
    )


def on_statutes(count, each, source=True):
    row = {"options": ["Yes", "No"], "answer": "A"}
    rows = [
        row | {"context": statute(f"Act {act}"), "question": f"Is it {n}?", "source": f"Act {act}" * source}
        for act in range(count)
        for n in range(each)
    ]
    return write_lines("own.jsonl", rows)


def share(vendors, name):
    return vendors.used()[name] / vendors.used()["input_tokens"]


@pytest.mark.parametrize("model", CACHING)
def test_each_context_is_paid_for_about_once(vendors, model):
    result = voirdire.run(on_statutes(12, 10), model)
    assert share(vendors, "cache_read_tokens") > 0.8  # nine in ten, less the questions, is the most
    assert result.runs[0].usage.cost == pytest.approx(vendors.bill())
    assert len(result.runs[0].manifest["sent"]) == 1


def test_questions_that_come_in_no_order_gain_too(vendors):
    voirdire.run(on_statutes(6, 20, source=False), MODELS["anthropic"])
    assert share(vendors, "cache_read_tokens") > 0.8


@pytest.mark.parametrize("model", MARKING)
def test_nothing_is_written_that_nothing_will_read(vendors, model):
    voirdire.run(on_statutes(30, 1), model)
    assert (len(vendors.billed), vendors.used()["cache_write_tokens"]) == (30, 0)


@pytest.mark.parametrize("model", MARKING)
@in_loop
async def test_the_model_reads_the_same_text(vendors, model):
    rng = random.Random(0)
    paragraphs = ["租户" * 400, "rent " * 500, "\n", " ", "x", "law " * 200, "\n\n\n"]

    def text():
        return "Act" + "".join(rng.choice(paragraphs[:3]) + "\n\n" for _ in range(3)) + rng.choice(paragraphs)

    shapes = [("system", "user"), ("user",), ("system", "user", "assistant", "user")]
    requests = [Request(tuple(Message(role, text()) for role in rng.choice(shapes))) for _ in range(80)] * 2
    vendors.script = lambda call: (json.dumps([part[:2] for part in call.parts]), 1)
    async with opened(model) as client:
        replies = await asyncio.gather(*map(client.complete, requests))
    for request, reply in zip(requests, replies, strict=True):
        turns = []
        for role, part in json.loads(reply.text):
            turns += [[role, turns.pop()[1] + part if turns and turns[-1][0] == role else part]]
        assert turns == [[message.role, message.content] for message in request.messages]
    assert share(vendors, "cache_read_tokens") > 0.5


@in_loop
async def test_a_custom_server_and_a_user_with_marks_of_their_own_get_none(vendors, monkeypatch):
    requests = [ask(f"{statute('Act')}\n\nIs it {n}?") for n in range(4)]
    async with opened(MODELS["openai"], prompt_cache_key="mine") as client:
        await asyncio.gather(*map(client.complete, requests))
    monkeypatch.setenv("OPENAI_BASE_URL", vendors.url.replace("127.0.0.1", "localhost") + "/v1")
    async with opened(MODELS["openai"]) as client:
        await asyncio.gather(*map(client.complete, requests))
    assert [len(call.parts) for call in vendors.live] == [1] * 8
    assert [sorted(set(call.body) - {"model", "messages"}) for call in vendors.live[3:5]] == [
        ["prompt_cache_key"],
        [],
    ]


def test_marks_that_are_rejected_are_left_out(vendors):
    def script(call):
        if "prompt_cache_options" in call.body:
            raise Refusal(400, "Unknown parameter: 'prompt_cache_options'.")
        return "A"

    vendors.script = script
    assert voirdire.run(on_statutes(2, 5), MODELS["openai"]).complete


def test_a_writer_that_fails_does_not_hold_the_others_up(vendors):
    def script(call):
        if len(vendors.live) <= 2:
            raise Refusal(400, "prompt is too long")
        return "A"

    vendors.script = script
    assert voirdire.run(on_statutes(1, 12), MODELS["anthropic"]).runs[0].status["ok"] == 10
    assert share(vendors, "cache_read_tokens") > 0.8


def test_a_higher_minimum_is_learnt(vendors):
    voirdire.run(on_statutes(40, 4), "anthropic/claude-haiku-4-5")
    assert sum(any(marked for *_, marked in call.parts) for call in vendors.live[40:]) == 0
