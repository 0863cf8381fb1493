"""Where a model is served, the key that may go there, and keeping that key out of everything else."""

import base64
import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from yarl import URL

from voirdire.models.protocol import Misconfigured, Settings

HIDDEN = "[hidden]"
SECRET_HEADER = re.compile("key|token|auth|secret|password|cookie|signature|credential", re.IGNORECASE)
SECRET_PARAMETER = re.compile(
    "(api.?key|authorization|secret|password|(^|access.?|api.?|auth.?|bearer.?|ad.?|hf.?|hub.?)token"
    "|(^|(?<!cache)[_.-])key)$",
    re.IGNORECASE,
)
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile("[ -~]*")
KEY_IN_PATH = re.compile(r"sk-[\w-]{8,}|(?=[\w-]*\d)[\w-]{24,}")
PUBLIC_QUERY = ("api-version",)


@dataclass(frozen=True)
class Vendor:
    url: str
    """The vendor's own endpoint, if it has one."""
    url_variable: str
    keys: Mapping[str, str]
    """Environment variables that may hold the key, best first, each with the header that carries it."""
    priced_as: str = ""
    self_hosted: bool = False
    """It needs no key, and its address may be a bare host, which implies http and the usual port."""


def is_keylike(secret: str) -> bool:
    """A stand-in such as "ollama" or "EMPTY" is an ordinary word, and replies must keep it."""
    return len(secret) >= 16 or (len(secret) >= 8 and not secret.isalpha())


def _disguise(segment: str) -> str:
    """Replace what may be a key in a path by a digest, which still tells two URLs apart."""
    if not KEY_IN_PATH.fullmatch(segment):
        return segment
    return f"hidden-{hashlib.sha256(segment.encode()).hexdigest()[:8]}"


class Access:
    """The URL and the headers for one model, from its settings and the environment."""

    def __init__(self, settings: Settings, vendor: Vendor, headers: Mapping[str, str]) -> None:
        self._vendor = vendor
        self._secrets: set[str] = set()
        self._name = f"{settings.provider}/{settings.model}"
        self.headers = {"content-type": "application/json"}
        usual = os.environ.get(vendor.url_variable, "").strip() or vendor.url
        url = self._parse(
            settings.base_url or usual, "base_url" if settings.base_url else vendor.url_variable
        )
        self.url = url.with_user(None).with_path(url.path.rstrip("/"))
        self.query = dict(url.query)
        self.is_vendor = bool(vendor.url) and self.url.origin() == URL(vendor.url).origin()

        # The usual variables hold the key of the usual server, which a base_url need not be.
        self.is_usual = not settings.base_url or (self.is_vendor and usual == vendor.url)
        variables = dict(vendor.keys) if self.is_usual else {}
        if settings.key_variable:
            header = vendor.keys.get(settings.key_variable) or next(iter(vendor.keys.values()))
            variables = {settings.key_variable: header}
        self.key_variable = next((name for name in variables if os.environ.get(name, "").strip()), "")
        self.key_advice = (
            f"Set {self.key_variable or next(iter(variables))} to a valid key"
            if variables
            else "Name the variable that holds this server's key as key_variable in voirdire.toml"
        )
        if self.key_variable:
            key, header = os.environ[self.key_variable].strip(), variables[self.key_variable]
            self._add_header(header, f"Bearer {key}" if header == "authorization" else key, self.key_variable)
        if url.user or url.password:
            login = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
            self.headers.setdefault("authorization", f"Basic {login}")
            self._keep_secret(login, url.password or url.user or "")
        self._keep_secret(*(value for name, value in self.query.items() if name not in PUBLIC_QUERY))
        for name, value in headers.items():
            self._add_header(name.lower(), str(value), f"the header {name!r}")
        self._find_secrets(settings.parameters)
        self._keep_secret(*filter(KEY_IN_PATH.fullmatch, self.url.parts))
        self.lacks_key = (
            not self.key_variable
            if settings.key_variable
            else self.is_vendor and not vendor.self_hosted and not self._secrets
        )
        self._real = list(filter(is_keylike, self._secrets))
        public = {name: value if name in PUBLIC_QUERY else "hidden" for name, value in self.query.items()}
        shown = self.url.with_path("/".join(map(_disguise, self.url.path.split("/")))).with_query(public)
        self.shown_url: str = self.hide(str(shown).rstrip("/"))

    def route(self, path: str, *, below: str = "") -> URL:
        """The URL of `path`, under the base URL less any ending `below`."""
        base = self.url.path.rstrip("/").removesuffix(below)
        return self.url.with_path(f"{base}/{path}").with_query(self.query)

    def hide(self, value: Any) -> Any:
        """Return a copy of text or JSON data that is safe to store."""
        if isinstance(value, str):
            for secret in self._real:
                value = value.replace(secret, HIDDEN)
        elif isinstance(value, Mapping):
            return {
                name: HIDDEN if isinstance(inner, str) and inner in self._secrets else self.hide(inner)
                for name, inner in value.items()
            }
        elif isinstance(value, list | tuple):
            return [self.hide(inner) for inner in value]
        return value

    def quote(self, message: str) -> str:
        """Return a server's words as one short line with no secret and no control character."""
        message = self.hide(message)
        for secret in self._secrets:
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, message)
        message = re.sub(
            r"[\w-]{0,40}\*{4,}[\w-]*", HIDDEN, message[:2000]
        )  # a key echoed with its middle masked
        message = " ".join("".join(c if c.isprintable() else " " for c in message).split())
        return message[:500].rstrip(".")

    def _parse(self, text: str, source: str) -> URL:
        try:
            url = self._complete(text) if self._vendor.self_hosted else URL(text)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            # The text is not shown, as it may hold a password.
            raise Misconfigured(f"{self._name}: set {source} to a URL that starts with http:// or https://.")
        return url

    def _complete(self, text: str) -> URL:
        usual = URL(self._vendor.url)
        if "://" in text:
            url = URL(text)
        else:
            url = URL(f"http://{usual.host if text.startswith(':') else ''}{text}")
            url = url.with_port(url.explicit_port or usual.port)
        # The same variable tells the server to listen everywhere, which is no address to call.
        return url.with_host("127.0.0.1") if url.host == "0.0.0.0" else url

    def _add_header(self, name: str, value: str, source: str) -> None:
        if not HEADER_NAME.fullmatch(name) or not HEADER_VALUE.fullmatch(value):
            raise Misconfigured(
                f"{self._name}: {source} holds a line break or a character that HTTP forbids. Remove it."
            )
        self.headers[name] = value
        if SECRET_HEADER.search(name):
            self._keep_secret(value, value.rpartition(" ")[2])

    def _find_secrets(self, parameters: Mapping[str, Any]) -> None:
        for name, value in parameters.items():
            if isinstance(value, Mapping):
                self._find_secrets(value)
            elif isinstance(value, str) and SECRET_PARAMETER.search(str(name)):
                self._keep_secret(value, value.rpartition(" ")[2])

    def _keep_secret(self, *secrets: str) -> None:
        for secret in filter(None, secrets):
            self._secrets |= {secret, quote(secret, safe=""), secret.replace("/", r"\/")}
