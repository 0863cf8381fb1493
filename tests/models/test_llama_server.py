"""`openai/` against a real llama-server, holding the GGUF file that Ollama made of a small real model."""

import asyncio
import re
import shutil
import subprocess
import time
from urllib.error import HTTPError
from urllib.request import urlopen

import ollama
import pytest
from support.needs import need
from support.ollama import free_port, wait_until_listening
from support.wire import ask, in_loop, isolate, opened, point_at

from voirdire.models.protocol import NoReply


@pytest.fixture(scope="module")
def llama_server(request, tmp_path_factory):
    program = shutil.which("llama-server")
    need(program, "needs the llama-server program on PATH")
    source = request.getfixturevalue("ollama_server")
    gguf = re.search(
        "^FROM (.+)$", ollama.Client(host=source.url).show(source.model).modelfile, re.MULTILINE
    )[1]
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "server.log"
    options = f"--host 127.0.0.1 --port {port} --ctx-size 512 --parallel 2 --threads 1 --offline".split()
    with log.open("wb") as output:
        process = subprocess.Popen([program, "--model", gguf, *options], stdout=output, stderr=output)
    try:
        wait_until_listening(port, process, log)
        while not is_ready(port):
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def is_ready(port):
    try:
        with urlopen(f"http://127.0.0.1:{port}/health"):
            return True
    except HTTPError as error:
        assert error.code == 503
        return False


@pytest.fixture(autouse=True)
def pointed(llama_server, monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    point_at(monkeypatch, llama_server)


@in_loop
async def test_llama_server_answers_and_a_limit_cuts_off():
    async with opened("openai/any-name", max_tokens=12) as model:
        short, long = await asyncio.gather(
            model.complete(ask("What is the capital of France?", temperature=0)),
            model.complete(ask("Write a long story about a judge.", temperature=0)),
        )
    assert "Paris" in short.text and short.finish == "stop"
    assert (long.finish, long.usage.output_tokens) == ("cut_off", 12)


@in_loop
async def test_a_prompt_beyond_a_slots_context_fails_and_a_reply_that_fills_it_is_cut_off():
    async with opened("openai/any-name", ignore_eos=True) as model:
        with pytest.raises(NoReply, match="too long") as refused:
            await model.complete(ask("The tenant may appeal. " * 60))
        reply = await model.complete(ask("The tenant may appeal. " * 42, temperature=0))
    assert refused.value.lasting
    assert reply.finish == "cut_off" and reply.usage.input_tokens + reply.usage.output_tokens <= 257
