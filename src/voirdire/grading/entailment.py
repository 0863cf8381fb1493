"""Does one text follow from another? A small RoBERTa classifier from the Hugging Face hub, run in numpy.

Six plain layers need no more than numpy, and so the base install needs no torch. A test holds the
results to those of transformers.
"""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voirdire.errors import InputError
from voirdire.grading.encoders import Floats, fetch

REPOSITORY = "cross-encoder/nli-MiniLM2-L6-H768"
REVISION = "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"

_LAYERS, _HEADS, _HEAD_WIDTH = 6, 12, 64
_OPENING, _CLOSING = 0, 2
_FIRST_POSITION = 2
_AT_ONCE = 8
_MOST_TOKENS = 254  # for each text, so that two and their markers fill the model's 512 positions


class Logits(NamedTuple):
    contradiction: float
    entailment: float
    neutral: float


def check() -> None:
    """Load the model, fetching it on first use (330 MB), or raise InputError with the mend."""
    _load()


@lru_cache(maxsize=2**10)
def infer(*pairs: tuple[str, str]) -> list[Logits]:
    """For each premise and hypothesis. A long premise is read in windows, and the most supportive counts."""
    tokenizer, weights = _load()
    owners, windows = [], []
    for pair in dict.fromkeys(pairs):
        given, claimed = (
            tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids
            for text in pair
        )
        ending = [_CLOSING, _CLOSING, *claimed[:_MOST_TOKENS], _CLOSING]
        for start in range(0, len(given) or 1, _MOST_TOKENS):
            owners.append(pair)
            windows.append([_OPENING, *given[start : start + _MOST_TOKENS], *ending])
    parts = [windows[at : at + _AT_ONCE] for at in range(0, len(windows), _AT_ONCE)]
    with ThreadPoolExecutor(os.cpu_count()) as threads:  # numpy lets go of the interpreter
        passes = list(threads.map(partial(_forward, weights), parts))
    found = zip(owners, (Logits(*row) for rows in passes for row in rows.tolist()), strict=True)
    best = dict(sorted(found, key=lambda each: each[1].entailment - each[1].neutral))
    return [best[pair] for pair in pairs]


def _forward(weights: Mapping[str, Floats], windows: Sequence[list[int]]) -> Floats:
    """The windows stand end to end, since a short one alone spends its time on reading the weights."""
    from scipy.special import ndtr, softmax

    def dense(name: str, x: Floats) -> Floats:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name: str, x: Floats) -> Any:
        scaled = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
        return scaled * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def heads(name: str, x: Floats, starts: NDArray[np.intp]) -> list[Floats]:
        return np.split(
            dense(name, x).reshape(len(x), _HEADS, _HEAD_WIDTH).swapaxes(0, 1), starts[1:], axis=1
        )

    word, position, kind = (
        weights[f"roberta.embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    embedded = [word[ids] + position[_FIRST_POSITION:][: len(ids)] + kind[0] for ids in windows]
    states = norm("roberta.embeddings", np.concatenate(embedded))
    starts = np.cumsum([0, *map(len, windows[:-1])])
    for number in range(_LAYERS):
        layer = f"roberta.encoder.layer.{number}"
        keys, values = (heads(f"{layer}.attention.self.{part}", states, starts) for part in ("key", "value"))
        if number == _LAYERS - 1:  # the classifier reads only each window's first token
            states, starts = states[starts], np.arange(len(windows))
        queries = heads(f"{layer}.attention.self.query", states, starts)
        attended = [
            softmax(query @ key.swapaxes(1, 2) / _HEAD_WIDTH**0.5, axis=-1) @ value
            for query, key, value in zip(queries, keys, values, strict=True)
        ]
        mixed: Any = np.concatenate(attended, axis=1).swapaxes(0, 1).reshape(states.shape)
        states = norm(f"{layer}.attention.output", states + dense(f"{layer}.attention.output.dense", mixed))
        inner = dense(f"{layer}.intermediate.dense", states)
        states = norm(f"{layer}.output", states + dense(f"{layer}.output.dense", inner * ndtr(inner)))
    return dense("classifier.out_proj", np.tanh(dense("classifier.dense", states)))


@cache
def _load() -> tuple[Any, Mapping[str, Floats]]:
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    tokens, weights = fetch(REPOSITORY, REVISION, "330 MB", "tokenizer.json", "model.safetensors")
    try:
        tokenizer = Tokenizer.from_file(tokens)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer, load_file(weights)
    except Exception as error:  # These libraries' errors have no narrower base.
        raise InputError(
            f"The embedded judge needs {REPOSITORY} (330 MB), which cannot be loaded: {error} Run once with "
            "access to the Hugging Face hub, or name another judge with --judge."
        ) from None
