"""Requests, their retries, and what their failures mean.

Every operation is written once, as a generator that yields steps and does no I/O itself.
`Client` carries the steps out by blocking, and `AsyncClient` by awaiting.
"""

import math
import random
import secrets
from collections.abc import Callable, Collection, Generator
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, TypeAlias, TypeVar

import httpx

from . import _answers
from ._arguments import Duration, address, as_json, header_text, seconds
from ._connections import Exchange, Lane
from ._errors import LockstockError, OutcomeUnknown, Unavailable
from ._views import Json

# Times are in seconds, and instants are on the monotonic clock.

# The service answers within 5 s of the end of a request's own wait.
ANSWER_TIME = 6.0
# The wait of one request: under the idle limit of common proxies.
LONGEST_POLL = 20.0
# A request that fails as its time ends is still repeated for this long.
GRACE = 2.0


class Pause(NamedTuple):
    seconds: float


class Background(NamedTuple):
    """Starts other steps, and gets a function that stops them."""

    steps: "Steps[None]"


T = TypeVar("T")
# An exchange gets its answer, or the error that took its place.
Step: TypeAlias = Exchange | Pause | Background
Steps: TypeAlias = Generator[Step, Any, T]


@dataclass(frozen=True)
class Request:
    """Fields and headers that are None are left out."""

    method: str
    path: str
    fields: Json = field(default_factory=dict)
    headers: dict[str, str | None] = field(default_factory=dict, repr=False)
    _: KW_ONLY
    shape: object
    """What a success must be like."""
    names: Collection[str] = ()
    """The locks, SKUs or latches that a refusal may be about, where they are known."""
    wait: float = 0
    """How long it asks the service to wait."""
    patience: float = ANSWER_TIME
    """How long the answer may take after that."""
    lane: Lane = Lane.OTHER


class Answer(NamedTuple):
    body: Json
    sent_at: float


class Session:
    """What a client knows of its service."""

    def __init__(self, url: str, api_key: str | None, retry_for: Duration) -> None:
        parsed = address(url)
        self._url, self._host = str(parsed).rstrip("/"), parsed.netloc.decode()
        self._headers = {"User-Agent": "lockstock-python"}
        if api_key:
            self._headers["Authorization"] = f"Bearer {header_text('api_key', api_key.strip())}"
        self.retry_for = seconds(retry_for)
        # Whether the service has ever answered an acquire.
        self.has_answered = False
        self.keeps_places = True

    def get(self, request: Request, until: float | None = None) -> Steps[Json]:
        return (yield from self.insist(lambda: request, until)).body

    def change(self, request: Request, key: str | None = None, until: float | None = None) -> Steps[Json]:
        """Sends all tries under one idempotency key, so that they have one effect."""
        key = random_id() if key is None else header_text("key", key)
        request.headers["Idempotency-Key"] = key
        return (yield from self.insist(lambda: request, until)).body

    def insist(self, next_try: Callable[[], Request], until: float | None = None) -> Steps[Answer]:
        """Repeats a request through an outage, up to `until` or else for `retry_for`."""
        until = monotonic() + self.retry_for if until is None else until
        failures, may_be_applied, backoff = 0, False, 0.0
        while True:
            request, sent_at = next_try(), monotonic()
            try:
                return (yield from self.try_once(request))
            except (Unavailable, OutcomeUnknown) as error:
                if failures == 0:
                    # The time for which a service hung has used up the grace.
                    until = max(until, min(monotonic(), sent_at + request.wait) + min(GRACE, self.retry_for))
                failures += 1
                may_be_applied |= isinstance(error, OutcomeUnknown)
                if monotonic() >= until:
                    raise _given_up(request, error, may_be_applied) from error
            # A wait that a proxy cut is no sign of overload, so it is taken up again at once.
            backoff = 0.05 if monotonic() - sent_at > 0.25 else min(1.0, backoff * 2 + 0.05)
            yield Pause(backoff * random.uniform(0.5, 1))

    def try_once(self, request: Request) -> Steps[Answer]:
        sent_at = monotonic()
        read = partial(_answers.read, self._host, request.shape, request.names)
        result = yield Exchange(self._build(request), request.lane, request.wait, read)
        if isinstance(result, LockstockError):
            raise result
        return Answer(result, sent_at)

    def _build(self, request: Request) -> httpx.Request:
        fields, is_read = _given(request.fields), request.method == "GET"
        # This also checks the fields of a query.
        body = as_json(fields)
        try:
            return httpx.Request(
                request.method,
                self._url + request.path,
                params=fields if is_read else None,
                content=None if is_read else body,
                headers=self._headers
                | _given(request.headers | {"Content-Type": None if is_read else "application/json"}),
                extensions={"timeout": httpx.Timeout(request.wait + request.patience).as_dict()},
            )
        except httpx.InvalidURL as error:
            raise ValueError(f"This cannot be sent: {error}") from None


def _given_up(request: Request, last: LockstockError, may_be_applied: bool) -> LockstockError:
    key = request.headers.get("Idempotency-Key")
    if not (key and may_be_applied):
        return Unavailable(str(last), last.problem)
    unknown = OutcomeUnknown(f"This may have been applied: repeat it with the error's key. {last}", last.problem)
    unknown.key = key
    return unknown


def _given(values: Json) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def random_id() -> str:
    return secrets.token_hex(16)


def deadline_after(wait: Duration | None) -> float:
    return math.inf if wait is None else monotonic() + seconds(wait)


def patience_until(deadline: float) -> float:
    """How long an answer may take, so that a service that hangs does not make a short wait long."""
    return max(GRACE, min(deadline - monotonic(), ANSWER_TIME))
