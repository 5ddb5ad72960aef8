"""The client that blocks."""

import functools
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic
from typing import Concatenate, ParamSpec, Self

import httpx

from . import _latches, _locks, _stock
from ._session import NO_CONNECTION_CAP, Background, Duration, Pause, Session, Steps, T, deadline_after
from ._views import Movement

P = ParamSpec("P")


class _Lost(threading.Event):
    """Reads the clock itself, so it is right even if the process was paused or a renewal hangs."""

    def __init__(self, claim: _locks.Claim) -> None:
        super().__init__()
        self._time_left = claim.time_left
        claim.on_lost = self.set

    def is_set(self) -> bool:
        if not self._time_left():
            self.set()
        return super().is_set()

    def wait(self, timeout: float | None = None) -> bool:
        deadline = deadline_after(timeout and max(timeout, 0))
        while not self.is_set() and monotonic() < deadline:
            super().wait(min(deadline - monotonic(), self._time_left(), threading.TIMEOUT_MAX))
        return self.is_set()


class Hold(_locks.BaseHold):
    def __init__(self, claim: _locks.Claim) -> None:
        super().__init__(claim)
        self.lost: threading.Event = _Lost(claim)
        """Set before the lease can have ended, or when an eviction is noticed: stop the work."""


def _call(operation: Callable[Concatenate[Session, P], Steps[T]]) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(operation)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(operation(self._session, *args, **kwargs))

    return method


def _block(
    describe: Callable[Concatenate[Session, P], _locks.Claim],
) -> Callable[Concatenate["Client", P], AbstractContextManager[Hold]]:
    @functools.wraps(describe)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> AbstractContextManager[Hold]:
        return self._hold(describe(self._session, *args, **kwargs))

    return method


class Client:
    """Share one among all threads. A call is repeated through an outage for `retry_for`, and a wait to its end."""

    def __init__(
        self, url: str, api_key: str | None = None, *, retry_for: Duration = 10, tls: ssl.SSLContext | None = None
    ) -> None:
        self._http = httpx.Client(base_url=url.strip(), verify=tls or True, limits=NO_CONNECTION_CAP)
        self._session = Session(self._http, api_key, retry_for)

    lock = _block(_locks.lock)
    pool = _block(_locks.pool)

    create_latch = _call(_latches.create_latch)
    count_down = _call(_latches.count_down)
    wait_for_latch = _call(_latches.wait_for_latch)

    stock = _call(_stock.stock)
    set_stock = _call(_stock.set_stock)
    decrement = _call(_stock.decrement)
    increment = _call(_stock.increment)
    adjust = _call(_stock.adjust)
    reserve = _call(_stock.reserve)
    set_cart = _call(_stock.set_cart)
    reservation = _call(_stock.reservation)
    renew_reservation = _call(_stock.renew_reservation)
    commit = _call(_stock.commit)
    cancel = _call(_stock.cancel)
    refund = _call(_stock.refund)

    def movements(
        self, *, after: int | None = None, sku: str | None = None, follow: bool = False
    ) -> Iterator[Movement]:
        """Each movement once, oldest first. Pass the last `id` as `after` to resume. `follow` waits for more."""
        feed = _stock.Feed(self._session, after, sku, follow)
        while page := self._run(feed.next_page()):
            yield from page

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _hold(self, claim: _locks.Claim) -> Iterator[Hold]:
        try:
            self._run(claim.acquire())
            yield Hold(claim)
        finally:
            self._run(claim.release())
        if not claim.time_left():
            raise claim.loss()

    def _run(self, steps: Steps[T], stopped: threading.Event | None = None) -> T:
        result: object = None
        while True:
            try:
                step = steps.send(result)
            except StopIteration as done:
                value: T = done.value
                return value
            match step:
                case Pause(seconds):
                    result = (stopped or threading.Event()).wait(seconds)
                case Background(other_steps):
                    stop = threading.Event()
                    threading.Thread(target=self._run, args=(other_steps, stop), name="lockstock", daemon=True).start()
                    result = stop.set
                case request:
                    try:
                        result = self._http.send(request)
                    except httpx.RequestError as error:
                        result = error
