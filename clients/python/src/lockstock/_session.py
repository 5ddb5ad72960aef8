"""Requests, their retries, and what their failures mean.

Every operation is written once, as a generator that yields steps and does no I/O itself.
`Client` carries the steps out by blocking, and `AsyncClient` by awaiting.
"""

import logging
import math
import random
import re
import secrets
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic
from typing import Any, NamedTuple, TypeAlias, TypeVar
from urllib.parse import quote

import httpx

from ._errors import LockstockError, OutcomeUnknown, Unavailable, error_for
from ._views import Json

# Times are in seconds, and instants are on the monotonic clock.

# The service answers within 5 s of the end of a request's own wait.
ANSWER_TIME = 6.0
# The wait of one request: under the idle limit of common proxies.
LONGEST_POLL = 20.0
# A request that fails as its time ends is still repeated for this long.
GRACE = 2.0
# A cap on connections would let waiters hold up the renewals.
NO_CONNECTION_CAP = httpx.Limits(max_connections=None, max_keepalive_connections=100)

log = logging.getLogger("lockstock")


class Pause(NamedTuple):
    seconds: float


class Background(NamedTuple):
    """Starts other steps, and gets a function that stops them."""

    steps: "Steps[None]"


T = TypeVar("T")
Duration: TypeAlias = float | timedelta
# A request gets its response, or the error that took its place.
Step: TypeAlias = httpx.Request | Pause | Background
Steps: TypeAlias = Generator[Step, Any, T]


@dataclass(frozen=True)
class Request:
    """Fields and headers that are None are left out."""

    method: str
    path: str
    fields: Json = field(default_factory=dict)
    headers: dict[str, str | None] = field(default_factory=dict, repr=False)
    timeout: float = ANSWER_TIME


class Answer(NamedTuple):
    body: Json
    sent_at: float


class Session:
    """What a client knows of its service."""

    def __init__(self, http: httpx.Client | httpx.AsyncClient, api_key: str | None, retry_for: Duration) -> None:
        if http.base_url.scheme not in ("http", "https"):
            raise ValueError("url must start with http:// or https://")
        if api_key:
            http.headers["Authorization"] = f"Bearer {header_text('api_key', api_key.strip())}"
        self._http = http
        self.retry_for = seconds(retry_for)
        self.releases_by_fence = False
        self.keeps_places = True

    def get(self, path: str, fields: Json | None = None) -> Steps[Json]:
        return (yield from self.insist(lambda: Request("GET", path, fields or {}))).body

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
                    until = max(until, monotonic() + min(GRACE, self.retry_for))
                failures += 1
                may_be_applied |= isinstance(error, OutcomeUnknown)
                if monotonic() >= until:
                    raise _given_up(request, error, may_be_applied) from error
            # A wait that a proxy cut is no sign of overload, so it is taken up again at once.
            backoff = 0.05 if monotonic() - sent_at > 0.25 else min(1.0, backoff * 2 + 0.05)
            yield Pause(backoff * random.uniform(0.5, 1))

    def try_once(self, request: Request) -> Steps[Answer]:
        fields, is_read = _given(request.fields), request.method == "GET"
        sent_at = monotonic()
        response = yield self._http.build_request(
            request.method,
            request.path,
            params=fields if is_read else None,
            json=None if is_read else fields,
            headers=_given(request.headers),
            timeout=request.timeout,
        )
        return Answer(self._read(response), sent_at)

    def _read(self, response: httpx.Response | httpx.RequestError) -> Json:
        host = self._http.base_url.netloc.decode()
        if isinstance(response, httpx.RequestError):
            was_not_sent = isinstance(response, httpx.ConnectError | httpx.ConnectTimeout)
            raise (Unavailable if was_not_sent else OutcomeUnknown)(f"No answer from {host}: {response!r}")
        try:
            body = {} if response.status_code == 204 else response.json()
        except ValueError:
            body = None
        if isinstance(body, dict) and response.is_success:
            for warning in body.get("warnings", []):
                log.warning("%s", warning)
            return body
        if isinstance(body, dict) and {"code", "detail"} <= body.keys():
            raise error_for(body)
        may_pass = response.status_code in (408, 429, 500, 502, 503, 504)
        message = f"The answer from {host} ({response.status_code}) is not Lockstock's"
        raise (OutcomeUnknown if may_pass else LockstockError)(message)


def _given_up(request: Request, last: LockstockError, may_be_applied: bool) -> LockstockError:
    key = request.headers.get("Idempotency-Key")
    if not (key and may_be_applied):
        return Unavailable(str(last), last.problem)
    unknown = OutcomeUnknown(f"This may have been applied: repeat it with the error's key. {last}", last.problem)
    unknown.key = key
    return unknown


def _given(values: Json) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def segment(name: str) -> str:
    """A name as part of a path, where `.` and `..` would lead to another route."""
    if not isinstance(name, str) or name in ("", ".", ".."):
        raise ValueError(f"{name!r} cannot be a name")
    return quote(name, safe="")


def header_text(what: str, text: str) -> str:
    if not re.fullmatch("[!-~]([ -~]*[!-~])?", text):
        raise ValueError(f"{what} must be printable ASCII, with no space at either end")
    return text


def random_id() -> str:
    return secrets.token_hex(16)


def seconds(duration: Duration) -> float:
    length = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not length >= 0:
        raise ValueError(f"{duration!r} cannot be a duration")
    return length


def millis(duration: Duration | None) -> str | None:
    return None if duration is None else f"{round(seconds(duration) * 1000)}ms"


def deadline_after(wait: Duration | None) -> float:
    return math.inf if wait is None else monotonic() + seconds(wait)


def next_poll(deadline: float) -> float:
    return max(0.0, min(deadline - monotonic(), LONGEST_POLL))
