"""What every provider over HTTP does alike. A subclass adds only its API's wire format."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from time import monotonic
from typing import Any

import msgspec
from yarl import URL

from voirdire.hashing import digest
from voirdire.models import parameters
from voirdire.models.access import HIDDEN, SECRET_HEADER, Access, Vendor
from voirdire.models.caching import PromptCache, Rules, Visit
from voirdire.models.failures import Failure, Kind, classify
from voirdire.models.limiter import Ticket
from voirdire.models.metering import MAY_BE_BILLED, Bill, Meter, ended_by
from voirdire.models.protocol import (
    Identity,
    Misconfigured,
    NoReply,
    Reply,
    Request,
    Settings,
    Unavailable,
)
from voirdire.models.retries import LONGEST_WAIT_S, Retries
from voirdire.models.transport import Endpoint, Response

TIMEOUT_S = 600.0
SHORTEST_TIMEOUT_S = 30.0
LAST_TIMEOUT_S = 1800.0
LOOKUP_TIMEOUT_S = 10.0
DROPPABLE = ("temperature",)
PAUSE_S = 0.25
"""How long the endpoint rests after a 429 that names no wait."""
CACHE_FIELD = re.compile("prompt_cache|cache_control")


class NotAReply(ValueError):
    """The body is well formed, but holds an error or nothing."""


class Client(ABC):
    """A provider over HTTP. `body` and `parse` do no input or output."""

    reserved: tuple[str, ...] = parameters.RESERVED
    url: URL

    def __init__(self, settings: Settings, vendor: Vendor) -> None:
        self.settings = settings
        self.name = f"{settings.provider}/{settings.model}"
        self.vendor = vendor
        self.given = dict(settings.parameters)
        self._timeout_s = self.given.pop("timeout_s", None)
        headers = self.given.pop("extra_headers", {})
        self._check(headers)
        for name in [name for name in self.given if name.startswith("extra_headers.")]:
            headers = {**headers, name.partition(".")[2]: self.given.pop(name)}
        # Any header may hold a key. One that is not named like a key may choose the model, so it is digested.
        shown = {
            name: HIDDEN if SECRET_HEADER.search(name) else f"hidden-{digest(value).hex()[:8]}"
            for name, value in headers.items()
        }
        self._stated = self.given | ({"extra_headers": shown} if shown else {})
        if isinstance(self.given.get("stop"), str):
            self.given["stop"] = [self.given["stop"]]
        self.access = Access(settings, vendor, headers)
        self._dropped: tuple[str, ...] = ()
        self._joined: Endpoint | None = None
        self._resting = 0
        self._replies = 0
        self._slowest_s = 0.0
        self._starved = 0
        self.meter: Meter | None = None
        """Set to spend from a budget."""
        # Marks go only to the vendor itself, and not beside the user's own.
        is_ours = self.access.is_vendor and not any("cache" in name.lower() for name in self.given)
        self.cache = PromptCache(rules) if is_ours and (rules := self.cache_rules()) else None

    @abstractmethod
    def place(self, name: str, value: Any) -> dict[str, Any]:
        """Return a parameter as the part of a body that this API wants for it."""

    @abstractmethod
    def body(self, request: Request, sent: Mapping[str, Any]) -> dict[str, Any]:
        """Return the whole body for a request, given its `parameters`."""

    @abstractmethod
    def parse(self, body: bytes) -> Reply:
        """Read a reply's body, or raise ValueError or Failure."""

    def cache_rules(self) -> Rules | None:
        """How the vendor caches this model's prompts, if it does."""
        return None

    def cached_body(self, request: Request, sent: Mapping[str, Any], visit: Visit) -> dict[str, Any]:
        """The body of a request that is long enough to be cached. The model reads the same text."""
        return self.body(request, sent)

    def wishes(self, request: Request) -> dict[str, Any]:
        """The parameters that we would send of our own accord."""
        return {} if request.temperature is None else {"temperature": request.temperature}

    def adapt(self, failure: Failure, request: Request, sent: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """Return other parameters that may pass where `sent` was rejected, or None if there are none."""
        if failure.kind is not Kind.REJECTED:
            return None
        named = tuple(
            name
            for name in DROPPABLE
            if name in self.wishes(request)
            and name not in parameters.names_in(self.given)
            and parameters.mentions(str(failure), name)
        )
        self.drop(named)
        # Compared with what this request sent, since another in flight may have learnt the same first.
        return self.parameters(request) if set(named) & set(parameters.names_in(sent)) else None

    def drop(self, names: tuple[str, ...]) -> None:
        """Stop wishing for parameters that the model rejects."""
        self._dropped = tuple(dict.fromkeys(self._dropped + names))

    async def verify(self, request: Request, sent: Mapping[str, Any], reply: Reply) -> None:  # noqa: B027
        """Raise Failure or NoReply if a reply that looks whole cannot be trusted."""

    def parameters(self, request: Request) -> dict[str, Any]:
        """The parameters for a request, in the API's own names and places."""
        chosen = {name: value for name, value in self.wishes(request).items() if name not in self._dropped}
        sent: dict[str, Any] = {}
        for name, value in (*chosen.items(), *self.given.items()):
            sent = parameters.merge(sent, self.place(name, value))
        return parameters.vary_seeds(sent, request) if request.repeat or request.draw else sent

    @property
    def endpoint(self) -> Endpoint:
        if self._joined is None:
            raise RuntimeError(f"{self.name} is not open")
        return self._joined

    def bill(self, meter: Meter, request: Request, sent: Mapping[str, Any]) -> Bill:
        return Bill(meter, request, sent, users_limit=self._has_users_limit)

    @cached_property
    def _has_users_limit(self) -> bool:
        return any(parameters.output_limit(self.place(name, value)) for name, value in self.given.items())

    def limited(self, sent: Mapping[str, Any], limit: int | None) -> Mapping[str, Any]:
        return sent if limit is None else parameters.merge(sent, self.place("max_tokens", limit))

    def identity(self) -> Identity:
        """What stands behind the name, as far as can be told without a key or a call."""
        access = self.access
        return Identity(
            provider=self.settings.provider,
            model=self.settings.model,
            kind="fixed" if access.is_vendor else "server",
            endpoint=access.shown_url,
            parameters=access.hide(self._stated),
            priced_as=self.vendor.priced_as if access.is_vendor else "",
        )

    async def open(self) -> Identity:
        access = self.access
        if access.lacks_key:
            raise Misconfigured(f"{self.name} has no key. {access.key_advice}.")
        if self._joined is None:
            # A vendor's latency follows its other customers' load, not ours.
            hosted = access.is_vendor and not self.vendor.self_hosted
            self._joined = Endpoint.join(access.url, self.settings.concurrency, watch_latency=not hosted)
        return self.identity()

    def capacity(self) -> int:
        # A request that waits to be retried holds no place at the server, so another can take it.
        limiter = self.endpoint.limiter
        return min(limiter.limit + self._resting, limiter.ceiling) + (self.cache.ahead if self.cache else 0)

    async def close(self) -> None:
        endpoint, self._joined = self._joined, None
        if endpoint is not None:
            await endpoint.leave(self.settings.concurrency)

    async def complete(self, request: Request) -> Reply:
        visit = self.cache.visit(request) if self.cache else None
        if visit is None:
            return await self._complete(request, None)
        try:
            await asyncio.sleep(0)  # requests made in the same turn of the loop come into view
            return await self._complete(request, visit)
        finally:
            visit.leave()

    async def _complete(self, request: Request, visit: Visit | None) -> Reply:
        wanted: Mapping[str, Any] = self.parameters(request)
        bill = self.bill(self.meter, request, wanted) if self.meter else None
        retries: Retries | None = None
        hung = False
        while True:
            limit = await bill.hold() if bill else None
            sent, began = self.limited(wanted, limit), monotonic()
            try:
                reply = await self._attempt(request, sent, visit, bill, again=retries is not None, hung=hung)
                await self.verify(request, sent, reply)
                if not (bill and limit and ended_by(limit, reply)):
                    return self.finish(reply, request, sent)
                bill.was_cut(limit)
                continue
            except Failure as caught:
                failure = caught
            finally:
                if bill:
                    bill.settle()
            # Raising outside the handler keeps the server's words, which may hold a key, out of tracebacks.
            if failure.kind is Kind.FILTERED:
                return self.finish(Reply("", finish="refused"), request, sent)
            if visit and failure.kind is Kind.REJECTED and CACHE_FIELD.search(str(failure)):
                visit = self.cache = None
            elif (adapted := self.adapt(failure, request, sent)) is not None:
                wanted = adapted
                if bill:
                    bill.limit = parameters.output_limit(wanted)
            elif not (bill and bill.is_needless(limit, failure)):
                retries = retries or Retries(self.endpoint, began)
                hung = hung or failure.kind is Kind.HUNG
                await self._rest(retries, failure)

    async def look_up(self, url: URL, body: Mapping[str, Any] | None = None) -> Response | None:
        """Make a call that costs nothing, with the usual retries. Return None if the server declines it."""
        retries = Retries(self.endpoint, monotonic())
        while True:
            try:
                return await self.send(url, body, LOOKUP_TIMEOUT_S)
            except Failure as caught:
                failure = caught
            if failure.kind not in (Kind.UNREACHED, Kind.HUNG, Kind.PASSING):
                return None  # if the cause matters, the first request meets it too
            if (wait_s := retries.wait_s(failure)) is None:
                raise Unavailable(str(self.explain(failure)))
            await asyncio.sleep(wait_s)

    async def send(self, url: URL, body: Mapping[str, Any] | None, timeout_s: float) -> Response:
        """Make one call. Return a success, or raise Failure."""
        try:
            encoded = None if body is None else msgspec.json.encode(body)
        except UnicodeEncodeError:
            raise NoReply(f"{self.name}: the prompt is not valid Unicode.", lasting=True) from None
        response = await self.endpoint.send(url, self.access.headers, encoded, timeout_s)
        if not 200 <= response.status < 300:
            raise classify(*response, has_worked=self._replies > 0)
        return response

    def model_advice(self) -> str:
        return "Check the model's name and the base URL"

    async def _attempt(
        self,
        request: Request,
        sent: Mapping[str, Any],
        visit: Visit | None,
        bill: Bill | None,
        *,
        again: bool,
        hung: bool,
    ) -> Reply:
        limiter, reply = self.endpoint.limiter, None
        ticket = await (self._turn_of(visit, again) if visit else limiter.acquire(first=again))
        try:
            body = self.cached_body(request, sent, visit) if visit else self.body(request, sent)
            if bill:
                bill.may_be_billed = True
            response = await self.send(self.url, body, self._patience_s(hung))
            try:
                reply = self.parse(response.body)
            except (ValueError, RecursionError):
                raise classify(*response) from None
        except Failure as failure:
            if bill:
                bill.may_be_billed = failure.kind in MAY_BE_BILLED
            if failure.kind is Kind.RATE_LIMITED:
                limiter.refused(ticket, min(failure.wait_s or PAUSE_S, LONGEST_WAIT_S))
            elif failure.kind is Kind.OVERLOADED:
                limiter.refused(ticket, min(failure.wait_s or 0, LONGEST_WAIT_S))
            raise
        else:
            limiter.succeeded(ticket)
            self._replies += 1
            self._starved = 0
            self._slowest_s = max(self._slowest_s, monotonic() - ticket.sent_at)
            return reply
        finally:
            limiter.release()
            if bill:
                bill.reply = reply
            if visit:
                visit.answered(reply.usage if reply else None)

    async def _turn_of(self, visit: Visit, again: bool) -> Ticket:
        """A place at the server, once no request in flight is writing a prefix that this one can read."""
        limiter = self.endpoint.limiter
        while True:
            ticket = await limiter.acquire(first=again)
            if (blocker := visit.blocker()) is None:
                visit.send()
                return ticket
            limiter.release()
            await visit.wait_for(blocker)
            again = True  # so that it follows at once, while the cache holds the prefix

    def _patience_s(self, hung: bool) -> float:
        """A reply far slower than any so far is probably lost. Its one retry gets ample time."""
        if self._timeout_s:
            return float(self._timeout_s)
        if hung:
            return LAST_TIMEOUT_S
        if self._replies < 10:
            return TIMEOUT_S
        return min(max(SHORTEST_TIMEOUT_S, 20 * self._slowest_s), max(TIMEOUT_S, 2 * self._slowest_s))

    async def _rest(self, retries: Retries, failure: Failure) -> None:
        wait_s = retries.wait_s(failure)
        if wait_s is None:
            raise self.explain(failure)
        self._resting += 1
        try:
            await asyncio.sleep(wait_s)
        finally:
            self._resting -= 1

    def finish(self, reply: Reply, request: Request, sent: Mapping[str, Any]) -> Reply:
        """The reply as a study stores it: with what was sent, and without any key."""
        hide = self.access.hide
        dropped: tuple[str, ...] = ()
        if self._dropped:
            wished, present = self.wishes(request), set(parameters.names_in(sent))
            dropped = tuple(name for name in self._dropped if name in wished and name not in present)
        return msgspec.structs.replace(
            reply,
            text=hide(reply.text),
            reasoning=hide(reply.reasoning),
            revision=hide(reply.revision),
            sent=hide(sent),
            dropped=dropped,
        )

    def explain(self, failure: Failure) -> Exception:
        """Turn a failure that will not be retried into what the protocol promises."""
        said = self.access.quote(str(failure))
        where = f"{self.name} at {self.access.shown_url}"
        if (failure.wait_s or 0) > LONGEST_WAIT_S and failure.kind in (Kind.RATE_LIMITED, Kind.OVERLOADED):
            return Unavailable(
                f"{where} asks for a wait of {failure.wait_s:.0f} s ({said}). Run again later."
            )
        match failure.kind:
            case Kind.KEY:
                return Misconfigured(f"{where} refused access ({said}). {self.access.key_advice}.")
            case Kind.MODEL:
                return Misconfigured(f"{where} was not found ({said}). {self.model_advice()}.")
            case Kind.SETUP:
                return Misconfigured(f"{where}: {said}. Check the base URL; redirects are not followed.")
            case Kind.QUOTA:
                return Unavailable(f"{where} has no quota left ({said}). Add credit or wait, then run again.")
            case Kind.UNREACHED:
                return Unavailable(f"{where} cannot be reached ({said}). Start the server or check the URL.")
            case Kind.TOO_LONG:
                return NoReply(f"{self.name}: the prompt is too long ({said}).", lasting=True)
            case Kind.RATE_LIMITED:
                self._starved += 1
                if not self._replies or self._starved > 2:
                    return Unavailable(f"{where} keeps refusing requests ({said}). Run again later.")
            case Kind.REJECTED | Kind.PASSING if name := self._blamed(failure):
                return Misconfigured(
                    f"{self.name} rejects the parameter {name!r} ({said}). Remove it or change it."
                )
        return NoReply(f"{self.name}: {said}.")

    def _blamed(self, failure: Failure) -> str | None:
        """The user's parameter that an error names, if any."""
        for name, value in self.given.items():
            for each in (name, *parameters.names_in(self.place(name, value))):
                if failure.kind is Kind.REJECTED and parameters.mentions(str(failure), each):
                    return name
                if f'option "{each}" must be' in str(failure):  # Ollama says this with a 500
                    return name
        return None

    def _check(self, headers: Any) -> None:
        for name in self.given:
            if name.partition(".")[0] in self.reserved:
                raise Misconfigured(f"{self.name}: voirdire sets {name!r} itself. Remove that parameter.")
            if name in ("api_key", "base_url"):
                raise Misconfigured(
                    f"{self.name}: {name!r} is not a parameter of the model. "
                    "Use the environment, or base_url and key_variable in voirdire.toml."
                )
        if not isinstance(headers, Mapping):
            raise Misconfigured(f"{self.name}: extra_headers must be a table of names and values.")
        timeout_s = self._timeout_s
        if timeout_s is not None and not (isinstance(timeout_s, int | float) and 0 < timeout_s < 1e6):
            raise Misconfigured(f"{self.name}: timeout_s must be a number of seconds above 0.")
        try:
            msgspec.json.encode(self.given)
        except (TypeError, ValueError) as error:
            raise Misconfigured(f"{self.name}: parameters must be JSON values ({error}).") from None
