"""The client for asyncio."""

import asyncio
import functools
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import closing, suppress
from typing import Any, Concatenate, Literal, ParamSpec, Self, Unpack

from . import _latches, _lists, _locks, _stock
from ._arguments import Duration
from ._blocks import Entries, check_decorated
from ._connections import AsyncConnections
from ._session import Background, Pause, Session, Steps, T
from ._views import Movement, Stock

P = ParamSpec("P")

# A loop keeps only weak references to its tasks.
_tasks: set[asyncio.Task[None]] = set()


class _Lost(asyncio.Event):
    """Reads the clock itself, so it is right even if the loop was blocked or a renewal hangs."""

    def __init__(self, claim: _locks.Claim) -> None:
        super().__init__()
        self._time_left = claim.time_left
        claim.on_lost = self.set

    def is_set(self) -> bool:
        return not self._time_left() or super().is_set()

    async def wait(self) -> Literal[True]:
        while not self.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(self._time_left()):
                    await super().wait()
        return True


class AsyncHold(_locks.BaseHold):
    def __init__(self, claim: _locks.Claim) -> None:
        super().__init__(claim)
        self.lost: asyncio.Event = _Lost(claim)
        """Set before the lease can have ended, or when an eviction is noticed: stop the work."""


class AsyncLock:
    """`Lock`, for `async with` and `async def`."""

    def __init__(self, client: "AsyncClient", claim: _locks.Claim) -> None:
        self._client, self._claim, self._entries = client, claim, Entries()

    async def __aenter__(self) -> AsyncHold:
        claim = self._claim.another()
        try:
            await self._client._run(claim.acquire())
        except BaseException:
            await self._release([claim])
            raise
        self._entries.enter(_current_task(), claim)
        return AsyncHold(claim)

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        claims = self._entries.leave(_current_task())
        await self._release(claims)
        if not failure:
            _locks.raise_if_lost(claims)

    def __call__(self, function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
        check_decorated(function, is_async=True)

        @functools.wraps(function)
        async def locked(*args: P.args, **kwargs: P.kwargs) -> T:
            async with AsyncLock(self._client, self._claim):
                return await function(*args, **kwargs)

        return locked

    async def _release(self, claims: list[_locks.Claim]) -> None:
        if not _current_task():
            return
        release = self._client._start(_locks.release_all(claims))
        try:
            # The release goes on even if this task is cancelled again.
            await asyncio.shield(release)
        finally:
            if release.cancelling():
                # The end of `asyncio.run` cancels every task, and then waits for them.
                await self._client._run(_locks.release_all(claims))


def _current_task() -> object:
    """None in a child that was forked inside the task, and when a task that was abandoned is collected."""
    with suppress(RuntimeError):
        return asyncio.current_task()
    return None


def _cancel(task: asyncio.Task[None]) -> None:
    """A block can be left on another loop than it was entered on."""
    with suppress(RuntimeError):
        task.get_loop().call_soon_threadsafe(task.cancel)


def _call(
    operation: Callable[Concatenate[Session, P], Steps[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(operation(self._session, *args, **kwargs))

    return method


def _block(
    describe: Callable[Concatenate[Session, P], _locks.Claim],
) -> Callable[Concatenate["AsyncClient", P], AsyncLock]:
    @functools.wraps(describe)
    def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> AsyncLock:
        return AsyncLock(self, describe(self._session, *args, **kwargs))

    return method


class AsyncClient:
    """`Client`, for asyncio. A hold is renewed on the loop that took it, so work that blocks that loop can lose it."""

    def __init__(
        self, url: str, api_key: str | None = None, *, retry_for: Duration = 10, tls: ssl.SSLContext | None = None
    ) -> None:
        self._session = Session(url, api_key, retry_for)
        self._connections = AsyncConnections(tls)

    lock = _block(_locks.lock)
    pool = _block(_locks.pool)

    create_latch = _call(_latches.create_latch)
    count_down = _call(_latches.count_down)
    wait_for_latch = _call(_latches.wait_for_latch)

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

    async def list_stock(self, prefix: str | None = None, *, max_available: int | None = None) -> AsyncIterator[Stock]:
        """Every SKU, or those with at most `max_available`, sorted by name. A page is read only when it is reached."""
        listing = _lists.Listing(self._session, prefix, max_available)
        while page := await self._run(listing.next_page()):
            for stock in page:
                yield stock

    async def movements(
        self, *, after: int | None = None, follow: bool = False, **only: Unpack[_lists.Filter]
    ) -> AsyncIterator[Movement]:
        """Each movement once, oldest first. Pass the last `id` as `after` to resume. `follow` waits for more."""
        feed = _lists.Feed(self._session, after, follow, only)
        while page := await self._run(feed.next_page()):
            for movement in page:
                yield movement

    async def aclose(self) -> None:
        """Closes this loop's idle connections. Holds go on, and a later call connects again."""
        await self._connections.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _start(self, steps: Steps[None]) -> asyncio.Task[None]:
        task = asyncio.create_task(self._run(steps))
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
        return task

    def _in_background(self, steps: Steps[None]) -> Callable[[], None]:
        return functools.partial(_cancel, self._start(steps))

    async def _run(self, steps: Steps[T]) -> T:
        return await run_on_loop(steps, self._connections, self._in_background)


async def run_on_loop(
    steps: Steps[T], connections: AsyncConnections, in_background: Callable[[Steps[None]], object]
) -> T:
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
                    await asyncio.sleep(seconds)
                    result = None
                case Background(others):
                    result = in_background(others)
                case exchange:
                    result = await connections.send(exchange)
