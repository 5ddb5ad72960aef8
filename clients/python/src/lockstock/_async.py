"""The client for asyncio."""

import asyncio
import functools
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, Concatenate, Literal, ParamSpec, Self

import httpx

from . import _latches, _locks, _stock
from ._session import NO_CONNECTION_CAP, Background, Duration, Pause, Session, Steps, T
from ._views import Movement

P = ParamSpec("P")


class _Lost(asyncio.Event):
    """Reads the clock itself, so it is right even if the loop was blocked or a renewal hangs."""

    def __init__(self, claim: _locks.Claim) -> None:
        super().__init__()
        self._time_left = claim.time_left
        claim.on_lost = self.set

    def is_set(self) -> bool:
        if not self._time_left():
            self.set()
        return super().is_set()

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


def _call(
    operation: Callable[Concatenate[Session, P], Steps[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(operation(self._session, *args, **kwargs))

    return method


def _block(
    describe: Callable[Concatenate[Session, P], _locks.Claim],
) -> Callable[Concatenate["AsyncClient", P], AbstractAsyncContextManager[AsyncHold]]:
    @functools.wraps(describe)
    def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> AbstractAsyncContextManager[AsyncHold]:
        return self._hold(describe(self._session, *args, **kwargs))

    return method


class AsyncClient:
    """`Client`, for one event loop. Renewals run on that loop, so work that blocks it can lose a lock."""

    def __init__(
        self, url: str, api_key: str | None = None, *, retry_for: Duration = 10, tls: ssl.SSLContext | None = None
    ) -> None:
        self._http = httpx.AsyncClient(base_url=url.strip(), verify=tls or True, limits=NO_CONNECTION_CAP)
        self._session = Session(self._http, api_key, retry_for)
        self._tasks: set[asyncio.Task[None]] = set()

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

    async def movements(
        self, *, after: int | None = None, sku: str | None = None, follow: bool = False
    ) -> AsyncIterator[Movement]:
        """Each movement once, oldest first. Pass the last `id` as `after` to resume. `follow` waits for more."""
        feed = _stock.Feed(self._session, after, sku, follow)
        while page := await self._run(feed.next_page()):
            for movement in page:
                yield movement

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @asynccontextmanager
    async def _hold(self, claim: _locks.Claim) -> AsyncIterator[AsyncHold]:
        try:
            await self._run(claim.acquire())
            yield AsyncHold(claim)
        finally:
            # The release goes on even if this task is cancelled again.
            await asyncio.shield(self._start(claim.release()))
        if not claim.time_left():
            raise claim.loss()

    def _start(self, steps: Steps[None]) -> asyncio.Task[None]:
        task = asyncio.create_task(self._run(steps))
        # The loop itself keeps only a weak reference.
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _run(self, steps: Steps[T]) -> T:
        result: object = None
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
                case Background(other_steps):
                    result = self._start(other_steps).cancel
                case request:
                    try:
                        result = await self._http.send(request)
                    except httpx.RequestError as error:
                        result = error
