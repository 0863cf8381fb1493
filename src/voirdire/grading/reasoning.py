"""Separates what a model says from what it thinks aloud."""

import re

_TAG = re.compile(r"[<\[◁](/?)(?:seed:)?(?:think|thinking|thought|reasoning)[>\]▷]", re.IGNORECASE)


def visible_text(text: str) -> str:
    """Return the reply without its `<think>` blocks and their kin, such as `[THINK]`, stripped."""
    return split_reasoning(text)[0] if _TAG.search(text) else text.strip()


def split_reasoning(text: str) -> tuple[str, str]:
    """Return what the reply says, and what it thinks aloud.

    Nothing after an unclosed block is visible. All before a closing tag that nothing opened is
    reasoning, since some chat templates write the opening tag into the prompt.
    """
    said: list[str] = []
    thought: list[str] = []
    start, thinking = 0, False
    for tag in _TAG.finditer(text):
        if tag[0][0] == "[" and tag[0] not in ("[THINK]", "[/THINK]"):  # "[Reasoning]" is a plain heading
            continue
        (thought if thinking else said).append(text[start : tag.start()].strip())
        if tag[1] and not thinking:
            thought += said
            said.clear()
        start, thinking = tag.end(), not tag[1]
    (thought if thinking else said).append(text[start:].strip())
    return "\n".join(said).strip(), "\n".join(thought).strip()
