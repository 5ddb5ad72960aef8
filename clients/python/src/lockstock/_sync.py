"""The client that blocks."""

import functools
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from time import monotonic
from typing import Concatenate, ParamSpec, Self, Unpack

from . import _crowd, _latches, _lists, _locks, _stock
from ._arguments import Duration
from ._async import run_on_loop
from ._blocks import Entries, check_decorated
from ._connections import Connections
from ._session import Background, Pause, Session, Steps, T, deadline_after
from ._views import Movement, Stock

P = ParamSpec("P")


class _Lost(threading.Event):
    """Reads the clock itself, so it is right even if the process was paused or a renewal hangs."""

    def __init__(self, claim: _locks.Claim) -> None:
        super().__init__()
        self._time_left = claim.time_left
        claim.on_lost = self.set

    def is_set(self) -> bool:
        return not self._time_left() or super().is_set()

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


class Lock:
    """A context manager and a decorator. Each entry or call waits for a hold of its own, so it can be shared."""

    def __init__(self, client: "Client", claim: _locks.Claim) -> None:
        self._client, self._claim, self._entries = client, claim, Entries()

    def __enter__(self) -> Hold:
        claim = self._claim.another()
        try:
            self._client._wait(claim.acquire())
            hold = Hold(claim)
            self._entries.enter(threading.current_thread(), claim)
        except BaseException:
            self._client._run(claim.release())
            raise
        return hold

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        claims = self._entries.leave(threading.current_thread())
        self._client._run(_locks.release_all(claims))
        if not failure:
            _locks.raise_if_lost(claims)

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        check_decorated(function, is_async=False)

        @functools.wraps(function)
        def locked(*args: P.args, **kwargs: P.kwargs) -> T:
            with Lock(self._client, self._claim):
                return function(*args, **kwargs)

        return locked


def _call(operation: Callable[Concatenate[Session, P], Steps[T]]) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(operation)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(operation(self._session, *args, **kwargs))

    return method


def _block(
    describe: Callable[Concatenate[Session, P], _locks.Claim],
) -> Callable[Concatenate["Client", P], Lock]:
    @functools.wraps(describe)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Lock:
        return Lock(self, describe(self._session, *args, **kwargs))

    return method


class Client:
    """Share one among all threads and processes.

    A call is repeated through an outage for `retry_for`, and a wait to its end.
    """

    def __init__(
        self, url: str, api_key: str | None = None, *, retry_for: Duration = 10, tls: ssl.SSLContext | None = None
    ) -> None:
        self._session = Session(url, api_key, retry_for)
        self._connections = Connections(tls)

    lock = _block(_locks.lock)
    pool = _block(_locks.pool)

    create_latch = _call(_latches.create_latch)
    count_down = _call(_latches.count_down)

    stock = _call(_stock.stock)
    stocks = _call(_lists.stocks)
    newest_movement_id = _call(_lists.newest_movement_id)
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

    def wait_for_latch(self, name: str, *, wait: Duration | None = None) -> bool:
        """Whether the latch opened in time."""
        return self._wait(_latches.wait_for_latch(self._session, name, wait=wait))

    def list_stock(self, prefix: str | None = None, *, max_available: int | None = None) -> Iterator[Stock]:
        """Every SKU, or those with at most `max_available`, sorted by name. A page is read only when it is reached."""
        listing = _lists.Listing(self._session, prefix, max_available)
        while page := self._run(listing.next_page()):
            yield from page

    def movements(
        self, *, after: int | None = None, follow: bool = False, **only: Unpack[_lists.Filter]
    ) -> Iterator[Movement]:
        """Each movement once, oldest first. Pass the last `id` as `after` to resume. `follow` waits for more."""
        feed = _lists.Feed(self._session, after, follow, only)
        while page := self._run(feed.next_page()):
            yield from page

    def close(self) -> None:
        """Closes the idle connections. Holds go on, and a later call connects again."""
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, steps: Steps[T]) -> T:
        return _crowd.wait(
            lambda: self._run(steps), lambda: run_on_loop(steps, self._connections.on_loops, self._in_background)
        )

    def _in_background(self, steps: Steps[None]) -> Callable[[], None]:
        stop = threading.Event()
        threading.Thread(target=self._run, args=(steps, stop), name="lockstock", daemon=True).start()
        return stop.set

    def _run(self, steps: Steps[T], stopped: threading.Event | None = None) -> T:
        result: object = None
        with closing(steps):
            while True:
                try:
                    step = steps.send(result)
                except StopIteration as done:
                    value: T = done.value
                    return value
                match step:
                    case Pause(seconds):
                        result = (stopped or threading.Event()).wait(seconds)
                    case Background(others):
                        result = self._in_background(others)
                    case exchange:
                        result = self._connections.send(exchange)
