"""Keeps keys out of what is stored about the user's own application, whose keys we are not told."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from voirdire.models.access import HIDDEN, SECRET_HEADER, SECRET_PARAMETER, is_keylike

_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s:]*:[^/@\s]+(?=@)")


def hide_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    def shown(name: str, value: Any) -> Any:
        if SECRET_PARAMETER.search(name):
            return HIDDEN
        if isinstance(value, Mapping):
            return hide_parameters(value)
        return _LOGIN_IN_URL.sub(HIDDEN, value) if isinstance(value, str) else value

    return {name: shown(name, value) for name, value in parameters.items()}


class Redactor:
    """Removes from text the value of any parameter or environment variable that is named like a key."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        found = [*_secrets(parameters), *(v for name, v in os.environ.items() if SECRET_HEADER.search(name))]
        self._secrets = list(filter(is_keylike, found))

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return _LOGIN_IN_URL.sub(HIDDEN, text) if "://" in text else text


def _secrets(parameters: Mapping[str, Any]) -> Iterator[str]:
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif SECRET_PARAMETER.search(name):
            yield str(value)
