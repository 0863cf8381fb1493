"""Keeps a spreadsheet from running text as a formula, by an apostrophe that reading takes off again."""

import re

_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Not a word in single quotes, as in: '@' stands for what?
_DEFUSED = re.compile(r"'(?='* *[=+\-@\t\r])(?![^'\s]{1,40}'(?![\w!]))")


def defused(text: str) -> str:
    """For a CSV file, which has no other way to say that a cell is text."""
    if not text.lstrip(" ").startswith(_STARTS):
        return doubled(text)
    # Without the space, -tenants' would come to look like a word in quotes.
    return f"'{text}" if _DEFUSED.match(f"'{text}") else f"' {text}"


def doubled(text: str) -> str:
    """An apostrophe that is part of the text must not be taken for ours."""
    return f"'{text}" if text[:1] == "'" and _DEFUSED.match(text) else text


def restored(text: str) -> str:
    return text[1:] if text[:1] == "'" and _DEFUSED.match(text) else text
