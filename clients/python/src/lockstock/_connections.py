"""Connections, each of which stays in the process and the event loop that opened it.

A connection here is an httpx client that carries one request at a time. One client for all would look through all its
connections at each request, which stalls when there are thousands, and could not be told to drop a single one.
"""

import asyncio
import os
import ssl
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from typing import NamedTuple

import httpx

from ._errors import LockstockError, OutcomeUnknown
from ._views import Json

MOST_IDLE = 100
# httpx lets some errors of TLS, and of a redirect's address, through as they are.
_FAILURES = (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError, UnicodeError)


class Lane(Enum):
    """Requests of one lane start one after another. So a crowd in one neither hogs the processor nor delays another."""

    HOLDING = auto()
    WAITING = auto()
    OTHER = auto()


class Exchange(NamedTuple):
    request: httpx.Request
    lane: Lane
    wait: float
    read: Callable[[httpx.Response | Exception], Json | LockstockError]


class _Backlog:
    """The waiters' requests that should be answered at once. Holding back more spares sockets, and a slow service."""

    def __init__(self) -> None:
        self._unanswered: set[int] = set()
        self._moved_at = 0.0

    def holds_back(self, exchange: Exchange) -> bool:
        # A service that hangs holds back nobody, so that each wait still ends in time.
        is_moving = time.monotonic() - self._moved_at < 2
        return exchange.lane is Lane.WAITING and len(self._unanswered) >= 32 and is_moving

    @contextmanager
    def counting(self, exchange: Exchange) -> Iterator[None]:
        if not self._unanswered:
            self._moved_at = time.monotonic()
        if exchange.lane is Lane.WAITING and exchange.wait < 0.05:
            self._unanswered.add(id(exchange))
        try:
            yield
            self._moved_at = time.monotonic()
        finally:
            self._unanswered.discard(id(exchange))


class _Portable:
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._own_tls = tls
        self._tls = tls or httpx.create_ssl_context()
        try:
            httpx.Client(verify=self._tls).close()
        except (httpx.InvalidURL, ImportError) as error:
            raise ValueError(f"The proxy that the environment names cannot be used: {error}") from None

    def __reduce__(self) -> tuple[object, ...]:
        """A copy starts without connections."""
        return type(self), (self._own_tls,)


class _InProcess:
    def __init__(self) -> None:
        self.idle: list[httpx.Client] = []
        self.turns = {lane: threading.Lock() for lane in Lane}
        self.backlog = _Backlog()


class Connections(_Portable):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__(tls)
        self._by_process: dict[int, _InProcess] = {}
        self.on_loops = AsyncConnections(self._tls)

    def send(self, exchange: Exchange) -> Json | LockstockError:
        here = self._here()
        with here.turns[exchange.lane]:
            # This lets the threads that are under way go first.
            time.sleep(0)
            while here.backlog.holds_back(exchange):
                time.sleep(0.005)
        try:
            connection = here.idle.pop()
        except IndexError:
            connection = httpx.Client(verify=self._tls)
        got: httpx.Response | Exception
        keep = False
        try:
            try:
                with here.backlog.counting(exchange):
                    got = connection.send(exchange.request)
            except _FAILURES as error:
                got = error
            result = exchange.read(got)
            keep = _is_worth_keeping(result, len(here.idle))
            return result
        finally:
            if keep:
                here.idle.append(connection)
            else:
                connection.close()

    def close(self) -> None:
        idle = self._here().idle
        with suppress(IndexError):
            while True:
                idle.pop().close()

    def _here(self) -> _InProcess:
        process = os.getpid()
        return self._by_process.get(process) or self._by_process.setdefault(process, _InProcess())


class _OnLoop:
    def __init__(self) -> None:
        self.idle: list[httpx.AsyncClient] = []
        self.turns = {lane: asyncio.Lock() for lane in Lane}
        self.backlog = _Backlog()
        self.closer = self._close_with_the_loop()

    async def close(self) -> None:
        while self.idle:
            await self.idle.pop().aclose()

    async def _close_with_the_loop(self) -> AsyncGenerator[None, None]:
        """A loop has no hook for its end, but `asyncio.run` finishes every generator that was started."""
        try:
            yield
        finally:
            await self.close()


class AsyncConnections(_Portable):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__(tls)
        self._by_loop: dict[tuple[int, asyncio.AbstractEventLoop], _OnLoop] = {}

    async def send(self, exchange: Exchange) -> Json | LockstockError:
        here = await self._here()
        async with here.turns[exchange.lane]:
            # This lets the tasks that are under way go first.
            await asyncio.sleep(0)
            while here.backlog.holds_back(exchange):
                await asyncio.sleep(0.005)
        connection = here.idle.pop() if here.idle else httpx.AsyncClient(verify=self._tls)
        got: httpx.Response | Exception
        keep = False
        try:
            try:
                with here.backlog.counting(exchange):
                    got = await connection.send(exchange.request)
            except _FAILURES as error:
                got = error
            result = exchange.read(got)
            keep = _is_worth_keeping(result, len(here.idle))
            return result
        finally:
            if keep:
                here.idle.append(connection)
            else:
                await connection.aclose()

    async def close(self) -> None:
        await (await self._here()).close()

    async def _here(self) -> _OnLoop:
        place = os.getpid(), asyncio.get_running_loop()
        if place not in self._by_loop:
            for process, loop in list(self._by_loop):
                if loop.is_closed():
                    self._by_loop.pop((process, loop), None)
            self._by_loop[place] = _OnLoop()
            await anext(self._by_loop[place].closer)
        return self._by_loop[place]


def _is_worth_keeping(result: Json | LockstockError, idle: int) -> bool:
    # After an answer that makes no sense, the next one on that connection may be another request's too.
    return not isinstance(result, OutcomeUnknown) and idle < MOST_IDLE
